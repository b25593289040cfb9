"""The Hough forest: patches vote for a head's centre and rotation, and mean shift finds heads."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel, prefetch
from headpose.estimation.arrays import Arrays, checked
from headpose.estimation.clustering import LEAF, VOTE_SIZE, WEIGHT, find_modes, mean_shift
from headpose.estimation.patches import EVERYWHERE, SPACED_AT_MM, PatchImage, region_difference
from headpose.estimation.trees import Trees
from headpose.geometry import Intrinsics
from headpose.geometry.poses import Poses, face_along_ray, move_pose, ray_poses

# A leaf is a Gaussian over moves from the patch to the head (6 values), and these three.
PURITY, POSITION_SPREAD, ROTATION_SPREAD = 6, 7, 8
# Then an offset that corrects the mean of a head's votes, but plays no part in grouping them.
NUDGE, LEAF_SIZE = 9, 12
LEAST_PURITY = 0.5
MOST_POSITION_SPREAD_MM = 65.0

SEARCH_SPACING_MM = 40.0
_LEAST_AREA_MM2 = 500.0
_DENSE_SPACING_MM = 10.0
_HEAD_REACH_MM, _OWN_RADIUS_MM = 125.0, 55.0
# After each tree, a patch goes on only if its purities so far average this much.
_LEAST_MEAN_PURITY = 0.2


@dataclass(frozen=True)
class HoughForest:
    trees: Trees
    focal: float  # frames are reduced to about this focal length
    fixed_depth_mm: float = 0.0  # 0 scales rectangles with depth

    def reduce(self, depth_mm: NDArray[np.uint16], intrinsics: Intrinsics) -> PatchImage:
        return PatchImage.reduce(depth_mm, intrinsics, self.focal)

    def search(self, image: PatchImage, most: int, least_area: float = _LEAST_AREA_MM2) -> NDArray:
        """Positions (n, 3) of candidate heads, roughly the strongest first."""
        votes = self._votes(image, SEARCH_SPACING_MM, EVERYWHERE)
        return np.ascontiguousarray(find_modes(votes, most, least_area)[:, :3])

    def locate(self, image: PatchImage, near: NDArray) -> Poses | None:
        """The pose (3, 4) of the head about a position, from its own votes alone."""
        votes, shares = self.own_votes(image, near)
        if not len(votes):
            return None
        mean = shares @ votes[:, :6]
        pose = ray_poses(mean[None, :3].copy())[0]
        nudges = self.trees.leaves[votes[:, LEAF].astype(int), NUDGE:]
        mean[:3] = shares @ nudges * self.trees.scale[NUDGE:]
        move_pose(pose, mean)
        return pose

    def own_votes(self, image: PatchImage, near: NDArray) -> tuple[NDArray, NDArray]:
        """Dense votes about the mode nearest a position, and each one's share of their mean."""
        votes = self._votes(image, _DENSE_SPACING_MM, (*near.tolist(), _HEAD_REACH_MM))
        mode = np.zeros(VOTE_SIZE)
        mode[:3] = near
        mean_shift(votes, mode, _OWN_RADIUS_MM)
        nearness = 1 - ((votes[:, :3] - mode[:3]) ** 2).sum(axis=1) / _OWN_RADIUS_MM**2
        own = nearness > 0
        shares = nearness[own] * votes[own, WEIGHT] ** 2
        return votes[own], shares / shares.sum()

    def _votes(self, image: PatchImage, spacing_mm: float, ball: tuple[float, ...]) -> NDArray:
        patches, centres = image.patches(spacing_mm, self.fixed_depth_mm, ball)
        trees = self.trees
        least = _LEAST_MEAN_PURITY / float(trees.scale[PURITY])
        reached = _walk(
            image.integral, patches, trees.roots, trees.children, trees.splits, trees.leaves, least
        )
        return _cast(
            reached,
            centres,
            trees.leaves,
            trees.scale,
            spacing_mm**2 / SPACED_AT_MM / len(trees.roots),
        )

    def to_arrays(self) -> Arrays:
        scaling = np.array([self.focal, self.fixed_depth_mm], np.float32)
        return {**self.trees.to_arrays(), "scaling": scaling}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "HoughForest":
        focal, fixed_depth_mm = checked(arrays, "scaling", np.float32, (2,)).tolist()
        if focal < 20 or not (fixed_depth_mm == 0 or fixed_depth_mm >= 100):
            raise ValueError("the patch scaling is out of range")
        return cls(Trees.from_arrays(arrays, 8, range(-127, 128), LEAF_SIZE), focal, fixed_depth_mm)


@kernel
def _walk(
    integral: NDArray,
    patches: NDArray,
    roots: NDArray,
    children: NDArray,
    splits: NDArray,
    leaves: NDArray,
    least_mean_purity: float,
) -> NDArray[np.int32]:
    """The leaf (patches, trees) that each patch reaches, or -1 once it is plainly no head.

    All patches take one step before any takes the next, so their cache misses overlap.
    """
    reached = np.full((len(patches), len(roots)), -1, np.int32)
    purity = np.zeros(len(patches), np.int32)
    nodes, walking = np.empty(len(patches), np.int32), np.empty(len(patches), np.uint32)
    for tree in range(len(roots)):
        count = 0
        for patch in range(len(patches)):
            if purity[patch] >= least_mean_purity * (tree - 0.5):
                nodes[count], walking[count] = roots[tree], patch
                count += 1
        while count:
            left = 0
            for slot in range(count):
                p = walking[slot]
                if nodes[slot] < 0:
                    reached[p, tree] = ~nodes[slot]
                    purity[p] += leaves[~nodes[slot], PURITY]
                else:
                    nodes[left], walking[left] = nodes[slot], p
                    left += 1
            count = left
            for slot in range(count):
                node = np.uint32(nodes[slot])
                response = region_difference(integral, patches, walking[slot], splits, node)
                nodes[slot] = children[node, np.uint8(response > splits[node, 8])]
                prefetch(splits, nodes[slot])
                prefetch(children, nodes[slot])
    return reached


@kernel
def _cast(
    reached: NDArray, centres: NDArray, leaves: NDArray, scale: NDArray, area_per_mm: float
) -> NDArray:
    """The votes of pure, tight leaves."""
    votes = np.empty((reached.size, VOTE_SIZE))
    count = 0
    ray, leaf = np.empty((3, 4)), np.empty(NUDGE)
    for patch in range(len(reached)):
        if reached[patch, -1] < 0:
            continue
        for axis in range(3):
            ray[axis, 3] = centres[patch, axis]
        face_along_ray(ray)
        for index in reached[patch]:
            for value in range(NUDGE):
                leaf[value] = leaves[index, value] * scale[value]
            if leaf[PURITY] < LEAST_PURITY or leaf[POSITION_SPREAD] > MOST_POSITION_SPREAD_MM:
                continue
            for axis in range(3):
                offset = ray[axis, 0] * leaf[0] + ray[axis, 1] * leaf[1] + ray[axis, 2] * leaf[2]
                votes[count, axis] = ray[axis, 3] + offset
                votes[count, 3 + axis] = leaf[3 + axis]
            spread = leaf[POSITION_SPREAD] ** 2 + leaf[ROTATION_SPREAD] ** 2
            votes[count, WEIGHT] = area_per_mm * ray[2, 3] * leaf[PURITY] / (1 + spread / 40**2)
            votes[count, LEAF] = index
            count += 1
    return votes[:count]
