"""Sequences in the layout of the Biwi Kinect Head Pose Database."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from headpose.errors import InputError
from headpose.geometry import Frame, Intrinsics
from headpose.sources.base import DEFAULT_FPS, Adapter, RawFrame
from headpose.sources.biwi_depth import read_depth, write_depth
from headpose.sources.biwi_pose import Pose, biwi_angles, read_pose, write_blocks, write_pose
from headpose.sources.calibration import Calibration, read_calibration
from headpose.sources.correction import Correction
from headpose.sources.folders import find_name, natural_order, visible_names

__all__ = [
    "BiwiSequence",
    "biwi_angles",
    "find_sequences",
    "write_calibration",
    "write_depth",
    "write_pose",
]

# The download unpacks to hpdb/01 and so on, two levels below where it was unpacked.
_SEARCH_DEPTH = 2


def _numbered(names: list[str], ending: str) -> dict[int, str]:
    pattern = re.compile(rf"frame_(\d+)_{re.escape(ending)}", re.IGNORECASE)
    return {int(match[1]): match[0] for match in map(pattern.fullmatch, names) if match}


def find_sequences(path: str | Path) -> list[Path]:
    """`path` if it is a sequence, or else those up to two levels inside it. May be empty."""
    return _sequences_within(Path(path), _SEARCH_DEPTH)


def _sequences_within(folder: Path, levels: int) -> list[Path]:
    names = visible_names(folder)
    if _numbered(names, "depth.bin"):
        return [folder]
    inner = [folder / name for name in sorted(names, key=natural_order)] if levels else []
    return [
        found for path in inner if path.is_dir() for found in _sequences_within(path, levels - 1)
    ]


class BiwiSequence(Adapter):
    """One folder of `frame_NNNNN_depth.bin` files. Frames can be read in any order."""

    def __init__(self, path: str | Path, calibration: Calibration | None = None) -> None:
        self.path = Path(path)
        self.name = str(path)
        names = visible_names(self.path)
        self._depth_names = _numbered(names, "depth.bin")
        if not self._depth_names:
            raise InputError(f"{path}: no frame_NNNNN_depth.bin files")
        self.numbers = sorted(self._depth_names)
        self.frame_count = len(self.numbers)
        if calibration is None:
            own = find_name(self.path, names, "depth.cal")
            if own is None:
                raise InputError(f"{path}: depth.cal, the sequence's calibration, is missing")
            calibration = read_calibration(own)
        self.intrinsics = calibration.intrinsics
        self._calibration = Calibration(self.intrinsics, calibration.distortion)

    def raw_frames(self) -> Iterator[RawFrame]:
        return map(self._read_raw, self.numbers)

    def read_frame(self, number: int) -> Frame:
        raw = self._read_raw(number)
        try:
            return Frame(self._correction.apply(raw.pixels), self.intrinsics, raw.timestamp, number)
        except InputError as error:
            raise InputError(f"{self.path / self._depth_names[number]}: {error}") from error

    def read_pose(self, number: int) -> Pose | None:
        """The true R and position in millimetres, or None if the frame has no pose file."""
        found = self._pose_files.get(number)
        return read_pose(Path(*found)) if found else None

    def _read_raw(self, number: int) -> RawFrame:
        if number not in self._depth_names:
            raise InputError(f"{self.name}: there is no frame {number}")
        path = os.path.join(self.name, self._depth_names[number])  # noqa: PTH118 (faster)
        pixels = read_depth(path, self.intrinsics)
        return RawFrame(pixels, self._calibration, number / DEFAULT_FPS, number)

    @cached_property
    def _correction(self) -> Correction:
        return Correction(self._calibration)

    @cached_property
    def _pose_files(self) -> dict[int, tuple[Path, str]]:
        """Later entries win: near folders over far, and matrices over ambiguous Euler angles."""
        whole = self.path.resolve()
        apart = [parent / "db_annotations" / whole.name for parent in whole.parents[:2]]
        folders = [*filter(Path.is_dir, reversed(apart)), self.path]
        listings = [(folder, visible_names(folder)) for folder in folders]
        return {
            number: (folder, name)
            for ending in ("pose.bin", "pose.txt")
            for folder, names in listings
            for number, name in _numbered(names, ending).items()
        }


def write_calibration(path: Path, intrinsics: Intrinsics) -> None:
    """A `depth.cal` file."""
    fx, fy, cx, cy = intrinsics.pinhole
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    size = [intrinsics.width, intrinsics.height]
    write_blocks(path, matrix, np.zeros(4), np.eye(3), np.zeros(3), size)
