"""Trains the head classifier's two forests, with rounds of hard-negative mining."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from headpose.errors import InputError
from headpose.estimation.fit import fit_surface
from headpose.estimation.holistic import HolisticForests
from headpose.estimation.hough import SEARCH_SPACING_MM, HoughForest
from headpose.estimation.surface import HeadSurface
from headpose.estimation.windows import WindowForest, sample_windows
from headpose.forest import ForestSettings
from headpose.geometry.poses import Poses, move_poses, ray_poses
from headpose.training.anchors import head_anchors, window_anchors
from headpose.training.examples import Example, TrueHead
from headpose.training.features import PairFeature, compact
from headpose.training.progress import grow, tracked
from headpose.training.recipe import ClassifierRecipe

HEAD, NOT_HEAD, UNSURE = 1, 0, -1
_SEARCHED, _RANDOM_STARTS, _FITS_PER_EXAMPLE = 10, 10, 3
# A negative that the last round's forest scores above this is worth learning from.
_HARD = 0.04


@dataclass
class _Lessons:
    """One forest's training set, which grows with each round."""

    anchors: NDArray[np.float32]
    forest: WindowForest | None = None
    windows: list[NDArray[np.int8]] = field(default_factory=list)
    labels: list[NDArray] = field(default_factory=list)

    def offer(self, example: Example, poses: Poses, labels: NDArray) -> NDArray:
        """Keep the heads and the hard negatives. Returns the present forest's scores."""
        windows = sample_windows(example.depth_mm, example.intrinsics.pinhole, poses, self.anchors)
        scores = self.forest.predict_windows(windows)[:, 0] if self.forest else np.ones(len(poses))
        keep = (labels == HEAD) | ((labels == NOT_HEAD) & (scores > _HARD))
        self.windows.append(windows[keep])
        self.labels.append(labels[keep])
        return scores

    def learn(self, name: str, settings: ForestSettings, seed: int) -> WindowForest:
        self.windows, self.labels = [np.concatenate(self.windows)], [np.concatenate(self.labels)]
        if len(np.unique(self.labels[0])) < 2:
            raise InputError(f"too little training data: {name} needs both heads and other things")
        feature = PairFeature(self.windows[0], self.anchors)
        forest = grow(f"Growing {name}", feature, settings, labels=self.labels[0], seed=seed)
        self.forest = WindowForest(self.anchors, compact(forest, forest.shares[:, HEAD:]))
        return self.forest


def train_classifier_forests(
    examples: Sequence[Example],
    hough: HoughForest,
    holistic: HolisticForests,
    surface: HeadSurface,
    recipe: ClassifierRecipe,
    seed: int,
) -> tuple[WindowForest, WindowForest]:
    """The outline forest and the face forest."""
    rng = np.random.default_rng(seed)
    outline, face = _Lessons(window_anchors()), _Lessons(head_anchors(surface))
    for round_ in range(1 + recipe.mining_rounds):
        for example in tracked(f"Mining, round {round_}", examples):
            example = example.mirrored() if round_ % 2 else example
            depth, pinhole = example.depth_mm, example.intrinsics.pinhole
            centred = holistic.centre(depth, pinhole, _starts(example, hough, round_, rng))
            scores = outline.offer(example, centred, outline_labels(centred, example.heads))
            if round_ == 0:
                continue  # the face forest learns from what the outline forest lets through
            best = np.argsort(-scores)[: 2 * _FITS_PER_EXAMPLE]
            posed = holistic.orient(depth, pinhole, _distinct(centred[best[scores[best] > _HARD]]))
            scores = face.offer(example, posed, face_labels(posed, example.heads))
            worth_fitting = posed[scores > _HARD][:_FITS_PER_EXAMPLE]
            poses = [fit_surface(surface, depth, pinhole, pose).pose for pose in worth_fitting]
            fitted = np.concatenate([np.reshape(poses, (-1, 3, 4)), _near_misses(example, rng)])
            face.offer(example, fitted, face_labels(fitted, example.heads))
            facing_camera = ray_poses(fitted[:, :, 3].copy())
            outline.offer(example, facing_camera, outline_labels(facing_camera, example.heads))
        outline_forest = outline.learn("the outline forest", recipe.forest, seed)
        if round_:
            face_forest = face.learn("the face forest", recipe.forest, seed)
    return outline_forest, face_forest


def _starts(example: Example, hough: HoughForest, round_: int, rng: np.random.Generator) -> NDArray:
    """The Hough forest's candidates; in later rounds also spots behind anything that bulges."""
    image = hough.reduce(example.depth_mm, example.intrinsics)
    searched = hough.search(image, _SEARCHED if round_ else _SEARCHED // 2, least_area=0.0)
    if round_ < 2:
        return searched
    spots = rng.permutation(image.patches(SEARCH_SPACING_MM, hough.fixed_depth_mm)[1])
    starts = np.vstack([searched, spots[:_RANDOM_STARTS] + np.array([0, 0, 45])])
    return starts + rng.normal(0, 12, starts.shape)


def _distinct(poses: Poses) -> Poses:
    apart = np.linalg.norm(poses[:, None, :, 3] - poses[:, :, 3], axis=2)
    return poses[~np.tril(apart < 40, -1).any(axis=1)]


def _near_misses(example: Example, rng: np.random.Generator) -> Poses:
    """About each head: a pose a little off, and one as far off as a slipped tracker's."""
    poses = np.repeat(np.reshape([head.pose for head in example.heads], (-1, 3, 4)), 2, axis=0)
    spreads = np.tile([[3.0] * 3 + [4.0] * 3, [14.0] * 3 + [28.0] * 3], (len(example.heads), 1))
    move_poses(poses, rng.normal(0, spreads))
    return poses


def errors_from(head: TrueHead, poses: Poses) -> tuple[NDArray, NDArray]:
    """Each pose's distance in millimetres and angle in degrees from the truth."""
    cosine = ((poses[:, :, :3] * head.rotation).sum(axis=(1, 2)) - 1) / 2
    distance = np.linalg.norm(poses[:, :, 3] - head.position, axis=1)
    return distance, np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def outline_labels(poses: Poses, heads: list[TrueHead]) -> NDArray:
    labels = np.full(len(poses), NOT_HEAD)
    for head in heads:
        distance = np.linalg.norm(poses[:, :, 3] - head.position, axis=1)
        labels[distance < (80 if head.is_clear else 150)] = UNSURE
        labels[(distance < 32) & head.is_clear] = HEAD
    return labels


def face_labels(poses: Poses, heads: list[TrueHead]) -> NDArray:
    labels = np.full(len(poses), NOT_HEAD)
    for head in heads:
        if not head.is_hidden:
            distance, angle = errors_from(head, poses)
            labels[(distance < 50) & (angle < 40)] = UNSURE
            labels[(distance < 25) & (angle < 20) & head.is_clear] = HEAD
    return labels
