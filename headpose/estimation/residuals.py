"""How far measured depth lies from each point of a posed surface, and how much that counts."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from headpose.compiling import kernel
from headpose.geometry.poses import Poses

# The weights of a whole surface sum to at most this, per square millimetre: neighbouring
# errors are alike, so more points are not more evidence.
TOTAL_WEIGHT = 180.0
# Depth noise grows with distance squared, and matches the surface's own error here.
_NOISY_FROM_MM = 1300.0
# Points count from this cosine between normal and ray, and fully from the next.
_GRAZING, _FACING = 0.15, 0.45
_FARTHEST_MM, _DEPTH_EDGE_MM = 45.0, 40.0
# Hair, glasses and hands lie in front of a face, never behind it.
_SUSPICION_IN_FRONT = 1.3


@kernel
def compare(
    depth: NDArray[np.uint16],
    pose: Poses,
    points: NDArray[float32],
    projected: NDArray[float32],
    normals: NDArray[float32],
    trust: NDArray[float32],
    width_mm: float,
    residuals: NDArray[float32],
    weights: NDArray[float32],
) -> float:
    """Fill in as many residuals and weights as `weights` holds. Returns the share that agrees."""
    count = len(weights)
    _read_depth(depth, projected, residuals[:count])
    # The camera, in the head's frame.
    x = float32(-(pose[0, 0] * pose[0, 3] + pose[1, 0] * pose[1, 3] + pose[2, 0] * pose[2, 3]))
    y = float32(-(pose[0, 1] * pose[0, 3] + pose[1, 1] * pose[1, 3] + pose[2, 1] * pose[2, 3]))
    z = float32(-(pose[0, 2] * pose[0, 3] + pose[1, 2] * pose[1, 3] + pose[2, 2] * pose[2, 3]))
    noise = (pose[2, 3] / _NOISY_FROM_MM) ** 4
    sharp_behind = float32(1 / (width_mm**2 + 6 * noise))
    sharp_in_front = sharp_behind * float32(_SUSPICION_IN_FRONT)
    scale = float32(TOTAL_WEIGHT / count / (1 + noise))
    zero, one = float32(0), float32(1)
    agreeing = expected = zero
    for i in range(count):
        facing = (x - points[0, i]) * normals[0, i] + (y - points[1, i]) * normals[1, i]
        facing = (facing + (z - points[2, i]) * normals[2, i]) / max(projected[2, i], one)
        ahead = projected[2, i] - residuals[i]
        is_near = (abs(ahead) < float32(_FARTHEST_MM)) & (residuals[i] > zero)
        residual = ahead * facing if is_near else zero
        ramp = (facing - float32(_GRAZING)) / float32(_FACING - _GRAZING)
        seen = trust[i] * min(max(ramp, zero), one)
        spread = one + residual * residual * (sharp_in_front if residual > 0 else sharp_behind)
        weight = seen / (spread * spread) if is_near else zero
        residuals[i], weights[i] = residual, scale * weight
        agreeing += weight
        expected += seen
    return float(agreeing / (expected + 1e-3))


@kernel
def _read_depth(
    depth: NDArray[np.uint16], projected: NDArray[float32], out: NDArray[float32]
) -> None:
    """Bilinear depth at each projection; 0 at holes and depth edges."""
    height, width = depth.shape
    pixels = depth.reshape(-1)
    for i in range(len(out)):
        u, v = projected[0, i], projected[1, i]
        out[i] = 0
        if 0 <= u < width - 1 and 0 <= v < height - 1:
            column, row = np.int32(u), np.int32(v)
            place = np.uint64(row * width + column)
            below = place + np.uint64(width)
            a, b = float32(pixels[place]), float32(pixels[place + np.uint64(1)])
            c, d = float32(pixels[below]), float32(pixels[below + np.uint64(1)])
            upper, lower = a + (b - a) * (u - float32(column)), c + (d - c) * (u - float32(column))
            if max(a, b, c, d) - min(a, b, c, d) < float32(_DEPTH_EDGE_MM):
                out[i] = upper + (lower - upper) * (v - float32(row))
