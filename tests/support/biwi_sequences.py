"""Small sequences in Biwi's layout, with known poses."""

import numpy as np
from scipy.spatial.transform import Rotation

from headpose.geometry import Intrinsics
from headpose.sources.biwi import write_calibration, write_depth, write_pose

CAMERA = Intrinsics(640, 480, 575.8, 575.8, 320, 240)


def true_pose(number):
    """A head that moves smoothly, and is turned about all three axes."""
    angles = 30 * np.sin(number / 20 + 0.5), 15 * np.cos(number / 15), 8 * np.sin(number / 9 + 1)
    position = np.array([60 * np.sin(number / 25), -20, 900 + 50 * np.cos(number / 30)])
    return Rotation.from_euler("YXZ", angles, degrees=True), position


def wall(rotation, position):
    return np.full((CAMERA.height, CAMERA.width), 2000.0)


def person(rotation, position):
    from headpose.rendering import render_person

    return render_person(CAMERA, rotation, position)


def write_sequence(folder, numbers, scene=wall):
    folder.mkdir(parents=True, exist_ok=True)
    write_calibration(folder / "depth.cal", CAMERA)
    for number in numbers:
        rotation, position = true_pose(number)
        write_depth(depth_file(folder, number), scene(rotation.as_matrix(), position))
        write_pose(folder / f"frame_{number:05d}_pose.txt", rotation.as_matrix(), position)
    return folder


def depth_file(folder, number):
    return folder / f"frame_{number:05d}_depth.bin"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:1000])


def saved_head(number, off_mm=0.0, off_deg=0.0, confidence=1.0):
    """A head as messages carry it, wrong by exactly `off_mm` in x and `off_deg` of Biwi's roll."""
    rotation, position = true_pose(number)
    turned = Rotation.from_euler("z", off_deg, degrees=True) * rotation
    return {
        "position_mm": np.add(position, (off_mm, 0, 0)).tolist(),
        "quaternion": turned.as_quat().tolist(),
        "confidence": confidence,
    }
