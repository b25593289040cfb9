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

P = dict(
    back=85, top=-130, smooth=2, floor=1.0, hairw=1.0, exprw=0.5, hair_in=0.0, dens=1.5, low=80
)


def build_surface(bodies: Bodies, recipe: SurfaceRecipe, seed: int) -> HeadSurface:
    points, shape_modes, expression_modes = (
        recipe.points,
        recipe.shape_modes,
        recipe.expression_modes,
    )
    rng = np.random.default_rng(seed)
    maker = PersonMaker(bodies)
    sampler, normals = _place_points(bodies, maker, points, rng)

    def at_points(fields: NDArray) -> NDArray:
        """(fields, head vertices, 3) to (fields, 3, points)."""
        return np.stack([(sampler @ field).T for field in fields.astype(np.float32)])

    heads = at_points(bodies.vertices[:, maker.head])
    hair = at_points(np.stack([maker.short_hair(rng) for _ in heads]))
    heads += P["hair_in"] * hair
    mean = heads.mean(axis=0)
    expressions = at_points(np.stack([maker.expression(rng) for _ in heads]))

    def variance_along_normals(fields: NDArray) -> NDArray:
        return ((fields * normals).sum(axis=1) ** 2).mean(axis=0)

    unruly = P["hairw"] * variance_along_normals(hair) + P["exprw"] * variance_along_normals(
        expressions
    )
    trust = P["floor"] ** 2 / (P["floor"] ** 2 + unruly / 4)
    modes = [
        _principal_modes(expressions, normals, trust, expression_modes),
        _principal_modes(heads - mean, normals, trust, shape_modes),
    ]
    mean, normals, modes = published_points(mean.T).T, AXES.T @ normals, [AXES.T @ m for m in modes]
    single = [
        np.ascontiguousarray(part, np.float32) for part in (mean, normals, np.vstack(modes), trust)
    ]
    return HeadSurface(
        single[0], single[1], single[2], single[3], _triangulate(mean), expression_modes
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
    for _ in range(P["smooth"]):
        sampler = sampler @ blur
    places, normals = sampler @ mean, sampler @ vertex_normals(Mesh(mean, outside))

    x, y, z = places.T
    outward = places - (0, -25, 45)
    facing_out = (normals * outward).sum(axis=1) > 0.12 * np.linalg.norm(outward, axis=1)
    is_ear = (np.abs(x) > 66) & (z > 48) & (np.abs(y + 18) < 42)
    is_neck = y + 0.55 * np.maximum(z - 5, 0) > P["low"]
    usable = facing_out & (np.linalg.norm(normals, axis=1) > 0.75) & ~is_ear & ~is_neck
    usable &= (z < P["back"]) & (y > P["top"])
    # The nose and eyes say most about the pose, so points crowd there.
    from_nose = places - (0, -15, -50)
    magnified = from_nose * (
        1 + P["dens"] * np.exp(-np.linalg.norm(from_nose, axis=1, keepdims=True) / 70)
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
