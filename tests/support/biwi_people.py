"""Rendered people in Biwi's layout, and a command line that cannot import torch."""

import subprocess
import sys
from importlib.resources import files

import numpy as np
from scipy.spatial.transform import Rotation
from support.biwi_sequences import CAMERA, depth_file

from headpose.rendering import render_person
from headpose.sources.biwi import write_calibration, write_depth, write_pose

TINY_RECIPE = (files("headpose_models") / "recipes" / "tiny.toml").read_text(encoding="utf-8")

_WITHOUT_TORCH = """
import sys

class Blocker:
    def find_spec(self, name, *_):
        if name in ("torch", "anny"):
            raise ModuleNotFoundError(f"No module named {name!r}")

sys.meta_path.insert(0, Blocker())
from headpose.cli.app import main
main()
"""


def command(*arguments):
    return [sys.executable, "-c", _WITHOUT_TORCH, *map(str, arguments)]


def without_torch(*arguments, **options):
    return subprocess.run(
        command(*arguments), capture_output=True, encoding="utf-8", timeout=900, **options
    )


def write_person(folder, frames, seed):
    """Unrelated poses about a metre away, with no background."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    write_calibration(folder / "depth.cal", CAMERA)
    for number in range(frames):
        angles = np.clip(rng.normal(0, (25, 15, 6)), -60, 60)
        rotation = Rotation.from_euler("YXZ", angles, degrees=True).as_matrix()
        position = rng.normal((0, -20, 950), (50, 25, 50))
        write_depth(depth_file(folder, number), render_person(CAMERA, rotation, position))
        write_pose(folder / f"frame_{number:05d}_pose.txt", rotation, position)


def write_biwi(root):
    """Three people; 02 and 21 are one person, as in Biwi."""
    for name, frames in {"01": 20, "02": 30, "12": 40, "21": 50}.items():
        write_person(root / "hpdb" / name, frames, int(name))
    return root


def edited_recipe(path, *changes):
    text = TINY_RECIPE
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    path.write_text(text, encoding="utf-8")
    return path


def error_line(result):
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("error: ")
    return result.stderr.splitlines()[-1]
