"""The frames that methods are tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from headpose.comparison.methods import PoseOf
from headpose.errors import InputError
from headpose.evaluation import Errors, pose_errors
from headpose.sources.biwi import biwi_angles
from headpose.training.examples import Example, TrueHead
from headpose.training.plan import Plan
from headpose.training.progress import tracked
from headpose.training.recorded import (
    LazyExamples,
    StoredFrame,
    fingerprint,
    identity,
    index_frames,
)
from headpose.training.stages import TrainingData

HELD_OUT, UNSEEN_RENDERS = "held-out people", "unseen renders"
_NEAREST_MM, _FARTHEST_MM = 600, 1400
_LARGEST_ANGLES_DEG = (75, 60, 50)
_BACKGROUND_MM = 300
_NO_HEAD = np.full((3, 4), np.nan)


@dataclass(frozen=True)
class Bench:
    name: str
    examples: Sequence[Example]  # each with one head
    key: str  # changes whenever they do

    def errors(self, title: str, pose_of: PoseOf) -> Errors:
        estimates, truths = [], []
        for example in tracked(f"Scoring {title}", self.examples):
            pose = pose_of(example)
            estimates.append(_NO_HEAD if pose is None else pose)
            truths.append(example.heads[0].pose)
        found, true = np.array(estimates), np.array(truths)
        return pose_errors(found[:, :, :3], found[:, :, 3], true[:, :, :3], true[:, :, 3])


def recorded_bench(name: str, frames: Sequence[StoredFrame]) -> Bench:
    return Bench(name, LazyExamples(frame.whole() for frame in frames), fingerprint(frames))


def folder_bench(path: Path, plan: Plan) -> Bench:
    frames = index_frames(path)
    trained_on = {identity(frame) for split in plan.splits for frame in split.training}
    for frame in frames:
        if identity(frame) in trained_on:
            raise InputError(f"{frame.sequence.path}: frame {frame.number} is also training data")
    return recorded_bench(str(path), frames)


def rendered_bench(renders: TrainingData) -> Bench:
    """The thesis's task: one head within Biwi's range of poses, with the background removed."""
    examples = []
    for example in renders.unseen:
        if len(example.heads) == 1 and _is_like_biwi(head := example.heads[0]):
            is_near = example.depth_mm < head.position[2] + _BACKGROUND_MM
            examples.append(replace(example, depth_mm=example.depth_mm * is_near))
    return Bench(UNSEEN_RENDERS, examples, renders.key)


def _is_like_biwi(head: TrueHead) -> bool:
    is_in_range = bool((np.abs(biwi_angles(head.rotation)) <= _LARGEST_ANGLES_DEG).all())
    return head.is_clear and is_in_range and _NEAREST_MM <= head.position[2] <= _FARTHEST_MM
