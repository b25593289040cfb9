import gc
from pathlib import Path
from typing import Annotated

from typer import Option

from headpose.cli import options


def serve(
    source: Annotated[
        str | None,
        Option(
            help="auto, demo, realsense[:SERIAL], kinect1, kinect2, azure, or a path. "
            "[default: auto]"
        ),
    ] = None,
    loop: Annotated[bool, Option("--loop", help="Play a path again and again.")] = False,
    host: Annotated[
        str | None,
        Option(help="Address to listen on. Any but loopback needs a token. [default: 127.0.0.1]"),
    ] = None,
    port: Annotated[int | None, Option(help="0 takes any free port. [default: 8000]")] = None,
    token: Annotated[
        str | None, Option(help="What clients must send. HEADPOSE_TOKEN hides it from `ps`.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let pages from, say, http://localhost:5173 in. Repeatable."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name by which clients reach this host. Repeatable."),
    ] = None,
    opentrack: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="Send to opentrack, on port 4242 if none.")
    ] = None,
    vmc: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="Send VMC to an avatar, on 39539 if none.")
    ] = None,
    output: Annotated[
        Path | None, Option(help="Also save the poses, to a .jsonl or .csv file.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
    recentre_at_start: Annotated[
        bool, Option("--recentre-at-start", help="Take the first pose seen as neutral.")
    ] = False,
    method: options.MethodOption = None,
    model: options.ModelOption = None,
    smoothing: options.SmoothingOption = None,
    no_track: options.NoTrackOption = False,
    calibration: options.CalibrationOption = None,
    rotate: options.RotateOption = None,
    mirror: options.MirrorOption = False,
    resolution: options.ResolutionOption = None,
    fps: options.FpsOption = None,
    mounting: options.MountingOption = None,
    config: Annotated[
        Path | None,
        Option(envvar="HEADPOSE_CONFIG", help="A TOML file with any of these options as keys."),
    ] = None,
) -> None:
    """Stream head poses over a websocket, with a live viewer.

    Each option can also be set in the environment, as in HEADPOSE_PORT=8001.
    """
    flags = {name: value for name, value in locals().items() if name != "config"}

    # Imports make many objects and no garbage, so collecting meanwhile only delays the start.
    gc.disable()
    from headpose_server import service, settings

    gc.freeze()
    gc.enable()
    service.serve(settings.load_settings(flags, config))
