"""Needs the `train` extra."""

import json

import numpy as np
import pytest
from support.biwi_people import without_torch

from headpose.estimation.model import load_model


@pytest.fixture(scope="module")
def made(cli, cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    result = cli("train", "--recipe", "tiny", "--cache", cache, cwd=folder, timeout=1200)
    assert result.returncode == 0, result.stderr
    return folder / "trained"


def test_renders_give_a_model_and_a_bust(made):
    assert sorted(path.name for path in made.iterdir()) == ["bust.npz", "tiny.npz"]
    assert load_model(made / "tiny.npz").surface.points.shape == (3, 400)
    with np.load(made / "bust.npz") as bust:
        assert bust["triangles"].max() == len(bust["vertices"]) - 1


def test_cached_renders_mix_with_recorded_frames(made, biwi, cache):
    """Frames of the tested bust must help, if they are really trained on."""
    arguments = "compare", "--recipe", "tiny", "--cache", cache, "--seeds", 1, "--json"
    test = biwi / "hpdb/01"
    alone = without_torch(*arguments, "--test", test)
    mixed = without_torch(*arguments, "--test", test, "--data", biwi / "hpdb/21", "--renders", 200)
    assert "Training on 200 renders and " in mixed.stderr
    alone, mixed = (json.loads(result.stdout)["tests"] for result in (alone, mixed))
    assert list(mixed) == ["unseen renders", str(test)]
    assert mixed[str(test)]["HF"]["angle_deg"]["mean"] < alone[str(test)]["HF"]["angle_deg"]["mean"]
