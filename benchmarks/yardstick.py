"""Y, the unit of every speed figure: two cumulative sums over a 640x480 frame."""

import statistics
import time

import numpy as np


def yardstick_seconds(repeats: int = 200) -> float:
    frame = np.random.default_rng(0).integers(0, 4000, (480, 640), dtype=np.uint16)
    out = np.empty(frame.shape, np.int64)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        out[:] = frame
        np.cumsum(out, 0, out=out)
        np.cumsum(out, 1, out=out)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
