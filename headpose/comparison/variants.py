"""The methods to compare. Within a family they differ in their losses and in nothing else."""

from dataclasses import dataclass, replace
from typing import get_args

from headpose.forest import ForestSettings
from headpose.forest.settings import ClassLoss, RegressionLoss
from headpose.training.recipe import Recipe


@dataclass(frozen=True)
class Variants:
    """By name. Neither family has this project's additions: refitted leaves and refinements."""

    hough: dict[str, ForestSettings]
    holistic: dict[str, Recipe]
    finder: ForestSettings  # HF-ADRF's, which can find heads for the holistic methods


def thesis_variants(recipe: Recipe) -> Variants:
    both = _alternating(recipe)
    hough = {
        "HF": replace(both, class_loss=None, regression_loss=None),
        "HF-ARF": replace(both, class_loss=None),
        "HF-ADF": replace(both, regression_loss=None),
        "HF-ADRF": both,
    }
    loss = recipe.orientation.forest.regression_loss or "squared"
    holistic = {"Hol-RF": _holistic(recipe, None), "Hol-ARF": _holistic(recipe, loss)}
    return Variants(hough, holistic, both)


def loss_variants(recipe: Recipe) -> Variants:
    """HF-ADRF with one loss changed at a time, and Hol-ARF with each loss."""
    both = _alternating(recipe)
    forests = [replace(both, class_loss=loss) for loss in get_args(ClassLoss)]
    forests += [replace(both, regression_loss=loss) for loss in get_args(RegressionLoss)]
    hough = {f"HF-ADRF {each.class_loss} {each.regression_loss}": each for each in forests}
    holistic = {f"Hol-ARF {loss}": _holistic(recipe, loss) for loss in get_args(RegressionLoss)}
    return Variants(hough, {"Hol-RF": _holistic(recipe, None), **holistic}, both)


def _alternating(recipe: Recipe) -> ForestSettings:
    forest = recipe.hough.forest
    return replace(
        forest,
        class_loss=forest.class_loss or "tangent",
        regression_loss=forest.regression_loss or "squared",
    )


def _holistic(recipe: Recipe, loss: RegressionLoss | None) -> Recipe:
    stages = {
        name: stage.model_copy(update={"forest": replace(stage.forest, regression_loss=loss)})
        for name, stage in (("offset", recipe.offset), ("orientation", recipe.orientation))
    }
    return recipe.model_copy(update={**stages, "refinements": []})
