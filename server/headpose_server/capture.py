"""The capture loop. It has its own thread, so that no SDK call can freeze the service."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing

from headpose.errors import HeadposeError
from headpose.geometry import Frame
from headpose.result import Result
from headpose.sources import CameraUnavailableError
from headpose_server.metrics import Metrics
from headpose_server.parts import FramePipeline, FrameSource, Parts
from headpose_server.playback import looped, paced
from headpose_server.quiet_log import QuietLog
from headpose_server.settings import Settings
from headpose_server.warming import warm_up

RETRY_SECONDS = 0.5
SILENCE_SECONDS = 0.7

logger = logging.getLogger(__name__)


class Capture:
    """Reads, processes and publishes in turn, with no queue, so lag stays at one frame.

    The callbacks run on its threads. `on_failure` gets an error that retrying cannot mend.
    """

    def __init__(
        self,
        settings: Settings,
        parts: Parts,
        metrics: Metrics,
        *,
        publish: Callable[[Result, Frame, float], None],
        on_warm: Callable[[], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.smoothing = settings.smoothing
        self.source_name = settings.source
        self.mode = "warming up"
        self._settings = settings
        self._parts = parts
        self._metrics = metrics
        self._publish = publish
        self._on_warm = on_warm
        self._on_failure = on_failure
        self._absence: str | None = None
        self._silent_after = math.inf
        self._camera_has_worked = False
        self._stopping = threading.Event()
        self._warm_or_stopping = threading.Event()
        self._faults = QuietLog(logger)
        self._thread = self._daemon("capture", self._run)

    @property
    def problem(self) -> str | None:
        """Why no frames are arriving, if none are."""
        if self._absence is None and time.monotonic() > self._silent_after:
            return f"{self.source_name} is not sending frames"
        return self._absence

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._warm_or_stopping.set()

    def join(self, seconds: float) -> None:
        """Wait for the camera's release. An SDK call that never returns is left to the exit."""
        self._thread.join(seconds)

    def _daemon(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._on_failure(error)

        return threading.Thread(target=guarded, name=name, daemon=True)

    def _run(self) -> None:
        pipeline = self._parts.make_pipeline(self._settings, not self._settings.no_track)
        # A camera takes about as long to start as the kernels take to load.
        self._daemon("warm-up", lambda: self._warm_up(pipeline)).start()
        while not self._stopping.is_set() and self._serve_source(pipeline):
            self._stopping.wait(RETRY_SECONDS)

    def _warm_up(self, pipeline: FramePipeline) -> None:
        warm_up(pipeline, self._settings)
        self.mode = pipeline.mode
        self._on_warm()
        self._warm_or_stopping.set()

    def _serve_source(self, pipeline: FramePipeline) -> bool:
        """Open the source and use it until it fails or ends. True if it is worth opening again."""
        live = True
        try:
            self._silent_after = time.monotonic() + SILENCE_SECONDS
            with closing(self._parts.open_source(self._settings)) as source:
                live, self.source_name = source.live, source.name
                self._silent_after = math.inf
                self._warm_or_stopping.wait()
                if not self._stopping.is_set():
                    self._consume(source, pipeline)
        except CameraUnavailableError as error:
            self._report_absence(str(error), "No camera: %s")
            return True
        except Exception as error:
            if not live or (isinstance(error, HeadposeError) and not self._camera_has_worked):
                raise
            self._count_fault("Reading the camera failed", error)
            self._absence = f"reading {self.source_name} failed: {error}"
            return True
        if not self._stopping.is_set():
            advice = "" if live else "; --loop plays it again and again"
            self._report_absence(f"{self.source_name} has ended{advice}", "%s")
        return live

    def _consume(self, source: FrameSource, pipeline: FramePipeline) -> None:
        period = 1 / source.fps
        frames: Iterable[Frame] = source
        if not source.live:
            frames = looped(source, period) if self._settings.loop else source
            frames = paced(frames, period, self._stopping)
        patience = SILENCE_SECONDS + period if source.live else math.inf
        self._silent_after = time.monotonic() + patience
        for count, frame in enumerate(frames):
            arrived = time.perf_counter()
            self._silent_after = math.inf
            if count == 0:
                self._report_presence(source, frame)
            result = self._process(frame, pipeline)
            if self._stopping.is_set():
                return
            if result is not None:
                self._publish(result, frame, arrived)
                self._metrics.frames.inc()
                self._metrics.processing.observe(result.processing_ms / 1000)
            self._silent_after = time.monotonic() + patience

    def _process(self, frame: Frame, pipeline: FramePipeline) -> Result | None:
        try:
            if pipeline.smoothing != self.smoothing:
                pipeline.smoothing = self.smoothing
                self.mode = pipeline.mode
            return pipeline.process(frame)
        except Exception as error:
            self._count_fault("Skipped a frame", error)
            return None

    def _count_fault(self, what: str, error: Exception) -> None:
        self._metrics.frame_errors.inc()
        self._faults.warn(f"{what}: {error}", None if isinstance(error, HeadposeError) else error)

    def _report_presence(self, source: FrameSource, frame: Frame) -> None:
        self._absence = None
        self._camera_has_worked = source.live
        size = f"{frame.intrinsics.width}x{frame.intrinsics.height}"
        logger.info("Reading %s: %s at %g Hz", source.name, size, source.fps)

    def _report_absence(self, reason: str, line: str) -> None:
        if self._absence is None and self._camera_has_worked:
            self._metrics.camera_losses.inc()
        if reason != self._absence:
            logger.warning(line, reason)
        self._absence = reason
