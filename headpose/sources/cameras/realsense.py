"""RealSense cameras, through the SDK's sensor interface.

Its pipeline interface is avoided here: that holds the GIL for 15 s when it finds no camera, and
restarts itself after an unplug.
"""

import json
import logging
import time
from contextlib import ExitStack, suppress
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headpose.errors import InputError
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
    udev_advice,
)

PREFERRED_MODE = Mode(848, 480, 60)
_RULES = "librealsense's config/99-realsense-libusb.rules"
_FORBIDDEN_WORDS = ("permission", "denied", "access", "power state")

log = logging.getLogger(__name__)


def make_context(sdk: ModuleType) -> Any:
    _lasting_context(sdk)
    return _new_context(sdk)


@cache
def _lasting_context(sdk: ModuleType) -> Any:
    """Dropping the last context holds the GIL for 0.1 s, while the SDK stops its USB watcher."""
    return _new_context(sdk)


def _new_context(sdk: ModuleType) -> Any:
    """With network discovery off, whatever the user's SDK settings say."""
    try:
        return sdk.context(json.dumps({"dds": {"enabled": False}}))
    except TypeError:
        # The L515 and SR300 need SDK 2.54, which has neither settings nor network discovery.
        return sdk.context()


def depth_profiles(sdk: ModuleType, device: Any) -> dict[Mode, tuple[Any, Any]]:
    """The sensor and stream profile of each 16-bit depth mode."""
    found = {}
    for sensor in device.query_sensors():
        for profile in sensor.get_stream_profiles():
            if (profile.stream_type(), profile.format()) == (sdk.stream.depth, sdk.format.z16):
                video = profile.as_video_stream_profile()
                found[Mode(video.width(), video.height(), video.fps())] = sensor, profile
    return found


def read_calibration(sdk: ModuleType, sensor: Any, profile: Any) -> Calibration:
    lens = profile.as_video_stream_profile().get_intrinsics()
    distortion = tuple(lens.coeffs) if lens.model != sdk.distortion.none else ()
    # The SDK projects with all of its Brown-Conrady variants as OpenCV does, to second order.
    if any(distortion) and "brown_conrady" not in str(lens.model):
        raise InputError(f"the RealSense lens model {lens.model} is not supported")
    return Calibration(
        Intrinsics(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy),
        distortion,
        # The SDK's metres are float32, in which 0.001 is not quite 1 mm.
        round(sensor.get_option(sdk.option.depth_units) * 1000, 6),
    )


def copy_pixels(frame: Any) -> NDArray[np.uint16]:
    """A view would pin one of the SDK's few pooled frames."""
    return np.array(frame.get_data(), np.uint16)


def _even_if_unplugged(release: Any) -> None:
    with suppress(RuntimeError):
        release()


def _info(sdk: ModuleType, device: Any, field: str) -> str:
    key = getattr(sdk.camera_info, field)
    return device.get_info(key) if device.supports(key) else ""


def _describe(sdk: ModuleType, device: Any) -> str:
    usb = _info(sdk, device, "usb_type_descriptor")
    name = f"{_info(sdk, device, 'name') or 'RealSense'} {_info(sdk, device, 'serial_number')}"
    return f"{name} on USB {usb}" if usb else name.strip()


def _fault(error: RuntimeError) -> CameraUnavailableError:
    said = " ".join(str(error).split())
    advice = "close any other program that uses it, or replug it"
    if "busy" not in said.lower() and any(word in said.lower() for word in _FORBIDDEN_WORDS):
        advice += f"; {udev_advice(_RULES)}"
    return CameraUnavailableError(f"the RealSense cannot be opened ({said}): {advice}")


def _depth_devices(sdk: ModuleType, context: Any) -> tuple[list[Any], list[RuntimeError]]:
    """Those that answer, and the errors of those that do not. Plain webcams are listed too."""
    listed = context.query_devices()
    devices, errors = [], []
    for index in range(len(listed)):
        try:
            if depth_profiles(sdk, device := listed[index]):
                devices.append(device)
        except RuntimeError as error:
            errors.append(error)
    return devices, errors


class RealSense(Camera):
    kind = "realsense"
    sdk_module = "pyrealsense2"
    prerequisite = "on Debian it also needs libusb-1.0-0 and libudev1"

    @classmethod
    def attached(cls) -> list[Attached]:
        sdk = cls.import_sdk()
        try:
            context = make_context(sdk)
            devices, errors = _depth_devices(sdk, context)
            if errors and not devices:
                raise errors[0]
            return [
                Attached(
                    f"{cls.kind}:{_info(sdk, device, 'serial_number')}",
                    _describe(sdk, device),
                    list(depth_profiles(sdk, device)),
                )
                for device in devices
            ]
        except RuntimeError as error:
            raise _fault(error) from error

    def _open(self, sdk: ModuleType, request: Request, cleanup: ExitStack) -> None:
        self._device_clock = sdk.timestamp_domain.hardware_clock
        cleanup.callback(self._forget)
        try:
            self._context = make_context(sdk)
            self._device = self._find(sdk, request.serial)
            self.name = _describe(sdk, self._device)
            profiles = depth_profiles(sdk, self._device)
            mode = self._choose(sdk, request, list(profiles))
            self.fps = mode.fps
            sensor, profile = profiles[mode]
            self.calibration = read_calibration(sdk, sensor, profile)
            self._queue = sdk.frame_queue(1)
            sensor.open(profile)
            cleanup.callback(_even_if_unplugged, sensor.close)
            # By keyword: a queue is also callable, and as a callback it would need the GIL.
            sensor.start(queue=self._queue)
            cleanup.callback(_even_if_unplugged, sensor.stop)
        except RuntimeError as error:
            raise _fault(error) from error

    def _find(self, sdk: ModuleType, serial: str | None) -> Any:
        devices, errors = _depth_devices(sdk, self._context)
        serials = [_info(sdk, device, "serial_number") for device in devices]
        for device, own in zip(devices, serials, strict=True):
            if serial is None or serial.lower() == own.lower():
                return device
        if errors:
            raise errors[0]
        if serials:
            raise CameraAbsentError(
                f"no RealSense has the serial {serial}; attached: {', '.join(serials)}"
            )
        raise CameraAbsentError(f"no RealSense found: plug it in; {udev_advice(_RULES)}")

    def _choose(self, sdk: ModuleType, request: Request, modes: list[Mode]) -> Mode:
        if not _info(sdk, self._device, "usb_type_descriptor").startswith("2"):
            return request.choose(modes, PREFERRED_MODE, self.name)
        advice = "USB 3 has more modes: try another port or cable"
        try:
            mode = request.choose(modes, PREFERRED_MODE, self.name)
        except InputError as error:
            # A knocked cable often comes back as USB 2, and replugging cures that.
            raise CameraUnavailableError(f"{error}; {advice}") from error
        log.warning("%s: using %dx%d at %d Hz; %s", self.name, *mode, advice)
        return mode

    def _newest(self, seconds: float) -> Capture | None:
        arrived, frame = self._queue.try_wait_for_frame(round(seconds * 1000))
        if not arrived:
            return None
        now, stamped = time.time(), frame.get_timestamp() / 1000
        # The SDK's fit of the camera's clock to ours can be far off just after starting.
        trusted = frame.get_frame_timestamp_domain() != self._device_clock and (
            abs(now - stamped) < 1
        )
        return copy_pixels(frame), stamped if trusted else now

    def _forget(self) -> None:
        """The SDK's threads last as long as any handle to it does."""
        self._queue = self._device = self._context = None
