"""Reading another program's poses from JSON Lines or CSV."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from math import hypot, isfinite
from pathlib import Path
from typing import Any, NamedTuple

from scipy.spatial.transform import Rotation

from headpose.errors import InputError
from headpose.files import read_text
from headpose.outputs.files import ANGLE_COLUMNS, POSITION_COLUMNS, QUATERNION_COLUMNS
from headpose.result import MESSAGE_VERSION

MAX_TABLE_BYTES = 100 << 20
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv")
BIWI_ANGLE_COLUMNS = tuple(f"biwi_{column}" for column in ANGLE_COLUMNS)

# In order of preference, each with its conversion of many rows at once.
ORIENTATIONS: dict[tuple[str, ...], Any] = {
    QUATERNION_COLUMNS: Rotation.from_quat,
    ANGLE_COLUMNS: lambda angles: Rotation.from_euler("YXZ", angles, degrees=True),
    BIWI_ANGLE_COLUMNS: lambda angles: Rotation.from_euler(
        "xyz", angles[:, [1, 0, 2]], degrees=True
    ),
}
_NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none")
_LARGEST_VALUE = 1e12


class PoseRow(NamedTuple):
    """One head. With no head, `position_mm` and both orientation fields are empty."""

    sequence: str | None
    frame: int
    confidence: float | None = None
    position_mm: Sequence[float] = ()
    orientation_columns: tuple[str, ...] = ()
    orientation: Sequence[float] = ()


def read_pose_rows(path: Path) -> Iterator[PoseRow]:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: expected a .jsonl or .csv file of poses, or a folder")
    text = read_text(path, MAX_TABLE_BYTES)
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8")
    lines = _CountedLines(text)
    read_cells = _json_cells if path.suffix.lower() in JSON_SUFFIXES else _csv_cells
    try:
        yield from map(_pose_row, read_cells(lines))
    except (InputError, csv.Error) as error:
        place = f"{path}, line {lines.count}" if lines.count else path
        raise InputError(f"{place}: {error}") from error


class _CountedLines(Iterator[str]):
    """`count` is the line last handed out, or 0 before the first and after the last."""

    def __init__(self, text: str) -> None:
        self._numbered = enumerate(io.StringIO(text), 1)
        self.count = 0

    def __next__(self) -> str:
        self.count = 0
        self.count, line = next(self._numbered)
        return line


def _json_cells(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    """Messages, flattened to the columns that their CSV form has."""
    for line in filter(str.strip, lines):
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError("not valid JSON; expected one whole message a line") from error
        heads = message.get("heads") if isinstance(message, dict) else None
        if not isinstance(heads, list) or not all(isinstance(head, dict) for head in heads):
            raise InputError('expected an object with "frame" and a list of "heads"')
        if message.get("state") == "no_camera":
            continue
        frame = {key: message.get(key) for key in ("version", "sequence", "frame")}
        if not heads:
            yield frame
        for head in heads:
            cells = head | frame | _spread(head, "position_mm", POSITION_COLUMNS)
            if "quaternion" in head:
                cells |= _spread(head, "quaternion", QUATERNION_COLUMNS)
            yield cells


def _spread(head: dict[str, Any], key: str, columns: tuple[str, ...]) -> dict[str, Any]:
    values = head.get(key)
    if not isinstance(values, list) or len(values) != len(columns):
        raise InputError(f'"{key}" must be a list of {len(columns)} numbers')
    return dict(zip(columns, values, strict=True))


def _csv_cells(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    header, delimiter = _find_header(lines)
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells[0].startswith("#") or _column_names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{len(cells)} values under {len(header)} column names")
        # Spreadsheets that separate with semicolons do so because their decimal mark is a comma.
        if delimiter == ";":
            cells = [cell.replace(",", ".") for cell in cells]
        yield dict(zip(header, cells, strict=False))


def _find_header(lines: Iterator[str]) -> tuple[list[str], str]:
    """The first row with a `frame` column, below any titles."""
    for line in lines:
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if len(cells) > 1 and "frame" in (header := _column_names(cells)):
                _check_header(header)
                return header, delimiter
    raise InputError("no header row with a frame column")


def _column_names(cells: list[str]) -> list[str]:
    """`X (mm)` is `x_mm`."""
    return [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]


def _check_header(header: list[str]) -> None:
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise InputError("two columns have the same name")
    if not any({*POSITION_COLUMNS, *columns} <= set(header) for columns in ORIENTATIONS):
        choices = " or ".join(",".join(columns) for columns in ORIENTATIONS)
        raise InputError(f"expected the columns {','.join(POSITION_COLUMNS)}, and {choices}")


def _pose_row(cells: dict[str, Any]) -> PoseRow:
    if _number(cells, "version") not in (None, MESSAGE_VERSION):
        raise InputError(f"version {cells['version']} is not supported; expected {MESSAGE_VERSION}")
    frame = _number(cells, "frame")
    if frame is None or frame < 0 or not frame.is_integer():
        raise InputError(f"frame must be a whole number, got {cells.get('frame', '')!r:.40}")
    sequence = None if cells.get("sequence") in (None, "") else str(cells["sequence"])
    position = _numbers(cells, POSITION_COLUMNS)
    given = ((columns, _numbers(cells, columns)) for columns in ORIENTATIONS)
    columns, orientation = next((pair for pair in given if pair[1]), ((), ()))
    if bool(position) != bool(orientation):
        raise InputError("a head needs both a position and a quaternion or three angles")
    if columns == QUATERNION_COLUMNS and abs(hypot(*orientation) - 1) > 0.05:
        raise InputError(f"the quaternion's length is {hypot(*orientation):g}, not 1")
    confidence = _number(cells, "confidence")
    return PoseRow(sequence, int(frame), confidence, position, columns, orientation)


def _numbers(cells: dict[str, Any], columns: tuple[str, ...]) -> tuple[float, ...]:
    """All of the columns, or none."""
    values = tuple(value for name in columns if (value := _number(cells, name)) is not None)
    if 0 < len(values) < len(columns):
        raise InputError(f"only some of {', '.join(columns)} have a value")
    return values


def _number(cells: dict[str, Any], name: str) -> float | None:
    text = str(cells.get(name)).lower()
    if text in _NO_VALUE:
        return None
    try:
        value = float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = float("nan")
    if not isfinite(value) or abs(value) > _LARGEST_VALUE:
        raise InputError(f"{name} must be a plain number such as -12.5, got {cells[name]!r:.40}")
    return value
