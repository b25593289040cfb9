import json
import os
import shutil
import signal
import subprocess
import sys
import time

import av
import numpy as np
import open3d
import pytest
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from support.biwi_sequences import cut_short, depth_file, person, true_pose, write_sequence

from headpose.mounting import Mounting

NUMBERS = [3, 4, 5, 6, 9, 10]


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    return write_sequence(tmp_path_factory.mktemp("01"), NUMBERS, person)


@pytest.fixture
def damaged(sequence, tmp_path):
    copy = shutil.copytree(sequence, tmp_path / "damaged")
    cut_short(depth_file(copy, 9))
    return copy


def messages(text):
    return [json.loads(line) for line in text.splitlines()]


def complaints(stderr):
    """Without the notice that any slow start prints."""
    return [line for line in stderr.splitlines() if not line.startswith("Compiling")]


def start(*arguments):
    command = [sys.executable, "-m", "headpose", "replay", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def frames_in(path):
    if path.suffix == ".jsonl":
        return len(messages(path.read_text()))
    if path.suffix == ".gif":
        with Image.open(path) as image:
            return image.n_frames
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0))


def test_every_frame_is_printed_with_its_pose(cli, sequence):
    done = cli("replay", sequence, "--no-track")
    assert done.returncode == 0, done.stderr
    printed = messages(done.stdout)
    assert [message["frame"] for message in printed] == NUMBERS
    for message in printed:
        rotation, position = true_pose(message["frame"])
        (head,) = message["heads"]
        assert message["timestamp"] == pytest.approx(message["frame"] / 30, abs=1e-5)
        assert head["position_mm"] == pytest.approx(position, abs=15)
        assert (Rotation.from_quat(head["quaternion"]) * rotation.inv()).magnitude() < np.radians(
            10
        )


def test_a_range_is_mirrored_and_given_relative_to_the_screen(cli, sequence, tmp_path):
    Mounting((0.0, 100.0, 0.0), (0.0, 0.0, 0.0, 1.0)).save(tmp_path / "mounting.json")
    options = "--frame", 6, "--limit", 2, "--mirror", "--mounting", tmp_path / "mounting.json"
    first, last = messages(cli("replay", sequence, "--no-track", *options).stdout)
    assert (first["frame"], last["frame"]) == (6, 9)
    (head,) = first["heads"]
    assert head["yaw_deg"] == pytest.approx(
        -true_pose(6)[0].as_euler("YXZ", degrees=True)[0], abs=8
    )
    assert head["screen"]["position_mm"][1] == pytest.approx(head["position_mm"][1] - 100, abs=0.02)


def test_a_bad_frame_gives_one_line_after_the_messages_so_far(cli, damaged):
    done = cli("replay", damaged)
    assert (done.returncode, len(messages(done.stdout))) == (1, 4)
    assert complaints(done.stderr) == [f"error: {depth_file(damaged, 9)}: the file is cut short"]


@pytest.mark.parametrize("name", ["poses.jsonl", "poses.mp4", "poses.gif"])
def test_a_bad_frame_leaves_a_playable_file_of_the_frames_so_far(cli, damaged, tmp_path, name):
    done = cli("replay", damaged, "--output", tmp_path / name)
    assert (done.returncode, done.stdout, len(complaints(done.stderr))) == (1, "", 1)
    assert frames_in(tmp_path / name) == 4
    assert {path.name for path in tmp_path.iterdir()} == {"damaged", name}


@pytest.mark.parametrize("name", ["poses.csv", "poses.mp4"])
def test_an_earlier_file_outlives_a_refusal_and_a_source_that_fails(cli, damaged, tmp_path, name):
    output = tmp_path / name
    output.write_text("earlier")
    assert "already exists" in cli("replay", damaged, "--output", output).stderr
    cut_short(depth_file(damaged, 3))
    assert "cut short" in cli("replay", damaged, "--output", output, "--overwrite").stderr
    assert output.read_text() == "earlier"


def test_a_reader_that_leaves_ends_an_endless_replay_quietly():
    with start("demo") as process:
        try:
            assert json.loads(process.stdout.readline())["frame"] == 0
            process.stdout.close()
            assert (process.wait(timeout=60), complaints(process.stderr.read())) == (0, [])
        finally:
            process.kill()


def test_ctrl_c_finishes_the_file(tmp_path):
    with start("demo", "--output", tmp_path / "demo.gif") as process:
        try:
            deadline = time.monotonic() + 120
            while sum(path.stat().st_size for path in tmp_path.iterdir()) < 200_000:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert frames_in(tmp_path / "demo.gif") > 1


def test_a_ply_has_the_fitted_head_on_the_chosen_frames_points(cli, sequence, tmp_path):
    done = cli("replay", sequence, "--frame", 10, "--output", tmp_path / "frame.ply")
    assert done.returncode == 0, done.stderr
    mesh = open3d.io.read_triangle_mesh(tmp_path / "frame.ply")
    vertices, triangles = np.asarray(mesh.vertices), np.asarray(mesh.triangles)
    cloud, head = vertices[: triangles.min()], vertices[triangles.min() :]
    rotation, position = true_pose(10)
    assert len(cloud) == np.count_nonzero(person(rotation.as_matrix(), position))
    nose = head[head[:, 2].argmin()]
    assert KDTree(cloud).query(nose)[0] < 10


def test_showing_with_no_display_says_so_instead_of_waiting(cli, sequence):
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    done = cli("replay", sequence, "--show", env=headless, timeout=120)
    assert (done.returncode, len(complaints(done.stderr))) == (1, 1)
    assert "no display" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--output", "poses.xlsx"), "must end in one of .jsonl"),
        (("--output", "absent/poses.csv"), "folder does not exist"),
        (("--output", "frame.ply", "--frame", 7), "no frame 7; the next is 9"),
        (("--output", "poses.csv", "--show"), "must be a .ply"),
    ],
)
def test_a_wrong_option_gives_one_line_and_no_file(cli, sequence, tmp_path, options, cause):
    done = cli("replay", sequence, *options, cwd=tmp_path)
    assert (done.returncode, len(complaints(done.stderr))) == (1, 1)
    assert cause in done.stderr
    assert not any(tmp_path.iterdir())


def test_printing_imports_nothing_that_only_other_options_need(sequence):
    command = [sys.executable, "-X", "importtime", "-m", "headpose", "replay", sequence]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numba" in imported
    assert not imported & {"av", "cv2", "PIL", "open3d", "joblib", "scipy.spatial"}
