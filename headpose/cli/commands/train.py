from pathlib import Path
from typing import Annotated

from typer import Option, echo

from headpose.cli import training_options as shared


def train(
    recipe: shared.RecipeOption = "default",
    data: shared.DataOption = None,
    renders: shared.RendersOption = None,
    hold_out: shared.HoldOutOption = None,
    folds: shared.FoldsOption = None,
    output: Annotated[
        Path, Option(help="A folder for all that is made, or the model's .npz file.")
    ] = Path("trained"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files.")] = False,
    cache: shared.CacheOption = None,
    max_memory: shared.MaxMemoryOption = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the data, the split and the memory, then stop.")
    ] = False,
) -> None:
    """Train a model. With no options, rebuild everything that is shipped."""
    from headpose.evaluation.tables import print_summary
    from headpose.training.plan import make_plan
    from headpose.training.products import Products, make_products, score_held_out
    from headpose.training.recipe import load_recipe

    settings = load_recipe(recipe)
    products = Products.at(output, Path(recipe).stem.lower(), folds, not data or bool(renders))
    products.check(overwrite)
    plan = make_plan(settings, data, renders, hold_out, folds, cache, max_memory)
    if dry_run:
        return
    make_products(plan, products, overwrite)
    for path in products.paths:
        echo(f"Wrote {path}")
    if evaluation := score_held_out(plan, products):
        print_summary(evaluation.summary())
