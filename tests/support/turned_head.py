"""One person, turned and off centre, so that a mirror, a wrong unit or a wrong lens shows."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from headpose.geometry import Intrinsics
from headpose.rendering import render_person

ROTATION = Rotation.from_euler("YXZ", [32, -10, 8], degrees=True)
POSITION_MM = np.array([190, -70, 800])
D435 = Intrinsics(848, 480, 421, 428, 431.5, 233)


@cache
def picture(camera, distortion=(), mirrored=False):
    """Millimetres as a sensor delivers them. `camera` and `distortion` describe that raw image."""
    if not distortion and not mirrored:
        return render_person(camera, ROTATION.as_matrix(), POSITION_MM)
    # Follow each raw pixel's ray into a finer pinhole image.
    fx, fy, cx, cy = camera.pinhole
    pixels = np.indices((camera.height, camera.width), np.float32)[::-1].reshape(2, -1).T
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    rays = cv2.undistortPoints(pixels[:, None].copy(), matrix, np.array(distortion))
    rays = rays.reshape(camera.height, camera.width, 2) * (-1 if mirrored else 1, 1)
    fine = Intrinsics(1600, 1600, 1000, 1000, 800, 800)
    lookup = (1000 * rays + 800).astype(np.float32)
    return cv2.remap(picture(fine), lookup, None, cv2.INTER_NEAREST)


def in_units(depth_mm, unit_mm):
    return np.rint(depth_mm / unit_mm).astype(np.uint16)


def assert_true_pose(head):
    """`head` as it appears in a message. The bounds are the estimator's, not the source's."""
    assert np.linalg.norm(head["position_mm"] - POSITION_MM) < 8
    assert np.degrees((Rotation.from_quat(head["quaternion"]) * ROTATION.inv()).magnitude()) < 4
