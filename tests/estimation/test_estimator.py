import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scenes import CAMERA, ball, board, degrees_off, kinect, mm_off, nearest, person, turn

from headpose import Estimator, Frame, HeadposeError, Intrinsics
from headpose.pipeline import Pipeline

POSES = [
    ((0, 0, 800), (0, 0, 0)),
    ((150, -60, 1000), (40, 15, -10)),
    ((-120, 40, 600), (-60, -20, 15)),
    ((0, 50, 900), (10, 40, 25)),
]


@pytest.mark.parametrize(
    ("method", "mm", "degrees"), [("full", 4, 3), ("holistic", 8, 7), ("hough", 15, 14)]
)
@pytest.mark.parametrize(("position", "angles"), POSES)
def test_each_method_finds_the_pose(method, mm, degrees, position, angles):
    wall = board((4000, 3000), (0, 0, 1900))
    (head,) = Estimator(method).estimate(
        kinect(nearest(person(position, turn(*angles)), wall)), CAMERA
    )
    assert mm_off(head, position) < mm
    assert degrees_off(head, turn(*angles)) < degrees


def test_angles_have_the_published_signs():
    depth = person(rotation=turn(yaw=30, pitch=20, roll=10))
    (head,) = Estimator().estimate(depth, CAMERA)
    assert (head.yaw_deg, head.pitch_deg, head.roll_deg) == pytest.approx((30, 20, 10), abs=2)
    nose = head.rotation @ (0, 0, -1)
    assert nose[0] < 0 < nose[1]


def test_several_heads_come_in_order_of_confidence():
    positions = [(-450, 0, 1300), (0, -50, 1000), (480, 30, 1500)]
    heads = Estimator().estimate(kinect(nearest(*map(person, positions))), CAMERA)
    assert [head.id for head in heads] == [1, 2, 3]
    assert heads == sorted(heads, key=lambda head: -head.confidence)
    assert all(min(mm_off(head, position) for head in heads) < 8 for position in positions)


@pytest.mark.parametrize(
    "thing",
    [
        lambda: ball((12, 25, 12), (10, 45, 730)),  # a microphone
        lambda: board((110, 70), (30, 75, 740)),  # a hand over the mouth
    ],
)
def test_the_pose_holds_with_something_in_front(thing):
    (head,) = Estimator().estimate(kinect(nearest(person(rotation=turn(15)), thing())), CAMERA)
    assert degrees_off(head, turn(15)) < 4


@pytest.mark.parametrize(
    "scene",
    [
        lambda: ball((80, 110, 95), (0, 0, 900)),
        lambda: nearest(ball((80, 110, 95), (0, 0, 900)), ball((220, 150, 110), (0, 250, 930))),
        lambda: nearest(person(), board((170, 220), (0, -10, 750))),
        lambda: person(rotation=turn(yaw=175)),
    ],
    ids=["an egg", "an egg on shoulders", "a hidden face", "the back of a head"],
)
@pytest.mark.parametrize("method", ["full", "hough", "holistic"])
def test_no_face_gives_no_head(scene, method):
    assert Estimator(method).estimate(kinect(scene()), CAMERA) == []


def test_arrays_as_users_have_them_give_the_same_head():
    clean = np.rint(person()).astype(np.uint16)
    read_only = clean.copy()
    read_only.flags.writeable = False
    variants = [
        np.where(clean > 0, clean, np.nan),
        np.where(clean > 0, clean, np.inf).astype(np.float32),
        np.where(clean > 0, clean.astype(np.int64), -1),
        np.asfortranarray(clean),
        np.repeat(clean, 2, axis=1)[:, ::2],
        clean.astype(">u2"),
        read_only,
    ]
    expected = Estimator().estimate(clean, CAMERA)
    assert len(expected) == 1
    assert all(Estimator().estimate(variant, CAMERA) == expected for variant in variants)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda depth: depth / 1000, "metres"),
        (lambda depth: np.ceil(depth / 1000).astype(np.uint16), "metres"),
        (lambda depth: depth[:240], "640x240 but its intrinsics are for 640x480"),
        (lambda depth: np.dstack([depth] * 3), "640x480x3"),
        (lambda depth: (depth / 8).astype(np.uint8), "16-bit"),
    ],
)
def test_unusable_depth_is_refused(change, message):
    with pytest.raises(HeadposeError, match=message):
        Estimator().estimate(change(person()), CAMERA)


@pytest.mark.parametrize(
    "fields", [{"width": 5000}, {"fx": 0}, {"fx": 30}, {"cy": float("nan")}, {"height": 1.5}]
)
def test_impossible_intrinsics_are_refused(fields):
    with pytest.raises(HeadposeError, match=next(iter(fields))):
        Intrinsics(**(vars(CAMERA) | fields))


def test_an_unknown_method_is_refused():
    with pytest.raises(HeadposeError, match="full, hough, holistic"):
        Estimator("best")


def test_a_frame_owns_its_pixels():
    pixels = np.full((480, 640), 900, np.uint16)
    frame = Frame(depth_mm=pixels, intrinsics=CAMERA, timestamp=0.0)
    pixels[:] = 0
    assert frame.depth_mm.min() == 900


def test_the_largest_image_works():
    camera = Intrinsics(4096, 4096, 3600, 3500, 2000, 2100)
    (head,) = Estimator().estimate(person(camera=camera), camera)
    assert mm_off(head, (0, 0, 850)) < 3


@given(
    st.integers(1, 200),
    st.integers(1, 200),
    st.floats(20, 2000),
    st.sampled_from([0, 400, 3000, 65535]),
)
def test_noise_of_any_size_holds_no_head(width, height, focal, farthest):
    noise = np.random.default_rng(0).integers(min(40, farthest), farthest + 1, (height, width))
    frame = Frame(noise, Intrinsics(width, height, focal, focal, width / 2, height / 2))
    assert Pipeline().process(frame).heads == []


@pytest.mark.parametrize(("distance", "blind_zone"), [(470, 500), (330, 330), (380, 500)])
def test_a_head_in_the_blind_zone_is_too_close(distance, blind_zone):
    depth = nearest(person((0, -40, distance)), board((4000, 3000), (0, 0, 1900)))
    depth[depth < blind_zone] = 0
    assert Pipeline().process(Frame(depth, CAMERA)).state == "too_close"


def test_an_empty_room_is_not_too_close():
    assert Pipeline().process(Frame(board((4000, 3000), (0, 0, 600)), CAMERA)).state == "searching"
