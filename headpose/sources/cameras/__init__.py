"""Live cameras, one module each."""

from headpose.errors import MissingExtraError
from headpose.sources.base import CameraUnavailableError
from headpose.sources.cameras.azure import AzureKinect
from headpose.sources.cameras.camera import Camera, CameraAbsentError, Request
from headpose.sources.cameras.kinect1 import Kinect1
from headpose.sources.cameras.kinect2 import Kinect2
from headpose.sources.cameras.realsense import RealSense

# In the order in which `auto` looks.
CAMERAS: dict[str, type[Camera]] = {
    camera.kind: camera for camera in (RealSense, Kinect1, Kinect2, AzureKinect)
}


def open_first(request: Request) -> Camera:
    """The first camera that opens. Never the demo: invented poses must not pass for real ones."""
    searched, missing, faults = [], [], []
    for kind, camera in CAMERAS.items():
        try:
            return camera(request)
        except MissingExtraError:
            missing.append(kind)
        except CameraAbsentError:
            searched.append(kind)
        except CameraUnavailableError as fault:
            faults.append(fault)
    if faults:
        raise faults[0]
    message = "no camera found"
    if searched:
        message += f" (looked for {', '.join(searched)}): plug one in, or check its USB permissions"
    if missing:
        message += (
            f"; could not look for {', '.join(missing)} without the extra of that name: "
            f'in the checkout, run for example pip install ".[{missing[0]}]"'
        )
    raise CameraAbsentError(f"{message}; `headpose devices` says more")
