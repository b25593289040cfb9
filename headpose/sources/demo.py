"""A rendered head that looks about, for trying everything without a camera."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from headpose.geometry import Frame, Intrinsics
from headpose.geometry.head import NECK_MM
from headpose.geometry.poses import move_pose
from headpose.rendering.person import render_person

DEMO_FPS = 30.0
DEMO_CAMERA = Intrinsics(width=640, height=480, fx=575.8, fy=575.8, cx=320, cy=240)

# x, y, z in millimetres, then turns about x, y and z in degrees.
_SWINGS = np.array([70.0, 15.0, 50.0, 18.0, 42.0, 11.0])
_PERIODS_S = np.array([13.0, 9.0, 17.0, 5.3, 7.0, 11.0])


def demo_pose(seconds: float) -> NDArray[np.float64]:
    """The true pose [R | position] at a time."""
    pose = np.column_stack([np.eye(3), (0.0, 125.0, 720.0)])
    move_pose(pose, _SWINGS * np.sin(2 * np.pi * seconds / _PERIODS_S))
    pose[:, 3] -= pose[:, :3] @ NECK_MM
    return pose


def demo_frames() -> Iterator[Frame]:
    for number in count():
        pose = demo_pose(number / DEMO_FPS)
        depth = render_person(DEMO_CAMERA, pose[:, :3], pose[:, 3])
        depth += 0.5
        yield Frame(depth.astype(np.uint16), DEMO_CAMERA, number / DEMO_FPS, number)
