"""Settles what a run trains and tests on, and refuses one that cannot finish, before it starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import joblib
from platformdirs import user_cache_path

from headpose.errors import InputError
from headpose.training.memory import check_memory, needed_bytes
from headpose.training.recipe import Recipe
from headpose.training.recorded import LazyExamples, StoredFrame, fingerprint, index_frames
from headpose.training.splits import (
    Split,
    absent,
    balanced,
    hold_out,
    k_folds,
    sequence_name,
    sequences_of,
)
from headpose.training.stages import TrainingData, rendered_data

_MOST_CALIBRATION_EXAMPLES = 3000
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # with the number of renders that this run uses
    splits: list[Split]  # one for each model; the training frames are balanced
    cache: Path

    def renders(self) -> TrainingData:
        if self.recipe.renders.scenes:
            return rendered_data(self.recipe, self.cache)
        return TrainingData([], [], None, "")

    def training_data(self, split: Split, renders: TrainingData) -> TrainingData:
        """Without unseen renders, the threshold is set on training frames, never on test frames."""
        examples = LazyExamples([*split.training, *renders.examples])
        unseen = renders.unseen or examples[:: -(-len(examples) // _MOST_CALIBRATION_EXAMPLES)]
        key = renders.key
        if split.training:
            key = joblib.hash((key, fingerprint(split.training)))
        return TrainingData(examples, unseen, renders.bodies, key)


def make_plan(
    recipe: Recipe,
    data: Path | None,
    renders: int | None,
    held_out: str | None,
    folds: int | None,
    cache: Path | None,
    max_memory_gb: float | None,
) -> Plan:
    """The arguments are the command line's. Logs the plan."""
    if data is None and (held_out is not None or folds):
        raise InputError("--hold-out and --folds divide recorded sequences, so they need --data")
    if held_out is not None and folds:
        raise InputError("give --hold-out or --folds, not both")
    if renders is None:
        renders = 0 if data else recipe.renders.scenes
    if not (data or renders):
        raise InputError("nothing to train on: give --data, or a number of --renders")
    cache = cache or user_cache_path("headpose", False, version("headpose-depth"))
    if cache.exists() and not cache.is_dir():
        raise InputError(f"{cache}: the cache must be a folder")
    recipe = recipe.model_copy(
        update={"renders": recipe.renders.model_copy(update={"scenes": renders})}
    )

    splits = _divide(index_frames(data), recipe, held_out, folds) if data else [Split([], [])]
    plan = Plan(
        recipe,
        [Split(balanced(each.training, recipe.data, recipe.seed), each.test) for each in splits],
        cache,
    )
    if not renders and not plan.splits[0].training:
        raise InputError(f"{data}: every sequence is held out, so none is left to train on")
    needed = max(
        needed_bytes(recipe, [frame.intrinsics for frame in split.training], renders)
        for split in plan.splits
    )
    memory = check_memory(needed, max_memory_gb)
    for number, (whole, split) in enumerate(zip(splits, plan.splits, strict=True), 1):
        logger.info("%s%s", f"Fold {number}. " if folds else "", _describe(whole, split, renders))
    logger.info("%s Finished steps are kept in %s", memory, cache)
    return plan


def _divide(
    frames: list[StoredFrame], recipe: Recipe, held_out: str | None, folds: int | None
) -> list[Split]:
    if folds:
        return k_folds(frames, folds, recipe.data)
    names: Sequence[int | str] = recipe.data.held_out
    if held_out is not None:
        names = [name.strip() for name in held_out.split(",") if name.strip()]
        if held_out.strip().lower() == "none":
            names = []
    if missing := ", ".join(absent(names, frames)):
        if held_out is not None:
            raise InputError(f"--hold-out: the data has no labelled sequence {missing}")
        logger.warning("The recipe holds out sequence %s, which the data lacks.", missing)
    return [hold_out(frames, names, recipe.data)]


def _describe(whole: Split, split: Split, renders: int) -> str:
    def names(frames: list[StoredFrame]) -> str:
        return ", ".join(map(sequence_name, sequences_of(frames)))

    sources = [f"{renders:,} renders"] * (renders > 0)
    if split.training:
        count = f"{len(split.training):,} of the {len(whole.training):,} frames"
        sources.append(f"{count} of sequences {names(whole.training)}")
    words = f"Training on {' and '.join(sources)}."
    if split.test:
        words += f" Holding out the {len(split.test):,} frames of sequences {names(split.test)}."
    return words
