"""Playing files as a camera would give them."""

import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from headpose.geometry import Frame


def looped(frames: Iterable[Frame], period: float) -> Iterator[Frame]:
    """The frames again and again, with timestamps that keep rising."""
    resume_at = None
    while True:
        shift = None
        for frame in frames:
            if shift is None:
                shift = 0.0 if resume_at is None else resume_at - frame.timestamp
            resume_at = frame.timestamp + shift + period
            yield replace(frame, timestamp=frame.timestamp + shift) if shift else frame
        if shift is None:
            return


def paced(frames: Iterable[Frame], period: float, stop: threading.Event) -> Iterator[Frame]:
    """One frame a period. A slow consumer misses frames; slow reading only slows the play."""
    due = time.perf_counter()
    to_skip = 0
    for frame in frames:
        if to_skip:
            to_skip -= 1
            continue
        if stop.wait(max(0.0, due - time.perf_counter())):
            return
        taken = time.perf_counter()
        if taken - due > period:
            due = taken
        yield frame
        # A first frame may take seconds; skipping all of them would pass over a short file.
        busy = min(time.perf_counter() - taken, 1.0)
        to_skip = max(0, int(busy / period) - 1)
        due += (to_skip + 1) * period
