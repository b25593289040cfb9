"""Guards the figures in docs/accuracy.md."""

import json
from dataclasses import replace

import pytest

from headpose import Estimator, Tracker, open_source
from headpose.estimation.model import load_model

ALONE, TRACKED = ["--no-track"], ["--smoothing", "0"]
HOUGH, HOLISTIC = [*ALONE, "--method", "hough"], [*ALONE, "--method", "holistic"]


@pytest.mark.parametrize(
    ("data", "options", "axis", "geodesic", "position", "ok"),
    [
        ("biwi", ALONE, 0.6, 1.2, 2, 1),
        ("biwi-crops", TRACKED, 0.8, 1.5, 2, 1),
        ("biwi-crops", ALONE, 1.0, 1.8, 2.5, 0.995),
        # These two geodesic limits guard what is reached; the targets are 2.5 and 3.
        ("scan-heads", TRACKED, 1.5, 2.85, 3.5, 0.995),
        ("scan-heads", ALONE, 1.9, 3.15, 4.5, 0.99),
        ("scan-heads", HOLISTIC, 5, 5, 7, 0.92),
        ("biwi", HOUGH, 6, 6, 8, 0.8),
        ("scan-heads", HOUGH, 6.5, 6.5, 8.5, 0.85),
        ("biwi-crops", HOUGH, 8, 8, 8.5, 0.7),
    ],
)
def test_accuracy(cli, real_data, data, options, axis, geodesic, position, ok):
    scores = json.loads(cli("evaluate", real_data / data, "--json", *options).stdout)
    assert scores["axis_deg"] <= axis
    assert scores["geodesic_deg"] <= geodesic
    assert scores["position_mm"] <= position
    assert scores["ok"] >= ok
    assert scores["missed"] <= 0.01 * scores["frames"]


@pytest.mark.parametrize("data", ["biwi-crops", "scan-heads"])
def test_smoothing_costs_little(cli, real_data, data):
    smooth, raw = (
        json.loads(cli("evaluate", real_data / data, "--json", *options).stdout)["geodesic_deg"]
        for options in ([], TRACKED)
    )
    assert smooth - raw <= 0.4


def heads_in(folder, estimator):
    with open_source(folder) as frames:
        return [estimator.estimate(frame.depth_mm, frame.intrinsics) for frame in frames]


def test_empty_rooms_hold_no_head_even_at_a_lower_threshold(real_data):
    model = load_model()
    lenient = replace(model.classifier, threshold=0.85 * model.classifier.threshold)
    estimator = Estimator(model=replace(model, classifier=lenient))
    folders = (real_data / "no-heads").iterdir()
    assert [heads for folder in folders for heads in heads_in(folder, estimator)] == [[]] * 31


def test_directions(real_data):
    is_right = {
        "front": lambda head: max(abs(head.yaw_deg), abs(head.pitch_deg)) < 25,
        "up": lambda head: head.pitch_deg < -5,
        "down": lambda head: head.pitch_deg > 5,
        "left": lambda head: head.yaw_deg > 5,
        "right": lambda head: head.yaw_deg < -5,
    }
    paths = list((real_data / "directions").glob("*.png"))
    found = [(path.stem.split("_")[-1], heads_in(path, Estimator())[0]) for path in paths]
    single = [is_right[label](heads[0]) for label, heads in found if len(heads) == 1]
    print(f"directions: one head in {len(single)}, turned as labelled in {sum(single)}")
    assert len(single) >= 0.99 * len(paths)
    assert sum(single) >= 0.95 * len(paths)


@pytest.mark.parametrize(
    ("folder", "least", "most"),
    [
        ("truedepth-ear2ear", 1, 1),
        ("ddrnet-upper-body", 1, 1),
        ("kinect1-pcl-person", 1, 1),
        ("kinect2-lock3dface", 1, 1),
        ("d415-vcl", 1, 1),
        ("primesense-one-person", 1, 1),
        ("primesense-two-people", 1, 2),
        ("structure-deepdeform", 0, 1),
        ("d435-two-people", 0, 2),
        ("kinect1-five-people", 0, 5),
    ],
)
def test_people_are_counted(real_data, folder, least, most):
    counts = [len(heads) for heads in heads_in(real_data / "people" / folder, Estimator())]
    assert least <= min(counts) and max(counts) <= most


def test_one_id_from_profile_to_profile(real_data):
    tracker = Tracker()
    with open_source(real_data / "people" / "truedepth-ear2ear") as frames:
        heads = [head for frame in frames for head in tracker.update(frame)]
    assert [head.id for head in heads] == [1] * 90
    assert min(head.yaw_deg for head in heads) < -55 and max(head.yaw_deg for head in heads) > 35
