"""The holistic forests' input: a whole head, sampled at anchor points that follow a pose.

Each value says how far the measured surface lies behind one anchor. A split compares two values.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import Scalar, kernel, prefetch
from headpose.estimation.arrays import Arrays, checked
from headpose.estimation.trees import Trees
from headpose.geometry.poses import Poses

WINDOW_UNIT_MM = 1.25
FAR, UNMEASURED = 120, 127
_TAP_REACH_MM = 2.2


@dataclass(frozen=True)
class WindowForest:
    anchors: NDArray[np.float32]  # (3, anchors), millimetres in the pose's frame
    trees: Trees

    def predict(self, depth_mm: NDArray[np.uint16], pinhole: tuple, poses: Poses) -> NDArray:
        return self.predict_windows(sample_windows(depth_mm, pinhole, poses, self.anchors))

    def predict_windows(self, windows: NDArray[np.int8]) -> NDArray[np.float64]:
        """The mean of the leaves that each window reaches: (windows, values)."""
        trees = self.trees
        return _predict(
            windows, trees.roots, trees.children, trees.splits, trees.leaves, trees.scale
        )

    def to_arrays(self) -> Arrays:
        return {**self.trees.to_arrays(), "anchors": self.anchors}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray], values: int) -> "WindowForest":
        anchors = checked(arrays, "anchors", np.float32, (3, None))
        return cls(anchors, Trees.from_arrays(arrays, 2, range(anchors.shape[1] + 1), values))


@kernel
def sample_windows(
    depth: NDArray[np.uint16], pinhole: tuple, poses: Poses, anchors: NDArray[np.float32]
) -> NDArray[np.int8]:
    """(poses, anchors + 1). The last value is 0, so that a split can test one anchor alone."""
    height, width = depth.shape
    count = anchors.shape[1]
    pixels = depth.reshape(-1)
    windows = np.zeros((len(poses), count + 1), np.int8)
    projected = np.empty((3, count), np.float32)
    for index in range(len(poses)):
        project(poses[index], pinhole, anchors, projected)
        reach = np.float32(_TAP_REACH_MM * pinhole[0] / max(poses[index, 2, 3], 100.0))
        for anchor in range(count):
            u, v, z = projected[0, anchor], projected[1, anchor], projected[2, anchor]
            windows[index, anchor] = UNMEASURED
            if not (
                reach <= u + 0.5 < width - reach - 0.01 and reach <= v + 0.5 < height - reach - 0.01
            ):
                continue
            left, right = int(u + 0.5 - reach), int(u + 0.5 + reach)
            top, bottom = int(v + 0.5 - reach) * width, int(v + 0.5 + reach) * width
            farthest = int(z + FAR * WINDOW_UNIT_MM)
            total = taps = 0
            for place in (top + left, top + right, bottom + left, bottom + right):
                measured: Scalar = np.int64(pixels[np.uint64(place)])
                total += min(measured, farthest)
                taps += measured > 0
            if taps:
                behind = (np.float32(total) / np.float32(taps) - z) / np.float32(WINDOW_UNIT_MM)
                windows[index, anchor] = np.int8(np.rint(max(behind, np.float32(-FAR))))
    return windows


@kernel
def project(
    pose: Poses, pinhole: tuple, points: NDArray[np.float32], out: NDArray[np.float32]
) -> None:
    """Column, row and depth (3, n) of head-frame points (3, n). A point too near gets column -1."""
    single = np.float32
    fx, fy, cx, cy = single(pinhole[0]), single(pinhole[1]), single(pinhole[2]), single(pinhole[3])
    for axis in range(3):
        a, b, c = single(pose[axis, 0]), single(pose[axis, 1]), single(pose[axis, 2])
        shift = single(pose[axis, 3])
        for i in range(points.shape[1]):
            out[axis, i] = a * points[0, i] + b * points[1, i] + c * points[2, i] + shift
    for i in range(points.shape[1]):
        inverse = single(1) / out[2, i]
        column = out[0, i] * inverse * fx + cx
        out[0, i] = column if single(20) < out[2, i] < single(7e4) else single(-1)
        out[1, i] = out[1, i] * inverse * fy + cy


@kernel
def _predict(
    windows: NDArray,
    roots: NDArray,
    children: NDArray,
    splits: NDArray,
    leaves: NDArray,
    scale: NDArray,
) -> NDArray[np.float64]:
    means = np.empty((len(windows), len(scale)))
    nodes = np.empty(len(roots), np.int32)
    for index in range(len(windows)):
        window = windows[index]
        for tree in range(len(roots)):
            nodes[tree] = roots[tree]
        # All trees take one step before any takes the next, so their cache misses overlap.
        is_walking = True
        while is_walking:
            is_walking = False
            for tree in range(len(roots)):
                if nodes[tree] >= 0:
                    node = np.uint32(nodes[tree])
                    first, second = np.uint16(splits[node, 0]), np.uint16(splits[node, 1])
                    nodes[tree] = children[
                        node, np.uint8(window[first] - window[second] > splits[node, 2])
                    ]
                    prefetch(splits, nodes[tree])
                    prefetch(children, nodes[tree])
                    is_walking = True
        for value in range(len(scale)):
            total = 0
            for end in nodes:
                total += leaves[~end, value]
            means[index, value] = total * scale[value] / len(roots)
    return means
