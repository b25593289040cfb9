"""What live cameras share: modes, and waiting for frames without ever hanging."""

import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from math import log
from queue import Empty, Queue
from threading import Lock
from types import ModuleType
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headpose.errors import InputError, MissingExtraError, import_extra
from headpose.sources.base import Adapter, CameraUnavailableError, RawFrame
from headpose.sources.calibration import Calibration

# A camera may take seconds to start its projector; after that, a second of silence is a fault.
FIRST_FRAME_SECONDS = 5.0
STALL_SECONDS = 1.0
_WAIT_SECONDS = 0.1
_SMOOTH_FPS = 30

# Raw pixels and their Unix time.
Capture = tuple[NDArray[np.uint16], float]


class CameraAbsentError(CameraUnavailableError):
    """The SDK sees no such camera."""


class Mode(NamedTuple):
    width: int
    height: int
    fps: int


@dataclass(frozen=True)
class Request:
    """What the user asked for; None leaves the choice to us."""

    resolution: tuple[int, int] | None = None
    fps: int | None = None
    serial: str | None = None

    def choose(self, modes: list[Mode], preferred: Mode, camera: str) -> Mode:
        """Of the allowed modes, the nearest to `preferred`, putting a smooth rate before size."""
        allowed = [
            mode
            for mode in modes
            if self.resolution in (None, mode[:2]) and self.fps in (None, mode.fps)
        ]
        if not allowed:
            raise InputError(f"{camera} has no such mode; it offers {describe_modes(modes)}")
        return min(
            allowed,
            key=lambda mode: (
                -min(mode.fps, _SMOOTH_FPS),
                abs(log(mode.width * mode.height / (preferred.width * preferred.height))),
                abs(mode.fps - preferred.fps),
            ),
        )


def describe_modes(modes: Iterable[Mode]) -> str:
    return ", ".join(
        f"{width}x{height} at {'/'.join(str(mode.fps) for mode in rates)} Hz"
        for (width, height), rates in groupby(sorted(set(modes)), key=lambda mode: mode[:2])
    )


@dataclass(frozen=True)
class Attached:
    """A camera that is plugged in. `source` is what opens it."""

    source: str
    name: str
    modes: list[Mode]


class Camera(Adapter):
    """`kind` names both the source and the extra that installs its SDK."""

    live = True
    kind: ClassVar[str]
    sdk_module: ClassVar[str]
    prerequisite: ClassVar[str]
    calibration: Calibration

    def __init__(self, request: Request) -> None:
        self._lock = Lock()
        self._closed = False
        self._count = 0
        with ExitStack() as cleanup:
            self._open(self.import_sdk(), request, cleanup)
            self._cleanup = cleanup.pop_all()

    @classmethod
    def import_sdk(cls) -> ModuleType:
        try:
            return import_extra(cls.sdk_module, cls.kind)
        except MissingExtraError as error:
            raise MissingExtraError(f"{error}; {cls.prerequisite}") from error

    @classmethod
    @abstractmethod
    def attached(cls) -> list[Attached]: ...

    @abstractmethod
    def _open(self, sdk: ModuleType, request: Request, cleanup: ExitStack) -> None:
        """Start streaming, set `name`, `fps` and `calibration`, and stack up how to stop."""

    @abstractmethod
    def _newest(self, seconds: float) -> Capture | None:
        """The newest frame not yet taken, waiting at most this long for one."""

    def raw_frames(self) -> Iterator[RawFrame]:
        while capture := self._wait():
            self._count += 1
            yield RawFrame(capture[0], self.calibration, capture[1], self._count - 1)

    def _wait(self) -> Capture | None:
        """In short steps, so that Ctrl-C, or `close` from another thread, ends it."""
        patience = STALL_SECONDS if self._count else FIRST_FRAME_SECONDS
        for _ in range(round(patience / _WAIT_SECONDS)):
            if self._closed:
                return None
            with self._lock:
                if not self._closed and (capture := self._newest(_WAIT_SECONDS)):
                    return capture
        raise self._silent()

    def _silent(self) -> CameraUnavailableError:
        return CameraUnavailableError(
            f"{self.name} is sending no frames: check its cable and its power"
        )

    def close(self) -> None:
        self._closed = True
        with self._lock:
            self._cleanup.close()


class Mailbox:
    """Hands captures from an SDK's one thread to the reader, keeping only the newest."""

    def __init__(self) -> None:
        self._slot: Queue[Capture] = Queue(1)

    def put(self, pixels: NDArray[np.uint16]) -> None:
        self.take(0)
        self._slot.put((pixels, time.time()))

    def take(self, seconds: float) -> Capture | None:
        try:
            return self._slot.get(timeout=seconds)
        except Empty:
            return None


def cannot_open(camera: str, rules: str) -> CameraUnavailableError:
    """For SDKs that do not say whether a camera is busy or forbidden."""
    return CameraUnavailableError(
        f"{camera} cannot be opened: close any other program that uses it; {udev_advice(rules)}"
    )


def udev_advice(rules: str) -> str:
    return f"on Linux, allow USB access by copying {rules} to /etc/udev/rules.d and replugging"
