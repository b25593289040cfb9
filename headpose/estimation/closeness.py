"""Tells a head that is too near for the sensor from no head at all."""

import numpy as np
from numpy.typing import NDArray

from headpose.geometry import Frame
from headpose.geometry.head import Vector

# No supported sensor's blind zone reaches farther than this.
BLIND_ZONE_MM = 700
_COARSE_FOCAL = 45.0
_FILLS_THE_VIEW_MM = 230
_RIM_DEPTH_MM, _HOLE_SIZE_MM = 70, 90


def is_too_close(frame: Frame, last_seen: Vector | None) -> bool:
    """For a frame with no head. `last_seen` is where the last head was, if there was one."""
    camera = frame.intrinsics
    step = max(1, round(camera.fx / _COARSE_FOCAL))
    coarse = frame.depth_mm[::step, ::step]
    is_hole = coarse == 0
    if last_seen is not None and last_seen[2] < BLIND_ZONE_MM:
        column, row = np.rint(camera.project(last_seen) / step).astype(int).clip(2).tolist()
        where_it_was = is_hole[row - 2 : row + 3, column - 2 : column + 3]
        if where_it_was.size and where_it_was.mean() > 0.6 and not is_hole.all():
            return True
    measured = coarse[~is_hole]
    if len(measured) < 20:
        return False
    nearest = int(np.partition(measured, 5)[5])
    if nearest > BLIND_ZONE_MM:
        return False
    if np.count_nonzero(measured < _FILLS_THE_VIEW_MM) > 0.2 * coarse.size:
        return True
    cells = int(np.clip(_HOLE_SIZE_MM * camera.fx / step / nearest, 2, 12))
    return _rim_width(is_hole, ~is_hole & (coarse < nearest + _RIM_DEPTH_MM), cells) >= cells


def _rim_width(is_hole: NDArray, is_nearest: NDArray, cells: int) -> int:
    """How many of the nearest cells have a hole above them, as a chin or neck does when the
    face is in the blind zone. The nearest part of anything measured whole is not at its top."""
    holes_above = np.cumsum(is_hole, axis=0)
    under_a_hole = holes_above[cells:-1] - holes_above[: -cells - 1] == cells
    return int(np.count_nonzero(under_a_hole & is_nearest[cells + 1 :]))
