"""A recipe: every setting of a training run, read from TOML."""

import tomllib
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from headpose.errors import InputError
from headpose.files import read_text
from headpose.forest import ForestSettings


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RenderRecipe(_Section):
    bodies: int = Field(ge=50)
    scenes: int = Field(ge=0)
    unseen_scenes: int = Field(ge=0)


class SurfaceRecipe(_Section):
    points: int = Field(ge=100, le=20_000)
    shape_modes: int = Field(ge=1, le=150)
    expression_modes: int = Field(ge=0, le=50)


class HoughRecipe(_Section):
    focal: float = Field(ge=20)
    fixed_depth_mm: float = Field(0.0, ge=0)
    reach_mm: float = Field(gt=0, le=500)
    head_patches: int = Field(ge=1)
    other_patches: int = Field(ge=1)
    refit_stiffness: float | None = Field(None, gt=0)
    forest: ForestSettings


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
    surface: SurfaceRecipe
    hough: HoughRecipe
    offset: WindowRecipe
    orientation: WindowRecipe
    refinements: list[WindowRecipe]
    classifier: ClassifierRecipe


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
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
