import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from headpose.choices import State
from headpose.errors import HeadposeError, InputError
from headpose.geometry import Head
from headpose.mounting import load_mounting, measure_mounting
from headpose.result import Result


def turned(yaw=0, pitch=0, roll=0):
    return Rotation.from_euler("YXZ", [yaw, pitch, roll], degrees=True)


# The camera is in the screen's plane, below and beside its middle, looking up and across.
CAMERA_TURN, CAMERA_PLACE = turned(-12, 25, 3), np.array([150, 280, 0])


def seen(position=(0, 0, 650), **angles):
    """A head posed relative to the screen, as the camera sees it."""
    place = CAMERA_TURN.inv().apply(position - CAMERA_PLACE)
    return Head(1, tuple(place), tuple((CAMERA_TURN.inv() * turned(**angles)).as_quat()), 0.9)


def results(frames, state=State.TRACKING):
    return [Result(n, n / 30, state, 0.1, heads) for n, heads in enumerate(frames)]


def test_turning_the_head_does_not_leak_into_other_angles(tmp_path):
    measure_mounting(results([[seen()]] * 40), 1).save(tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    (tmp_path / "m.json").write_bytes(("\ufeff" + text.replace("\n", "\r\n\r\n")).encode())
    head = seen((40, -20, 600), yaw=50)
    assert abs(head.roll_deg) > 20
    fields = load_mounting(tmp_path / "m.json").screen_fields(head)
    assert fields["position_mm"] == pytest.approx([40, -20, 600], abs=0.02)
    assert fields["quaternion"] == pytest.approx(turned(50).as_quat(), abs=1e-5)
    angles = [fields[f"{name}_deg"] for name in ("yaw", "pitch", "roll")]
    assert angles == pytest.approx([50, 0, 0], abs=0.002)


def test_it_waits_for_stillness_and_ignores_misses_and_bystanders():
    turning = [[seen(yaw=yaw)] for yaw in range(60, 0, -4)]
    still = [[seen((400, 0, 2000), yaw=30), seen()] if n % 10 else [] for n in range(40)]
    fields = measure_mounting(results(turning + still), 1, distance_mm=900).screen_fields(seen())
    assert fields["position_mm"] == pytest.approx([0, 0, 900], abs=0.02)
    assert fields["yaw_deg"] == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(
    ("frames", "state", "cause"),
    [
        ([[]] * 40, State.SEARCHING, "no head"),
        ([[]] * 40, State.TOO_CLOSE, "too close"),
        ([[seen()]] * 10, State.TRACKING, "shorter than 1 s"),
        ([[seen(yaw=yaw)] for yaw in range(40)], State.TRACKING, "never held still"),
    ],
)
def test_failure_says_why(frames, state, cause):
    with pytest.raises(HeadposeError, match=cause):
        measure_mounting(results(frames, state), 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 1"),
        ({"position_mm": [0, 0]}, "position_mm"),
        ({"position_mm": [0, 0, float("nan")]}, "position_mm"),
        ({"quaternion": [0, 0, 0, 0]}, "quaternion"),
    ],
)
def test_bad_mounting_is_named(tmp_path, change, cause):
    saved = {"version": 1, "position_mm": [0, 0, 0], "quaternion": [0, 0, 0, 1]} | change
    (tmp_path / "m.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match=rf"m\.json: .*{cause}"):
        load_mounting(tmp_path / "m.json")
