"""Trains and scores every variant with every seed. Finished forests and scores are kept."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from headpose.comparison import Detector, methods
from headpose.comparison.benches import (
    HELD_OUT,
    Bench,
    folder_bench,
    recorded_bench,
    rendered_bench,
)
from headpose.comparison.figures import DEFAULT_METHOD, PUBLISHED, over_seeds
from headpose.comparison.methods import PoseOf
from headpose.comparison.variants import Variants
from headpose.errors import InputError
from headpose.estimation.holistic import HolisticForests
from headpose.estimation.hough import HoughForest
from headpose.estimation.model import Model
from headpose.evaluation import Errors
from headpose.forest import ForestSettings
from headpose.training.holistic import train_holistic
from headpose.training.hough import PatchSet, sample_patches, train_hough
from headpose.training.plan import Plan
from headpose.training.recipe import Recipe
from headpose.training.stages import Made, TrainingData, kept

COMPARISON_VERSION = 1


@dataclass(frozen=True)
class _Trial:
    """One seed on one split. Its Hough variants share their patches."""

    plan: Plan
    data: TrainingData
    seed: int
    model: Model

    def scores(
        self, variants: Variants, detector: Detector, benches: Sequence[Bench]
    ) -> Iterator[tuple[str, Bench, Errors]]:
        rows: dict[str, tuple[object, Callable[[], PoseOf]]] = {}
        finder = variants.finder if detector == Detector.HOUGH else None
        for name, settings in variants.hough.items():
            rows[name] = self._hough_key(settings), partial(self._hough_method, settings)
        for name, recipe in variants.holistic.items():
            key = _holistic_key(recipe), finder and self._hough_key(finder)
            rows[name] = key, partial(self._holistic_method, recipe, finder)
        for name, (identity, make) in rows.items():
            for bench in benches:
                score = partial(_score, bench, f"{name}, seed {self.seed}", make)
                yield name, bench, self._kept("scores", (identity, bench.key), score)

    def _hough_method(self, settings: ForestSettings) -> PoseOf:
        return methods.hough_method(self._hough(settings))

    def _holistic_method(self, recipe: Recipe, finder: ForestSettings | None) -> PoseOf:
        def train() -> HolisticForests:
            vars(self).pop("_patches", None)  # they can fill most of the memory
            return train_holistic(self.data.examples, recipe, self.model.surface, self.seed)

        if finder is None:
            detect = methods.simulated_detector(self.seed)
        else:
            detect = methods.hough_detector(self._hough(finder))
        return methods.holistic_method(self._kept("holistic", _holistic_key(recipe), train), detect)

    def _hough(self, settings: ForestSettings) -> HoughForest:
        def train() -> HoughForest:
            return train_hough(self._patches, self.plan.recipe.hough, self.seed, settings)

        return self._kept("hough", self._hough_key(settings), train)

    @cached_property
    def _patches(self) -> PatchSet:
        return sample_patches(self.data.examples, self.plan.recipe.hough, self.seed)

    def _hough_key(self, settings: ForestSettings) -> object:
        sampling = self.plan.recipe.hough.model_dump(exclude={"forest", "refit_stiffness"})
        return sampling, asdict(settings)

    def _kept(self, kind: str, identity: object, make: Callable[[], Made]) -> Made:
        key = joblib.hash(repr((self.data.key, self.seed, identity)))
        return kept(self.plan.cache / "comparison" / f"{kind}-{key}.joblib", make)


def _holistic_key(recipe: Recipe) -> object:
    return recipe.offset.model_dump(), recipe.orientation.model_dump()


def _score(bench: Bench, title: str, make: Callable[[], PoseOf]) -> Errors:
    return bench.errors(title, make())


def run_comparison(
    plan: Plan,
    variants: Variants,
    test_folders: Sequence[Path],
    seed_count: int,
    detector: Detector,
    model: Model,
) -> dict[str, Any]:
    """The object that `compare --json` prints. Each seed's errors are pooled over the folds."""
    shared = [folder_bench(path, plan) for path in dict.fromkeys(test_folders)]
    renders = plan.renders()
    if (unseen := rendered_bench(renders)).examples:
        shared.insert(0, unseen)
    if not shared and not plan.splits[0].test:
        raise InputError("nothing to test on: give --hold-out, --folds or --test")
    seeds = range(plan.recipe.seed, plan.recipe.seed + seed_count)

    # By bench, method and seed: each fold's errors.
    found: dict[str, dict[str, dict[int, list[Errors]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    for split in plan.splits:
        benches = [recorded_bench(HELD_OUT, split.test), *shared] if split.test else shared
        data = plan.training_data(split, renders)
        for seed in seeds:
            trial = _Trial(plan, data, seed, model)
            for name, bench, errors in trial.scores(variants, detector, benches):
                found[bench.name][name][seed].append(errors)
        for bench in benches:
            errors = bench.errors("the default method", methods.default_method(model))
            found[bench.name][DEFAULT_METHOD][seeds[0]].append(errors)

    return {
        "version": COMPARISON_VERSION,
        "mode": "frame by frame",
        "detector": str(detector),
        "seeds": list(seeds),
        "folds": len(plan.splits),
        "tests": {
            bench: {name: over_seeds([*map(_pooled, runs.values())]) for name, runs in rows.items()}
            for bench, rows in found.items()
        },
        "published": PUBLISHED if PUBLISHED.keys() <= {*variants.hough, *variants.holistic} else {},
    }


def _pooled(folds: list[Errors]) -> Errors:
    return {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}
