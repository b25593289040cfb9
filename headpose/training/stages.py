"""Runs the training stages in order, keeping each one's result so that a run can resume."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import joblib

from headpose.errors import InputError
from headpose.estimation.classifier import EVIDENCE_SIZE, HeadClassifier
from headpose.estimation.hough import HoughForest
from headpose.estimation.model import Model, load_model
from headpose.estimation.surface import HeadSurface
from headpose.files import atomic_path
from headpose.training.classifier import train_classifier_forests
from headpose.training.confidence import TRIAL_THRESHOLD, calibrate
from headpose.training.examples import Example
from headpose.training.holistic import train_holistic
from headpose.training.hough import refit_votes, sample_patches, train_hough
from headpose.training.progress import bar
from headpose.training.recipe import Recipe
from headpose.training.renders import render_examples
from headpose.training.surface import build_surface
from headpose.training.synthetic.bodies import load_bodies, make_bodies

Made = TypeVar("Made")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    examples: Sequence[Example]
    unseen: Sequence[Example]  # other people, for the threshold and the confidence
    bodies: Path | None  # without them, the model takes the shipped head surface
    key: str  # changes whenever the data does


def kept(path: Path, make: Callable[[], Made]) -> Made:
    """What an earlier run left at `path`, or else a new result, saved there."""
    if path.exists():
        try:
            return joblib.load(path)
        except Exception as error:  # unpickling damaged bytes can raise anything
            raise InputError(f"{path}: this cache file cannot be read; delete it") from error
    result = make()
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as partial:
        joblib.dump(result, partial)
    return result


def rendered_data(recipe: Recipe, cache: Path) -> TrainingData:
    renders, seed = recipe.renders, recipe.seed
    bodies = cache / f"renders-{renders.bodies}-{seed}" / "bodies.joblib"
    if not bodies.exists():
        with bar("Making bodies", 1):
            kept(bodies, lambda: make_bodies(renders.bodies, seed))
    with bar("Rendering", renders.scenes + renders.unseen_scenes) as advance:
        examples, unseen = (
            render_examples(bodies, count, seed, unseen=is_unseen, jobs=-1, advance=advance)
            for count, is_unseen in ((renders.scenes, False), (renders.unseen_scenes, True))
        )
    return TrainingData(examples, unseen, bodies, joblib.hash((renders.model_dump(), seed)))


def train_model(recipe: Recipe, data: TrainingData, cache: Path) -> Model:
    def stage(name: str, sections: set[str], make: Callable[[], Made]) -> Made:
        key = joblib.hash((data.key, recipe.model_dump_json(include={"seed", *sections})))
        path = cache / f"{name}-{key}.joblib"
        if path.exists():
            logger.info("Reusing the finished %s stage.", name)
        return kept(path, make)

    def make_surface() -> HeadSurface:
        if data.bodies is None:
            return load_model().surface
        return build_surface(load_bodies(data.bodies), recipe.surface, seed)

    def make_hough() -> HoughForest:
        forest = train_hough(sample_patches(examples, recipe.hough, seed), recipe.hough, seed)
        stiffness = recipe.hough.refit_stiffness
        return forest if stiffness is None else refit_votes(forest, examples, stiffness)

    examples, seed = data.examples, recipe.seed
    regressors = {"surface", "offset", "orientation", "refinements"}
    surface = stage("surface", {"surface"}, make_surface)
    hough = stage("hough", {"hough"}, make_hough)
    holistic = stage(
        "holistic", regressors, lambda: train_holistic(examples, recipe, surface, seed)
    )
    outline, face = stage(
        "classifier",
        {*regressors, "hough", "classifier"},
        lambda: train_classifier_forests(
            examples, hough, holistic, surface, recipe.classifier, seed
        ),
    )
    classifier = HeadClassifier(outline, face, TRIAL_THRESHOLD, (0.0,) * EVIDENCE_SIZE)
    model = Model(hough, holistic, classifier, surface)
    rate = recipe.classifier.false_heads_per_scene
    return replace(model, classifier=calibrate(model, data.unseen, rate))
