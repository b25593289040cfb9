import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from support.depth_files import SMALL, biwi_folder, png_folder, speckle
from support.server import wait_until
from support.software_realsense import SoftwareRealSense, attached

from headpose import open_source
from headpose.cli.commands.record import record
from headpose.errors import HeadposeError, InputError

LARGE = replace(SMALL, width=320, height=240)


def assert_same_frames(recorded, original):
    for one, other in zip(recorded, original, strict=True):
        np.testing.assert_array_equal(one.depth_mm, other.depth_mm)
        assert (one.intrinsics, one.timestamp) == (other.intrinsics, other.timestamp)


@pytest.fixture
def sequence(tmp_path):
    return biwi_folder(tmp_path / "biwi", {n: speckle(seed=n) for n in (4, 5, 50, 51)})


def test_recording_replays_exactly_and_is_never_overwritten(cli, sequence, tmp_path):
    folder = tmp_path / "take 1"
    done = cli("record", folder, "--source", sequence, "--rotate", 90)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", f"Saved 4 frames in {folder}\n")
    with pytest.raises(InputError, match="already exists"):
        record(folder, str(sequence))
    assert_same_frames(open_source(folder), open_source(sequence, rotate=90))


@pytest.mark.parametrize(("limit", "count"), [({"frames": 3}, 3), ({"seconds": 1}, 2)])
def test_limits(sequence, tmp_path, limit, count):
    record(tmp_path / "take", str(sequence), **limit)
    assert open_source(tmp_path / "take").frame_count == count


def test_unplugged_camera_keeps_its_frames_and_their_times(tmp_path):
    camera = SoftwareRealSense([(SMALL, 60)], lambda *_: speckle())
    send = camera.send
    camera.send = lambda: camera.unplug() if (tmp_path / "take/000002.png").exists() else send()
    start = time.time()
    with attached(camera), pytest.raises(HeadposeError, match=r"cable.*; \d frames were saved"):
        record(tmp_path / "take")
    with open_source(tmp_path / "take") as source:
        times = [frame.timestamp for frame in source]
        assert source.fps == 60
    assert len(times) >= 3
    assert start < times[0] < times[1] < times[2] < time.time()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 0)])
def test_stopping_at_any_moment_leaves_it_readable(tmp_path, stop, status):
    source = png_folder(tmp_path / "long", {"0.png": speckle(LARGE)}, LARGE)
    for number in range(1, 3000):
        (source / f"{number}.png").hardlink_to(source / "0.png")
    command = [sys.executable, "-m", "headpose", "record", tmp_path / "take", "--source", source]
    with subprocess.Popen(command) as process:
        wait_until((tmp_path / "take/000005.png").exists, 60)
        process.send_signal(stop)
    assert process.returncode == status
    frames = list(open_source(tmp_path / "take"))
    assert 6 <= len(frames) < 3000
    np.testing.assert_array_equal(frames[-1].depth_mm, speckle(LARGE))


@pytest.mark.parametrize("fills_up", ["image", "index"])
def test_full_disk_keeps_the_frames_so_far(cli, tmp_path, fills_up):
    images = [np.full((30, 40), 900 + number, np.uint16) for number in range(40)]
    if fills_up == "image":
        images[5] = speckle()
    source = png_folder(tmp_path / "in", {f"{n}.png": image for n, image in enumerate(images)})

    def no_room_past_a_kilobyte():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    done = cli("record", tmp_path / "take", "--source", source, preexec_fn=no_room_past_a_kilobyte)
    saved = list(open_source(tmp_path / "take"))
    assert 5 <= len(saved) < 40
    assert done.returncode == 1
    assert done.stderr.endswith(f"File too large; {len(saved)} frames were saved\n")
    assert_same_frames(saved, list(open_source(source))[: len(saved)])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"version": 1', '"version": 2', "expected version 1"), ("000002", "x", "000002.png")],
)
def test_damaged_index_is_named(sequence, tmp_path, old, new, cause):
    record(tmp_path / "take", str(sequence))
    index = tmp_path / "take/recording.jsonl"
    index.write_text(index.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"recording\.jsonl: .*{cause}"):
        open_source(tmp_path / "take")
