"""The Hough forest's input: patches of a reduced image, and the difference of two region means.

A patch is a row of integers, so that training can mix the patches of many images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headpose.compiling import Scalar, inlined, kernel
from headpose.geometry import Intrinsics

START, WIDTH, HEIGHT, COLUMN, ROW, DEPTH, SCALE_X, SCALE_Y = range(8)

RECTANGLE_UNIT_MM = 4
RESPONSE_STEPS_PER_MM = 4
# Farther off, depth cameras cannot tell a face from the back of a head.
NEAREST_MM, FARTHEST_MM = 120, 2400
# Patches are `spacing_mm` apart at this depth. The area of each grows in step with depth.
SPACED_AT_MM = 1000.0
_CLAMP_MM = 200
_BACKGROUND_MM = 4000
_SCALE_BITS = 10
# The integral image holds the count of measured pixels above this bit, and their sum below.
_COUNT_BIT = 37
_BULGE_REACH_MM, _LEAST_BULGE_MM = 170, 50


def _dither(size: int) -> NDArray[np.float32]:
    """Bayer's matrix: the cells below any level are spread evenly, at that density."""
    order = np.zeros((1, 1))
    while len(order) < size:
        order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
    return (order / size**2).astype(np.float32)


_DITHER = _dither(32)
EVERYWHERE = (0.0, 0.0, 0.0, 1e9)


def reduction(camera: Intrinsics, focal: float) -> tuple[int, int]:
    """Keeping every so many columns and rows gives about this focal length."""
    return int(camera.fx / focal + 0.8) or 1, int(camera.fy / focal + 0.8) or 1


@dataclass(frozen=True)
class PatchImage:
    """A frame reduced to fewer pixels, with its integral image."""

    depth: NDArray[np.uint16]
    integral: NDArray[np.int64]  # flat, (height + 1) * (width + 1)
    pinhole: tuple[float, float, float, float]

    @classmethod
    def reduce(cls, depth_mm: NDArray[np.uint16], camera: Intrinsics, focal: float) -> "PatchImage":
        across, down = reduction(camera, focal)
        depth = np.ascontiguousarray(depth_mm[::down, ::across])
        pinhole = camera.fx / across, camera.fy / down, camera.cx / across, camera.cy / down
        return cls(depth, _integrate(depth), pinhole)

    def patches(
        self, spacing_mm: float, fixed_depth_mm: float, ball: tuple[float, ...] = EVERYWHERE
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Patches about `spacing_mm` apart on surfaces that bulge, and their centres (n, 3).

        `ball` (x, y, z, radius) limits where. Rectangles scale with each patch's depth, or
        as at `fixed_depth_mm` unless that is 0.
        """
        return _select(self.depth, self.pinhole, _DITHER, spacing_mm, fixed_depth_mm, ball)


@kernel
def _integrate(depth: NDArray[np.uint16]) -> NDArray[np.int64]:
    height, width = depth.shape
    integral = np.zeros((height + 1) * (width + 1), np.int64)
    for row in range(height):
        above = integral[row * (width + 1) + 1 :]
        here = integral[(row + 1) * (width + 1) + 1 :]
        total: Scalar = 0
        for column in range(width):
            z: Scalar = np.int64(depth[row, column])
            total += min(z, _BACKGROUND_MM) + (np.int64(z > 0) << _COUNT_BIT)
            here[column] = above[column] + total
    return integral


@inlined
def _behind(depth: NDArray[np.uint16], row: int, column: int, z: Scalar) -> Scalar:
    """How far a pixel lies behind depth z. Far counts for more than near, which may be a hand."""
    if 0 <= row < depth.shape[0] and 0 <= column < depth.shape[1] and depth[row, column]:
        return min(max(np.int64(depth[row, column]) - z, -_CLAMP_MM), 2 * _CLAMP_MM)
    return 2 * _CLAMP_MM


@kernel
def _select(
    depth: NDArray[np.uint16],
    pinhole: tuple,
    dither: NDArray[np.float32],
    spacing_mm: float,
    fixed_depth_mm: float,
    ball: tuple,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    fx, fy, cx, cy = pinhole
    height, width = depth.shape
    density = np.float32(SPACED_AT_MM / (spacing_mm**2 * fx * fy))
    chosen = np.empty(height * width, np.int32)
    count = 0
    for row in range(height):
        levels = dither[row & 31]
        for column in range(width):
            z = np.float32(depth[row, column])
            chosen[count] = row << 16 | column
            count += (z * density > levels[column & 31]) & (z > NEAREST_MM) & (z < FARTHEST_MM)
    patches, centres = np.empty((count, 8), np.int64), np.empty((count, 3))
    kept = 0
    for index in range(count):
        row, column = chosen[index] >> 16, chosen[index] & 0xFFFF
        mm = np.int64(depth[row, column])
        x, y = (column - cx) / fx * mm, (row - cy) / fy * mm
        if (x - ball[0]) ** 2 + (y - ball[1]) ** 2 + (mm - ball[2]) ** 2 > ball[3] ** 2:
            continue
        # A plane at any slant lies as far behind on one side as it is in front on the other.
        across, down = int(_BULGE_REACH_MM * fx / mm), int(_BULGE_REACH_MM * fy / mm)
        sideways = _behind(depth, row, column - across, mm) + _behind(
            depth, row, column + across, mm
        )
        upright = _behind(depth, row - down, column, mm) + _behind(depth, row + down, column, mm)
        if min(sideways, upright) < -_LEAST_BULGE_MM or sideways + upright < 4 * _LEAST_BULGE_MM:
            continue
        scale = (RECTANGLE_UNIT_MM << _SCALE_BITS) / (fixed_depth_mm if fixed_depth_mm else mm)
        patch = patches[kept]
        patch[START], patch[WIDTH], patch[HEIGHT] = 0, width, height
        patch[COLUMN], patch[ROW], patch[DEPTH] = column, row, mm
        patch[SCALE_X], patch[SCALE_Y] = int(fx * scale), int(fy * scale)
        centres[kept, 0], centres[kept, 1], centres[kept, 2] = x, y, mm
        kept += 1
    return patches[:kept], centres[:kept]


@inlined
def _edge(offset: int, scale: int, centre: int, size: int) -> int:
    return min(max(centre + ((offset * scale + (1 << _SCALE_BITS - 1)) >> _SCALE_BITS), 0), size)


@inlined
def _region_mean(
    integral: NDArray, patches: NDArray, p: int, tests: NDArray, t: int, first: int
) -> np.float32:
    """Mean measured depth in a rectangle, relative to the centre. An empty one counts as far."""
    width, height = patches[p, WIDTH], patches[p, HEIGHT]
    column, row = patches[p, COLUMN], patches[p, ROW]
    left = _edge(tests[t, first], patches[p, SCALE_X], column, width)
    top = _edge(tests[t, first + 1], patches[p, SCALE_Y], row, height)
    right = _edge(tests[t, first + 2], patches[p, SCALE_X], column + 1, width)
    bottom = _edge(tests[t, first + 3], patches[p, SCALE_Y], row + 1, height)
    top, bottom = (patches[p, START] + top * (width + 1), patches[p, START] + bottom * (width + 1))
    # Unsigned indices spare numba's check for negative ones.
    packed = integral[np.uint64(bottom + right)] - integral[np.uint64(bottom + left)]
    packed -= integral[np.uint64(top + right)] - integral[np.uint64(top + left)]
    count = packed >> _COUNT_BIT
    total = (packed & (1 << _COUNT_BIT) - 1) - count * patches[p, DEPTH] + (count == 0) * _CLAMP_MM
    mean = np.float32(total) / np.float32(max(count, 1))
    return min(max(mean, np.float32(-_CLAMP_MM)), np.float32(_CLAMP_MM))


@inlined
def region_difference(
    integral: NDArray, patches: NDArray, p: Scalar, tests: NDArray, t: Scalar
) -> int:
    """Patch p's response to test t: two rectangles, each left, top, right, bottom."""
    first = _region_mean(integral, patches, p, tests, t, 0)
    second = _region_mean(integral, patches, p, tests, t, 4)
    return int((first - second) * np.float32(RESPONSE_STEPS_PER_MM))
