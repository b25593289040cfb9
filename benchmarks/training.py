"""Training at Biwi's full size: peak memory against the estimate, and the thesis recipe's time.

python benchmarks/training.py [BIWI_FOLDER]; without one, 100 rendered frames are linked into 24
sequences of 625. Exits with status 1 if the memory estimate is too low, or twice too high.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from commands import BIWI_SEQUENCE_FRAMES, BIWI_SEQUENCES, lengthen, run_command, write_sample

from headpose.training.hough import sample_patches, train_hough
from headpose.training.memory import needed_bytes
from headpose.training.plan import Plan, make_plan
from headpose.training.recipe import load_recipe

FEW_TESTS, MORE_TESTS = 16, 160


def linked_biwi(scratch: Path) -> Path:
    sample = write_sample(scratch / "sample")
    for number in range(1, BIWI_SEQUENCES + 1):
        lengthen(sample, scratch / "hpdb" / f"{number:02d}", BIWI_SEQUENCE_FRAMES)
    return scratch / "hpdb"


def short_recipe(scratch: Path) -> Path:
    """The thesis recipe with few tests in a Hough node, which changes time and hardly memory."""
    text = (files("headpose_models") / "recipes" / "thesis.toml").read_text(encoding="utf-8")
    path = scratch / "short.toml"
    path.write_text(text.replace("n_tests = 20000", f"n_tests = {FEW_TESTS}"), encoding="utf-8")
    return path


def hough_hours(plan: Plan) -> float:
    """One tree at two small numbers of tests, extrapolated to the thesis's trees and tests."""
    recipe = load_recipe("thesis").hough
    patches = sample_patches(plan.training_data(plan.splits[0], plan.renders()).examples, recipe, 0)

    def seconds(tests: int) -> float:
        start = time.process_time()
        train_hough(patches, recipe, 0, replace(recipe.forest, n_trees=1, n_tests=tests))
        return time.process_time() - start

    few, more = seconds(FEW_TESTS), seconds(MORE_TESTS)
    print(f"One tree: {few:.1f} CPU s at {FEW_TESTS} tests a node, {more:.1f} at {MORE_TESTS}")
    a_test = (more - few) / (MORE_TESTS - FEW_TESTS)
    return recipe.forest.n_trees * (few + a_test * (recipe.forest.n_tests - FEW_TESTS)) / 3600


def measure(data: Path, scratch: Path) -> bool:
    path, cache = short_recipe(scratch), scratch / "cache"
    usage = run_command(
        "train", "--recipe", path, "--data", data, "--cache", cache, "--output", scratch / "m.npz"
    )
    unset = dict.fromkeys(("renders", "held_out", "folds", "max_memory_gb"))
    plan = make_plan(load_recipe(str(path)), data=data, cache=cache, **unset)
    frames = plan.splits[0].training
    estimate_mb = needed_bytes(plan.recipe, [frame.intrinsics for frame in frames], 0) / 1e6
    print(f"{len(frames):,} frames, {FEW_TESTS} tests a node: {usage.cpu_seconds:.0f} CPU s")
    print(f"Peak memory {usage.peak_mb:,.0f} MB, estimated {estimate_mb:,.0f} MB", flush=True)
    print(f"The thesis's Hough forest: about {hough_hours(plan):.1f} CPU hours")
    return usage.peak_mb <= estimate_mb <= 2 * usage.peak_mb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        return int(not measure(data or linked_biwi(Path(scratch)), Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
