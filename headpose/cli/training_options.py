"""Options that `train` and `compare` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

RecipeOption = Annotated[
    str, Option(help="A TOML file, or a shipped recipe: default, thesis, reduced or tiny.")
]
DataOption = Annotated[
    Path | None, Option(help="Train on these sequences in Biwi's layout, in place of renders.")
]
RendersOption = Annotated[
    int | None,
    Option(min=0, help="Renders to train on. [default: the recipe's; none with --data]"),
]
HoldOutOption = Annotated[
    str | None,
    Option(help="Sequences whose people to test on: such as 1,12, or none. [default: recipe's]"),
]
FoldsOption = Annotated[
    int | None, Option(min=2, max=1000, help="Cross-validate over this many folds of people.")
]
CacheOption = Annotated[
    Path | None, Option(help="Folder for renders and finished steps. [default: the user's cache]")
]
MaxMemoryOption = Annotated[
    float | None,
    Option(min=0, metavar="GB", help="Refuse a run that needs more. [default: the free memory]"),
]
