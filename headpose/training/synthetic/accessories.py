"""Things worn on the head, in the head frame. `skull` is the skull's centre and radii."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from headpose.training.synthetic.shapes import Mesh, crumpled, ellipsoid, join, sheet, tube, waves

Skull = tuple[NDArray, NDArray]


def long_hair(rng: Generator, skull: Skull, hood: bool = False) -> Mesh:
    """A curtain from the crown, open at the face. A looser one is a hood or a scarf."""
    centre, radii = skull
    radii = radii + (rng.uniform(8, 35) if hood else rng.uniform(6, 30))
    level = np.concatenate([-np.cos(np.linspace(0, np.pi / 2, 9)), np.linspace(0.1, 1, 10)])[
        :, None
    ]
    hanging = np.maximum(level, 0)
    width = np.sqrt(1 - np.minimum(level, 0) ** 2) * (1 + rng.uniform(-0.3, 0.6) * hanging)
    parting = np.clip((level + rng.uniform(0.55, 0.9)) * rng.uniform(2, 5), 0, 1) ** 0.6
    first, last = np.radians(rng.uniform(32, 85) + rng.normal(0, 7, 2))[:, None, None] * parting
    angle = first + (2 * np.pi - first - last) * np.linspace(0, 1, 44)
    y = np.minimum(level, 0) * radii[1] + hanging * rng.uniform(70, 300)
    curtain = sheet(radii[0] * width * np.sin(angle), y, -radii[2] * width * np.cos(angle))
    # Hair falls forwards when the head is lowered, and back over the shoulders otherwise.
    curtain.vertices[:, 2] += rng.normal(0, 0.25) * np.maximum(curtain.vertices[:, 1], 0)
    strands = 1 + rng.uniform(0.01, 0.05) * waves(curtain.vertices, rng, (35, 160, 35))
    return Mesh(curtain.vertices * strands[:, None] + centre, curtain.triangles)


def tresses(rng: Generator, skull: Skull, down: NDArray) -> Mesh:
    """Long hair that hangs from the temples along `down`, framing the face."""
    centre, radii = skull
    along, length = np.linspace(0, 1, 8)[:, None], rng.uniform(150, 330)
    locks = []
    for side in (-1, -1, -1, 1, 1, 1):
        temple = centre + rng.normal((side * radii[0], -10, -25), (6, 15, 22))
        fall = down + rng.normal((side * 0.1, 0, -0.05), 0.1)
        locks.append(tube(temple + along * length * fall, rng.uniform(10, 26)))
    return crumpled(join(locks), rng, 5, 130)


def bun(rng: Generator, skull: Skull) -> Mesh:
    centre, radii = skull
    rise = rng.uniform(-0.3, 1.4)
    place = centre + (radii + 15) * (0, -np.sin(rise), np.cos(rise))
    return crumpled(ellipsoid(rng.uniform(25, 55, 3), place, rings=8), rng, 4, 60)


def hat(rng: Generator, skull: Skull) -> Mesh:
    """A woolly hat, a cap with a peak, or a hat with a brim."""
    centre, radii = skull
    radii = radii + rng.uniform(5, 16) + (0, rng.uniform(0, 25), 0)
    angle = np.linspace(-np.pi, np.pi, 29)
    peak = rng.uniform(50, 80) * np.maximum(np.cos(angle), 0) ** 1.5
    brim = (0 * angle, peak, rng.uniform(25, 70) + 0 * angle)[rng.integers(3)]
    slope = np.linspace(0, 1.42, 9)[:, None]
    reach = np.vstack([np.sin(slope) + 0 * angle, 1 + brim / 95])
    y = np.vstack([-radii[1] * np.cos(slope) + 0 * angle, -12 + brim * rng.uniform(-0.2, 0.25)])
    z = -radii[2] * reach * np.cos(angle)
    return sheet(radii[0] * reach * np.sin(angle), y + rng.uniform(0, 0.25) * z, z).moved(centre)


def glasses(rng: Generator, eye: NDArray, half_width: float) -> Mesh:
    """Frames, and sometimes lenses that the camera sees. `eye` is the left eye's centre."""
    angle = np.linspace(0, 2 * np.pi, 13)
    x = eye[0] + 3 + rng.uniform(22, 28) * np.cos(angle)
    y = eye[1] + 3 + rng.uniform(14, 22) * np.sin(angle)
    front = eye[2] - rng.uniform(26, 36)
    rim = np.column_stack([x, y, front + 0.003 * x**2])
    thickness = rng.uniform(1, 3.5)
    arm = [rim[0], (half_width, eye[1], front + 25), (half_width + 3, eye[1] - 3, 80)]
    parts = [tube(path, thickness) for path in (rim, arm, [rim[6], (0, eye[1], front - 2)])]
    if rng.random() < 0.3:
        parts.append(sheet(*np.stack([rim, rim * 0 + rim.mean(axis=0)]).T))
    left = join(parts)
    return join([left, left.moved(0, np.diag([-1, 1, 1]))])


def headset(rng: Generator, skull: Skull) -> Mesh:
    centre, radii = skull
    arc = np.linspace(0, np.pi, 12)[:, None]
    band = centre + (radii + 16) * np.hstack([np.cos(arc), -np.sin(arc), 0 * arc])
    cup = rng.uniform((14, 32, 28), (26, 50, 42))
    parts = [tube(band, 9)]
    parts += [ellipsoid(cup, (side * (radii[0] + 14), -25, 68), 0.7, 7) for side in (-1, 1)]
    if rng.random() < 0.6:
        side = (rng.choice([-1, 1]), 1, 1)
        tip = rng.normal((25, 35, -65), 8)
        boom = np.array([(radii[0] + 25, -10, 55), (radii[0] + 5, 25, -25), tip])
        parts += [tube(boom * side, 4), ellipsoid([12] * 3, tip * side, rings=6)]
    return join(parts)


def microphone(rng: Generator) -> Mesh:
    tip = rng.normal((0, 55, -115), (35, 20, 18))
    handle = tube([tip, tip + rng.normal((0, 170, -60), 50)], rng.uniform(8, 20))
    return join([ellipsoid([rng.uniform(15, 30)] * 3, tip, rings=8), handle])
