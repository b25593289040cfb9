"""The shipped bust: one synthetic head on a torso that follows only part of its turn."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.geometry import Intrinsics
from headpose.geometry.head import NECK_MM
from headpose.rendering.raster import Canvas

BUST_FILE = "bust.npz"
_TORSO_FOLLOWS = 0.3


@cache
def _bust() -> tuple[NDArray, NDArray, NDArray]:
    """Vertices in the head frame, triangles, and how much each vertex moves with the head."""
    with (files("headpose_models") / BUST_FILE).open("rb") as file, np.load(file) as arrays:
        return arrays["vertices"], arrays["triangles"], arrays["with_head"]


def head_mesh() -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The head alone: vertices (n, 3) in the head frame, and triangles (m, 3)."""
    vertices, triangles, with_head = _bust()
    used, kept = submesh(triangles, with_head > 0.5)
    return vertices[used], kept


def submesh(triangles: NDArray, keep: NDArray[np.bool_]) -> tuple[NDArray, NDArray[np.int32]]:
    """The vertices used by the triangles that are wholly kept, and those triangles renumbered."""
    used, renumbered = np.unique(triangles[keep[triangles].all(axis=1)], return_inverse=True)
    return used, renumbered.reshape(-1, 3).astype(np.int32)


def render_person(
    intrinsics: Intrinsics,
    rotation: ArrayLike,
    position_mm: ArrayLike,
    *,
    noise: str | None = None,
    rng: np.random.Generator | None = None,
) -> NDArray[np.float32]:
    """Depth in millimetres, 0 for the background.

    `noise` is "structured_light", "stereo" or "time_of_flight".
    """
    vertices, triangles, with_head = _bust()
    turn = np.asarray(rotation, np.float64)
    left, _, right = np.linalg.svd(np.eye(3) + _TORSO_FOLLOWS * (turn - np.eye(3)))
    torso = (vertices - NECK_MM) @ (turn.T @ left @ right).T + NECK_MM
    canvas = Canvas(intrinsics)
    canvas.draw(torso + with_head[:, None] * (vertices - torso), triangles, turn, position_mm)
    if noise is None:
        return canvas.depth
    from headpose.rendering.noise import SENSORS

    return SENSORS[noise](canvas.depth, intrinsics.fx, rng or np.random.default_rng(), 1.0)
