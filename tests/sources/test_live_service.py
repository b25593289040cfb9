"""Real SDKs at one end, a websocket client at the other."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from support import realsense_headpose
from support.depth_files import FAKENECT_HEADPOSE, SMALL, fakenect, png_folder
from support.server import receive, receive_until, running_server, wait_until
from support.software_realsense import SoftwareRealSense, attached
from support.staged_service import Estimator, staged_service
from support.turned_head import D435, POSITION_MM, ROTATION, assert_true_pose, in_units, picture

from headpose.sources.calibration import load_calibration


def in_state(state):
    return lambda message: message["state"] == state


def tracked_head(server):
    with server.connect() as client:
        receive_until(client, in_state("tracking"))
        message = [receive(client) for _ in range(10)][-1]
    assert message["timestamp"] == pytest.approx(time.time(), abs=30)
    return message["heads"][0]


def test_realsense_is_calibrated_served_and_released(tmp_path):
    program, mounting = [realsense_headpose.__file__], tmp_path / "mounting.json"
    subprocess.run([sys.executable, *program, "calibrate", "--output", mounting], check=True)
    with running_server("--mounting", mounting, program=program) as server:
        head = tracked_head(server)
        server.process.send_signal(signal.SIGINT)
        server.process.wait(30)
        assert "camera released" in server.log
        assert "Traceback" not in server.log
    assert_true_pose(head)
    screen = head["screen"]
    assert [screen[f"{name}_deg"] for name in ("yaw", "pitch", "roll")] == pytest.approx(
        [0, 0, 0], abs=1
    )
    distance = POSITION_MM @ ROTATION.apply([0, 0, 1])
    assert screen["position_mm"] == pytest.approx([0, 0, distance], abs=25)


def test_kinect1_is_served(tmp_path):
    env = fakenect(tmp_path / "dump", picture(load_calibration("kinect1").intrinsics), 7200)
    with running_server("--source", "kinect1", env=env, program=FAKENECT_HEADPOSE) as server:
        assert_true_pose(tracked_head(server))


def test_calibrate_keeps_an_existing_file_and_explains_a_failure(cli, tmp_path):
    empty = np.zeros((30, 40), np.uint16)
    source = png_folder(tmp_path / "nobody", {f"{n}.png": empty for n in range(6)})
    output = tmp_path / "mounting.json"
    output.write_text("{}")
    for flags, cause in [((), "already exists"), (("--overwrite",), "no head is in view")]:
        done = cli("calibrate", "--source", source, "--output", output, *flags)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert cause in done.stderr
    assert json.loads(output.read_text()) == {}


def test_fifty_replugs_leak_no_thread_or_memory(monkeypatch, caplog):
    monkeypatch.setattr("headpose.sources.cameras.camera.STALL_SECONDS", 0.1)
    monkeypatch.setattr("headpose_server.capture.RETRY_SECONDS", 0.02)
    pixels = in_units(picture(D435), 1)
    camera = SoftwareRealSense([(D435, 60)], lambda *_: pixels)
    process, usage = psutil.Process(), []
    with (
        attached(camera),
        staged_service(source="realsense") as service,
        service.connect() as client,
    ):
        for _ in range(60):
            receive_until(client, in_state("tracking"), 30)
            caplog.clear()
            camera.unplug()
            receive_until(client, in_state("no_camera"), 30)
            wait_until(lambda: "no RealSense found" in caplog.text)
            usage.append((process.num_threads(), process.num_fds(), process.memory_info().rss))
            camera.plug()
    threads, files, memory = np.min(usage[-5:], axis=0) - np.min(usage[5:10], axis=0)
    print(f"growth over 50 cycles: {threads} threads, {files} files, {memory / 1e6:.1f} MB")
    assert threads <= 0
    assert files <= 0
    # One frame kept from each cycle would be 40 MB.
    assert memory < 15e6


def test_slow_estimator_always_gets_the_newest_frame():
    camera = SoftwareRealSense([(SMALL, 60)], lambda _, count: np.full((30, 40), 1000 + count))
    lags = []

    def five_frames_long(frame):
        lags.append(camera.sent - 1 - (int(frame.depth_mm[0, 0]) - 1000))
        for _ in range(5):
            camera.send()

    with (
        attached(camera, streaming=False),
        staged_service(estimator=Estimator(five_frames_long), source="realsense"),
    ):
        wait_until(lambda: camera.send() or lags)
        wait_until(lambda: len(lags) > 30)
    # A queue would lag by four more frames each time. On a busy machine the SDK is late at times.
    assert np.median(lags[3:]) <= 1
