import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from headpose.cli import options

log = logging.getLogger(__name__)


def record(
    folder: Annotated[Path, Argument(help="A new or empty folder, which `replay` then opens.")],
    source: Annotated[str, Option(help="A camera, `demo` or a path.")] = "auto",
    frames: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
    seconds: Annotated[
        float | None, Option(min=0.001, help="Stop after this much of the source's time.")
    ] = None,
    calibration: options.CalibrationOption = None,
    rotate: options.RotateOption = None,
    mirror: options.MirrorOption = False,
    resolution: options.ResolutionOption = None,
    fps: options.FpsOption = None,
) -> None:
    """Save a source's depth losslessly, with timestamps and intrinsics, until Ctrl-C."""
    from itertools import islice

    from headpose.errors import HeadposeError
    from headpose.sources import open_source
    from headpose.sources.recording import Recorder

    opened = open_source(
        source,
        calibration=calibration,
        rotate=rotate,
        mirror=mirror,
        resolution=resolution,
        fps=fps,
    )
    with opened:
        recorder = Recorder(folder, opened.name, opened.fps)
        if opened.live or not (opened.frame_count or frames or seconds):
            log.info("Recording %s; Ctrl-C stops", opened.name)
        start = None
        try:
            with suppress(KeyboardInterrupt):
                for frame in islice(opened, frames):
                    start = frame.timestamp if start is None else start
                    if seconds and frame.timestamp - start >= seconds:
                        break
                    recorder.add(frame)
        except HeadposeError as error:
            raise HeadposeError(f"{error}; {recorder.count} frames were saved") from error
    log.info("Saved %d frames in %s", recorder.count, folder)
