import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from headpose.cli import options

# Time to read the instruction and look up from the terminal.
_SETTLING_SECONDS = 3.0

log = logging.getLogger(__name__)


def calibrate(
    source: Annotated[str, Option(help="A camera or a recording.")] = "auto",
    output: Annotated[Path, Option(help="The file to write.")] = Path("mounting.json"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that file.")] = False,
    seconds: Annotated[float, Option(min=0.1, max=30, help="How long to hold still.")] = 1.5,
    distance: Annotated[
        float | None,
        Option(
            min=100, max=20_000, help="Head to screen in mm, if the camera is not in its plane."
        ),
    ] = None,
    model: options.ModelOption = None,
    calibration: options.CalibrationOption = None,
    rotate: options.RotateOption = None,
    mirror: options.MirrorOption = False,
    resolution: options.ResolutionOption = None,
    fps: options.FpsOption = None,
) -> None:
    """Measure how the camera is mounted while you look at the screen, for use with --mounting."""
    import time

    from headpose.errors import InputError
    from headpose.mounting import measure_mounting
    from headpose.pipeline import Pipeline
    from headpose.sources import open_source

    if output.exists() and not overwrite:
        raise InputError(f"{output}: already exists; give --overwrite or another --output")
    if not output.parent.is_dir():
        raise InputError(f"{output}: its folder does not exist")
    pipeline = Pipeline(model=model, smoothing=0)
    with open_source(
        source,
        calibration=calibration,
        rotate=rotate,
        mirror=mirror,
        resolution=resolution,
        fps=fps,
    ) as frames:
        pipeline.warm_up()
        if frames.live:
            log.info("Sit as usual, face the middle of the screen, and hold still...")
            time.sleep(_SETTLING_SECONDS)
        mounting = measure_mounting(map(pipeline.process, frames), seconds, distance)
    mounting.save(output)
    log.info("Saved the mounting. Use it with: headpose serve --mounting %s", output)
