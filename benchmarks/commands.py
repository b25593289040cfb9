"""CPU time and memory of `replay` and `evaluate`, run as users run them.

python benchmarks/commands.py [BIWI_SEQUENCE]; without one, it renders a sequence.
Exits with status 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil
from figures import Figure, report
from scipy.spatial.transform import Rotation
from yardstick import yardstick_seconds

from headpose import Intrinsics
from headpose.pipeline import Pipeline
from headpose.rendering import render_person
from headpose.sources.biwi import BiwiSequence, write_calibration, write_depth, write_pose

BIWI_SEQUENCES, BIWI_SEQUENCE_FRAMES = 24, 625
MAX_REPLAY_Y = 1.2
MAX_FIRST_POSE_Y = 2500
MAX_FIRST_START_Y = 40_000
MAX_HELP_Y = 600
MAX_GROWTH_MB = 20

_TIMED_MAIN = (
    "import atexit, sys, time; from headpose.cli.app import main; "
    "atexit.register(lambda: print(time.process_time(), file=sys.stderr)); main()"
)


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mb: float


def run_command(*arguments: object) -> Usage:
    """The command's own process, from its start; memory is sampled 20 times a second."""
    command = [sys.executable, "-c", _TIMED_MAIN, *map(str, arguments)]
    with tempfile.TemporaryFile() as printed:
        process = psutil.Popen(command, stdout=printed, stderr=subprocess.PIPE, text=True)
        peak = 0
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        _, logged = process.communicate()
    if process.returncode:
        raise RuntimeError(logged)
    return Usage(float(logged.split()[-1]), peak / 1e6)


def least_cpu_seconds(*arguments: object) -> float:
    """The best of three, which leaves out compiling."""
    return min(run_command(*arguments).cpu_seconds for _ in range(3))


def _rendered(camera: Intrinsics) -> Iterator[tuple]:
    rng = np.random.default_rng(0)
    for phase in np.linspace(0, np.pi, 100):
        angles = 45 * np.cos(phase), 20 * np.sin(2 * phase), 8 * np.cos(3 * phase)
        rotation = Rotation.from_euler("YXZ", angles, degrees=True).as_matrix()
        position = np.array([60 * np.cos(phase), -20, 900])
        depth = render_person(camera, rotation, position, noise="structured_light", rng=rng)
        yield depth, (rotation, position)


def write_sample(folder: Path, sequence: Path | None = None) -> Path:
    """Up to 600 frames of a Biwi sequence, or 100 rendered ones, for `lengthen` to repeat."""
    if sequence is None:
        camera = Intrinsics(640, 480, 575.8, 575.8, 320, 240)
        frames = _rendered(camera)
    else:
        real = BiwiSequence(sequence)
        camera = real.intrinsics
        frames = ((real.read_frame(n).depth_mm, real.read_pose(n)) for n in real.numbers[:600])
    folder.mkdir()
    write_calibration(folder / "depth.cal", camera)
    for number, (depth, pose) in enumerate(frames):
        write_depth(folder / f"frame_{number:05d}_depth.bin", depth)
        write_pose(folder / f"frame_{number:05d}_pose.txt", *pose)
    return folder


def lengthen(sample: Path, folder: Path, frames: int) -> Path:
    """Links to the sample's frames, forwards then backwards, so that the motion never jumps."""
    numbers = BiwiSequence(sample).numbers
    folder.mkdir(parents=True)
    (folder / "depth.cal").hardlink_to(sample / "depth.cal")
    for new, old in enumerate(islice(cycle(numbers + numbers[::-1]), frames)):
        for kind in ("depth.bin", "pose.txt"):
            (folder / f"frame_{new:05d}_{kind}").hardlink_to(sample / f"frame_{old:05d}_{kind}")
    return folder


def help_seconds() -> float:
    return least_cpu_seconds("--help")


def first_pose_seconds(sequence: Path) -> float:
    """Start to exit for one frame, with the kernels already compiled."""
    return least_cpu_seconds("replay", sequence, "--limit", 1)


def replay_frame_seconds(sequence: Path, frames: int, *options: object) -> float:
    """One more frame of a replay, reading and writing included, start-up left out."""
    one, many = (least_cpu_seconds("replay", sequence, "--limit", n, *options) for n in (1, frames))
    return (many - one) / (frames - 1)


def reading_and_estimating_seconds(folder: Path, track: bool) -> tuple[float, float]:
    """A frame of an evaluation: reading its depth and truth, and finding its heads."""
    sequence, pipeline = BiwiSequence(folder), Pipeline(track=track)
    pipeline.warm_up()
    sequence.read_pose(sequence.read_frame(sequence.numbers[0]).number)
    reading = estimating = 0.0
    for number in sequence.numbers:
        start = time.process_time()
        frame, _ = sequence.read_frame(number), sequence.read_pose(number)
        read = time.process_time()
        pipeline.process(frame)
        reading, estimating = reading + read - start, estimating + time.process_time() - read
    return reading / len(sequence.numbers), estimating / len(sequence.numbers)


def evaluation_usage(sample: Path, scratch: Path, sequences: int) -> Usage:
    """In one process, with the report and the per-frame table."""
    root = scratch / f"{sequences}-sequences"
    for index in range(sequences):
        lengthen(sample, root / f"{index + 1:02d}", BIWI_SEQUENCE_FRAMES)
    files = "--report", root / "report.html", "--per-frame", root / "errors.csv"
    return run_command("evaluate", root, "--jobs", 1, *files)


def first_start_seconds(sequence: Path, cache: Path) -> float:
    """As `first_pose_seconds`, with every kernel still to compile."""
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(cache)):
        return run_command("replay", sequence, "--limit", 1).cpu_seconds


def _measure(sample: Path, scratch: Path) -> Iterator[Figure]:
    y = yardstick_seconds()
    short = lengthen(sample, scratch / "short", BIWI_SEQUENCE_FRAMES)
    long = lengthen(sample, scratch / "long", 5000)
    yield Figure.timed("--help", help_seconds(), y, MAX_HELP_Y)
    yield Figure.timed("start to first pose", first_pose_seconds(short), y, MAX_FIRST_POSE_Y)
    first_start = first_start_seconds(short, scratch / "kernels")
    yield Figure.timed("first start after install", first_start, y, MAX_FIRST_START_Y)
    yield Figure.timed("replay, a frame", replay_frame_seconds(long, 5000), y, MAX_REPLAY_Y)
    for suffix, frames in ("csv", 5000), ("mp4", 200), ("gif", 200):
        output = "--output", scratch / f"replay.{suffix}", "--overwrite"
        seconds = replay_frame_seconds(long, frames, *output)
        yield Figure.timed(f"replay to {suffix}, a frame", seconds, y)
    reading, alone = reading_and_estimating_seconds(short, track=False)
    _, tracked = reading_and_estimating_seconds(short, track=True)
    yield Figure.timed("evaluate, estimating a frame alone", alone, y)
    yield Figure.timed("evaluate, tracking a frame", tracked, y)
    yield Figure.timed("evaluate, reading a frame and its truth", reading, y, alone / y)
    small, whole = (evaluation_usage(sample, scratch, count) for count in (2, BIWI_SEQUENCES))
    yield Figure("evaluate 15,000 frames", whole.cpu_seconds, "s")
    yield Figure("evaluate 1,250 frames, peak memory", small.peak_mb, "MB")
    limit = small.peak_mb + MAX_GROWTH_MB
    yield Figure("evaluate 15,000 frames, peak memory", whole.peak_mb, "MB", limit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", nargs="?", type=Path)
    sequence = parser.parse_args().sequence
    with tempfile.TemporaryDirectory() as scratch:
        return report(_measure(write_sample(Path(scratch, "sample"), sequence), Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
