"""Kinect v2, through libfreenect2. Its raw image is distorted and mirrored."""

import os
from contextlib import ExitStack
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np

from headpose.geometry import Intrinsics
from headpose.sources.base import CameraUnavailableError
from headpose.sources.calibration import Calibration
from headpose.sources.cameras.camera import (
    Attached,
    Camera,
    CameraAbsentError,
    Capture,
    Mailbox,
    Mode,
    Request,
    cannot_open,
    udev_advice,
)

_MODE = Mode(512, 424, 30)
_RULES = "libfreenect2's platform/linux/udev/90-kinect2.rules"

# The binding has one context for the whole process, and we replace it after each use.
_context_in_use = Lock()


def _open_device(sdk: ModuleType, cleanup: ExitStack) -> Any:
    if not _context_in_use.acquire(blocking=False):
        raise CameraUnavailableError("the Kinect v2 is already open in this program")
    cleanup.callback(_context_in_use.release)
    # It lists devices only when it makes that context, and frees them only with it. Without a
    # new one, a camera plugged in later would never be seen.
    cleanup.callback(setattr, sdk, "_FREENECT2_SINGLETON", None)
    try:
        device = sdk.Device()
    except sdk.NoDeviceError:
        raise CameraAbsentError(
            "no Kinect v2 can be opened: plug it into USB 3 and its power, and close any other "
            f"program that uses it; {udev_advice(_RULES)}"
        ) from None
    cleanup.callback(device.close)
    return device


class Kinect2(Camera):
    kind = "kinect2"
    name = "Kinect v2"
    sdk_module = "freenect2"
    prerequisite = "it compiles against libfreenect2, so build and install that first"
    mirrored = True

    @classmethod
    def import_sdk(cls) -> ModuleType:
        # It logs to standard output, where `replay` writes its messages.
        os.environ.setdefault("LIBFREENECT2_LOGGER_LEVEL", "none")
        return super().import_sdk()

    @classmethod
    def attached(cls) -> list[Attached]:
        try:
            with ExitStack() as cleanup:
                _open_device(cls.import_sdk(), cleanup)
        except CameraAbsentError:
            return []
        return [Attached(cls.kind, cls.name, [_MODE])]

    def _open(self, sdk: ModuleType, request: Request, cleanup: ExitStack) -> None:
        mailbox = self._mailbox = Mailbox()

        def on_frame(frame_type: Any, frame: Any) -> None:
            if frame_type == sdk.FrameType.Depth:
                depth_mm = frame.to_array()
                measured = np.where((depth_mm > 0) & (depth_mm < 65535), depth_mm, 0)
                mailbox.put(np.rint(measured).astype(np.uint16))

        device = _open_device(sdk, cleanup)
        self.fps = request.choose([_MODE], _MODE, self.name).fps
        device.start(on_frame)
        cleanup.callback(device.stop)
        lens = device.ir_camera_params
        # The binding drops the result of `start`, but a failure leaves the lens unread.
        if not lens.fx > 1:
            raise cannot_open(f"the {self.name}", _RULES)
        self.calibration = Calibration(
            Intrinsics(_MODE.width, _MODE.height, lens.fx, lens.fy, lens.cx, lens.cy),
            (lens.k1, lens.k2, lens.p1, lens.p2, lens.k3),
        )

    def _newest(self, seconds: float) -> Capture | None:
        return self._mailbox.take(seconds)
