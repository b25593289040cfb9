"""Tells a head that is too near for the sensor from no head at all."""

import numpy as np
from numpy.typing import NDArray

from headpose.geometry import Frame
from headpose.geometry.head import Vector

# No supported sensor's blind zone reaches farther than this.
_BLIND_ZONE_MM = 700
_COARSE_FOCAL = 45.0
_FILLS_THE_VIEW_MM = 230
_RIM_DEPTH_MM, _RIM_SHARE, _HOLE_SIZE_MM = 30, 0.12, 80


def is_too_close(frame: Frame, last_seen: Vector | None) -> bool:
    """For a frame with no head. `last_seen` is where the last head was, if there was one."""
    camera = frame.intrinsics
    step = max(1, round(camera.fx / _COARSE_FOCAL))
    coarse = frame.depth_mm[::step, ::step].copy()
    measured = coarse[coarse > 0]
    if len(measured) < 20:
        return False
    if last_seen is not None and last_seen[2] < _BLIND_ZONE_MM:
        column, row = np.rint(camera.project(last_seen) / step).astype(int).clip(2).tolist()
        if _is_hole(coarse[row - 2 : row + 3, column - 2 : column + 3], 0.6):
            return True
    height, width = coarse.shape
    where_a_user_sits = coarse[height // 3 :, 3 * width // 8 : 5 * width // 8]
    if len(measured) > 0.2 * coarse.size and _is_hole(where_a_user_sits, 0.9):
        return True
    nearest = int(np.partition(measured, 5)[5])
    if nearest > _BLIND_ZONE_MM:
        return False
    if np.count_nonzero(measured < _FILLS_THE_VIEW_MM) > 0.2 * coarse.size:
        return True
    cells = int(np.clip(_HOLE_SIZE_MM * camera.fx / step / nearest, 2, 12))
    return _is_cut_off(coarse, nearest, cells)


def _is_hole(region: NDArray, share: float) -> bool:
    return bool(np.count_nonzero(region) < (1 - share) * region.size)


def _is_cut_off(coarse: NDArray, nearest: int, cells: int) -> bool:
    """Whether the nearest surface borders a hole of `cells` across, above or beside it.

    The nearest part of a thing measured whole is in its middle; of one cut by the blind zone,
    along the cut. A hole below does not count: that is where a desk runs into the blind zone.
    """
    rim = 0
    for turned in (np.rot90(coarse, quarters) for quarters in (-1, 0, 1)):
        is_nearest = (turned > 0) & (turned < nearest + _RIM_DEPTH_MM)
        holes_above = np.cumsum(turned == 0, axis=0)
        is_large = holes_above[cells:-1] - holes_above[: -cells - 1] == cells
        rim += int(np.count_nonzero(is_large & is_nearest[cells + 1 :]))
    return rim >= max(2 * cells, _RIM_SHARE * int(np.count_nonzero(is_nearest)))
