import json
import statistics

import numpy as np
import pytest
from support.biwi_people import edited_recipe, error_line, without_torch, write_person
from support.biwi_sequences import CAMERA

from headpose.comparison.methods import simulated_detector
from headpose.training.examples import Example, TrueHead

METHODS = ["HF", "HF-ARF", "HF-ADF", "HF-ADRF", "Hol-RF", "Hol-ARF"]


@pytest.fixture(scope="module")
def run(biwi, cache):
    def compare(*more, recipe="tiny", split=("--hold-out", "1")):
        arguments = "--recipe", recipe, "--data", biwi, "--cache", cache
        return without_torch("compare", *arguments, *split, *more)

    return compare


def held_out_rows(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["tests"]["held-out people"]


@pytest.fixture(scope="module")
def rows(run):
    return held_out_rows(run("--seeds", 2, "--json"))


def test_six_different_methods_learn_the_pose(rows):
    assert list(rows) == [*METHODS, "default"]
    angles = [rows[method]["angle_deg"] for method in METHODS]
    assert len({value for angle in angles for value in angle["seeds"]}) == 12
    for method, angle in zip(METHODS, angles, strict=True):
        assert angle["spread"] == pytest.approx(statistics.stdev(angle["seeds"]))
        # Always answering "facing the camera" is 27 degrees off.
        assert angle["mean"] < 18
        assert rows[method]["position_mm"]["mean"] < 20


def test_the_default_row_is_what_evaluate_gives(rows, biwi, cli):
    summary = json.loads(cli("evaluate", biwi / "hpdb/01", "--no-track", "--json").stdout)
    for name in ("x_mm", "position_mm", "yaw_deg", "angle_deg", "ok"):
        assert rows["default"][name]["mean"] == pytest.approx(summary[name])


def test_finished_rows_are_reused_and_printed_beside_the_published_ones(rows, run):
    result = run("--seeds", 2)
    assert "Growing" not in result.stderr
    assert "Scoring H" not in result.stderr
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.split("\n")]
    ours, published = (row for row in cells if row[:1] == ["HF-ADRF"])
    assert ours[4] == "{mean:.2f} +-{spread:.2f}".format(**rows["HF-ADRF"]["position_mm"])
    assert (published[4], published[8]) == ("8.68 +-1.92", "11.17 +-1.77")
    assert "Hol-ARF (simulated detector)" in result.stdout


def test_a_changed_recipe_retrains_only_what_it_changes(rows, run, tmp_path):
    change = ("windows_per_head = 10", "windows_per_head = 8")
    changed = edited_recipe(tmp_path / "changed.toml", change)
    result = run("--seeds", 1, "--json", recipe=changed)
    assert "Growing the Hough forest" not in result.stderr
    assert held_out_rows(result)["Hol-RF"]["x_mm"]["mean"] != rows["Hol-RF"]["x_mm"]["seeds"][0]


def test_a_real_detector_and_another_test_folder(rows, run, tmp_path):
    write_person(tmp_path / "other", frames=5, seed=99)
    result = run("--seeds", 1, "--detector", "hough", "--test", tmp_path / "other", "--json")
    position = held_out_rows(result)["Hol-ARF"]["position_mm"]["mean"]
    assert position != rows["Hol-ARF"]["position_mm"]["seeds"][0]
    assert position < 20
    assert json.loads(result.stdout)["tests"][str(tmp_path / "other")]["HF"]["frames"] == 5


def test_losses_are_compared_one_at_a_time(rows, run):
    found = held_out_rows(run("--seeds", 1, "--losses", "--json"))
    assert len({row["angle_deg"]["mean"] for row in found.values()}) == 7 + 4 + 1
    assert found["HF-ADRF tangent squared"]["x_mm"]["mean"] == rows["HF-ADRF"]["x_mm"]["seeds"][0]


def test_folds_test_every_frame_once(run):
    found = held_out_rows(run("--seeds", 1, "--json", split=("--folds", 2)))
    assert {row["frames"] for row in found.values()} == {140}


def test_training_frames_are_no_test(run, biwi):
    assert "is also training data" in error_line(run("--test", biwi / "hpdb/02"))
    assert "nothing to test on" in error_line(run(split=()))


def test_the_simulated_detector_is_10_pixels_off_and_measures_its_depth():
    wall = np.full((480, 640), 700, np.uint16)
    example = Example(wall, CAMERA, [TrueHead(np.eye(3), np.array([0.0, 0.0, 1000.0]))])
    detect = simulated_detector(seed=0)
    found = np.array([detect(example) for _ in range(1000)])
    np.testing.assert_allclose(CAMERA.project(found).std(axis=0), 10, atol=0.7)
    assert np.all((found[:, 2] > 700) & (found[:, 2] < 800))
