"""Time to read one frame, and memory over a sequence as long as the whole of Biwi.

python benchmarks/sources.py [BIWI_SEQUENCE]; without one, it uses frames of the demo.
"""

import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import psutil
from yardstick import yardstick_seconds

from headpose import open_source
from headpose.sources.biwi import write_calibration, write_depth
from headpose.sources.recording import Recorder

LONG_SEQUENCE = 15_000
MAX_BIWI_Y = 0.3
MAX_GROWTH_MB = 5


def seconds_per_item(items) -> float:
    """The median, which leaves out compilation and other programs' turns on the processor."""
    times, start = [], time.perf_counter()
    for _ in items:
        times.append(time.perf_counter() - start)
        start = time.perf_counter()
    return statistics.median(times)


def long_sequence(folder: Path, frames) -> Path:
    folder.mkdir()
    write_calibration(folder / "depth.cal", frames[0].intrinsics)
    paths = [folder / f"frame_{number:05d}_depth.bin" for number in range(LONG_SEQUENCE)]
    for number, path in enumerate(paths):
        if number < len(frames):
            write_depth(path, frames[number].depth_mm)
        else:
            path.hardlink_to(paths[number % len(frames)])
    return folder


def growth_mb(folder: Path) -> float:
    frames = iter(open_source(folder))
    seconds_per_item(islice(frames, 100))
    before = psutil.Process().memory_info().rss
    for _ in frames:
        pass
    return (psutil.Process().memory_info().rss - before) / 1e6


def main() -> None:
    frames = list(islice(open_source(sys.argv[1] if sys.argv[1:] else "demo"), 30))
    frames = (frames * 30)[:30]
    with tempfile.TemporaryDirectory() as scratch:
        biwi = long_sequence(Path(scratch, "biwi"), frames)
        recorder = Recorder(Path(scratch, "recording"), "benchmark", 30)
        timings = {
            "read Biwi": seconds_per_item(islice(open_source(biwi), 2000)),
            "read Biwi, turned": seconds_per_item(islice(open_source(biwi, rotate=90), 500)),
            "record": seconds_per_item(map(recorder.add, frames)),
            "read PNG": seconds_per_item(open_source(recorder.folder)),
        }
        growth = growth_mb(biwi)
    unit = yardstick_seconds()
    print(f"Y = {unit * 1000:.2f} ms")
    for name, seconds in timings.items():
        print(f"{name:18} {seconds * 1000:6.3f} ms {seconds / unit:6.2f} Y")
    print(f"memory growth over {LONG_SEQUENCE:,} Biwi frames: {growth:.1f} MB")
    if timings["read Biwi"] > MAX_BIWI_Y * unit or growth > MAX_GROWTH_MB:
        sys.exit(f"over the limit of {MAX_BIWI_Y} Y a Biwi frame or {MAX_GROWTH_MB} MB of growth")


if __name__ == "__main__":
    main()
