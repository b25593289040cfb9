"""Small meshes from which accessories and clutter are built. Millimetres; y is down."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Mesh(NamedTuple):
    vertices: NDArray
    triangles: NDArray[np.int32]

    def moved(self, shift: ArrayLike, linear: NDArray | None = None) -> "Mesh":
        turned = self.vertices if linear is None else self.vertices @ linear.T
        return Mesh(turned + shift, self.triangles)


def join(meshes: Iterable[Mesh]) -> Mesh:
    vertices, triangles = zip(*meshes, strict=True)
    starts = np.cumsum([0, *map(len, vertices)])
    shifted = [part + start for part, start in zip(triangles, starts, strict=False)]
    return Mesh(np.concatenate(vertices), np.concatenate(shifted).astype(np.int32))


@cache
def _grid_triangles(rows: int, columns: int) -> NDArray[np.int32]:
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].ravel()
    upper = np.column_stack([corner, corner + 1, corner + columns])
    return np.vstack([upper, np.column_stack([corner + 1, corner + columns + 1, corner + columns])])


def sheet(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Mesh:
    """The surface through a grid of points."""
    points = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    return Mesh(points.reshape(-1, 3), _grid_triangles(*points.shape[:2]))


def lathe(radii: ArrayLike, heights: ArrayLike, sides: int = 18) -> Mesh:
    angle = np.linspace(0, 2 * np.pi, sides + 1) + np.pi / 4
    radius = np.asarray(radii, float)[:, None]
    return sheet(radius * np.cos(angle), np.asarray(heights)[:, None], radius * np.sin(angle))


def box(size: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> Mesh:
    cube = lathe([0, 0.5**0.5, 0.5**0.5, 0], [-0.5, -0.5, 0.5, 0.5], sides=4)
    return Mesh(cube.vertices * size + centre, cube.triangles)


def ellipsoid(radii: ArrayLike, centre: ArrayLike, roundness: float = 1.0, rings: int = 12) -> Mesh:
    """Roundness below 1 tends to a box."""
    latitude = np.linspace(0, np.pi, rings)
    ball = lathe(np.sin(latitude), np.cos(latitude), 2 * rings)
    squared_off = np.sign(ball.vertices) * np.abs(ball.vertices) ** roundness
    return Mesh(squared_off * radii + centre, ball.triangles)


def tube(path: ArrayLike, radius: float) -> Mesh:
    points = np.asarray(path, float)
    along = np.gradient(points, axis=0)
    across = np.cross(along, (0.37, 0.55, 0.75))
    third = np.cross(along, across)
    across, third = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (across, third))
    angle = np.linspace(0, 2 * np.pi, 7)[:, None]
    rings = across[:, None] * np.cos(angle) + third[:, None] * np.sin(angle)
    return sheet(*np.moveaxis(points[:, None] + radius * rings, -1, 0))


def waves(points: NDArray, rng: np.random.Generator, wavelength: ArrayLike) -> NDArray:
    """A smooth random field of unit variance at the points; the wavelength may differ by axis."""
    frequencies = rng.normal(0, 3.6, (6, 3)) / np.asarray(wavelength)
    phases = points.astype(np.float32) @ frequencies.T.astype(np.float32)
    phases += rng.uniform(0, 2 * np.pi, 6).astype(np.float32)
    return np.sin(phases) @ np.full(6, 3**-0.5, np.float32)


def crumpled(mesh: Mesh, rng: np.random.Generator, amount: float, wavelength: float) -> Mesh:
    push = np.column_stack([waves(mesh.vertices, rng, wavelength) for _ in range(3)])
    return Mesh(mesh.vertices + amount * push, mesh.triangles)


def vertex_normals(mesh: Mesh) -> NDArray:
    a, b, c = mesh.vertices[mesh.triangles.T]
    normals = np.zeros_like(mesh.vertices)
    np.add.at(normals, mesh.triangles, np.cross(b - a, c - a)[:, None])
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
