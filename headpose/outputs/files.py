"""Messages saved as JSON Lines or CSV, a line at a time so that a kill loses none."""

import csv
import json
from pathlib import Path
from typing import Any, TextIO

from headpose.errors import InputError

Message = dict[str, Any]

POSITION_COLUMNS = ("x_mm", "y_mm", "z_mm")
QUATERNION_COLUMNS = ("qx", "qy", "qz", "qw")
ANGLE_COLUMNS = ("yaw_deg", "pitch_deg", "roll_deg")

_FRAME_COLUMNS = ("version", "frame", "timestamp", "state", "processing_ms")
_POSE_COLUMNS = (*POSITION_COLUMNS, *QUATERNION_COLUMNS, *ANGLE_COLUMNS)
# Always in the header, because a recentre can come at any moment after it is written.
_RELATIVE_POSES = ("recentred", "screen")
_HEAD_COLUMNS = (
    "id",
    *_POSE_COLUMNS,
    "confidence",
    *(f"{name}_{column}" for name in _RELATIVE_POSES for column in _POSE_COLUMNS),
)

_encode = json.JSONEncoder(check_circular=False).encode


def json_line(message: Message) -> str:
    return _encode(message) + "\n"


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a path that cannot be written, or that would lose something unasked."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not overwrite and path.is_file() and path.stat().st_size > 0:
        raise InputError(f"{path}: already exists; choose another name, or pass --overwrite")


class _LineFile:
    def __init__(self, path: str | Path, *, overwrite: bool = False) -> None:
        path = Path(path)
        check_destination(path, overwrite)
        self._file: TextIO = path.open("w", encoding="utf-8", newline="", buffering=1)

    def close(self) -> None:
        self._file.close()


class JsonLinesOutput(_LineFile):
    """One message a line, exactly as the websocket sends it."""

    def send(self, message: Message) -> None:
        self._file.write(json_line(message))


class CsvOutput(_LineFile):
    """One row a head, and one row with empty head columns for a frame with none."""

    def __init__(self, path: str | Path, *, overwrite: bool = False) -> None:
        super().__init__(path, overwrite=overwrite)
        self._writer = csv.writer(self._file)
        self._writer.writerow(_FRAME_COLUMNS + _HEAD_COLUMNS)

    def send(self, message: Message) -> None:
        frame = [message[column] for column in _FRAME_COLUMNS]
        heads = [_head_cells(head) for head in message["heads"]] or [[None] * len(_HEAD_COLUMNS)]
        self._writer.writerows(frame + cells for cells in heads)


def _head_cells(head: Message) -> list[Any]:
    cells = [head["id"], *_pose_cells(head), head["confidence"]]
    for name in _RELATIVE_POSES:
        cells += _pose_cells(head.get(name))
    return cells


def _pose_cells(pose: Message | None) -> list[Any]:
    if pose is None:
        return [None] * len(_POSE_COLUMNS)
    return [*pose["position_mm"], *pose["quaternion"], *(pose[name] for name in ANGLE_COLUMNS)]
