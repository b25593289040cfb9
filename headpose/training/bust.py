"""Makes the bust that the demo renders: the average body, with hair and a shirt."""

from pathlib import Path

import numpy as np

from headpose.files import atomic_path
from headpose.rendering.person import submesh
from headpose.training.head_frame import published_points
from headpose.training.synthetic.bodies import Bodies
from headpose.training.synthetic.people import PersonMaker

_LOWEST_MM = 290.0
_HAIR_SEED = 3


def write_bust(bodies: Bodies, path: Path) -> None:
    maker = PersonMaker(bodies)
    vertices = bodies.mean + 6 * maker.normals * maker.clothed[:, None]
    vertices[maker.head] += 0.25 * maker.short_hair(np.random.default_rng(_HAIR_SEED))
    keep = (vertices[:, 1] < _LOWEST_MM) & (bodies.share_of("lowerarm", "wrist", "finger") == 0)
    keep &= ~bodies.hidden | (vertices[:, 1] < -20)
    used, triangles = submesh(maker.triangles, keep)
    with_head = bodies.share_of("head", "eye", "neck03") + 0.7 * bodies.share_of("neck02")
    with_head += 0.35 * bodies.share_of("neck01")
    with atomic_path(path) as partial:
        np.savez_compressed(
            partial,
            vertices=published_points(vertices[used]).astype(np.float32),
            triangles=triangles,
            with_head=with_head[used].astype(np.float32),
        )
