"""What an evaluation came to: a few numbers for each frame, and never its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from headpose.evaluation.metrics import (
    ANGLE_THRESHOLDS_DEG,
    POSITION_THRESHOLDS_MM,
    Errors,
    pose_errors,
    summarise,
)

EVALUATION_VERSION = 1


class Estimate(NamedTuple):
    """The most confident head of a frame. The defaults stand for no head."""

    position_mm: ArrayLike = (np.nan,) * 3
    quaternion: ArrayLike = (np.nan,) * 4
    confidence: float = np.nan


RECORD = np.dtype(
    [
        ("frame", np.int64),
        ("position_mm", np.float64, 3),
        ("quaternion", np.float64, 4),
        ("confidence", np.float64),
        ("true_rotation", np.float64, (3, 3)),
        ("true_position_mm", np.float64, 3),
    ]
)


def estimated_rotations(records: NDArray) -> NDArray[np.float64]:
    """Matrices (n, 3, 3), NaN where no head was found."""
    found = ~np.isnan(records["quaternion"][:, 0])
    matrices = np.full((len(records), 3, 3), np.nan)
    if found.any():
        matrices[found] = Rotation.from_quat(records["quaternion"][found]).as_matrix()
    return matrices


def record_errors(records: NDArray) -> Errors:
    truth = records["true_rotation"], records["true_position_mm"]
    return pose_errors(estimated_rotations(records), records["position_mm"], *truth)


@dataclass(frozen=True)
class SequenceScore:
    """A RECORD for each frame with a true pose. `problem` is what ended the sequence early."""

    name: str
    path: Path
    records: NDArray
    unlabelled: int
    problem: str | None


@dataclass(frozen=True)
class Evaluation:
    mode: str
    sequences: list[SequenceScore]

    @cached_property
    def records(self) -> NDArray:
        return np.concatenate([sequence.records for sequence in self.sequences])

    @cached_property
    def errors(self) -> Errors:
        return record_errors(self.records)

    @property
    def problems(self) -> list[str]:
        return [sequence.problem for sequence in self.sequences if sequence.problem]

    def summary(
        self,
        thresholds_mm: Sequence[float] = POSITION_THRESHOLDS_MM,
        thresholds_deg: Sequence[float] = ANGLE_THRESHOLDS_DEG,
    ) -> dict[str, Any]:
        """The object that `evaluate --json` prints."""
        return {
            "version": EVALUATION_VERSION,
            "mode": self.mode,
            **summarise(self.errors, thresholds_mm, thresholds_deg),
            "unlabelled": sum(sequence.unlabelled for sequence in self.sequences),
            "complete": not self.problems,
            "problems": self.problems,
            "sequences": [
                {
                    "name": sequence.name,
                    **summarise(record_errors(sequence.records), thresholds_mm, thresholds_deg),
                    "complete": sequence.problem is None,
                }
                for sequence in self.sequences
            ],
        }
