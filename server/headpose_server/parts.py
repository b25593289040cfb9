"""The seam between the service and what it runs: a source of frames, and a pipeline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from headpose.geometry import Frame
from headpose.result import Result
from headpose_server.settings import Settings


class FrameSource(Protocol):
    name: str
    live: bool
    fps: float

    def __iter__(self) -> Iterator[Frame]: ...

    def close(self) -> None: ...


class FramePipeline(Protocol):
    smoothing: float

    @property
    def mode(self) -> str: ...

    def warm_up(self) -> None: ...

    def process(self, frame: Frame) -> Result: ...


def open_configured_source(settings: Settings) -> FrameSource:
    from headpose.sources import open_source

    return open_source(
        settings.source,
        calibration=settings.calibration,
        rotate=settings.rotate,
        mirror=settings.mirror,
        resolution=settings.resolution,
        fps=settings.fps,
    )


def make_configured_pipeline(settings: Settings, track: bool) -> FramePipeline:
    from headpose.pipeline import Pipeline

    return Pipeline(settings.method, settings.model, track=track, smoothing=settings.smoothing)


@dataclass(frozen=True)
class Parts:
    """Replace either to serve a camera or an estimator of your own."""

    open_source: Callable[[Settings], FrameSource] = open_configured_source
    make_pipeline: Callable[[Settings, bool], FramePipeline] = make_configured_pipeline
