"""Every source gives owned, upright, unmirrored, undistorted millimetres, with a time."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import combinations, islice

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.depth_files import FAKENECT_HEADPOSE, azure_mkv, biwi_folder, fakenect, png_folder
from support.kinect_stand_ins import Freenect2, Pyk4a, installed
from support.software_realsense import SoftwareRealSense, attached
from support.turned_head import D435, assert_true_pose, in_units, picture

from headpose import Estimator, Intrinsics, open_source

KINECT1 = Intrinsics(640, 480, 575.8, 575.8, 320, 240)
KINECT2 = Intrinsics(512, 424, 362, 368, 268, 203)
AZURE = Intrinsics(640, 576, 500, 508, 334, 346)
POLYNOMIAL = (0.3, -0.27, 0.004, -0.006, 0.09)
RATIONAL = (0.6, 0.03, 0.004, -0.006, -0.002, 0.94, 0.15, -0.01)


def realsense_of(camera, unit_mm, depth_mm=None):
    pixels = in_units(picture(camera) if depth_mm is None else depth_mm, unit_mm)
    return SoftwareRealSense([(camera, 30)], lambda *_: pixels, unit_mm)


def biwi(folder):
    yield biwi_folder(folder, dict.fromkeys((1, 2), picture(D435)), D435)


def png(folder):
    images = dict.fromkeys(("1.png", "2.png"), in_units(picture(KINECT2, POLYNOMIAL), 0.2))
    yield png_folder(folder, images, KINECT2, depth_unit_mm=0.2, distortion=POLYNOMIAL)


def realsense(_):
    with attached(realsense_of(D435, 0.1)):
        yield "realsense"


def realsense_recording(folder):
    yield realsense_of(D435, 0.25).record(folder / "a.db3", [1, 1.1])


def kinect1_recorded(folder):
    """fakenect has to be loaded as a process starts, so this one arrives by way of `record`."""
    arguments = ("record", folder / "take", "--source", "kinect1", "--frames", "2")
    env = os.environ | fakenect(folder / "dump", picture(KINECT1), 900)
    subprocess.run([sys.executable, *FAKENECT_HEADPOSE, *arguments], env=env, check=True)
    yield folder / "take"


def kinect2(_):
    depth_mm = picture(KINECT2, POLYNOMIAL, mirrored=True)
    with installed("freenect2", Freenect2(KINECT2, POLYNOMIAL, depth_mm)):
        yield "kinect2"


def azure(_):
    with installed("pyk4a", Pyk4a(AZURE, RATIONAL, picture(AZURE, RATIONAL))):
        yield "azure"


def azure_recording(folder):
    yield azure_mkv(folder / "a.mkv", [picture(AZURE, RATIONAL)] * 2, AZURE, RATIONAL)


@pytest.fixture(scope="module")
def estimator():
    return Estimator()


@pytest.mark.parametrize(
    "set_up",
    [biwi, png, realsense, realsense_recording, kinect1_recorded, kinect2, azure, azure_recording],
)
def test_contract(set_up, tmp_path, estimator):
    start = time.time()
    with contextmanager(set_up)(tmp_path) as name, open_source(name) as source:
        frame, later = islice(source, 2)
    assert frame.timestamp < later.timestamp
    assert not source.live or start < frame.timestamp < time.time()
    assert frame.depth_mm.dtype == np.uint16
    assert frame.depth_mm.flags.owndata
    later.depth_mm[:] = 0

    expected = picture(frame.intrinsics)
    either = (expected > 0) | (frame.depth_mm > 0)
    assert np.mean(np.abs(frame.depth_mm - expected)[either] < 4) > 0.9
    (head,) = estimator.estimate(frame.depth_mm, frame.intrinsics)
    assert_true_pose(head.as_dict())


def test_demo_is_an_endless_file_like_source():
    with open_source("demo", rotate=90) as source:
        first, second = islice(source, 2)
        assert (source.live, source.frame_count) == (False, None)
    assert second.timestamp - first.timestamp == pytest.approx(1 / source.fps)
    assert first.intrinsics.height > first.intrinsics.width
    assert (first.depth_mm != second.depth_mm).any()


def camera_of(width, height, turns=0):
    """Its raw intrinsics, and its image when it is mounted `turns` quarter turns clockwise."""
    fx, fy, cx, cy = 0.62 * width, 0.64 * width, 0.52 * width, 0.47 * height
    right, bottom = width - 1 - cx, height - 1 - cy
    upright = [
        (width, height, fx, fy, cx, cy),
        (height, width, fy, fx, bottom, cx),
        (width, height, fx, fy, right, bottom),
        (height, width, fy, fx, cy, right),
    ]
    return Intrinsics(*upright[0]), np.rot90(picture(Intrinsics(*upright[turns])), turns)


def test_poses_agree_across_units_resolutions_and_rotations(estimator):
    cases = [((848, 480), unit_mm, 0) for unit_mm in (1, 0.25, 0.125, 0.1)]
    cases += [(size, 1, 0) for size in ((320, 240), (424, 240), (640, 480), (1280, 720))]
    cases += [((848, 480), 1, turns) for turns in (1, 2, 3)]
    heads = []
    for size, unit_mm, turns in cases:
        camera, depth_mm = camera_of(*size, turns)
        with (
            attached(realsense_of(camera, unit_mm, depth_mm)),
            open_source("realsense", rotate=90 * turns) as source,
        ):
            frame = next(iter(source))
        heads.append(estimator.estimate(frame.depth_mm, frame.intrinsics)[0])
    pairs = list(combinations(heads, 2))
    turns = Rotation.from_matrix([one.rotation.T @ other.rotation for one, other in pairs])
    degrees = np.degrees(turns.magnitude()).max()
    mm = max(np.linalg.norm(np.subtract(a.position_mm, b.position_mm)) for a, b in pairs)
    print(f"widest disagreement: {degrees:.2f} degrees, {mm:.2f} mm")
    assert degrees <= 1.5
    assert mm <= 3
