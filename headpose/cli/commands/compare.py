import json
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from headpose.cli import training_options as shared
from headpose.cli.options import ModelOption
from headpose.comparison import Detector


def compare(
    recipe: shared.RecipeOption = "reduced",
    data: shared.DataOption = None,
    renders: shared.RendersOption = None,
    hold_out: shared.HoldOutOption = None,
    folds: shared.FoldsOption = None,
    test: Annotated[
        list[Path] | None, Option(help="Also test on these Biwi sequences. Can be repeated.")
    ] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="Times to train each method.")] = 3,
    detector: Annotated[
        Detector, Option(help="What finds the head for the holistic methods.", case_sensitive=False)
    ] = Detector.SIMULATED,
    losses: Annotated[
        bool, Option("--losses", help="Compare the losses, in place of the six methods.")
    ] = False,
    model: ModelOption = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    cache: shared.CacheOption = None,
    max_memory: shared.MaxMemoryOption = None,
) -> None:
    """Train and score the six methods of Schulter's thesis, as in its Table 5.1."""
    from headpose.comparison.experiment import run_comparison
    from headpose.comparison.tables import print_comparison
    from headpose.comparison.variants import loss_variants, thesis_variants
    from headpose.estimation.model import load_model
    from headpose.training.plan import make_plan
    from headpose.training.recipe import load_recipe

    settings, default_model = load_recipe(recipe), load_model(model)
    plan = make_plan(settings, data, renders, hold_out, folds, cache, max_memory)
    variants = (loss_variants if losses else thesis_variants)(settings)
    comparison = run_comparison(plan, variants, test or [], seeds, detector, default_model)
    if as_json:
        echo(json.dumps(comparison, allow_nan=False))
    else:
        print_comparison(comparison)
