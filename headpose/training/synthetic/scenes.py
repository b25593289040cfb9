"""Composes a scene, points a camera at it, and returns the depth with every head's true pose."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from headpose.geometry import Intrinsics
from headpose.geometry.poses import ray_poses
from headpose.rendering.noise import SENSORS, smooth_field
from headpose.rendering.raster import Canvas
from headpose.training.examples import Example, TrueHead
from headpose.training.synthetic import clutter
from headpose.training.synthetic.bodies import Bodies
from headpose.training.synthetic.people import Person, PersonMaker
from headpose.training.synthetic.shapes import Mesh, box

# A scene is a crop of a camera's image, about the subject: that is all that training looks at.
WIDTH, HEIGHT = 256, 192
POSE_LIMITS_DEG = np.array([95.0, 65.0, 50.0])
_NECK_LIMITS_DEG = np.array([75.0, 55.0, 42.0])
_BODY, _HAIR, _SCENERY = 1, 2, 3


def _turn(yaw_pitch_roll: NDArray) -> Rotation:
    return Rotation.from_euler("YXZ", yaw_pitch_roll, degrees=True)


class SceneMaker:
    def __init__(self, bodies: Bodies, identities: range, rng: Generator) -> None:
        self.people = PersonMaker(bodies)
        self.identities = identities
        self.rng = rng
        self.objects = [clutter.small_object(rng) for _ in range(200)]
        self.furniture = [clutter.furniture(rng) for _ in range(30)]

    def draw(self, empty_share: float) -> Example:
        rng = self.rng
        is_empty = rng.random() < empty_share
        near = rng.random() < 0.5
        distance = rng.uniform(550, 1300) if near else 250 * 11 ** rng.beta(1.6, 1.0)
        canvas, subject = self._aim(distance, is_empty)
        upright = _turn(rng.normal((0, 25 if is_empty else 5, 0), (30, 18, 6))).as_matrix()

        placed = [] if is_empty else [self._add_person(canvas, subject)]
        if placed and rng.random() < 0.1:
            beside = rng.normal((rng.choice([-300, 300]), 0, 200), (60, 120, 200))
            placed.append(self._add_person(canvas, np.maximum(subject + beside, (-9e3, -9e3, 300))))
        if is_empty:
            self._add_decoys(canvas, subject, upright)
        if rng.random() < (0.85 if is_empty else 0.6):
            self._add_room(canvas, subject, upright, is_empty)
        if placed and rng.random() < 0.1:
            self._add_occluder(canvas, subject)
        if rng.random() < 0.17:
            self._crop(canvas, subject)
        depth = self._measure(canvas, placed)
        heads = [TrueHead(r, t, _visible_share(canvas, depth, p, r, t)) for p, r, t in placed]
        return Example(depth, canvas.intrinsics, heads)

    def _aim(self, distance: float, is_empty: bool) -> tuple[Canvas, NDArray]:
        rng = self.rng
        sensor_focal = rng.choice([rng.uniform(500, 620), rng.uniform(250, 460)], p=[0.7, 0.3])
        focal = min(sensor_focal, max(distance / rng.uniform(2.4, 4.2 if is_empty else 3.3), 110))
        ray = np.array([*np.clip(rng.normal(0, (0.22, 0.17)), -0.7, 0.7), 1])
        pixel = rng.normal((WIDTH / 2, HEIGHT * 0.42), (25, 12))
        if rng.random() < 0.08:
            pixel = rng.uniform(0.03, 0.97, 2) * (WIDTH, HEIGHT)
        fx, fy = focal, focal * rng.normal(1, 0.01)
        centre = pixel - ray[:2] * (fx, fy)
        return Canvas(Intrinsics(WIDTH, HEIGHT, fx, fy, *centre)), ray * distance

    def _draw_person(self) -> tuple[Person, Rotation]:
        rng = self.rng
        kind, neck_share = rng.random(), rng.uniform(0.3, 1, 3) * (rng.random() < 0.85)
        if kind < 0.42:
            angles = np.clip(rng.normal(0, (35, 24, 12)), -POSE_LIMITS_DEG, POSE_LIMITS_DEG)
        elif kind < 0.76:
            angles = rng.uniform(-1, 1, 3) * POSE_LIMITS_DEG * (1, 1, rng.uniform(0.3, 1))
        else:  # standing or walking: side on, or with the back turned
            yaw = rng.uniform(55, 100) if kind < 0.92 else rng.uniform(110, 180)
            angles = np.array([rng.choice([-1, 1]) * yaw, rng.normal(5, 14), rng.normal(0, 11)])
            neck_share *= (rng.uniform(0, 0.6), 1, 0.5)
        neck = angles * neck_share + rng.normal(0, (12, 8, 4))
        neck = np.clip(neck, -_NECK_LIMITS_DEG, _NECK_LIMITS_DEG)
        identity = self.identities[rng.integers(len(self.identities))]
        return self.people.draw(rng, _turn(neck), identity), _turn(angles)

    def _add_person(self, canvas: Canvas, position: NDArray) -> tuple[Person, NDArray, NDArray]:
        person, turn = self._draw_person()
        rotation = ray_poses(position[None])[0, :, :3] @ turn.as_matrix()
        for meshes, label in (([person.body, *person.worn], _BODY), (person.hair, _HAIR)):
            for mesh in meshes:
                canvas.draw(*mesh, rotation, position, label)
        return person, rotation, position

    def _add_decoys(self, canvas: Canvas, subject: NDArray, upright: NDArray) -> None:
        """Where a head would be: a body without one, or objects, often on a table."""
        rng = self.rng
        if rng.random() < 0.4:
            person, turn = self._draw_person()
            body = person.body.vertices
            spot = body[rng.choice(self.people.decoy_spots)]
            canvas.draw(body - spot, self.people.headless, turn.as_matrix(), subject, _BODY)
            return
        table = subject + upright @ (0, rng.uniform(80, 250), 0)
        if rng.random() < 0.7:
            canvas.draw(
                *box(rng.uniform((500, 20, 400), (1800, 60, 1000))), upright, table, _SCENERY
            )
        for index in range(rng.integers(1, 12)):
            offset = rng.normal(0, (260, 5, 170)) * (index > 0)
            self._place(canvas, self.objects, upright, table + upright @ offset, tumble=0.25)

    def _add_room(self, canvas: Canvas, subject: NDArray, upright: NDArray, is_empty: bool) -> None:
        rng = self.rng
        floor = rng.uniform(500, 1600)
        wall = 150 + rng.exponential(900)
        for size, centre in (
            ((12e3, 10, 12e3), (0, floor, 0)),
            ((12e3, 8e3, 10), (0, 0, wall)),
            ((10, 8e3, 12e3), (rng.choice([-1, 1]) * (subject[2] + rng.uniform(0, 2000)), 0, 0)),
        ):
            blocks_view = (upright.T @ -subject)[1] > floor and size[1] == 10
            if rng.random() < 0.85 and not blocks_view:
                canvas.draw(*box(size, centre), upright, subject, _SCENERY)
        behind = 0 if is_empty else 450
        for _ in range(rng.integers(0, 4)):
            place = rng.normal(0, 600), floor, behind + 250 + rng.uniform(0, wall)
            self._place(canvas, self.furniture, upright, subject + upright @ place, tumble=0.03)
        for _ in range(rng.integers(0, 7)):
            place = rng.normal(0, 450), rng.normal(150, 300), behind + rng.uniform(0, wall)
            self._place(canvas, self.objects, upright, subject + upright @ place, tumble=0.3)
        if not is_empty and rng.random() < 0.15:
            rest = box(rng.uniform((200, 200, 60), (550, 700, 120)), (0, rng.uniform(0, 350), 230))
            canvas.draw(*rest, upright, subject, _SCENERY)

    def _add_occluder(self, canvas: Canvas, subject: NDArray) -> None:
        """A monitor, a book or anything else in front of the torso, or of the face."""
        rng = self.rng
        place = subject * rng.uniform(0.7, 0.88) + rng.normal((0, 330, 0), (110, 90, 0))
        if rng.random() < 0.5:
            self._place(canvas, self.objects, np.eye(3), place, tumble=0.3)
        else:
            tilt = _turn(rng.normal(0, 12, 3)).as_matrix()
            canvas.draw(*box((rng.uniform(200, 700), 500, 15)), tilt, place, _SCENERY)

    def _place(
        self, canvas: Canvas, stock: list[Mesh], upright: NDArray, place: NDArray, tumble: float
    ) -> None:
        rng = self.rng
        angles = rng.uniform(-180, 180, 3) * (1, *[rng.random() < tumble] * 2)
        linear = upright @ _turn(angles).as_matrix() * rng.uniform(0.75, 1.25, 3)
        canvas.draw(*stock[rng.integers(len(stock))], linear, place, _SCENERY)

    def _crop(self, canvas: Canvas, subject: NDArray) -> None:
        """Keep a box about the subject, as the edge of an image or a cropped data set does."""
        rng = self.rng
        near_corner = canvas.intrinsics.project(subject - (*rng.uniform((60, 85), (190, 220)), 0))
        far_corner = canvas.intrinsics.project(subject + np.append(rng.uniform((60, 65), 190), 0))
        (left, top), (right, bottom) = np.maximum([near_corner, far_corner], 0).astype(int)
        keep = np.zeros(canvas.depth.shape, bool)
        keep[top:bottom, left:right] = True
        canvas.depth *= keep

    def _measure(self, canvas: Canvas, placed: list) -> NDArray[np.uint16]:
        rng, camera = self.rng, canvas.intrinsics
        sensor = rng.choice(list(SENSORS), p=[0.5, 0.22, 0.28])
        depth = SENSORS[sensor](canvas.depth, camera.fx, rng, rng.uniform(0.4, 1.6))
        patchy = smooth_field(rng, depth.shape, rng.uniform(2, 14))
        if rng.random() < 0.3:
            dark = canvas.labels == (_HAIR if rng.random() < 0.5 else _SCENERY)
            depth[dark & (patchy > rng.uniform(-0.5, 1.5))] = 0
        if rng.random() < 0.12:
            depth[patchy > rng.uniform(1.2, 2.2)] = 0
        for person, rotation, position in placed:
            if rng.random() < 0.15:
                _lose_dark_hair(depth, camera, rotation, position, patchy * 18 + rng.normal(0, 20))
            if rng.random() < 0.2:
                radius = round(rng.uniform(5, 20) * camera.fx / position[2])
                for eye in camera.project((person.eyes - (0, 0, 14)) @ rotation.T + position):
                    cv2.circle(depth, eye.round().astype(int).tolist(), radius, (0,), -1)
        if rng.random() < 0.15:
            step = rng.uniform(3, 9)
            depth = np.rint(depth / step) * step
        return np.rint(np.clip(depth, 0, 9000)).astype(np.uint16)


def _lose_dark_hair(
    depth: NDArray, camera: Intrinsics, rotation: NDArray, position: NDArray, raggedness: NDArray
) -> None:
    points = (camera.unproject(depth) - position) @ rotation
    on_head = np.abs(points).max(axis=2) < 210
    depth[on_head & (0.75 * points[..., 2] - points[..., 1] + raggedness > 105)] = 0


def _visible_share(
    canvas: Canvas, depth: NDArray, person: Person, rotation: NDArray, position: NDArray
) -> float:
    points = person.face @ rotation.T + position
    facing = ((person.face - (0, -15, 45)) @ rotation.T * points).sum(axis=1) < 0
    columns, rows = canvas.intrinsics.project(points).round().astype(int).T
    inside = (columns >= 0) & (columns < WIDTH) & (rows >= 0) & (rows < HEIGHT)
    rows, columns = rows.clip(0, HEIGHT - 1), columns.clip(0, WIDTH - 1)
    seen = inside & (depth[rows, columns] > 0)
    seen &= np.abs(canvas.depth[rows, columns] - points[:, 2]) < 22
    return float((seen & facing).sum() / max(facing.sum(), 25))
