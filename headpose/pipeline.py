"""Frames in, results out: what the commands and the service all run."""

import logging
from time import perf_counter

import numpy as np
from numba.core import event

from headpose.choices import DEFAULT_SMOOTHING, Method, State
from headpose.compiling import FIRST_START_NOTICE
from headpose.estimation import Estimator
from headpose.estimation.closeness import is_too_close
from headpose.estimation.model import ModelSource
from headpose.geometry import Frame, Intrinsics
from headpose.geometry.head import Vector
from headpose.rendering import render_person
from headpose.result import Result
from headpose.tracking import Tracker

_log = logging.getLogger(__name__)


class Pipeline:
    """One for each stream. Not for several threads at once."""

    def __init__(
        self,
        method: Method | str = Method.FULL,
        model: ModelSource = None,
        *,
        track: bool = True,
        smoothing: float = DEFAULT_SMOOTHING,
    ) -> None:
        self._estimator = Estimator(method, model)
        self._tracker = Tracker(method, self._estimator.model, smoothing)
        self._track = track
        self._last_seen: Vector | None = None

    @property
    def smoothing(self) -> float:
        return self._tracker.smoothing

    @smoothing.setter
    def smoothing(self, amount: float) -> None:
        self._tracker.smoothing = amount

    @property
    def mode(self) -> str:
        memory = f"tracked, smoothing {self.smoothing:g}" if self._track else "each frame alone"
        return f"{self._estimator.method}, {memory}"

    def warm_up(self) -> None:
        """Load or compile every kernel, by tracking a rendered head for a moment."""
        with event.install_listener("numba:compile", _CompileNotice()):
            camera = Intrinsics(160, 120, 200, 200, 80, 60)
            depth = render_person(camera, np.eye(3), (0, 0, 700))
            tracker = Tracker(self._estimator.method, self._estimator.model)
            for number in range(2):
                tracker.update(Frame(depth, camera, number / 30))

    def process(self, frame: Frame) -> Result:
        start = perf_counter()
        if self._track:
            heads = self._tracker.update(frame)
        else:
            heads = self._estimator.estimate(frame.depth_mm, frame.intrinsics)
        if heads:
            state = State.TRACKING
            self._last_seen = heads[0].position_mm if self._track else None
        elif is_too_close(frame, self._last_seen):
            state = State.TOO_CLOSE
        else:
            state, self._last_seen = State.SEARCHING, None
        return Result(frame.number, frame.timestamp, state, (perf_counter() - start) * 1e3, heads)


class _CompileNotice(event.Listener):
    """Says once why the start is slow. numba signals only real compiling, not cache reads."""

    is_given = False

    def on_start(self, event: event.Event) -> None:
        if not self.is_given:
            self.is_given = True
            _log.info(FIRST_START_NOTICE)

    def on_end(self, event: event.Event) -> None:
        pass
