"""A log that a fault in every frame, or a page that keeps retrying, cannot flood."""

import logging
import time

WINDOW_SECONDS = 30.0
LINES_PER_WINDOW = 10


class QuietLog:
    """Writes each distinct line once a window, and only so many lines."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._written: set[str] = set()
        self._window_end = 0.0

    def warn(self, line: str, error: BaseException | None = None) -> None:
        if (now := time.monotonic()) >= self._window_end:
            self._written.clear()
            self._window_end = now + WINDOW_SECONDS
        if line not in self._written and len(self._written) < LINES_PER_WINDOW:
            self._written.add(line)
            self._logger.warning("%s", line, exc_info=error)
