"""Labelled frames in Biwi's layout as examples. Pixels stay on disk until a stage asks."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import cv2
import joblib
import numpy as np

from headpose.errors import InputError
from headpose.geometry import Intrinsics
from headpose.sources.biwi import BiwiSequence, find_sequences
from headpose.training.examples import Example, TrueHead
from headpose.training.progress import tracked

_MARGIN = 8


@dataclass(frozen=True)
class StoredFrame:
    sequence: BiwiSequence
    number: int
    head: TrueHead
    checksum: int  # of the measured pixels
    window: tuple[slice, slice]  # rows and columns; nothing is measured outside them

    @property
    def intrinsics(self) -> Intrinsics:
        """Those of the window."""
        camera, (rows, columns) = self.sequence.intrinsics, self.window
        return replace(
            camera,
            width=columns.stop - columns.start,
            height=rows.stop - rows.start,
            cx=camera.cx - columns.start,
            cy=camera.cy - rows.start,
        )

    def whole(self) -> "StoredFrame":
        camera = self.sequence.intrinsics
        return replace(self, window=(slice(0, camera.height), slice(0, camera.width)))

    def read(self) -> Example:
        depth = self.sequence.read_frame(self.number).depth_mm[self.window]
        return Example(np.ascontiguousarray(depth), self.intrinsics, [self.head])


class LazyExamples(Sequence[Example]):
    """Stored frames, read each time they are asked for, among examples that are already here."""

    def __init__(self, items: Iterable[StoredFrame | Example]) -> None:
        self._items = list(items)

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "LazyExamples": ...
    def __getitem__(self, index: int | slice) -> "Example | LazyExamples":
        if isinstance(index, slice):
            return LazyExamples(self._items[index])
        item = self._items[index]
        return item.read() if isinstance(item, StoredFrame) else item


def index_frames(path: Path) -> list[StoredFrame]:
    """Every frame with a true pose. Each is read now, so a damaged one stops a run early."""
    sequences = [BiwiSequence(folder) for folder in find_sequences(path)]
    if not sequences:
        raise InputError(f"{path}: holds no Biwi sequence (frame_NNNNN_depth.bin files)")
    frames = []
    numbered = [(sequence, number) for sequence in sequences for number in sequence.numbers]
    for sequence, number in tracked("Checking frames", numbered):
        if (pose := sequence.read_pose(number)) is None:
            continue
        if pose[1][2] <= 0:
            raise InputError(f"{sequence.path}: the head of frame {number} is behind the camera")
        depth = sequence.read_frame(number).depth_mm
        left, top, width, height = cv2.boundingRect((depth > 0).view(np.uint8))
        window = _around(top, height, depth.shape[0]), _around(left, width, depth.shape[1])
        checksum = zlib.crc32(depth[window].tobytes())
        frames.append(StoredFrame(sequence, number, TrueHead(*pose), checksum, window))
    if not frames:
        raise InputError(
            f"{path}: no frame has a true pose, beside it (frame_NNNNN_pose.txt) "
            "or in a db_annotations folder"
        )
    return frames


def _around(start: int, size: int, limit: int) -> slice:
    return slice(max(start - _MARGIN, 0), min(start + size + _MARGIN, limit))


def identity(frame: StoredFrame) -> tuple:
    """Equal for copies of one labelled frame, wherever they lie."""
    return frame.checksum, frame.head.pose.tobytes(), frame.sequence.intrinsics.pinhole


def fingerprint(frames: Sequence[StoredFrame]) -> str:
    return joblib.hash(repr([identity(frame) for frame in frames]))
