"""Kinect v1, through libfreenect's callback interface. Its synchronous one can hang."""

from contextlib import ExitStack
from threading import Event, Thread
from types import ModuleType
from typing import Any

from headpose.sources.base import CameraUnavailableError
from headpose.sources.calibration import Calibration, load_calibration
from headpose.sources.cameras.camera import (
    STALL_SECONDS,
    Attached,
    Camera,
    CameraAbsentError,
    Capture,
    Mailbox,
    Mode,
    Request,
    cannot_open,
)

_MODE = Mode(640, 480, 30)
_RULES = "libfreenect's platform/linux/udev/51-kinect.rules"


def _make_context(sdk: ModuleType, cleanup: ExitStack) -> Any:
    context = sdk.init()
    if context is None:
        raise CameraAbsentError("libfreenect cannot reach USB: give this process /dev/bus/usb")
    cleanup.callback(sdk.shutdown, context)
    return context


class Kinect1(Camera):
    kind = "kinect1"
    name = "Kinect v1"
    sdk_module = "freenect"
    prerequisite = "it compiles against libfreenect, so install libfreenect-dev first"

    @classmethod
    def attached(cls) -> list[Attached]:
        sdk = cls.import_sdk()
        with ExitStack() as cleanup:
            found = sdk.num_devices(_make_context(sdk, cleanup)) > 0
        return [Attached(cls.kind, cls.name, [_MODE])] if found else []

    def _open(self, sdk: ModuleType, request: Request, cleanup: ExitStack) -> None:
        self._mailbox = Mailbox()
        self._stopping = Event()
        with ExitStack() as handles:
            context = _make_context(sdk, handles)
            if sdk.num_devices(context) < 1:
                raise CameraAbsentError("no Kinect v1 found: plug in its USB cable and its power")
            self.fps = request.choose([_MODE], _MODE, self.name).fps
            device = sdk.open_device(context, 0)
            if device is None:
                raise cannot_open(f"the {self.name}", _RULES)
            handles.callback(sdk.close_device, device)
            if sdk.set_depth_mode(device, sdk.RESOLUTION_MEDIUM, sdk.DEPTH_MM) < 0:
                raise CameraUnavailableError(f"the {self.name} refused its depth mode: replug it")
            # The binding does not pass on the device's own calibration.
            self.calibration = Calibration(load_calibration(self.kind).intrinsics)
            # The thread releases the handles, so that none is freed under a running SDK call.
            self._thread = Thread(
                target=self._run, args=(sdk, device, handles.pop_all()), name=self.kind, daemon=True
            )
        self._thread.start()
        cleanup.callback(self._thread.join, STALL_SECONDS)
        cleanup.callback(self._stopping.set)

    def _run(self, sdk: ModuleType, device: Any, handles: ExitStack) -> None:
        def on_depth(_device: Any, pixels: Any, _ticks: int) -> None:
            self._mailbox.put(pixels.copy())

        def between_events(*_: Any) -> None:
            if self._stopping.is_set():
                raise sdk.Kill

        with handles:
            sdk.runloop(depth=on_depth, body=between_events, dev=device)

    def _newest(self, seconds: float) -> Capture | None:
        running = self._thread.is_alive()
        capture = self._mailbox.take(seconds if running else 0)
        if capture is None and not running:
            raise self._silent()
        return capture
