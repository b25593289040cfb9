import json
import re
import shutil
import subprocess
import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.biwi_people import command, edited_recipe, error_line, without_torch
from support.biwi_sequences import cut_short, depth_file


def tiny(data, cache, output, *more):
    return "train", "--recipe", "tiny", "--data", data, "--cache", cache, "--output", output, *more


def arrays(path):
    with np.load(path) as stored:
        return {name: array.tobytes() for name, array in stored.items()}


@pytest.fixture(scope="module")
def trained(biwi, cache, tmp_path_factory):
    model = tmp_path_factory.mktemp("trained") / "mine.npz"
    result = without_torch(*tiny(biwi, cache, model, "--hold-out", "1"))
    assert result.returncode == 0, result.stderr
    return model, result


def test_a_model_from_recorded_frames_finds_unseen_poses(trained, biwi, cli):
    model, _ = trained
    result = cli("evaluate", biwi / "hpdb/01", "--model", model, "--no-track", "--json")
    summary = json.loads(result.stdout)
    assert summary["ok"] >= 0.7
    assert summary["median"]["geodesic_deg"] < 4


def test_the_split_and_the_held_out_scores_are_printed(trained):
    model, result = trained
    assert "of the 120 frames of sequences 02, 12, 21." in result.stderr
    assert "Holding out the 20 frames of sequences 01." in result.stderr
    assert re.search(r"^01 +20 ", result.stdout, re.MULTILINE)
    assert list(model.parent.iterdir()) == [model]


def test_nothing_is_overwritten_unasked(trained, biwi, cache, tmp_path):
    precious = tmp_path / "precious.npz"
    precious.write_bytes(b"mine")
    arguments = tiny(biwi, cache, precious, "--hold-out", "1")
    assert "already exists" in error_line(without_torch(*arguments))
    assert precious.read_bytes() == b"mine"
    assert without_torch(*arguments, "--overwrite").returncode == 0
    assert arrays(precious) == arrays(trained[0])


def test_a_killed_run_resumes_to_the_same_model(trained, biwi, tmp_path):
    cache, model = tmp_path / "cache", tmp_path / "model.npz"
    arguments = tiny(biwi, cache, model, "--hold-out", "1")
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(cache.glob("hough-*")):
            time.sleep(0.005)
        process.kill()
    assert not model.exists()

    result = without_torch(*arguments)
    assert "Reusing the finished hough stage" in result.stderr
    assert "Growing the Hough forest" not in result.stderr
    assert "Growing the face forest" in result.stderr
    assert arrays(model) == arrays(trained[0])

    (stage,) = cache.glob("hough-*")
    cut_short(stage)
    assert stage.name in error_line(without_torch(*arguments, "--overwrite"))


def test_poses_in_db_annotations_train_afresh(trained, biwi, cache, tmp_path):
    """Binary poses are rounded differently, so no stage of the first run may be reused."""
    data = shutil.copytree(biwi, tmp_path / "data")
    for path in data.glob("hpdb/*/*_pose.txt"):
        rows = np.loadtxt(path)
        angles = Rotation.from_matrix(rows[:3]).as_euler("xyz", degrees=True)
        apart = data / "db_annotations" / path.parent.name / path.with_suffix(".bin").name
        apart.parent.mkdir(parents=True, exist_ok=True)
        np.append(rows[3], angles).astype("<f4").tofile(apart)
        path.unlink()
    result = without_torch(*tiny(data, cache, tmp_path / "out", "--hold-out", "1"))
    assert result.returncode == 0, result.stderr
    assert "Reusing" not in result.stderr
    assert float(re.search(r"^01 +20 .* ([\d.]+)%", result.stdout, re.MULTILINE)[1]) >= 70
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["tiny.npz"]


def test_folds_keep_a_person_together_and_score_every_frame(biwi, cache, tmp_path):
    result = without_torch(*tiny(biwi, cache, tmp_path, "--folds", "2"))
    assert result.returncode == 0, result.stderr
    assert re.findall(r"Holding out .* sequences (.*)\.", result.stderr) == ["01, 12", "02, 21"]
    assert re.findall(r"Training on .*? sequences (.*?)\.", result.stderr) == ["02, 21", "01, 12"]
    assert re.search(r"^all +140 ", result.stdout, re.MULTILINE)
    assert arrays(tmp_path / "tiny-fold1.npz") != arrays(tmp_path / "tiny-fold2.npz")


def test_the_thesis_recipe_holds_out_sequences_1_and_12(biwi, tmp_path):
    arguments = "--recipe", "thesis", "--data", biwi, "--cache", "cache", "--dry-run"
    result = without_torch("train", *arguments, cwd=tmp_path)
    assert "Training on 80 of the 80 frames of sequences 02, 21." in result.stderr
    assert "Holding out the 60 frames of sequences 01, 12." in result.stderr
    assert not list(tmp_path.iterdir())


def test_holding_out_a_sequence_holds_out_its_person(biwi, cache, tmp_path):
    result = without_torch(*tiny(biwi, cache, tmp_path, "--hold-out", "21", "--dry-run"))
    assert "Holding out the 80 frames of sequences 02, 21." in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--folds", "4"), "the data shows 3"),
        (("--hold-out", "1,13"), "no labelled sequence 13"),
        (("--hold-out", "1,2,12"), "none is left"),
        (("--max-memory", "0.1"), "GB of memory, but the limit is 0.1 GB"),
        (("--renders", "1000000000"), "GB are free"),
        (("--renders", "10", "--max-memory", "100"), 'pip install ".[train]"'),
    ],
)
def test_a_run_that_cannot_finish_is_refused_at_once(biwi, tmp_path, arguments, cause):
    result = without_torch(*tiny(biwi, tmp_path / "cache", tmp_path / "model.npz", *arguments))
    assert cause in error_line(result)
    assert not list(tmp_path.iterdir())


def test_a_damaged_frame_stops_the_run_before_training(biwi, tmp_path):
    data = shutil.copytree(biwi / "hpdb/01", tmp_path / "01")
    cut_short(depth_file(data, 19))
    result = without_torch(*tiny(data, tmp_path / "cache", tmp_path / "model.npz"))
    assert "frame_00019_depth.bin: the file is cut short" in error_line(result)
    assert not (tmp_path / "cache").exists()


def test_a_bad_recipe_gives_one_line(tmp_path):
    recipe = edited_recipe(tmp_path / "bad.toml", ("n_trees = 3", "trees = 3"))
    result = without_torch("train", "--recipe", recipe, cwd=tmp_path)
    assert result.stderr == f"error: {recipe}: hough.forest.trees: no such setting\n"
    assert result.returncode == 1
