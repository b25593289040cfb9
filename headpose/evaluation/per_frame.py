"""A CSV row for each scored frame: its estimate, its truth and their errors."""

import csv
from math import isnan
from pathlib import Path

import numpy as np

from headpose.errors import InputError
from headpose.evaluation.metrics import ERROR_NAMES, is_found, is_ok
from headpose.evaluation.pose_tables import BIWI_ANGLE_COLUMNS
from headpose.evaluation.scores import (
    EVALUATION_VERSION,
    Evaluation,
    estimated_rotations,
    record_errors,
)
from headpose.files import atomic_path
from headpose.outputs.files import POSITION_COLUMNS, QUATERNION_COLUMNS, check_destination
from headpose.sources.biwi import biwi_angles

_LABELS = ("version", "mode", "sequence", "frame", "found", "ok")
_NUMBERS = (
    *(f"error_{name}" for name in ERROR_NAMES),
    "confidence",
    *POSITION_COLUMNS,
    *QUATERNION_COLUMNS,
    *BIWI_ANGLE_COLUMNS,
    *(f"true_{column}" for column in POSITION_COLUMNS + BIWI_ANGLE_COLUMNS),
)


def check_per_frame_destination(path: Path) -> None:
    """An earlier table of errors may be replaced, but no other file, such as saved poses."""
    check_destination(path, overwrite=True)
    start = ",".join(_LABELS).encode()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(start)) not in (start, b""):
                raise InputError(f"{path}: already exists, and is not a table of per-frame errors")


def write_per_frame(path: Path, evaluation: Evaluation) -> None:
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_LABELS + _NUMBERS)
        for sequence in evaluation.sequences:
            records, errors = sequence.records, record_errors(sequence.records)
            shared = EVALUATION_VERSION, evaluation.mode, _as_text(sequence.name)
            counts = np.column_stack([records["frame"], is_found(errors), is_ok(errors)])
            numbers = np.column_stack(
                [
                    *errors.values(),
                    records["confidence"],
                    records["position_mm"],
                    records["quaternion"],
                    biwi_angles(estimated_rotations(records)),
                    records["true_position_mm"],
                    biwi_angles(records["true_rotation"]),
                ]
            )
            writer.writerows(
                [*shared, *whole, *("" if isnan(value) else value for value in row)]
                for whole, row in zip(counts.tolist(), numbers.round(6).tolist(), strict=True)
            )


def _as_text(name: str) -> str:
    """A spreadsheet would run a folder name such as `=A1` as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
