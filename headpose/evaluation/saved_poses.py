"""Another program's saved poses, matched to the sequences and frames that they are for."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.spatial.transform import Rotation

from headpose.errors import InputError
from headpose.evaluation.pose_tables import ORIENTATIONS, TABLE_SUFFIXES, PoseRow, read_pose_rows
from headpose.evaluation.scores import Estimate
from headpose.geometry.frame import NEAREST_PLAUSIBLE_MM
from headpose.sources.biwi import BiwiSequence
from headpose.sources.biwi_pose import read_pose
from headpose.sources.folders import visible_names

logger = logging.getLogger(__name__)

ByFrame = dict[int, Estimate]


class SavedPoses:
    """A JSON Lines or CSV file, or a folder with a file or a folder of poses for each sequence.

    A frame that has no saved pose counts as missed.
    """

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        self._by_sequence: dict[str, ByFrame] = {}

    def prepare(self, sequences: list[Path]) -> str:
        keys = [_folder_key(folder) for folder in sequences]
        if len(set(keys)) < len(keys):
            raise InputError(
                f"{self._path}: some sequences share a name; score their folders one at a time"
            )
        read = _read_folder if self._path.is_dir() else _read_table
        self._by_sequence = read(self._path, keys)
        absent = [
            folder.name
            for folder, key in zip(sequences, keys, strict=True)
            if key not in self._by_sequence
        ]
        if len(absent) == len(sequences):
            raise InputError(f"{self._path}: holds no poses for {sequences[0]}")
        if absent:
            logger.warning("warning: %s: no poses for %s: missed", self._path, ", ".join(absent))
        return f"saved poses from {self._path.resolve().name}"

    def estimates(self, sequence: BiwiSequence) -> Iterator[Estimate]:
        saved = self._by_sequence.get(_folder_key(sequence.path), {})
        if strays := saved.keys() - sequence.numbers:
            logger.warning(
                "warning: %s: %s has no frame %d (ignored: %d); number frames as their files are",
                *(self._path, sequence.name, min(strays), len(strays)),
            )
        return (saved.get(number, Estimate()) for number in sequence.numbers)


def _key(name: str) -> str:
    """The same for `hpdb/01`, `01` and the `1` that a spreadsheet turns it into."""
    return PureWindowsPath(name.strip().lstrip("'")).name.lower().lstrip("0")


def _folder_key(folder: Path) -> str:
    return _key(folder.resolve().name if folder.name in ("", "..") else folder.name)


def _read_table(path: Path, keys: list[str]) -> dict[str, ByFrame]:
    rows: dict[str, list[PoseRow]] = defaultdict(list)
    for row in read_pose_rows(path):
        if row.sequence is None and len(keys) > 1:
            raise InputError(
                f"{path}: frame {row.frame} names no sequence, and there are {len(keys)}: "
                "add a sequence column, or give a folder with a file for each"
            )
        rows[keys[0] if row.sequence is None else _key(row.sequence)].append(row)
    return {key: _most_confident(rows[key], path) for key in keys if key in rows}


def _read_folder(folder: Path, keys: list[str]) -> dict[str, ByFrame]:
    if len(keys) == 1 and (own := _read_pose_files(folder)):
        return {keys[0]: own}
    found: dict[str, ByFrame] = {}
    for entry in (folder / name for name in visible_names(folder)):
        is_table = entry.suffix.lower() in TABLE_SUFFIXES
        key = _key(entry.stem if is_table else entry.name)
        if key not in keys or not (is_table or entry.is_dir()):
            continue
        if key in found:
            raise InputError(f"{entry}: {folder} holds other poses for the same sequence")
        found[key] = _read_table(entry, [key]).get(key, {}) if is_table else _read_pose_files(entry)
    return found


def _read_pose_files(folder: Path) -> ByFrame:
    """Biwi's own `frame_NNNNN_pose.txt` files."""
    estimates = {}
    for name in visible_names(folder):
        match name.lower().split("_"):
            case ["frame", number, "pose.txt"] if number.isdecimal():
                rotation, position_mm = read_pose(folder / name)
                quaternion = Rotation.from_matrix(rotation).as_quat()
                estimates[int(number)] = Estimate(position_mm, quaternion)
    _check_unit(estimates, folder)
    return estimates


def _most_confident(rows: Iterable[PoseRow], path: Path) -> ByFrame:
    """Of equally confident heads the first is kept, as messages are ordered."""
    best: dict[int, PoseRow] = {}
    for row in filter(lambda row: row.position_mm, rows):
        rival = best.setdefault(row.frame, row)
        if _rank(row) > _rank(rival):
            best[row.frame] = row
    estimates = {}
    for columns, to_rotation in ORIENTATIONS.items():
        if alike := [row for row in best.values() if row.orientation_columns == columns]:
            quaternions = to_rotation(np.array([row.orientation for row in alike])).as_quat()
            for row, quaternion in zip(alike, quaternions, strict=True):
                confidence = np.nan if row.confidence is None else row.confidence
                estimates[row.frame] = Estimate(row.position_mm, quaternion, confidence)
    _check_unit(estimates, path)
    return estimates


def _rank(row: PoseRow) -> float:
    return -np.inf if row.confidence is None else row.confidence


def _check_unit(estimates: ByFrame, path: Path) -> None:
    positions = np.array([estimate.position_mm for estimate in estimates.values()])
    if 0 < np.abs(positions).max(initial=0) < NEAREST_PLAUSIBLE_MM:
        raise InputError(f"{path}: the positions look like metres; give millimetres")
