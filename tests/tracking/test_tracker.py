from itertools import islice

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.scenes import (
    CAMERA,
    ball,
    degrees_off,
    frames,
    kinect,
    mm_off,
    nearest,
    person,
    turn,
)

from headpose import Frame, HeadposeError, Intrinsics, Tracker, open_source
from headpose.sources.demo import demo_pose

EMPTY = np.zeros((480, 640))


def track(depths, **options):
    tracker = Tracker(**options)
    return [tracker.update(frame) for frame in frames(depths)]


@pytest.mark.parametrize(("method", "degrees"), [("full", 1.5), ("holistic", 5), ("hough", 10)])
def test_follows_the_demo(method, degrees):
    tracker, errors = Tracker(method), []
    with open_source("demo") as source:
        for frame in islice(source, 120):
            (head,) = tracker.update(frame)
            assert head.id == 1
            errors.append(
                degrees_off(head, Rotation.from_matrix(demo_pose(frame.timestamp)[:, :3]))
            )
    assert np.mean(errors) < degrees


def test_a_still_head_barely_jitters():
    clean = person((0, 0, 800))
    heads = [head for (head,) in track(kinect(clean, seed) for seed in range(150))][30:]
    degrees = np.std([(h.yaw_deg, h.pitch_deg, h.roll_deg) for h in heads], axis=0).max()
    mm = np.std([head.position_mm for head in heads], axis=0).max()
    print(f"jitter: {degrees:.3f} degrees, {mm:.3f} mm")
    assert degrees <= 0.1 and mm <= 0.3


def test_smoothing_delays_a_quick_turn_little():
    yaws = [-45] * 10 + [-45 + step * 100 / 30 for step in range(27)]
    depths = [person(rotation=turn(yaw)) for yaw in yaws]
    raw, smooth = (
        np.array([head.yaw_deg for (head,) in track(depths, smoothing=amount)]) for amount in (0, 1)
    )
    delay_ms = (raw - smooth)[11:].max() / 100 * 1000
    print(f"longest delay: {delay_ms:.1f} ms")
    assert 0 < delay_ms <= 15


@pytest.mark.parametrize("amount", [-1, 11, float("nan")])
def test_smoothing_has_limits(amount):
    with pytest.raises(HeadposeError, match="smoothing"):
        Tracker(smoothing=amount)


@pytest.mark.parametrize(("empty", "within"), [(0, 1), (20, 1), (40, 3), (41, 3), (42, 3)])
def test_a_first_face_is_reported_at_once(empty, within):
    assert track([EMPTY] * empty + [person()] * within)[-1]


@pytest.mark.parametrize("alone", [1, 14])
def test_a_second_person_is_found_within_half_a_second(alone):
    first = person((-200, 0, 1000))
    heads = track([first] * alone + [nearest(first, person((250, 0, 1100)))] * 15)[-1]
    assert {head.id: head.position_mm[0] < 0 for head in heads} == {1: True, 2: False}


def test_ids_stay_with_people_who_cross():
    xs = np.linspace(-330, 330, 60)
    results = track(nearest(person((x, 0, 950)), person((-x, 0, 1250))) for x in xs)
    assert len(results[0]) == len(results[-1]) == 2 > min(map(len, results))
    assert len({(head.id, head.position_mm[2] < 1100) for heads in results for head in heads}) == 2


@pytest.mark.parametrize(("hidden", "same"), [(58, True), (100, False)])
def test_a_hidden_face_gives_no_pose_and_keeps_its_id_for_two_seconds(hidden, same):
    face = person()
    covered = nearest(face, ball((75, 105, 25), (0, -5, 765)))
    results = track([face] * 10 + [covered] * hidden + [face] * 3)
    assert results[10:-3] == [[]] * hidden
    assert (results[-1][0].id == 1) == same


def test_does_not_stay_on_what_replaces_a_head():
    egg = nearest(ball((78, 115, 100), (0, -30, 905)), ball((220, 150, 110), (0, 250, 930)))
    assert track([person()] * 10 + [egg] * 20)[10:] == [[]] * 20


@pytest.mark.parametrize("timestamp", [0.9, 50.0, -3.0])
def test_a_break_in_time_drags_no_pose_along(timestamp):
    tracker = Tracker(smoothing=10)
    for frame in frames([person(rotation=turn(-20))] * 10):
        tracker.update(frame)
    (head,) = tracker.update(Frame(person((30, 0, 850), turn(-10)), CAMERA, timestamp))
    assert degrees_off(head, turn(-10)) < 1.5 and mm_off(head, (30, 0, 850)) < 3


def test_a_change_of_camera_drags_no_pose_along():
    tracker, other = Tracker(smoothing=10), Intrinsics(512, 424, 365, 365, 256, 212)
    tracker.update(Frame(person(), CAMERA, 0.0))
    (head,) = tracker.update(Frame(person((20, 0, 850), turn(10), other), other, 1 / 30))
    assert degrees_off(head, turn(10)) < 1.5 and mm_off(head, (20, 0, 850)) < 3


def test_frames_that_share_one_timestamp_are_still_tracked():
    tracker = Tracker()
    for yaw in range(0, 30, 2):
        (head,) = tracker.update(Frame(person(rotation=turn(yaw)), CAMERA, 0.0))
    assert head.id == 1 and degrees_off(head, turn(28)) < 2


def test_a_jump_between_frames_is_caught_in_that_frame():
    (head,) = track(
        [person(rotation=turn(-35))] * 5 + [person((90, 0, 850), turn(30))], smoothing=0
    )[-1]
    assert head.id == 1 and degrees_off(head, turn(30)) < 3


def test_long_tracking_does_not_drift():
    turns = [turn(45 * np.sin(phase), 20 * np.cos(phase)) for phase in np.arange(40) * np.pi / 20]
    lap = [kinect(person(rotation=one), seed).astype(np.uint16) for seed, one in enumerate(turns)]
    results = track(lap * 100, smoothing=0)
    early, late = results[800:840], results[-40:]
    changes = [
        degrees_off(a, Rotation.from_quat(b.quaternion))
        for (a,), (b,) in zip(early, late, strict=True)
    ]
    assert np.mean(changes) < 0.25
