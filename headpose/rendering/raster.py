"""A z-buffer for triangle meshes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.compiling import kernel
from headpose.geometry import Intrinsics

NEAR_MM = 20.0


class Canvas:
    """`depth` in millimetres, 0 where nothing is drawn; `labels` says what is seen there."""

    def __init__(self, intrinsics: Intrinsics) -> None:
        self.intrinsics = intrinsics
        self.depth = np.zeros((intrinsics.height, intrinsics.width), np.float32)
        self.labels = np.zeros(self.depth.shape, np.uint8)

    def draw(
        self,
        vertices: NDArray,
        triangles: NDArray[np.int32],
        linear: NDArray,
        shift: ArrayLike,
        label: int = 1,
    ) -> None:
        """Draw both sides of a mesh, placed in the camera frame by `linear @ vertex + shift`."""
        placed = np.asarray(vertices @ np.transpose(linear) + shift, np.float64)
        pinhole = self.intrinsics.pinhole
        _draw(self.depth, self.labels, placed, np.asarray(triangles), label, pinhole)


@kernel
def _draw(
    depth: NDArray, labels: NDArray, points: NDArray, triangles: NDArray, label: int, pinhole: tuple
) -> None:
    fx, fy, cx, cy = pinhole
    height, width = depth.shape
    us = points[:, 0] / points[:, 2] * fx + cx
    vs = points[:, 1] / points[:, 2] * fy + cy
    for index in range(len(triangles)):
        i, j, k = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        if max(points[i, 2], points[j, 2], points[k, 2]) < NEAR_MM:
            continue
        left, right, top, bottom = 0, width - 1, 0, height - 1
        # A triangle that passes behind the camera has no bounding box in the image.
        if min(points[i, 2], points[j, 2], points[k, 2]) >= NEAR_MM:
            left = max(left, int(np.ceil(min(us[i], us[j], us[k]))))
            right = min(right, int(np.floor(max(us[i], us[j], us[k]))))
            top = max(top, int(np.ceil(min(vs[i], vs[j], vs[k]))))
            bottom = min(bottom, int(np.floor(max(vs[i], vs[j], vs[k]))))
            if left > right or top > bottom:
                continue
        # A ray hits when it lies on one side of all three planes through an edge and the camera.
        a, b, c = _cross(points, j, k), _cross(points, k, i), _cross(points, i, j)
        volume = a[0] * points[i, 0] + a[1] * points[i, 1] + a[2] * points[i, 2]
        for row in range(top, bottom + 1):
            y = (row - cy) / fy
            for column in range(left, right + 1):
                x = (column - cx) / fx
                side_a = (a[0] * x + a[1] * y + a[2]) * volume
                side_b = (b[0] * x + b[1] * y + b[2]) * volume
                side_c = (c[0] * x + c[1] * y + c[2]) * volume
                if min(side_a, side_b, side_c) >= 0:
                    z = volume * volume / (side_a + side_b + side_c)
                    if z > NEAR_MM and (depth[row, column] == 0 or z < depth[row, column]):
                        depth[row, column] = z
                        labels[row, column] = label


@kernel
def _cross(points: NDArray, i: int, j: int) -> tuple[float, float, float]:
    return (
        points[i, 1] * points[j, 2] - points[i, 2] * points[j, 1],
        points[i, 2] * points[j, 0] - points[i, 0] * points[j, 2],
        points[i, 0] * points[j, 1] - points[i, 1] * points[j, 0],
    )
