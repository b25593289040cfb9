"""Carries out a plan: trains each model, writes the files, and scores the held-out people."""

from dataclasses import dataclass, replace
from pathlib import Path

from headpose.errors import InputError
from headpose.evaluation import Estimated, Evaluation, evaluate_sequences
from headpose.outputs.files import check_destination
from headpose.rendering.person import BUST_FILE
from headpose.training.bust import write_bust
from headpose.training.plan import Plan
from headpose.training.splits import sequences_of
from headpose.training.stages import train_model
from headpose.training.synthetic.bodies import load_bodies


@dataclass(frozen=True)
class Products:
    models: list[Path]  # one for each fold
    bust: Path | None

    @classmethod
    def at(cls, output: Path, name: str, folds: int | None, has_bodies: bool) -> "Products":
        """`output` is a model's .npz file, or a folder for the model and the bust."""
        is_file = output.suffix.lower() == ".npz"
        if not is_file and output.exists() and not output.is_dir():
            raise InputError(f"{output}: name a folder, or a file that ends in .npz")
        model = output if is_file else output / f"{name}.npz"
        numbered = [model.with_stem(f"{model.stem}-fold{n + 1}") for n in range(folds or 0)]
        bust = output / BUST_FILE if has_bodies and not is_file else None
        if model == bust:
            raise InputError(f"{model}: the bust has this name; rename the recipe")
        return cls(numbered or [model], bust)

    @property
    def paths(self) -> list[Path]:
        return [*self.models, self.bust] if self.bust else self.models

    def check(self, overwrite: bool) -> None:
        for path in self.paths:
            if path.parent.exists():
                check_destination(path, overwrite)


def make_products(plan: Plan, products: Products, overwrite: bool) -> None:
    """Files are written last, so that an interrupted run can be repeated as it was typed."""
    products.models[0].parent.mkdir(parents=True, exist_ok=True)
    renders = plan.renders()
    models = [
        train_model(plan.recipe, plan.training_data(split, renders), plan.cache)
        for split in plan.splits
    ]
    products.check(overwrite)
    for model, path in zip(models, products.models, strict=True):
        model.save(path)
    if products.bust and renders.bodies:
        write_bust(load_bodies(renders.bodies), products.bust)


def score_held_out(plan: Plan, products: Products) -> Evaluation | None:
    """Each held-out sequence, frame by frame, by the model that has not seen its person."""
    evaluations = [
        evaluate_sequences(sequence.path, Estimated(model=path, track=False))
        for split, path in zip(plan.splits, products.models, strict=True)
        for sequence in sequences_of(split.test)
    ]
    scores = [score for evaluation in evaluations for score in evaluation.sequences]
    return replace(evaluations[0], sequences=scores) if evaluations else None
