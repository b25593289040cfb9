"""Each method as a function from one test frame to a pose (3, 4), or None for no head."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from headpose.estimation.estimator import Estimator
from headpose.estimation.holistic import HolisticForests
from headpose.estimation.hough import HoughForest
from headpose.estimation.model import Model
from headpose.geometry.poses import Poses
from headpose.training.examples import Example

PoseOf = Callable[[Example], Poses | None]
PositionOf = Callable[[Example], NDArray | None]

# The thesis's 10 pixels, at Biwi's focal length; other cameras get the same angle.
_DETECTOR_NOISE = 10 / 575.8
_DETECTOR_REACH = 15 / 575.8
_SURFACE_TO_CENTRE_MM = 55.0


def hough_method(forest: HoughForest) -> PoseOf:
    """The strongest mode of the votes. No classifier checks it."""

    def pose_of(example: Example) -> Poses | None:
        image = forest.reduce(example.depth_mm, example.intrinsics)
        found = forest.search(image, 1)
        return forest.locate(image, found[0]) if len(found) else None

    return pose_of


def holistic_method(forests: HolisticForests, detect: PositionOf) -> PoseOf:
    def pose_of(example: Example) -> Poses | None:
        if (position := detect(example)) is None:
            return None
        depth, pinhole = example.depth_mm, example.intrinsics.pinhole
        return forests.orient(depth, pinhole, forests.centre(depth, pinhole, position[None]))[0]

    return pose_of


def default_method(model: Model) -> PoseOf:
    estimator = Estimator(model=model)

    def pose_of(example: Example) -> Poses | None:
        for head in estimator.estimate(example.depth_mm, example.intrinsics):
            rotation = Rotation.from_quat(head.quaternion).as_matrix()
            return np.column_stack([rotation, head.position_mm])
        return None

    return pose_of


def hough_detector(forest: HoughForest) -> PositionOf:
    def position_of(example: Example) -> NDArray | None:
        found = forest.search(forest.reduce(example.depth_mm, example.intrinsics), 1)
        return found[0] if len(found) else None

    return position_of


def simulated_detector(seed: int) -> PositionOf:
    """The true pixel plus noise (thesis 5.4.2). Its depth is measured, not taken from the truth."""
    rng = np.random.default_rng(seed)

    def position_of(example: Example) -> NDArray | None:
        true, camera = example.heads[0].position, example.intrinsics
        ray = np.append(true[:2] / true[2] + rng.normal(0, _DETECTOR_NOISE, 2), 1)
        corners = camera.project(ray + np.outer([-1, 1], [_DETECTOR_REACH, _DETECTOR_REACH, 0]))
        (left, top), (right, bottom) = np.clip(corners + 0.5, 0, 1e6).astype(int)
        around = example.depth_mm[top:bottom, left:right]
        if not around.any():
            return None
        return ray * (np.median(around[around > 0]) + _SURFACE_TO_CENTRE_MM)

    return position_of
