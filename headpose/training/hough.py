"""Trains the Hough forest on patches from heads and from everything else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from headpose.errors import InputError
from headpose.estimation import hough
from headpose.estimation.clustering import LEAF
from headpose.estimation.hough import HoughForest
from headpose.estimation.patches import START, PatchImage, reduction
from headpose.forest import ForestSettings
from headpose.geometry.poses import moves_between, ray_poses
from headpose.training.examples import Example
from headpose.training.features import RegionFeature, compact
from headpose.training.progress import grow, tracked
from headpose.training.recipe import HoughRecipe
from headpose.training.refit import leaf_corrections

# Patches inside this ball of the head frame learn to vote: hair says little about the pose.
# Those in the shell around it are neither head nor background.
_HEAD_CENTRE_MM = np.array([0.0, -10.0, -12.0])
_HEAD_RADIUS_MM, _SHELL_RADIUS_MM = 80.0, 115.0
_SPACING_MM = 12.0
_LEAST_VOTES = 40


@dataclass(frozen=True)
class PatchSet:
    feature: RegionFeature
    on_head: NDArray[np.bool_]
    moves: NDArray[np.float32]  # (patches, 6): to the head's centre, and its rotation


def integral_size(example: Example, recipe: HoughRecipe) -> int:
    across, down = reduction(example.intrinsics, recipe.focal)
    return (-(-example.intrinsics.width // across) + 1) * (
        -(-example.intrinsics.height // down) + 1
    )


def sample_patches(examples: Sequence[Example], recipe: HoughRecipe, seed: int) -> PatchSet:
    rng = np.random.default_rng(seed)
    integrals = np.empty(sum(integral_size(example, recipe) for example in examples), np.int64)
    patch_rows, centres, targets = [], [], []
    start = 0
    for example in tracked("Sampling patches", examples):
        image = PatchImage.reduce(example.depth_mm, example.intrinsics, recipe.focal)
        patches, points = image.patches(_SPACING_MM, recipe.fixed_depth_mm)
        is_other = np.ones(len(patches), bool)
        groups = []
        for head in example.heads:
            distance = np.linalg.norm(
                points - head.position - head.rotation @ _HEAD_CENTRE_MM, axis=1
            )
            is_other &= distance > _SHELL_RADIUS_MM
            if head.is_clear:
                groups.append((distance < _HEAD_RADIUS_MM, recipe.head_patches, head.pose))
        groups.append((is_other, recipe.other_patches, np.zeros((3, 4))))
        patches[:, START] = start
        for members, count, pose in groups:
            chosen = rng.permutation(np.flatnonzero(members))[:count]
            patch_rows.append(patches[chosen])
            centres.append(points[chosen])
            targets.append(np.broadcast_to(pose, (len(chosen), 3, 4)))
        integrals[start : start + len(image.integral)] = image.integral
        start += len(image.integral)

    poses = np.concatenate(targets)
    on_head = poses[:, 2, 3] > 0
    if not on_head.any():
        raise InputError("the training data shows no head at its stated position")
    heads = poses[on_head]
    moves = np.zeros((len(poses), 6), np.float32)
    moves[on_head, :3] = moves_between(ray_poses(np.concatenate(centres)[on_head]), heads)[:, :3]
    moves[on_head, 3:] = moves_between(ray_poses(heads[:, :, 3].copy()), heads)[:, 3:]
    feature = RegionFeature(integrals, np.concatenate(patch_rows), recipe.reach_mm)
    return PatchSet(feature, on_head, moves)


def train_hough(
    patches: PatchSet, recipe: HoughRecipe, seed: int, settings: ForestSettings | None = None
) -> HoughForest:
    forest = grow(
        "Growing the Hough forest",
        patches.feature,
        settings or recipe.forest,
        labels=patches.on_head.astype(np.int32),
        values=patches.moves,
        has_value=patches.on_head,
        seed=seed,
    )
    purity = forest.shares[:, -1]
    spreads = np.sqrt(forest.variances.reshape(-1, 2, 3).sum(axis=2))
    votes = (purity >= hough.LEAST_PURITY) & (spreads[:, 0] <= hough.MOST_POSITION_SPREAD_MM)
    # Leaves that cast no vote keep only their purity, which makes the file much smaller.
    spreads[~votes] = (1.5 * hough.MOST_POSITION_SPREAD_MM, 0)
    values = np.column_stack(
        [forest.means * votes[:, None], purity, spreads, np.zeros((len(purity), 3))]
    )
    return HoughForest(compact(forest, values), recipe.focal, recipe.fixed_depth_mm)


def refit_votes(forest: HoughForest, examples: Sequence[Example], stiffness: float) -> HoughForest:
    """Correct the leaves so that each head's mean vote, not each vote, is as true as can be."""
    rows, estimates, truths = [], [], []
    for example in tracked("Refitting the votes", examples):
        # The trees have not seen the mirror image, so its errors are like those on new data.
        example = example.mirrored()
        image = forest.reduce(example.depth_mm, example.intrinsics)
        for head in example.heads:
            votes, shares = forest.own_votes(image, head.position)
            if head.is_clear and len(votes) >= _LEAST_VOTES:
                rows.append((votes[:, LEAF].astype(np.int32), shares.astype(np.float32)))
                estimates.append(shares @ votes[:, :6])
                truths.append(head.pose)
    if not rows:
        return forest
    poses, mean_votes = np.array(truths), np.array(estimates)
    errors = moves_between(ray_poses(mean_votes[:, :3].copy()), poses)
    errors[:, 3:] = (
        moves_between(ray_poses(poses[:, :, 3].copy()), poses)[:, 3:] - mean_votes[:, 3:]
    )
    leaves, shares = (np.concatenate(part) for part in zip(*rows, strict=True))
    starts = np.cumsum([0, *(len(row[0]) for row in rows)])
    design = csr_array((shares, leaves, starts), (len(rows), len(forest.trees.leaves)))
    design.sum_duplicates()
    values = forest.trees.values()
    corrections = leaf_corrections(design, values[:, :6], errors, stiffness)
    values[:, 3:6] += corrections[:, 3:]
    values[:, hough.NUDGE :] = corrections[:, :3]
    return replace(forest, trees=forest.trees.with_values(values))
