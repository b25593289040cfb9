"""The holistic forests' input: a whole head, sampled at anchor points that follow a pose.

Each value says how far the measured surface lies behind one anchor. A split compares two values.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import kernel, prefetch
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
    count = anchors.shape[1]
    pixels = depth.reshape(-1)
    windows = np.zeros((len(poses), count + 1), np.int8)
    projected = np.empty((3, count), np.float32)
    places, taps = np.empty((4, count), np.uint32), np.empty((4, count), np.float32)
    # Three loops and not one, so that all but the reading of pixels is vectorised.
    for index in range(len(poses)):
        project(poses[index], pinhole, anchors, projected)
        reach = np.float32(_TAP_REACH_MM * pinhole[0] / max(poses[index, 2, 3], 100.0))
        _place_taps(projected, reach, depth.shape[1], depth.shape[0], places)
        for anchor in range(count):
            for tap in range(4):
                taps[tap, anchor] = pixels[places[tap, anchor]]
        _average_taps(taps, projected[2], windows[index])
    return windows


@kernel
def _place_taps(
    projected: NDArray[np.float32], reach: np.float32, width: int, height: int, places: NDArray
) -> None:
    """Four pixels about each projection. One outside the image gets depth 0, and pixel 0."""
    half, zero = np.float32(0.5), np.float32(0)
    last_u, last_v = np.float32(width - 0.01) - reach, np.float32(height - 0.01) - reach
    for anchor in range(projected.shape[1]):
        u, v = projected[0, anchor] + half, projected[1, anchor] + half
        is_inside = (reach <= u) & (u < last_u) & (reach <= v) & (v < last_v)
        left = np.int32(u - reach if is_inside else zero)
        right = np.int32(u + reach if is_inside else zero)
        top = np.int32(v - reach if is_inside else zero) * np.int32(width)
        bottom = np.int32(v + reach if is_inside else zero) * np.int32(width)
        places[0, anchor], places[1, anchor] = top + left, top + right
        places[2, anchor], places[3, anchor] = bottom + left, bottom + right
        projected[2, anchor] = projected[2, anchor] if is_inside else zero


@kernel
def _average_taps(taps: NDArray[np.float32], depths: NDArray[np.float32], window: NDArray) -> None:
    zero, one = np.float32(0), np.float32(1)
    for anchor in range(len(depths)):
        z = depths[anchor]
        farthest = np.floor(z + np.float32(FAR * WINDOW_UNIT_MM))
        total = measured = zero
        for tap in range(4):
            total += min(taps[tap, anchor], farthest)
            measured += min(taps[tap, anchor], one)
        behind = (total / max(measured, one) - z) / np.float32(WINDOW_UNIT_MM)
        value = np.rint(max(behind, np.float32(-FAR)))
        window[anchor] = np.int32(value if (measured > 0) & (z > 0) else np.float32(UNMEASURED))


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
