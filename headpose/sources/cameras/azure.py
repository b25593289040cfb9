"""Azure Kinect, through pyk4a."""

import os
import time
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import NamedTuple

from headpose.geometry import Intrinsics
from headpose.sources.base import CameraUnavailableError
from headpose.sources.calibration import Calibration
from headpose.sources.cameras.camera import (
    Attached,
    Camera,
    CameraAbsentError,
    Capture,
    Mode,
    Request,
    cannot_open,
)


class DepthMode(NamedTuple):
    """The SDK's name for it, the sensor's side after binning, and the crop's top left corner."""

    name: str
    side: int
    left: int
    top: int
    rates: tuple[int, ...] = (5, 15, 30)


DEPTH_MODES = {
    (320, 288): DepthMode("NFOV_2X2BINNED", 512, 96, 90),
    (640, 576): DepthMode("NFOV_UNBINNED", 1024, 192, 180),
    (512, 512): DepthMode("WFOV_2X2BINNED", 512, 0, 0),
    (1024, 1024): DepthMode("WFOV_UNBINNED", 1024, 0, 0, rates=(5, 15)),
}
_MODES = [Mode(*size, fps) for size, mode in DEPTH_MODES.items() for fps in mode.rates]
_PREFERRED_MODE = Mode(640, 576, 30)
_RULES = "the Azure Kinect SDK's scripts/99-k4a.rules"
# More than the SDK queues, and yet a bound.
_MAX_BACKLOG = 64


class AzureKinect(Camera):
    kind = "azure"
    name = "Azure Kinect"
    sdk_module = "pyk4a"
    prerequisite = "it compiles against Microsoft's libk4a, so install that first"

    @classmethod
    def import_sdk(cls) -> ModuleType:
        # It logs to standard output, where `replay` writes its messages.
        os.environ.setdefault("K4A_ENABLE_LOG_TO_STDOUT", "0")
        return super().import_sdk()

    @classmethod
    def attached(cls) -> list[Attached]:
        found = cls.import_sdk().connected_device_count() > 0
        return [Attached(cls.kind, cls.name, _MODES)] if found else []

    def _open(self, sdk: ModuleType, request: Request, cleanup: ExitStack) -> None:
        if sdk.connected_device_count() < 1:
            raise CameraAbsentError("no Azure Kinect found: plug it into USB 3 and its power")
        width, height, self.fps = request.choose(_MODES, _PREFERRED_MODE, self.name)
        config = sdk.Config(
            color_resolution=sdk.ColorResolution.OFF,
            depth_mode=getattr(sdk.DepthMode, DEPTH_MODES[width, height].name),
            camera_fps=getattr(sdk.FPS, f"FPS_{self.fps}"),
            synchronized_images_only=False,
        )
        self._sdk, self._device = sdk, sdk.PyK4A(config)
        cleanup.callback(self._release)
        try:
            self._device.start()
            matrix = self._device.calibration.get_camera_matrix(sdk.CalibrationType.DEPTH)
            terms = self._device.calibration.get_distortion_coefficients(sdk.CalibrationType.DEPTH)
        except sdk.K4AException as error:
            if not self._device.opened:
                raise cannot_open(f"the {self.name}", _RULES) from error
            raise CameraUnavailableError(
                f"the {self.name} cannot start: it needs USB 3, enough power, and Microsoft's "
                "depth engine on a GPU"
            ) from error
        (fx, _, cx), (_, fy, cy), _ = matrix
        self.calibration = Calibration(
            Intrinsics(width, height, fx, fy, cx, cy), tuple(map(float, terms))
        )

    def _newest(self, seconds: float) -> Capture | None:
        depth_mm, wait_ms = None, round(seconds * 1000)
        try:
            for _ in range(_MAX_BACKLOG):
                if (newer := self._device.get_capture(wait_ms).depth) is not None:
                    depth_mm, wait_ms = newer, 0
        except self._sdk.K4ATimeoutException:
            pass
        except self._sdk.K4AException as error:
            raise self._silent() from error
        return None if depth_mm is None else (depth_mm, time.time())

    def _release(self) -> None:
        with suppress(self._sdk.K4AException):
            if self._device.is_running:
                self._device.stop()
            elif self._device.opened:
                self._device.close()
