"""Latency, fan-out, memory, CPU load, start and stop of `headpose serve`, on loopback.

    python benchmarks/service.py [--quick]

The pipeline is the real one with default settings. Frames are 640x480 renders with Kinect noise.
Each measuring function yields `Figure`s, and `measure_all` runs them all.
"""

import argparse
import statistics
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from figures import Figure, report
from service_rig import CAMERA, FPS, age_seconds, latencies_ms, replaying, started
from yardstick import yardstick_seconds

from headpose.rendering import render_person
from headpose.rendering.noise import SENSORS
from headpose.sources.biwi import write_calibration, write_depth
from headpose.sources.demo import demo_pose

CROWD = 500
SOAK_FRAMES = 200_000
_SAVED_FRAMES = 30


class Scenes(NamedTuple):
    person: Path
    empty_room: Path
    biwi: Path


def render_scenes(folder: Path) -> Scenes:
    """A person in a room, the room alone, and the person as a Biwi sequence."""
    scenes = Scenes(folder / "person.npy", folder / "room.npy", folder)
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[: CAMERA.height, : CAMERA.width]
    floor = 1100 * CAMERA.fy / np.maximum(rows - CAMERA.cy, 1)
    room = np.minimum(2800 + columns, floor).astype(np.float32)
    for _ in range(12):
        top, left, height, width = rng.integers((100, 0, 30, 30), (420, 580, 160, 160))
        room[top : top + height, left : left + width] = rng.uniform(1300, 2600)

    def sensed(depth: np.ndarray) -> np.ndarray:
        return SENSORS["structured_light"](depth.copy(), CAMERA.fx, rng, 1.0).round().astype("u2")

    write_calibration(folder / "depth.cal", CAMERA)
    people = []
    for number in range(_SAVED_FRAMES):
        pose = demo_pose(number / FPS)
        person = render_person(CAMERA, pose[:, :3], pose[:, 3])
        people.append(sensed(np.where(person > 0, person, room)))
        write_depth(folder / f"frame_{number:05}_depth.bin", people[-1] * (person > 0))
    np.save(scenes.person, people)
    np.save(scenes.empty_room, [sensed(room) for _ in range(_SAVED_FRAMES)])
    return scenes


def _require_state(message: bytes, state: str) -> None:
    if f'"{state}"'.encode() not in message:
        raise RuntimeError(f"expected the state {state}, got {message!r}")


def _serve_command(scenes: Scenes) -> tuple[object, ...]:
    return ("-m", "headpose", "serve", "--loop", "--source", scenes.biwi, "--port")


def first_start(scenes: Scenes) -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as empty,
        started(*_serve_command(scenes), NUMBA_CACHE_DIR=empty) as running,
        closing(running.client()) as client,
    ):
        _require_state(client.next_message(), "tracking")
        note = "leaves out the child that compiles, which has ended"
        yield Figure("memory after a first start", running.memory_mb(), "MB", 300, note)


def start_up(scenes: Scenes, repeats: int) -> Iterator[Figure]:
    walls, cpus = [], []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        with started(*_serve_command(scenes)) as running, closing(running.client()) as client:
            message = client.next_message()
            walls.append(time.perf_counter() - start)
            cpus.append(running.cpu_seconds())
            _require_state(message, "tracking")
    # The first start fills the caches.
    wall, cpu = statistics.median(walls[1:]), statistics.median(cpus[1:])
    note = f"{cpu:.2f} s of CPU, {wall:.2f} s on the clock; median of {repeats}"
    yield Figure("start to first pose, caches warm", cpu / yardstick_seconds(), "Y", 2500, note)


def one_client(scenes: Scenes, seconds: float) -> Iterator[Figure]:
    for frames, state in ((scenes.person, "tracking"), (scenes.empty_room, "searching")):
        with replaying(frames) as running, closing(running.client()) as client:
            latencies_ms([client], 1)
            cpu, start = running.cpu_seconds(), time.perf_counter()
            times = latencies_ms([client], seconds)
            share = (running.cpu_seconds() - cpu) / (time.perf_counter() - start)
            _require_state(client.next_message(), state)
            inside = running.metric("processing_seconds_sum") / running.metric("frames_total")
        note = f"of a core; the pipeline takes {1000 * inside:.2f} ms a frame"
        yield Figure(f"load at 30 Hz, one client, {state}", 100 * share, "%", 5, note)
        if state == "tracking":
            yield from _percentiles("latency, one client", times, 2, 5)


def _percentiles(
    name: str, times: np.ndarray, median_limit: float | None, tail_limit: float
) -> Iterator[Figure]:
    yield Figure(
        f"{name}, median", np.median(times), "ms", median_limit, f"{len(times):,} messages"
    )
    yield Figure(f"{name}, 99th percentile", np.percentile(times, 99), "ms", tail_limit)


def crowd_and_stop(scenes: Scenes, seconds: float) -> Iterator[Figure]:
    with replaying(scenes.person) as running, ExitStack() as stack:
        clients = [stack.enter_context(closing(running.client())) for _ in range(CROWD)]
        times = latencies_ms(clients, seconds)
        yield from _percentiles(f"latency, {CROWD} clients", times, None, 33)
        missing = max(0.0, 1 - len(times) / (CROWD * seconds * FPS))
        yield Figure(f"messages missed, {CROWD} clients", 100 * missing, "%")
        start = time.perf_counter()
        running.process.terminate()
        output = running.process.communicate(timeout=30)[0]
        elapsed = time.perf_counter() - start
        if running.process.returncode != 0 or "released" not in output:
            raise RuntimeError(f"the service did not stop cleanly: {output}")
        yield Figure(f"SIGTERM to exit, {CROWD} clients not reading", elapsed, "s", 2)


def stalled_client(scenes: Scenes, seconds: float) -> Iterator[Figure]:
    with (
        replaying(scenes.person) as running,
        closing(running.client()) as stalled,
        closing(running.client()) as other,
    ):
        latencies_ms([stalled, other], 1)
        before = running.memory_mb()
        times = latencies_ms([other], seconds)
        growth = running.memory_mb() - before
        start, ages = time.perf_counter(), []
        while not ages or ages[-1] > 1 / FPS:
            ages += [age_seconds(message, time.time()) for message in stalled.read()]
        recovery = time.perf_counter() - start
    yield from _percentiles("latency beside a stalled client", times, 2, 5)
    yield Figure(f"memory growth in a {seconds:g} s stall", growth, "MB")
    note = f"after {len(ages) - 1} old messages"
    yield Figure("stalled client back on current poses", 1000 * recovery, "ms", None, note)


def soak(scenes: Scenes, frames: int) -> Iterator[Figure]:
    """Unpaced frames, while ten clients a second come, read a little, stall and vanish."""
    clients, memory, visits = deque(), [], 0
    with replaying(scenes.person, paced=False) as running:
        while (done := running.metric("frames_total")) < frames:
            clients.append(running.client())
            visits += 1
            clients[-1].next_message()
            if len(clients) > 5:
                clients.popleft().close()
            memory.append((done, running.memory_mb()))
            time.sleep(0.1)
        errors = running.metric("frame_errors_total")
    for client in clients:
        client.close()
    settled = [mb for done, mb in memory if done >= frames / 10]
    note = f"{visits:,} clients; includes 18 MB of frames to replay"
    yield Figure(
        f"peak memory over {frames:,} frames", max(mb for _, mb in memory), "MB", 300, note
    )
    yield Figure("memory growth after the first tenth", settled[-1] - settled[0], "MB", 5)
    yield Figure("frames lost to errors", errors, "", 0)


def measure_all(quick: bool = False) -> Iterator[Figure]:
    seconds = 3 if quick else 20
    with tempfile.TemporaryDirectory() as folder:
        scenes = render_scenes(Path(folder))
        if not quick:
            yield from first_start(scenes)
        yield from start_up(scenes, 1 if quick else 5)
        yield from one_client(scenes, seconds)
        yield from crowd_and_stop(scenes, seconds // 2 + 1)
        yield from stalled_client(scenes, seconds)
        yield from soak(scenes, SOAK_FRAMES // 40 if quick else SOAK_FRAMES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="short runs, and 5,000 frames")
    arguments = parser.parse_args()
    raise SystemExit(report(measure_all(arguments.quick)))
