"""`evaluate` with the real estimator, on rendered sequences."""

import json
import shutil

import numpy as np
import pytest
from support.biwi_sequences import cut_short, depth_file, person, wall, write_sequence

from headpose.evaluation import Estimated, SavedPoses, evaluate_sequences


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("hpdb")
    write_sequence(root / "01", range(3, 13), person)
    write_sequence(root / "02", range(60, 68), person)
    write_sequence(root / "02", [68, 69], wall)
    return root


def test_frames_alone_are_scored_against_the_truth(cli, data):
    done = cli("evaluate", data, "--no-track", "--json")
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["frames"], summary["missed"], summary["ok"]) == (20, 2, 0.9)
    assert summary["mode"] == evaluate_sequences(data, Estimated(track=False)).mode
    assert summary["mode"] != evaluate_sequences(data, Estimated()).mode


def test_parallel_sequences_give_the_same_poses_as_each_alone(data):
    together = evaluate_sequences(data, Estimated(), jobs=2)
    assert [sequence.name for sequence in together.sequences] == ["01", "02"]
    for sequence in together.sequences:
        alone = evaluate_sequences(sequence.path, Estimated(), jobs=1)
        np.testing.assert_array_equal(sequence.records["quaternion"], alone.records["quaternion"])


def test_a_saved_replay_scores_as_the_evaluation_does(cli, data, tmp_path):
    options = "--method", "hough", "--smoothing", "3"
    assert cli("replay", data / "02", "--output", tmp_path / "02.csv", *options).returncode == 0
    direct = json.loads(cli("evaluate", data / "02", "--json", *options).stdout)
    saved = evaluate_sequences(data / "02", SavedPoses(tmp_path / "02.csv")).summary()
    assert "hough" in direct["mode"]
    for key in ("frames", "missed", "position_mm", "geodesic_deg"):
        assert saved[key] == pytest.approx(direct[key], abs=0.01)


def test_a_cut_depth_file_ends_only_its_own_sequence(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    cut_short(depth_file(copy / "01", 7))
    summary = evaluate_sequences(copy, Estimated()).summary()
    assert [(each["frames"], each["complete"]) for each in summary["sequences"]] == [
        (4, False),
        (10, True),
    ]
    assert summary["problems"] == [f"{depth_file(copy / '01', 7)}: the file is cut short"]


def test_a_damaged_model_is_reported_once(cli, data, tmp_path):
    (tmp_path / "model.npz").write_bytes(b"not a model")
    done = cli("evaluate", data, "--model", tmp_path / "model.npz", "--jobs", 2)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "model.npz" in done.stderr
