"""`headpose serve` as a process, with the real sources and the real estimator."""

import io
import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from support.server import receive, receive_until, running_server, wait_until
from support.staged_service import turned
from websockets.exceptions import ConnectionClosed

from headpose.geometry import Intrinsics
from headpose.rendering import render_person
from headpose.sources.biwi import BiwiSequence, write_calibration, write_depth, write_pose

KINECT = Intrinsics(640, 480, 575.8, 575.8, 320, 240)
PROTOCOL_PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()

STUCK_SERVICE = """
import sys
from headpose_server.parts import Parts
from headpose_server.service import serve
from headpose_server.settings import Settings
sys.path.append({tests!r})
from support.staged_service import Camera, Estimator

camera = Camera()
camera.close = lambda: print("released", flush=True)
estimator = Estimator(lambda frame: {stuck} and camera.responsive.clear())
serve(Settings(port=sys.argv[-1]), Parts(camera.open, lambda *_: estimator))
"""


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    """A Biwi sequence of a head that turns one way and back."""
    folder = tmp_path_factory.mktemp("biwi")
    write_calibration(folder / "depth.cal", KINECT)
    for number in range(20):
        swing = np.sin(2 * np.pi * number / 20)
        rotation, position = turned(15 + 10 * swing, -8, 6).as_matrix(), (40 + 10 * swing, 20, 850)
        stem = f"frame_{number + 4:05}"
        write_depth(folder / f"{stem}_depth.bin", render_person(KINECT, rotation, position))
        write_pose(folder / f"{stem}_pose.txt", rotation, position)
    return BiwiSequence(folder), folder


@pytest.fixture(scope="module")
def server(sequence):
    with running_server("--source", sequence[1], "--loop", "--smoothing", 0) as running:
        yield running


def errors(message, truth):
    """Degrees and millimetres between the first head and a true pose."""
    head = message["heads"][0]
    turn = Rotation.from_quat(head["quaternion"]).inv() * Rotation.from_matrix(truth[0])
    return np.degrees(turn.magnitude()), np.linalg.norm(np.subtract(head["position_mm"], truth[1]))


def png_of(sequence, number):
    data = io.BytesIO()
    Image.fromarray(sequence[0].read_frame(number).depth_mm).save(data, "PNG")
    return data.getvalue()


def test_a_client_gets_the_true_poses_of_a_rendered_sequence(server, sequence):
    with server.connect() as client:
        messages = [receive(client) for _ in range(30)]
    worst = np.max([errors(m, sequence[0].read_pose(m["frame"])) for m in messages], axis=0)
    assert worst[0] < 4 and worst[1] < 8


def test_a_client_gets_the_true_poses_of_real_biwi_frames(real_data):
    folder = real_data / "biwi-crops" / "11"
    with running_server("--source", folder) as running, running.connect() as client:
        messages = [receive(client) for _ in range(90)]
    truth = BiwiSequence(folder)
    degrees, mm = np.mean([errors(m, truth.read_pose(m["frame"])) for m in messages], axis=0)
    assert degrees < 3 and mm < 4


def test_the_documented_request_estimates_a_png(server, sequence):
    path = re.search(r'8000(/estimate\?\S+)"', PROTOCOL_PAGE)[1]
    reply = server.http.post(path, content=png_of(sequence, 9), timeout=240)
    degrees, mm = errors(reply.json(), sequence[0].read_pose(9))
    assert degrees < 4 and mm < 8


def run_documented_client(index, server, folder):
    """Yields the lines that it prints."""
    script = re.findall(r"```python\n(.*?)```", PROTOCOL_PAGE, re.DOTALL)[index]
    command = [sys.executable, "-u", "-c", script.replace(":8000", f":{server.port}")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as client:
        try:
            yield from client.stdout
        finally:
            client.kill()


def test_the_documented_python_client_prints_angles(server, tmp_path):
    with closing(run_documented_client(0, server, tmp_path)) as lines:
        _, yaw, pitch, roll = map(float, next(lines).split())
    assert 0 < yaw < 30 and (pitch, roll) == pytest.approx((-8, 6), abs=4)


def test_the_documented_uploader_gets_tracked_poses(server, sequence, tmp_path):
    numbers = [4, 5, 6]
    for number in numbers:
        (tmp_path / f"{number}.png").write_bytes(png_of(sequence, number))
    messages = list(map(json.loads, run_documented_client(1, server, tmp_path)))
    assert len({message["heads"][0]["id"] for message in messages}) == 1
    for number, message in zip(numbers, messages, strict=True):
        degrees, mm = errors(message, sequence[0].read_pose(number))
        assert degrees < 4 and mm < 8


def test_with_no_camera_it_waits_and_never_invents_poses():
    with running_server() as running, running.connect() as client:
        assert {receive(client)["state"] for _ in range(3)} == {"no_camera"}
        assert running.log.count("No camera: ") == 1


@pytest.mark.parametrize(
    ("number", "stuck"), [(signal.SIGTERM, False), (signal.SIGINT, False), (signal.SIGINT, True)]
)
def test_a_signal_closes_the_clients_and_the_camera(number, stuck):
    program = STUCK_SERVICE.format(tests=str(Path(__file__).parents[1]), stuck=stuck)
    with running_server(program=("-c", program)) as running, running.connect() as client:
        receive(client)
        running.process.send_signal(number)
        with pytest.raises(ConnectionClosed, match="1001"):
            receive_until(client, lambda _: False, 30)
        assert running.process.wait(30) == 0
        assert running.log == ("" if stuck else "released\n")


def test_a_first_start_compiles_in_a_child_that_ends_with_the_service(tmp_path):
    with running_server("--source", "demo", env={"NUMBA_CACHE_DIR": str(tmp_path)}) as running:
        running.wait_for_log("First start")
        (child,) = wait_until(psutil.Process(running.process.pid).children)
        wait_until(lambda: any(tmp_path.rglob("*.nbc")), 240)
        running.process.terminate()
        assert running.process.wait(30) == 0 and running.log.count("\n") == 1
    compiled = set(tmp_path.rglob("*.nbc"))
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: child.status() == psutil.STATUS_ZOMBIE)
    assert len(set(tmp_path.rglob("*.nbc")) - compiled) <= 1


def assert_one_line(result, cause):
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and cause in result.stderr, result.stderr


def test_a_port_in_use_is_one_clear_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_one_line(cli("serve", "--source", "demo", "--port", port), f"{port}: the port is in")


def test_a_missing_source_is_one_clear_line_and_overwrites_nothing(cli, tmp_path):
    kept = tmp_path / "poses.csv"
    kept.write_text("earlier")
    command = ("serve", "--port", 0, "--source", tmp_path / "gone", "--output", kept)
    assert_one_line(cli(*command), "already exists")
    assert_one_line(cli(*command, "--overwrite"), "gone: no such file")
    assert kept.read_text() == "earlier"


def test_a_damaged_model_is_one_clear_line(cli, tmp_path):
    (tmp_path / "model").write_bytes(b"junk")
    result = cli("serve", "--port", 0, "--source", "demo", "--model", tmp_path / "model")
    assert_one_line(result, str(tmp_path / "model"))


def test_a_cut_depth_file_ends_the_run_with_the_results_so_far_kept(cli, sequence, tmp_path):
    write_calibration(tmp_path / "depth.cal", KINECT)
    whole = (sequence[1] / "frame_00004_depth.bin").read_bytes()
    (tmp_path / "frame_00004_depth.bin").write_bytes(whole)
    (tmp_path / "frame_00005_depth.bin").write_bytes(whole[:1000])
    result = cli("serve", "--port", 0, "--source", tmp_path, "--output", tmp_path / "poses.jsonl")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "frame_00005_depth.bin" in result.stderr.splitlines()[-1]
    assert json.loads((tmp_path / "poses.jsonl").read_text())["frame"] == 4
