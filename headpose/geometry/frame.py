"""One depth image with its camera and time."""

from dataclasses import dataclass
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.errors import InputError
from headpose.geometry.intrinsics import Intrinsics

# No depth camera measures this near, so a frame with nothing farther is in metres.
NEAREST_PLAUSIBLE_MM = 30


def as_depth_mm(depth: ArrayLike, intrinsics: Intrinsics) -> NDArray[np.uint16]:
    """Checked, contiguous uint16 millimetres, copied only if need be.

    NaN, infinite, negative and out-of-range values become 0: no measurement.
    """
    pixels = np.asarray(depth)
    if pixels.dtype.kind not in "fiu" or pixels.itemsize < 2:
        raise InputError(f"depth must be 16-bit or wider numbers, got {pixels.dtype}")
    if pixels.shape != (intrinsics.height, intrinsics.width):
        came = "x".join(map(str, pixels.shape[1::-1] + pixels.shape[2:])) or "a single number"
        raise InputError(
            f"depth is {came} but its intrinsics are for {intrinsics.width}x{intrinsics.height}"
        )
    if pixels.dtype == np.uint16:
        # A sparse look settles nearly every frame without reading it all.
        if pixels[::32, ::32].max() < NEAREST_PLAUSIBLE_MM:
            _refuse_metres(pixels.max())
        return np.require(pixels, requirements=("C", "A", "W"))
    pixels = pixels.astype(np.float32)
    pixels[~((pixels > 0) & (pixels <= 65535))] = 0
    _refuse_metres(pixels.max())
    return np.rint(pixels, out=pixels).astype(np.uint16, order="C")


def _refuse_metres(farthest: float) -> None:
    if 0 < farthest < NEAREST_PLAUSIBLE_MM:
        raise InputError(
            f"depth looks like metres (its largest value is {farthest:g}): "
            "multiply it by 1000 to give millimetres"
        )


@dataclass(frozen=True, eq=False)
class Frame:
    """Upright, unmirrored, undistorted depth. It owns its pixels; 0 means no measurement."""

    depth_mm: NDArray  # given as any millimetres, held as uint16
    intrinsics: Intrinsics
    timestamp: float = 0.0
    number: int = 0

    def __post_init__(self) -> None:
        if not isfinite(self.timestamp):
            raise InputError(f"timestamp must be finite seconds, got {self.timestamp}")
        pixels = as_depth_mm(self.depth_mm, self.intrinsics)
        if np.may_share_memory(pixels, self.depth_mm):
            pixels = pixels.copy()
        object.__setattr__(self, "depth_mm", pixels)
