"""The pinhole camera."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.errors import InputError

MAX_SIDE = 4096
FOCAL_RANGE = (20.0, 20_000.0)
# An image's side over its focal length. The work of a search grows with its square.
_WIDEST_VIEW = 11.4


@dataclass(frozen=True)
class Intrinsics:
    """An undistorted pinhole camera, in pixels. Pixel centres are at whole numbers."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
                raise InputError(f"{name} must be a finite number, got {value!r}")
        for name in ("width", "height"):
            side = getattr(self, name)
            if side != int(side) or not 1 <= side <= MAX_SIDE:
                raise InputError(f"{name} must be a whole number from 1 to {MAX_SIDE}, got {side}")
            object.__setattr__(self, name, int(side))
        limits = {"fx": FOCAL_RANGE, "fy": FOCAL_RANGE}
        for name in ("fx", "fy", "cx", "cy"):
            low, high = limits.get(name, (-2.0 * MAX_SIDE, 2.0 * MAX_SIDE))
            pixels = float(getattr(self, name))
            if not low <= pixels <= high:
                raise InputError(f"{name} must be {low:g} to {high:g} pixels, got {pixels:g}")
            object.__setattr__(self, name, pixels)
        if max(self.width / self.fx, self.height / self.fy) > _WIDEST_VIEW:
            raise InputError(
                f"fx {self.fx:g} and fy {self.fy:g} give {self.width}x{self.height} pixels "
                "a field of view over 160 degrees; focal lengths must be in pixels"
            )

    @property
    def pinhole(self) -> tuple[float, float, float, float]:
        """fx, fy, cx, cy, as the kernels take them."""
        return self.fx, self.fy, self.cx, self.cy

    def project(self, points_mm: ArrayLike) -> NDArray[np.float64]:
        """Pixels (..., 2) of camera-frame points (..., 3)."""
        points = np.asarray(points_mm, dtype=np.float64)
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, depth_mm: NDArray) -> NDArray[np.float64]:
        """Camera-frame points (height, width, 3) of a depth image."""
        x = (np.arange(self.width) - self.cx) / self.fx
        y = (np.arange(self.height)[:, None] - self.cy) / self.fy
        return np.dstack([x * depth_mm, y * depth_mm, depth_mm])
