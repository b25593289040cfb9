"""Dresses and poses one body. The head stays in the head frame while the body moves about it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from headpose.compiling import kernel
from headpose.training.synthetic import accessories
from headpose.training.synthetic.bodies import Bodies, spread_evenly
from headpose.training.synthetic.shapes import Mesh, crumpled, tube, vertex_normals, waves

_NECK_SHARES = {"neck01": 0.25, "neck02": 0.2, "neck03": 0.2, "head": 0.35}


@dataclass(frozen=True)
class Person:
    body: Mesh
    hair: list[Mesh]  # cameras often fail to measure these
    worn: list[Mesh]
    eyes: NDArray  # (2, 3)
    face: NDArray  # points spread over the face, to judge how much of it is seen


def _ramp(values: NDArray, width: float) -> NDArray:
    return np.clip(values / width + 0.5, 0, 1)


class PersonMaker:
    def __init__(self, bodies: Bodies) -> None:
        self.bodies = bodies
        self.bone = {name: index for index, name in enumerate(bodies.bones)}
        mean, self.triangles = np.array(bodies.mean), np.array(bodies.triangles)
        self.normals = vertex_normals(Mesh(mean, self.triangles))
        self.head = np.flatnonzero(bodies.share_of("head", "eye", "neck03") > 0.05)
        self.head_mean = mean[self.head]
        self.expressions = np.array(bodies.expressions[:, self.head])
        self.clothed = 1 - bodies.share_of("head", "eye", "neck", "wrist", "finger", "meta")
        self.cranium = np.flatnonzero(mean[:, 1] < -65)
        outward = self.head_mean - (0, -45, 60)
        self.outward = (outward / np.linalg.norm(outward, axis=1, keepdims=True)).astype(np.float32)
        self.on_scalp = (outward**2).sum(axis=1) > 60**2
        on_face = (mean[:, 2] < 25) & (np.abs(mean[:, 1] + 15) < 75) & ~bodies.hidden
        self.face = spread_evenly(mean, np.flatnonzero(on_face & (np.abs(mean[:, 0]) < 90)), 80)
        self.headless = self.triangles[~np.isin(self.triangles, self.head).any(axis=1)]
        # Vertices crowd in the hands and feet; elbows, shoulders and knees need their share too.
        limbs = bodies.share_of("upperarm", "lowerarm01", "shoulder", "upperleg02", "lowerleg01")
        self.decoy_spots = np.append(self.headless[::8, 0], np.flatnonzero(limbs > 0.5))

    def draw(self, rng: Generator, neck: Rotation, identity: int) -> Person:
        """`neck` turns the head relative to the torso."""
        vertices = self.bodies.vertices[identity].astype(np.float32)
        joints = np.array(self.bodies.joints[identity])
        low, high = vertices[self.cranium].min(axis=0), vertices[self.cranium].max(axis=0)
        centre = np.array([0, -60, (low[2] + high[2]) / 2])
        skull = centre, np.array([high[0], -60 - low[1], high[2] - centre[2]])
        eyes = joints[[self.bone["eye.L"], self.bone["eye.R"]]]

        vertices[self.head] += self.expression(rng) + self.short_hair(rng)
        looseness = rng.uniform(2, 16) if rng.random() < 0.7 else rng.uniform(16, 32)
        folds = rng.uniform(1, 3 + 0.2 * looseness) * waves(vertices, rng, rng.uniform(50, 180, 3))
        vertices += self.normals * (self.clothed * (looseness + folds))[:, None]
        posed, to_head = self._pose(rng, vertices, joints, neck)

        hair, worn = [], []
        if rng.random() < 0.3:
            hair.append(accessories.long_hair(rng, skull))
            if rng.random() < 0.5:
                hair.append(accessories.tresses(rng, skull, to_head[1][:, 1]))
        elif rng.random() < 0.12:
            hair.append(accessories.bun(rng, skull))
        elif rng.random() < 0.07:
            worn.append(accessories.long_hair(rng, skull, hood=True))
        if rng.random() < 0.1:
            worn.append(accessories.hat(rng, skull))
        elif rng.random() < 0.08:
            worn.append(accessories.headset(rng, skull))
        if rng.random() < 0.2:
            worn.append(accessories.glasses(rng, eyes[0], skull[1][0]))
        if rng.random() < 0.04:
            worn.append(accessories.microphone(rng))
        if rng.random() < 0.45:
            worn.append(_collar(rng, joints[self.bone["neck01"]]).moved(*to_head))
        return Person(Mesh(posed, self.triangles), hair, worn, eyes, posed[self.face])

    def expression(self, rng: Generator) -> NDArray:
        names = self.bodies.expression_names
        amounts = rng.random(len(names)) * (rng.random(len(names)) < rng.uniform(0, 0.15))
        amounts[names.index("jawOpen")] = rng.uniform(0, 0.8) * (rng.random() < 0.3)
        amounts[[names.index("mouthClose"), names.index("tongueOut")]] = 0
        active = np.flatnonzero(amounts)
        return np.tensordot(amounts[active].astype(np.float32), self.expressions[active], 1)

    def short_hair(self, rng: Generator) -> NDArray:
        """Hair and beard, as a push outwards of the skin."""
        x, y, z = self.head_mean.T
        fringe = rng.uniform(-125, -95) if rng.random() < 0.72 else rng.uniform(-95, -58)
        hairline = np.interp(z, [-30, 15, 55, 90, 150], [fringe, fringe + 15, -55, -35, 30])
        hairline += 7 * waves(self.head_mean, rng, 90)
        thickness = rng.gamma(2.2, 6) * (rng.random() < 0.93)
        tufts = 0.22 * waves(self.head_mean, rng, 130) + 0.15 * waves(self.head_mean, rng, 35)
        push = thickness * (1 + tufts) * _ramp(hairline - y, rng.uniform(8, 40))
        if rng.random() < 0.15:
            jaw = _ramp(y - 42 + 0.45 * np.abs(x), 20) * _ramp(55 - z, 30)
            push += rng.gamma(2, 6) * (1 + tufts) * jaw
        return self.outward * (push * self.on_scalp)[:, None]

    def _pose(
        self, rng: Generator, vertices: NDArray, joints: NDArray, neck: Rotation
    ) -> tuple[NDArray, tuple[NDArray, NDArray]]:
        """The skinned vertices, and the shift and turn that take the torso to the head frame."""
        turns = np.zeros((len(joints), 3))
        for name, share in _NECK_SHARES.items():
            turns[self.bone[name]] = neck.as_rotvec() * share
        sitting = rng.random() < 0.5
        for side, sign in (("L", 1), ("R", -1)):
            hip = -rng.uniform(1, 2) if sitting else rng.normal(0, 0.25)
            turns[self.bone[f"upperleg01.{side}"]] = (hip, *rng.normal(0, 0.15, 2))
            turns[self.bone[f"lowerleg01.{side}"], 0] = abs(hip) * rng.uniform(0.5, 1.3)
            turns[self.bone[f"clavicle.{side}"], 2] = rng.normal(0, 0.09)
            curl = sign * rng.uniform(0, 1.3) * (rng.random() < 0.6)
            for finger in range(2, 6):
                first = self.bone[f"finger{finger}-1.{side}"]
                turns[first : first + 3] = curl * np.array([0, 0.55, 0.8])
            turns[self.bone[f"wrist.{side}"]] = rng.normal(0, 0.3, 3)
            self._reach(rng, turns, joints, side, sign)
        parents = np.asarray(self.bodies.parents)
        linear, shift = _chain(Rotation.from_rotvec(turns).as_matrix(), joints, parents)
        undo = linear[self.bone["head"]].T
        linear, shift = undo @ linear, (shift - shift[self.bone["head"]]) @ undo.T
        skin = np.asarray(self.bodies.skin_bones), np.asarray(self.bodies.skin_weights)
        return _skin(vertices, linear, shift, *skin), (shift[0], linear[0])

    def _reach(self, rng: Generator, turns: NDArray, joints: NDArray, side: str, sign: int) -> None:
        """Bend one arm to put its wrist by the face, behind the head, by the hip, or anywhere."""
        bones = [self.bone[f"{name}.{side}"] for name in ("upperarm01", "lowerarm01", "wrist")]
        shoulder, elbow, wrist = joints[bones]
        upper, lower = np.linalg.norm([elbow - shoulder, wrist - elbow], axis=1)
        kind = rng.random()
        if kind < 0.11:
            target = rng.normal((sign * 70, 115, -60), (55, 70, 45))
        elif kind < 0.19:
            target = rng.normal((sign * 110, -40, 130), (40, 70, 50))
        elif kind < 0.4:
            target = shoulder + rng.normal((sign * 100, 0, -150), 220)
        else:
            target = shoulder + rng.normal((sign * 40, 430, -120), (60, 60, 120))
        span = np.linalg.norm(target - shoulder)
        along = (target - shoulder) / span
        span = np.clip(span, 0.3 * (upper + lower), 0.99 * (upper + lower))
        out = rng.normal((sign * 0.7, 0.8 if target[1] > 60 else 0.1, 0.1), 0.3)
        out -= along * (out @ along)
        ahead = np.clip((span**2 + upper**2 - lower**2) / (2 * span), -upper, upper)
        bent = along * ahead + out / np.linalg.norm(out) * np.sqrt(upper**2 - ahead**2)
        turns[bones[0]] = _turn_between(elbow - shoulder, bent)
        forearm = (along * span - bent) @ Rotation.from_rotvec(turns[bones[0]]).as_matrix()
        turns[bones[1]] = _turn_between(wrist - elbow, forearm)


def _turn_between(start: NDArray, end: NDArray) -> NDArray:
    axis = np.cross(start, end)
    sine = np.linalg.norm(axis) + 1e-9
    return axis / sine * np.arctan2(sine, start @ end)


def _collar(rng: Generator, neck: NDArray) -> Mesh:
    angle = np.linspace(0, 2 * np.pi, 20)
    radius, droop = rng.uniform(55, 80), rng.uniform(10, 45)
    ring = np.column_stack([radius * np.sin(angle), droop * np.cos(angle), -radius * np.cos(angle)])
    return crumpled(tube(ring + neck + (0, rng.uniform(10, 35), -18), rng.gamma(4, 4)), rng, 4, 90)


def _chain(turns: NDArray, joints: NDArray, parents: NDArray) -> tuple[NDArray, NDArray]:
    """Each bone's motion from rest, given its turn about its own joint."""
    motions = np.tile(np.eye(4), (len(joints), 1, 1))
    motions[:, :3, :3] = turns
    motions[:, :3, 3] = joints - np.einsum("bij,bj->bi", turns, joints)
    for bone in range(1, len(joints)):
        motions[bone] = motions[parents[bone]] @ motions[bone]
    return motions[:, :3, :3], motions[:, :3, 3]


@kernel
def _skin(
    vertices: NDArray, linear: NDArray, shift: NDArray, bones: NDArray, weights: NDArray
) -> NDArray:
    posed = np.zeros(vertices.shape)
    for index in range(len(vertices)):
        x, y, z = vertices[index, 0], vertices[index, 1], vertices[index, 2]
        for slot in range(bones.shape[1]):
            weight, bone = weights[index, slot], bones[index, slot]
            if weight > 0:
                for axis in range(3):
                    turned = linear[bone, axis, 0] * x + linear[bone, axis, 1] * y
                    turned += linear[bone, axis, 2] * z
                    posed[index, axis] += weight * (turned + shift[bone, axis])
    return posed
