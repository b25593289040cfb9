"""Scoring poses against the truth.

`pose_errors` and `summarise` score any arrays of poses. `evaluate_sequences` runs them over Biwi
sequences, with poses from `Estimated` or from another program's files (`SavedPoses`).
"""

from headpose.evaluation.metrics import Errors, pose_errors, share_within, summarise
from headpose.evaluation.saved_poses import SavedPoses
from headpose.evaluation.scores import Evaluation, SequenceScore
from headpose.evaluation.sequences import Estimated, evaluate_sequences

__all__ = [
    "Errors",
    "Estimated",
    "Evaluation",
    "SavedPoses",
    "SequenceScore",
    "evaluate_sequences",
    "pose_errors",
    "share_within",
    "summarise",
]
