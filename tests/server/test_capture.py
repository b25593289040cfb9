import csv
import json
import threading
import time
from itertools import pairwise

import numpy as np
import pytest
from support.server import receive, receive_until, wait_until
from support.staged_service import INTRINSICS, Camera, Estimator, staged_service

from headpose.errors import InputError
from headpose.sources.biwi import write_calibration, write_depth


def has_state(state):
    return lambda message: message["state"] == state


@pytest.fixture
def five_frames(tmp_path):
    write_calibration(tmp_path / "depth.cal", INTRINSICS)
    for number in (3, 4, 5, 9, 10):
        write_depth(tmp_path / f"frame_{number:05}_depth.bin", np.full((48, 64), 800, np.uint16))
    return str(tmp_path)


def test_no_message_comes_before_warm_up():
    estimator = Estimator()
    estimator.may_warm.clear()
    with staged_service(Camera(plugged=False), estimator) as service, service.connect() as client:
        assert service.http.get("/healthz").status_code == 200
        assert service.http.get("/pose").status_code == 503
        with pytest.raises(TimeoutError):
            client.recv(0.6)
        estimator.may_warm.set()
        assert receive(client)["state"] == "no_camera"


def test_with_no_camera_it_says_so_and_picks_one_up_each_time(caplog):
    with staged_service(Camera(plugged=False)) as service, service.connect() as client:
        waiting = [receive(client) for _ in range(3)]
        assert {(m["state"], m["frame"], len(m["heads"])) for m in waiting} == {
            ("no_camera", None, 0)
        }
        assert waiting[-1]["timestamp"] == pytest.approx(time.time(), abs=30)
        assert caplog.messages.count("No camera: plug the stand-in in") == 1
        assert service.http.get("/readyz").status_code == 503
        assert service.http.get("/status").json()["problem"] == "plug the stand-in in"
        threads = threading.active_count()
        for _ in range(2):
            service.camera.plugged = True
            receive_until(client, has_state("tracking"))
            assert service.http.get("/readyz").status_code == 200
            service.camera.plugged = False
            receive_until(client, has_state("no_camera"))
            assert not service.camera.is_open
        assert service.metric("camera_losses_total") == 2
        assert threading.active_count() <= threads


@pytest.mark.parametrize("when", ["opening", "reading"])
def test_an_sdk_call_that_hangs_freezes_nothing(when):
    camera = Camera()
    if when == "opening":
        camera.responsive.clear()
    with staged_service(camera) as service, service.connect() as client:
        if when == "reading":
            receive_until(client, has_state("tracking"))
            camera.responsive.clear()
        receive_until(client, has_state("no_camera"))
        assert service.http.get("/healthz").status_code == 200
        assert service.http.post("/recentre").status_code == 409
        camera.responsive.set()
        receive_until(client, has_state("tracking"))


def test_a_slowed_estimator_always_gets_the_newest_frame():
    camera, behind = Camera(fps=10), []

    def slowly(frame):
        behind.append(camera.newest() - frame.number)
        time.sleep(0.35)

    with staged_service(camera, Estimator(slowly)) as service, service.connect() as client:
        numbers = [receive(client)["frame"] for _ in range(5)]
    assert min(np.diff(numbers)) >= 3
    assert max(behind) <= 1


def test_an_error_in_a_frame_is_logged_and_counted_and_the_stream_goes_on(caplog):
    faults = [ZeroDivisionError("a bad frame")] * 3

    def sometimes_fail(frame):
        if faults:
            raise faults.pop()

    with staged_service(estimator=Estimator(sometimes_fail)) as service, service.connect() as ws:
        assert receive(ws)["state"] == "tracking"
        assert service.metric("frame_errors_total") == 3
        assert caplog.messages.count("Skipped a frame: a bad frame") == 1


def test_a_camera_that_raises_is_opened_again(caplog):
    with staged_service() as service, service.connect() as client:
        receive(client)
        service.camera.fault = RuntimeError("USB hiccup")
        receive_until(client, has_state("no_camera"))
        receive_until(client, has_state("tracking"))
        assert service.metric("frame_errors_total") == 1
    assert "USB hiccup" in caplog.text


def test_a_path_loops_at_its_frame_rate_with_rising_timestamps(five_frames):
    start = time.monotonic()
    with staged_service(source=five_frames, loop=True) as service, service.connect() as client:
        messages = [receive(client) for _ in range(16)]
    assert time.monotonic() - start >= 15 / 30
    assert {message["frame"] for message in messages} == {3, 4, 5, 9, 10}
    assert all(b["timestamp"] - a["timestamp"] > 0.03 for a, b in pairwise(messages))


def test_a_slowed_estimator_skips_a_path_s_frames_too(five_frames):
    slow = Estimator(lambda frame: time.sleep(0.11))
    with staged_service(None, slow, source=five_frames, loop=True) as s, s.connect() as client:
        times = [receive(client)["timestamp"] for _ in range(5)]
    assert min(np.diff(times)) > 0.09


@pytest.mark.parametrize("name", ["poses.jsonl", "poses.CSV"])
def test_a_path_ends_in_no_camera_with_its_frames_saved(five_frames, tmp_path, name):
    with staged_service(source=five_frames, output=tmp_path / name) as service:
        wait_until(lambda: "--loop" in (service.http.get("/status").json()["problem"] or ""))
        with service.connect() as client:
            receive_until(client, has_state("no_camera"))
        processed = service.metric("frames_total")
    lines = (tmp_path / name).read_text().splitlines()
    saved = list(csv.DictReader(lines) if name.endswith("CSV") else map(json.loads, lines))
    assert len(saved) == processed and int(saved[0]["frame"]) == 3


def test_poses_are_not_saved_under_a_video_s_name(tmp_path):
    with pytest.raises(InputError, match="jsonl"), staged_service(output=tmp_path / "me.mp4"):
        pass


def test_a_full_disk_is_logged_and_counted_and_the_stream_goes_on(caplog):
    at_exit = pytest.raises(InputError, match="/dev/full: No space left")
    with at_exit, staged_service(output="/dev/full") as service, service.connect() as client:
        wait_until(lambda: service.metric("output_errors_total") > 2)
        assert receive(client)["state"] == "tracking"
    assert "No space left" in caplog.text
