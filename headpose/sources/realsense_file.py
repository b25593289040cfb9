"""RealSense `.bag` and `.db3` recordings, played by the SDK with every frame."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from headpose.errors import InputError
from headpose.sources.base import Adapter, RawFrame
from headpose.sources.cameras import realsense

_WAIT_MS = 50
_PATIENCE_MS = 10_000
# A playback freed straight after a stop in mid-play can crash in one of the SDK's own threads.
# Pausing first is no cure: with frames unread, it blocks for many seconds.
_WIND_DOWN_SECONDS = 0.05


class RealSenseFile(Adapter):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._sdk = sdk = realsense.RealSense.import_sdk()
        self._passes: WeakSet[Generator[RawFrame, None, None]] = WeakSet()
        with self._sdk_errors():
            context = realsense.make_context(sdk)
            streams = realsense.depth_profiles(sdk, context.load_device(self.name))
            if not streams:
                raise InputError("it has no depth stream")
            mode, (sensor, profile) = streams.popitem()
            self.fps = mode.fps or self.fps
            self._calibration = realsense.read_calibration(sdk, sensor, profile)

    def raw_frames(self) -> Iterator[RawFrame]:
        self._passes.add(frames := self._play())
        return frames

    def _play(self) -> Generator[RawFrame, None, None]:
        sdk = self._sdk
        with self._sdk_errors():
            pipeline, config = sdk.pipeline(realsense.make_context(sdk)), sdk.config()
            config.enable_device_from_file(self.name, repeat_playback=False)
            config.enable_stream(sdk.stream.depth)
            playback = config.resolve(pipeline).get_device().as_playback()
            # Before starting, or the first frames could already be dropped.
            playback.set_real_time(False)
            pipeline.start(config)
            try:
                number = 0
                while (frame := self._next(pipeline, playback)) is not None:
                    pixels, seconds = realsense.copy_pixels(frame), frame.get_timestamp() / 1000
                    yield RawFrame(pixels, self._calibration, seconds, number)
                    number += 1
            finally:
                pipeline.stop()
                time.sleep(_WIND_DOWN_SECONDS)
            if number == 0:
                raise InputError("it has no depth frames")

    def _next(self, pipeline: Any, playback: Any) -> Any:
        """None at the end, which shows only as a time-out after playback has stopped."""
        for _ in range(_PATIENCE_MS // _WAIT_MS):
            stopped = playback.current_status() == self._sdk.playback_status.stopped
            arrived, frames = pipeline.try_wait_for_frames(_WAIT_MS)
            if arrived or stopped:
                return frames.get_depth_frame() if arrived else None
        raise InputError("playback has stalled")

    @contextmanager
    def _sdk_errors(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, InputError) as error:
            said = " ".join(str(error).split())
            raise InputError(f"{self.name}: not a usable RealSense recording: {said}") from error

    def close(self) -> None:
        for frames in list(self._passes):
            frames.close()
