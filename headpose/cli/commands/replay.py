import sys
from collections.abc import Iterable
from itertools import dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from headpose.choices import DEFAULT_SMOOTHING, Method
from headpose.cli.options import (
    CalibrationOption,
    FpsOption,
    MethodOption,
    MirrorOption,
    ModelOption,
    MountingOption,
    NoTrackOption,
    ResolutionOption,
    RotateOption,
    SmoothingOption,
)
from headpose.errors import InputError

if TYPE_CHECKING:
    from headpose.geometry import Frame
    from headpose.outputs.destinations import ToMessage
    from headpose.result import Result


def replay(
    source: Annotated[
        str, Argument(help="A Biwi sequence, a folder of PNGs, a recording, demo or a camera.")
    ],
    output: Annotated[
        Path | None,
        Option(
            help="Write here instead of printing: .jsonl, .csv, a video (.mp4, .mkv, .mov, .webm), "
            ".gif, or .ply for one frame's point cloud and fitted heads."
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing file.")] = False,
    show: Annotated[
        bool, Option("--show", help="Open one frame's point cloud and fitted heads in Open3D.")
    ] = False,
    frame: Annotated[
        int | None, Option(min=0, help="The frame number to start from, or to save or show in 3D.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
    method: MethodOption = None,
    model: ModelOption = None,
    smoothing: SmoothingOption = None,
    no_track: NoTrackOption = False,
    calibration: CalibrationOption = None,
    rotate: RotateOption = None,
    mirror: MirrorOption = False,
    mounting: MountingOption = None,
    resolution: ResolutionOption = None,
    fps: FpsOption = None,
) -> None:
    """Print or save the poses of every frame, as fast as possible."""
    from headpose.outputs.destinations import SCENE_SUFFIX, check_output, open_destination
    from headpose.outputs.progress import with_progress
    from headpose.sources import open_source

    if output is not None:
        check_output(output, overwrite)
    saves_scene = output is not None and output.suffix.lower() == SCENE_SUFFIX
    if show and output is not None and not saves_scene:
        raise InputError(f"--show is for one frame, so --output must be a {SCENE_SUFFIX} file")
    to_message = _message_maker(mounting)
    method = method or Method.FULL

    with open_source(
        source,
        calibration=calibration,
        rotate=rotate,
        mirror=mirror,
        resolution=resolution,
        fps=fps,
    ) as opened:
        frames: Iterable[Frame] = opened if frame is None else _starting_at(frame, opened, source)
        if show or saves_scene:
            for first in islice(frames, 1):
                return _give_scene(first, method, model, output, show)
            raise InputError(f"{source}: holds no frames")

        from headpose.pipeline import Pipeline

        amount = DEFAULT_SMOOTHING if smoothing is None else smoothing
        pipeline = Pipeline(method, model, track=not no_track, smoothing=amount)
        with open_destination(output, opened.fps, to_message) as write:
            pipeline.warm_up()
            frames = islice(frames, limit and min(limit, sys.maxsize))
            if output is not None:
                counts = filter(None, (limit, None if frame else opened.frame_count))
                frames = with_progress(frames, "Frames", min(counts, default=None))
            for each in frames:
                write(each, pipeline.process(each))


def _starting_at(number: int, frames: Iterable["Frame"], source: str) -> Iterable["Frame"]:
    rest = dropwhile(lambda frame: frame.number < number, frames)
    first = next(rest, None)
    if first is None or first.number != number:
        hint = "it ends sooner" if first is None else f"the next is {first.number}"
        raise InputError(f"{source}: there is no frame {number}; {hint}")
    yield first
    yield from rest


def _message_maker(mounting_file: Path | None) -> "ToMessage":
    if mounting_file is None:
        return lambda result: result.as_message()
    from headpose.mounting import load_mounting

    mounting = load_mounting(mounting_file)

    def with_screen_poses(result: "Result") -> dict[str, Any]:
        message = result.as_message()
        for fields, head in zip(message["heads"], result.heads, strict=True):
            fields["screen"] = mounting.screen_fields(head)
        return message

    return with_screen_poses


def _give_scene(
    frame: "Frame", method: Method, model: Path | None, output: Path | None, show: bool
) -> None:
    from headpose.estimation import Estimator
    from headpose.outputs.scene import show_scene, write_ply

    heads = Estimator(method, model).fitted_surfaces(frame.depth_mm, frame.intrinsics)
    if not heads:
        print(f"no head in frame {frame.number}: points only", file=sys.stderr)
    if output is not None:
        write_ply(output, frame, heads)
    if show:
        show_scene(frame, heads)
