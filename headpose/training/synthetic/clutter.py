"""Things that are not heads, many of them head-sized. Each stands on y = 0, with y down."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from headpose.training.synthetic.shapes import (
    Mesh,
    box,
    crumpled,
    ellipsoid,
    join,
    lathe,
    sheet,
    tube,
)


def _vessel(rng: Generator) -> Mesh:
    """A bottle, mug, bowl, vase or lamp."""
    knots = rng.uniform(0.15, 1, rng.integers(2, 7)) * rng.uniform(35, 160)
    radii = np.interp(np.linspace(0, 1, 14), np.linspace(0, 1, len(knots)), knots)
    heights = np.linspace(0, -rng.uniform(60, 420), 14)
    floor = heights[-1] * rng.choice([1, 0.1])
    return lathe([*radii, 0.9 * radii[-1], 0], [*heights, floor, floor])


def _carton(rng: Generator) -> Mesh:
    size = rng.uniform(30, 380, 3)
    return box(size, (0, -size[1] / 2, 0))


def _lump(rng: Generator) -> Mesh:
    """A ball, bag, cushion or heap of clothes."""
    radii = rng.uniform(55, 150) * rng.uniform(0.7, 1.4, 3)
    lump = ellipsoid(radii, (0, -radii[1], 0), rng.uniform(0.45, 1.1), rings=18)
    wavelength = rng.uniform(70, 260)
    return crumpled(lump, rng, max(rng.uniform(-0.02, 0.07), 0) * wavelength, wavelength)


def _toy(rng: Generator) -> Mesh:
    """A round top with bumps on a body, as on a soft toy."""
    body, top = rng.uniform(50, 170, 3), rng.uniform(50, 140) * rng.uniform(0.8, 1.2, 3)
    centre = np.array([0, -2 * body[1] - top[1] * rng.uniform(-0.3, 0.8), 0])
    parts = [ellipsoid(body, (0, -body[1], 0)), ellipsoid(top, centre)]
    for _ in range(rng.integers(1, 5)):
        way = rng.normal(size=3)
        way /= np.linalg.norm(way)
        place = centre + way * top if rng.random() < 0.6 else way * body - (0, body[1], 0)
        size = rng.uniform(15, 60, 3)
        parts += [ellipsoid(size, place * (side, 1, 1), rings=7) for side in (-1, 1)]
    return crumpled(join(parts), rng, rng.uniform(0, 5), 90)


def _on_a_stalk(rng: Generator) -> Mesh:
    """A lamp, fan, globe, monitor or headrest."""
    height = rng.uniform(80, 400)
    top = (_vessel, _carton, _lump)[rng.integers(3)](rng)
    tilt = Rotation.from_rotvec(rng.normal(0, 0.4, 3)).as_matrix()
    stalk = tube([(0, 0, 0), (0, -height - 30, 0)], rng.uniform(6, 55))
    foot = ellipsoid(rng.uniform((60, 10, 60), (230, 70, 140)), (0, 0, 0))
    return join([foot, stalk, top.moved((0, -height, 0), tilt)])


def _plant(rng: Generator) -> Mesh:
    spread, leaves = rng.uniform(40, 130), rng.integers(30, 200)
    corners = rng.normal((0, -120 - 1.5 * spread, 0), spread, (leaves, 1, 3))
    corners = corners + rng.normal(0, rng.uniform(12, 45), (leaves, 3, 3))
    foliage = Mesh(corners.reshape(-1, 3), np.arange(3 * leaves, dtype=np.int32).reshape(-1, 3))
    return join([lathe([50, 75, 0], [0, -130, -130]), foliage])


def _gadget(rng: Generator) -> Mesh:
    """An appliance or a pile: a few boxes, drums and cables run together."""
    parts = []
    for _ in range(rng.integers(3, 9)):
        part = (_vessel, _carton)[rng.integers(2)](rng)
        turn = Rotation.from_rotvec(rng.normal(0, rng.choice([0.05, 1]), 3)).as_matrix()
        parts.append(part.moved(rng.normal((0, -80, 0), 55), turn * rng.uniform(0.3, 0.7)))
    parts.append(tube(np.cumsum(rng.normal(0, 45, (8, 3)), axis=0) - (0, 120, 0), 6))
    return join(parts)


def _cloth(rng: Generator) -> Mesh:
    """A curtain, a blanket or a hanging coat."""
    across, down = np.linspace(-1, 1, 36), np.linspace(-1, 0, 28)[:, None]
    bulge = rng.uniform(0, 200) * across**2
    cloth = sheet(across * rng.uniform(120, 450), down * rng.uniform(300, 900), bulge)
    wavelength = rng.uniform(120, 380)
    return crumpled(cloth, rng, rng.uniform(0.03, 0.12) * wavelength, wavelength)


def _legged(rng: Generator, width: float, height: float, depth: float) -> list[Mesh]:
    leg = rng.uniform(20, 60)
    places = [(x * width, -height / 2, z * depth) for x in (-0.45, 0.45) for z in (-0.45, 0.45)]
    top = box((width, rng.uniform(20, 70), depth), (0, -height, 0))
    return [top, *(box((leg, height, leg), place) for place in places)]


def _chair(rng: Generator) -> Mesh:
    parts, top = _legged(rng, 450, 450, 450), rng.uniform(800, 1150)
    if rng.random() < 0.5:
        posts = np.linspace(-200, 200, rng.integers(2, 6))
        parts += [box((35, top - 450, 25), (x, -(top + 450) / 2, 210)) for x in posts]
        return join([*parts, box((450, rng.uniform(50, 200), 30), (0, -top, 210))])
    parts.append(ellipsoid((230, (top - 450) / 2, 60), (0, -(top + 450) / 2, 220), 0.6))
    rest = ellipsoid(rng.uniform((80, 60, 35), (150, 110, 70)), (0, -top - 70, 210), 0.7)
    return join([*parts, rest] if rng.random() < 0.5 else parts)


def _shelves(rng: Generator) -> Mesh:
    width, gap, count = rng.uniform(500, 1200), rng.uniform(230, 420), rng.integers(3, 6)
    parts = [box((20, gap * count, 320), (x * width, -gap * count / 2, 0)) for x in (-0.5, 0.5)]
    for level in range(count):
        parts.append(box((width, 20, 320), (0, -gap * (level + 1), 0)))
        for x in rng.uniform(-0.45, 0.45, rng.integers(1, 6)):
            thing = (_vessel, _carton, _carton, _lump)[rng.integers(4)](rng)
            parts.append(thing.moved((x * width, -gap * level, 0), np.eye(3) * 0.65))
    return join(parts)


def _table(rng: Generator) -> Mesh:
    return join(_legged(rng, *rng.uniform((600, 450, 500), (1600, 800, 900))))


def _sofa(rng: Generator) -> Mesh:
    places = [(0, -230, 0), (0, -600, 330), (-620, -450, 0), (620, -450, 0)]
    sizes = [(620, 230, 400), (620, 300, 130), (110, 200, 400), (110, 200, 400)]
    parts = [ellipsoid(size, place, 0.5) for size, place in zip(sizes, places, strict=True)]
    return crumpled(join(parts), rng, 10, 400)


def small_object(rng: Generator) -> Mesh:
    makers = (_vessel, _vessel, _carton, _lump, _lump, _toy, _on_a_stalk, _plant, _gadget, _cloth)
    return makers[rng.integers(len(makers))](rng)


def furniture(rng: Generator) -> Mesh:
    makers = (_chair, _chair, _shelves, _shelves, _table, _sofa)
    return makers[rng.integers(len(makers))](rng)
