"""The one rule for every camera and file: what comes out is a corrected `Frame`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from headpose.errors import InputError
from headpose.geometry import Frame
from headpose.sources.base import Adapter, RawFrame
from headpose.sources.calibration import Calibration
from headpose.sources.correction import Correction, check_size


class Source:
    """An unpaced iterable of frames, and a context manager. Files restart on each iteration.

    `live` is True for a camera, which paces itself and yields its newest frame.
    `frame_count` is None when it is not known.
    """

    def __init__(
        self,
        adapter: Adapter,
        lens: Calibration | None = None,
        rotate: int = 0,
        mirror: bool = False,
    ) -> None:
        self.name = adapter.name
        self.live = adapter.live
        self.fps = adapter.fps
        self.frame_count = adapter.frame_count
        self._adapter = adapter
        self._lens = lens
        self._rotate = rotate
        self._mirror = mirror != adapter.mirrored
        self._closed = False

    def __iter__(self) -> Iterator[Frame]:
        if self._closed:
            raise InputError(f"{self.name}: the source is closed")
        calibration = None
        for raw in self._adapter.raw_frames():
            if raw.calibration is not calibration:
                calibration = raw.calibration
                correction = self._correction(raw)
            depth_mm = correction.apply(raw.pixels)
            try:
                frame = Frame(depth_mm, correction.intrinsics, raw.timestamp, raw.number)
            except InputError as error:
                raise InputError(f"{self.name}, frame {raw.number}: {error}") from error
            yield frame
            if self._closed:
                return

    def _correction(self, raw: RawFrame) -> Correction:
        calibration = raw.calibration
        if self._lens is not None:
            calibration = replace(self._lens, depth_unit_mm=calibration.depth_unit_mm)
        height, width = raw.pixels.shape
        check_size(width, height, calibration.intrinsics, self.name)
        return Correction(calibration, self._rotate, self._mirror)

    def close(self) -> None:
        """Release the camera. Closing twice is harmless."""
        if not self._closed:
            self._closed = True
            self._adapter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
