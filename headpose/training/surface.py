"""Builds the deformable head surface from the bodies, by principal components."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import Delaunay

from headpose.estimation.surface import HeadSurface
from headpose.training.head_frame import AXES, published_points
from headpose.training.recipe import SurfaceRecipe
from headpose.training.synthetic.bodies import Bodies, spread_evenly
from headpose.training.synthetic.people import PersonMaker
from headpose.training.synthetic.shapes import Mesh, vertex_normals

# The surface ends this far back and up, and along a line under the jaw.
_BACK_MM, _TOP_MM, _CHIN_MM = 85, -130, 88
# A point that hair and speech move by this much counts half.
_HALF_TRUST_MM = 2.8
_SMOOTHING_PASSES = 2


def build_surface(bodies: Bodies, recipe: SurfaceRecipe, seed: int) -> HeadSurface:
    rng = np.random.default_rng(seed)
    maker = PersonMaker(bodies)
    sampler, normals = _place_points(bodies, maker, recipe.points, rng)

    def at_points(fields: NDArray) -> NDArray:
        """(fields, head vertices, 3) to (fields, 3, points)."""
        return np.stack([(sampler @ field).T for field in fields.astype(np.float32)])

    heads = at_points(bodies.vertices[:, maker.head])
    hair = at_points(np.stack([maker.short_hair(rng) for _ in heads]))
    mean = heads.mean(axis=0)
    expressions = at_points(np.stack([maker.expression(rng) for _ in heads]))

    def variance_along_normals(fields: NDArray) -> NDArray:
        return ((fields * normals).sum(axis=1) ** 2).mean(axis=0)

    # The modes take up part of each expression, so it counts for less than hair.
    unruly = variance_along_normals(hair) + 0.5 * variance_along_normals(expressions)
    trust = 1 / (1 + unruly / _HALF_TRUST_MM**2)
    modes = np.vstack(
        [
            _principal_modes(expressions, normals, trust, recipe.expression_modes),
            _principal_modes(heads - mean, normals, trust, recipe.shape_modes),
        ]
    )
    return HeadSurface(
        points=np.ascontiguousarray(published_points(mean.T).T, np.float32),
        normals=np.ascontiguousarray(AXES.T @ normals, np.float32),
        modes=np.ascontiguousarray(AXES.T @ modes, np.float32),
        trust=trust.astype(np.float32),
        triangles=_triangulate(mean),
        expression_count=recipe.expression_modes,
    )


def _place_points(
    bodies: Bodies, maker: PersonMaker, count: int, rng: np.random.Generator
) -> tuple[sparse.csr_array, NDArray]:
    """A matrix from the head's vertices to evenly spread points, and the normals (3, count)."""
    mean = np.asarray(bodies.mean)
    outside = maker.triangles[~bodies.hidden[maker.triangles].any(axis=1)]
    skin = outside[np.isin(outside, maker.head).all(axis=1)]
    a, b, c = mean[skin.T]
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    corners = skin[rng.choice(len(skin), 30_000, p=area / area.sum())]
    shares = rng.dirichlet([1, 1, 1], len(corners))
    rows = np.repeat(np.arange(len(corners)), 3)
    sampler = sparse.csr_array((shares.ravel(), (rows, corners.ravel())), (len(corners), len(mean)))

    # Depth cameras round off fine relief, so the surface is rounded off too.
    edges = (skin.ravel(), np.roll(skin, 1, axis=1).ravel())
    linked = sparse.csr_array((np.ones(skin.size), edges), (len(mean), len(mean)))
    linked = linked + linked.T + 4 * sparse.eye_array(len(mean))
    blur = sparse.diags_array(1 / linked.sum(axis=1)) @ linked
    for _ in range(_SMOOTHING_PASSES):
        sampler = sampler @ blur
    places, normals = sampler @ mean, sampler @ vertex_normals(Mesh(mean, outside))

    x, y, z = places.T
    outward = places - (0, -25, 45)
    facing_out = (normals * outward).sum(axis=1) > 0.12 * np.linalg.norm(outward, axis=1)
    is_ear = (np.abs(x) > 66) & (z > 48) & (np.abs(y + 18) < 42)
    is_neck = y + 0.55 * np.maximum(z - 5, 0) > _CHIN_MM
    usable = facing_out & (np.linalg.norm(normals, axis=1) > 0.75) & ~is_ear & ~is_neck
    usable &= (z < _BACK_MM) & (y > _TOP_MM)
    # The nose and eyes say most about the pose, so points crowd there.
    from_nose = places - (0, -15, -50)
    magnified = from_nose * (
        1 + 1.5 * np.exp(-np.linalg.norm(from_nose, axis=1, keepdims=True) / 70)
    )
    chosen = spread_evenly(magnified, np.flatnonzero(usable), count)
    normals = normals[chosen] / np.linalg.norm(normals[chosen], axis=1, keepdims=True)
    return sampler[chosen][:, maker.head], normals.T


def _principal_modes(fields: NDArray, normals: NDArray, trust: NDArray, count: int) -> NDArray:
    """The modes that explain most of what depth can see: trusted motion along the normals."""
    seen = (fields * normals).sum(axis=1) * np.sqrt(trust)
    scores = np.linalg.svd(seen, full_matrices=False)[0][:, :count]
    return np.tensordot(scores.T, fields, 1) / np.sqrt(len(fields))


def _triangulate(points: NDArray) -> NDArray[np.int32]:
    x, y, z = points - np.array([[0], [-25], [60]])
    distance = np.sqrt(x**2 + y**2 + z**2)
    triangles = Delaunay(np.column_stack([x, y]) / (distance - z)[:, None]).simplices
    corners = points.T[triangles]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    return triangles[longest < 25].astype(np.int32)
