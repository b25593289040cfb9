import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from headpose.evaluation import pose_errors, summarise


def biwi_rotation(yaw, pitch, roll):
    x, y, z = (
        Rotation.from_euler(axis, angle, degrees=True).as_matrix()
        for axis, angle in zip("xyz", (pitch, yaw, roll), strict=True)
    )
    return z @ y @ x


def test_components_are_signed_and_in_biwis_order():
    errors = pose_errors(
        biwi_rotation(63, -46, 22), (13, 16, 912), biwi_rotation(60, -40, 20), (10, 20, 900)
    )
    expected = {"x_mm": 3, "y_mm": -4, "z_mm": 12, "position_mm": 13}
    expected |= {"yaw_deg": 3, "pitch_deg": -6, "roll_deg": 2, "axis_deg": 11 / 3, "angle_deg": 7}
    assert {name: errors[name][0] for name in expected} == pytest.approx(expected)


def test_angle_errors_wrap_around():
    errors = pose_errors(biwi_rotation(0, 0, -179), (0, 0, 1), biwi_rotation(0, 0, 179), (0, 0, 1))
    assert errors["roll_deg"] == pytest.approx([2])


def test_geodesic_agrees_with_scipy():
    estimated, true = (
        Rotation.from_quat(q) for q in np.random.default_rng(0).normal(size=(2, 500, 4))
    )
    zeros = np.zeros((500, 3))
    errors = pose_errors(estimated.as_matrix(), zeros, true.as_matrix(), zeros)
    assert errors["geodesic_deg"] == pytest.approx(np.degrees((estimated * true.inv()).magnitude()))


def test_a_rounded_pose_file_adds_no_visible_error():
    rotation = biwi_rotation(33, 21, -12)
    errors = pose_errors(rotation, (0, 0, 1), rotation.round(4), (0, 0, 1))
    assert errors["geodesic_deg"][0] < 0.01


def test_misses_fail_every_share_and_enter_no_mean():
    rotations = [biwi_rotation(0, 0, roll) for roll in (0, 12, 0, 0)]
    positions = [(20, 0, 0), (-1, 0, 0), (0, 0, 30), (np.nan,) * 3]
    summary = summarise(pose_errors(rotations, positions, [np.eye(3)] * 4, np.zeros((4, 3))))
    assert (summary["frames"], summary["missed"], summary["ok"]) == (4, 1, 0.25)
    assert (summary["position_mm"], summary["x_mm"]) == (17, 7)
    assert summary["geodesic_deg"] == pytest.approx(4)
    assert summary["median"]["position_mm"] == 20
    within = summary["within"]
    assert within["position_mm"] == {"10": 0.25, "15": 0.25, "20": 0.5, "25": 0.5, "30": 0.75}
    assert (within["axis_deg"]["5"], within["geodesic_deg"]["5"]) == (0.75, 0.5)


def test_with_no_head_at_all_there_is_no_mean():
    summary = summarise(pose_errors(np.full((3, 3), np.nan), (0, 0, 1), np.eye(3), (0, 0, 1)))
    assert (summary["missed"], summary["ok"], summary["position_mm"]) == (1, 0, None)
