"""RealSense `.bag` and `.db3` recordings, played by the SDK with every frame."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from headpose.errors import InputError
from headpose.sources.base import Adapter, RawFrame
from headpose.sources.cameras import realsense

_WAIT_MS = 50
_PATIENCE_MS = 10_000


class RealSenseFile(Adapter):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._sdk = realsense.RealSense.import_sdk()
        self._passes = ExitStack()
        with ExitStack() as cleanup:
            _, sensor, profile = self._load(cleanup)
            self.fps = profile.fps() or self.fps
            try:
                self._calibration = realsense.read_calibration(self._sdk, sensor, profile)
            except (RuntimeError, InputError) as error:
                raise self._unreadable(error) from error

    def _load(self, cleanup: ExitStack) -> tuple[Any, Any, Any]:
        """The playback device, with the sensor and profile of its depth stream."""
        context = realsense.make_context(self._sdk)
        try:
            playback = context.load_device(self.name)
            cleanup.callback(context.unload_device, self.name)
            playback.set_real_time(False)
            streams = list(realsense.depth_profiles(self._sdk, playback).values())
        except RuntimeError as error:
            raise self._unreadable(error) from error
        if not streams:
            raise InputError(f"{self.name}: the recording has no depth stream")
        return playback, *streams[0]

    def raw_frames(self) -> Iterator[RawFrame]:
        return self._passes.enter_context(closing(self._play()))

    def _play(self) -> Generator[RawFrame, None, None]:
        with ExitStack() as cleanup:
            playback, sensor, profile = self._load(cleanup)
            try:
                queue = realsense.start_stream(self._sdk, sensor, profile, cleanup)
                number = 0
                while (frame := self._next(playback, queue)) is not None:
                    pixels, seconds = realsense.copy_pixels(frame), frame.get_timestamp() / 1000
                    del frame
                    yield RawFrame(pixels, self._calibration, seconds, number)
                    number += 1
            except RuntimeError as error:
                raise self._unreadable(error) from error
        if number == 0:
            raise InputError(f"{self.name}: the recording has no depth frames")

    def _next(self, playback: Any, queue: Any) -> Any:
        """None at the end, which shows only as a time-out after playback has stopped."""
        for _ in range(_PATIENCE_MS // _WAIT_MS):
            stopped = playback.current_status() == self._sdk.playback_status.stopped
            arrived, frame = queue.try_wait_for_frame(_WAIT_MS)
            if arrived or stopped:
                return frame if arrived else None
        raise InputError(f"{self.name}: playback has stalled; the recording is damaged")

    def _unreadable(self, error: Exception) -> InputError:
        said = " ".join(str(error).split())
        return InputError(f"{self.name}: not a readable RealSense recording ({said})")

    def close(self) -> None:
        self._passes.close()
