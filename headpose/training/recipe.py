"""A recipe: every setting of a training run, read from TOML."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from headpose.errors import InputError
from headpose.files import read_text
from headpose.forest import ForestSettings


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RenderRecipe(_Section):
    bodies: int = Field(ge=50)
    scenes: int = Field(ge=0)
    unseen_scenes: int = Field(ge=0)


class DataRecipe(_Section):
    """How recorded sequences are used. They are named by their folders."""

    held_out: list[int | str] = []
    # Biwi recorded four people twice.
    same_person: list[list[int | str]] = [[2, 21], [3, 15], [5, 18], [7, 22]]
    pose_bins: int = Field(default=7, ge=1, le=100)
    frames_per_bin: int | None = Field(default=None, ge=1)


class SurfaceRecipe(_Section):
    points: int = Field(ge=100, le=20_000)
    shape_modes: int = Field(ge=1, le=150)
    expression_modes: int = Field(ge=0, le=50)


class HoughRecipe(_Section):
    focal: float = Field(ge=20, le=20_000)
    fixed_depth_mm: float = Field(0.0, ge=0)
    reach_mm: float = Field(ge=4, le=500)
    head_patches: int = Field(ge=1)
    other_patches: int = Field(ge=1)
    refit_stiffness: float | None = Field(None, gt=0)
    forest: ForestSettings

    @model_validator(mode="after")
    def _check(self) -> Self:
        # The model's reader refuses these, which would otherwise show only after training.
        if 0 < self.fixed_depth_mm < 100:
            raise ValueError("fixed_depth_mm must be 0, or at least 100")
        _check_blocks(self.forest, 6)
        return self


class WindowRecipe(_Section):
    windows_per_head: int = Field(ge=1)
    forest: ForestSettings


class ClassifierRecipe(_Section):
    mining_rounds: int = Field(ge=1)
    false_heads_per_scene: float = Field(gt=0, lt=1)
    forest: ForestSettings


class Recipe(_Section):
    version: int = Field(ge=1, le=1)
    seed: int = Field(0, ge=0)
    renders: RenderRecipe
    data: DataRecipe = DataRecipe()
    surface: SurfaceRecipe
    hough: HoughRecipe
    offset: WindowRecipe
    orientation: WindowRecipe
    refinements: list[WindowRecipe] = []
    classifier: ClassifierRecipe

    @model_validator(mode="after")
    def _check(self) -> Self:
        for stage in (self.offset, self.orientation):
            _check_blocks(stage.forest, 3)
        for stage in self.refinements:
            _check_blocks(stage.forest, 6)
        return self


def _check_blocks(forest: ForestSettings, values: int) -> None:
    if forest.value_blocks and sum(forest.value_blocks) != values:
        raise ValueError(f"value_blocks {list(forest.value_blocks)} must add up to {values}")


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by name, or a TOML file."""
    folder = Path(str(files("headpose_models") / "recipes"))
    shipped = {path.stem: path for path in folder.glob("*.toml")}
    path = shipped.get(name.lower(), Path(name))
    if not path.exists():
        raise InputError(
            f"{name}: neither a file nor a shipped recipe ({', '.join(sorted(shipped))})"
        )
    try:
        return Recipe.model_validate(tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    except ValidationError as error:
        # A misspelt setting also counts as a missing one; the misspelling says more.
        first = min(error.errors(), key=lambda found: found["type"] == "missing")
        is_unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        cause = "no such setting" if is_unknown else first["msg"].removeprefix("Value error, ")
        parts = str(path), ".".join(map(str, first["loc"])), cause
        raise InputError(": ".join(filter(None, parts))) from error
