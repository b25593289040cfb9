"""Trains the holistic regressors, each on the errors that the ones before it leave."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from headpose.errors import InputError
from headpose.estimation.holistic import HolisticForests, centre
from headpose.estimation.surface import HeadSurface
from headpose.estimation.windows import WindowForest, sample_windows
from headpose.geometry.poses import Poses, move_poses, moves_between, ray_poses
from headpose.training.anchors import head_anchors, window_anchors
from headpose.training.examples import Example
from headpose.training.features import PairFeature, compact
from headpose.training.progress import grow, tracked
from headpose.training.recipe import Recipe, WindowRecipe

# How far detections lie from the truth: the spread is drawn between these, for each window.
_DETECTION_SPREAD_MM = (4.0, 34.0)
# A forest does better on its own training data than on new data, so its output is disturbed.
_DISTURBANCE = np.array([2.0, 2.0, 2.0, 3.0, 3.0, 3.0])
# Windows that start hopelessly far off would drown the rest.
_FARTHEST_MOVE = 60.0
_OFFSET, _ROTATION, _BOTH = slice(0, 3), slice(3, 6), slice(0, 6)

Starts = Callable[[NDArray[np.uint16], tuple, NDArray], Poses]


def train_holistic(
    examples: Sequence[Example], recipe: Recipe, surface: HeadSurface, seed: int
) -> HolisticForests:
    rng = np.random.default_rng(seed)

    def train(
        name: str, stage: WindowRecipe, anchors: NDArray, starts: Starts, columns: slice
    ) -> WindowForest:
        windows, moves = _sample(name, examples, stage.windows_per_head, anchors, starts, rng)
        if columns == _BOTH:
            moves *= np.minimum(1, _FARTHEST_MOVE / np.linalg.norm(moves, axis=1, keepdims=True))
        feature = PairFeature(windows, anchors)
        values = moves[:, columns].astype(np.float32)
        forest = grow(f"Growing {name}", feature, stage.forest, values=values, seed=seed)
        means = np.zeros((len(forest.means), 6))
        means[:, columns] = forest.means
        return WindowForest(anchors, compact(forest, means))

    def as_detected(depth: NDArray, pinhole: tuple, positions: NDArray) -> Poses:
        return ray_poses(positions)

    def centred(depth: NDArray, pinhole: tuple, positions: NDArray) -> Poses:
        return centre(offset, depth, pinhole, positions)

    def oriented(depth: NDArray, pinhole: tuple, positions: NDArray) -> Poses:
        poses = forests.orient(depth, pinhole, centred(depth, pinhole, positions))
        move_poses(poses, rng.normal(0, _DISTURBANCE, (len(poses), 6)))
        return poses

    offset = train("the offset forest", recipe.offset, window_anchors(), as_detected, _OFFSET)
    orientation = train(
        "the orientation forest", recipe.orientation, offset.anchors, centred, _ROTATION
    )
    forests = HolisticForests(offset, orientation)
    for number, stage in enumerate(recipe.refinements, 1):
        refinement = train(f"refinement {number}", stage, head_anchors(surface), oriented, _BOTH)
        forests = HolisticForests(offset, orientation, (*forests.refinements, refinement))
    return forests


def _sample(
    name: str,
    examples: Sequence[Example],
    per_head: int,
    anchors: NDArray,
    starts: Starts,
    rng: np.random.Generator,
) -> tuple[NDArray[np.int8], NDArray]:
    """Windows about every clear head and its mirror image, and the moves to the truth."""
    windows, poses, truths = [], [], []
    for original in tracked(f"Sampling for {name}", examples):
        if not any(head.is_clear for head in original.heads):
            continue
        for example, count in ((original, -(-per_head // 2)), (original.mirrored(), per_head // 2)):
            depth, pinhole = example.depth_mm, example.intrinsics.pinhole
            truth = np.repeat([head.pose for head in example.heads if head.is_clear], count, axis=0)
            spread = rng.uniform(*_DETECTION_SPREAD_MM, (len(truth), 1))
            start = starts(
                depth, pinhole, truth[:, :, 3] + spread * rng.normal(size=(len(truth), 3))
            )
            windows.append(sample_windows(depth, pinhole, start, anchors))
            poses.append(start)
            truths.append(truth)
    if not windows:
        raise InputError("the training data holds no clearly visible head")
    return np.concatenate(windows), moves_between(np.concatenate(poses), np.concatenate(truths))
