"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from headpose.choices import MAX_SMOOTHING, Method

MethodOption = Annotated[
    Method | None, Option(help="Where the pose comes from. [default: full]", case_sensitive=False)
]
ModelOption = Annotated[
    Path | None, Option(help="A model file made by `headpose train`, in place of the shipped one.")
]
SmoothingOption = Annotated[
    float | None,
    Option(min=0, max=MAX_SMOOTHING, help="0 for none; more is steadier but lags. [default: 1]"),
]
NoTrackOption = Annotated[
    bool, Option("--no-track", help="Estimate each frame by itself: no memory, no smoothing.")
]
CalibrationOption = Annotated[
    str | None, Option(help="Intrinsics to use in place of the source's: a preset or a file.")
]
RotateOption = Annotated[
    int | None, Option(help="Turn the image clockwise by 90, 180 or 270 degrees.")
]
MirrorOption = Annotated[bool, Option("--mirror", help="Undo a left-right mirror in the image.")]
ResolutionOption = Annotated[str | None, Option(help="Camera resolution, such as 848x480.")]
FpsOption = Annotated[int | None, Option(min=1, help="Camera frame rate.")]
MountingOption = Annotated[
    Path | None,
    Option(help="A file from `headpose calibrate`: poses are also given relative to the screen."),
]
