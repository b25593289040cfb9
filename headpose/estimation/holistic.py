"""The holistic regressors: from a detection to the head's centre, then to its orientation."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.arrays import Arrays, nested, part
from headpose.estimation.windows import WindowForest
from headpose.geometry.poses import Poses, move_poses, ray_poses


@dataclass(frozen=True)
class HolisticForests:
    """Each forest predicts a move. Refinements look through a window that turns with the head."""

    offset: WindowForest
    orientation: WindowForest
    refinements: tuple[WindowForest, ...] = ()

    def centre(self, depth_mm: NDArray[np.uint16], pinhole: tuple, positions: NDArray) -> Poses:
        """Camera-facing poses at the centres of the heads detected about these positions."""
        return centre(self.offset, depth_mm, pinhole, positions)

    def orient(self, depth_mm: NDArray[np.uint16], pinhole: tuple, centred: Poses) -> Poses:
        poses = centred.copy()
        for forest in (self.orientation, *self.refinements):
            move_poses(poses, forest.predict(depth_mm, pinhole, poses))
        return poses

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for stage, forest in enumerate((self.offset, self.orientation, *self.refinements)):
            arrays |= nested(str(stage), forest.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "HolisticForests":
        stages = range(max(2, len({name.split("/")[0] for name in arrays})))
        forests = [WindowForest.from_arrays(part(str(stage), arrays), 6) for stage in stages]
        return cls(forests[0], forests[1], tuple(forests[2:]))


def centre(
    offset: WindowForest, depth_mm: NDArray[np.uint16], pinhole: tuple, positions: NDArray
) -> Poses:
    poses = ray_poses(positions)
    move_poses(poses, offset.predict(depth_mm, pinhole, poses))
    return poses
