"""Rendered people and props, with their true poses."""

import numpy as np
from scipy.spatial.transform import Rotation

from headpose import Frame, Intrinsics
from headpose.rendering import render_person
from headpose.rendering.noise import structured_light
from headpose.rendering.raster import Canvas
from headpose.training.synthetic.shapes import box, ellipsoid

CAMERA = Intrinsics(width=640, height=480, fx=575.8, fy=575.8, cx=320, cy=240)


def turn(yaw=0, pitch=0, roll=0):
    return Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True)


def person(position=(0, 0, 850), rotation=None, camera=CAMERA):
    return render_person(camera, (rotation or turn()).as_matrix(), position)


def prop(mesh, camera=CAMERA):
    canvas = Canvas(camera)
    canvas.draw(*mesh, np.eye(3), (0, 0, 0))
    return canvas.depth


def board(size, centre):
    return prop(box((*size, 20), centre))


def ball(radii, centre):
    return prop(ellipsoid(radii, centre, rings=24))


def nearest(*layers):
    depth = np.min([np.where(layer > 0, layer, np.inf) for layer in layers], axis=0)
    return np.where(np.isfinite(depth), depth, 0).astype(np.float32)


def kinect(depth, seed=0):
    return structured_light(depth, CAMERA.fx, np.random.default_rng(seed), 1.0)


def frames(depths, start=0.0):
    return (
        Frame(depth, CAMERA, start + number / 30, number) for number, depth in enumerate(depths)
    )


def degrees_off(head, rotation):
    return np.degrees((Rotation.from_quat(head.quaternion).inv() * rotation).magnitude())


def mm_off(head, position):
    return np.linalg.norm(np.subtract(head.position_mm, position))
