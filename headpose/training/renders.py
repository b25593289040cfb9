"""Renders scenes in chunks and keeps them on disk, so that an interrupted run carries on."""

from collections.abc import Callable
from pathlib import Path

import cv2
import joblib
import numpy as np

from headpose.files import atomic_path
from headpose.training.examples import Example, TrueHead
from headpose.training.head_frame import published_pose
from headpose.training.synthetic.bodies import load_bodies
from headpose.training.synthetic.scenes import SceneMaker

CHUNK = 500
EMPTY_SHARE = 0.3
# The last tenth of the bodies appears only in unseen renders.
_TRAINING_BODY_SHARE = 0.9


def render_examples(
    bodies: Path, count: int, seed: int, *, unseen: bool, jobs: int, advance: Callable[[int], None]
) -> list[Example]:
    """Examples whose pixels are memory-mapped from files beside `bodies`."""
    sizes = [min(CHUNK, count - start) for start in range(0, count, CHUNK)]
    kind = "unseen" if unseen else "training"
    paths = [
        bodies.with_name(f"{kind}-{seed}-{index:04d}-{size}.joblib")
        for index, size in enumerate(sizes)
    ]
    tasks = [
        joblib.delayed(_render_chunk)(bodies, path, size, (seed, unseen, index))
        for index, (path, size) in enumerate(zip(paths, sizes, strict=True))
        if not path.exists()
    ]
    advance(sum(size for path, size in zip(paths, sizes, strict=True) if path.exists()))
    for size in joblib.Parallel(n_jobs=jobs, return_as="generator_unordered")(tasks):
        advance(size)
    return [example for path in paths for example in _load_chunk(path)]


def _render_chunk(bodies_path: Path, path: Path, size: int, key: tuple[int, bool, int]) -> int:
    cv2.setNumThreads(1)
    bodies = load_bodies(bodies_path)
    everyone = range(len(bodies.vertices))
    split = int(len(everyone) * _TRAINING_BODY_SHARE)
    identities = everyone[split:] if key[1] else everyone[:split]
    maker = SceneMaker(bodies, identities, np.random.default_rng(key))
    scenes = [maker.draw(EMPTY_SHARE) for _ in range(size)]
    truths = [
        (
            scene.intrinsics,
            [(h.rotation.tolist(), h.position.tolist(), h.visible) for h in scene.heads],
        )
        for scene in scenes
    ]
    with atomic_path(path) as partial:
        joblib.dump((np.stack([scene.depth_mm for scene in scenes]), truths), partial)
    return size


def _load_chunk(path: Path) -> list[Example]:
    depths, truths = joblib.load(path, mmap_mode="c")
    examples = []
    for depth, (intrinsics, poses) in zip(np.asarray(depths), truths, strict=True):
        heads = [TrueHead(*published_pose(np.array(r), np.array(t)), seen) for r, t, seen in poses]
        examples.append(Example(depth, intrinsics, heads))
    return examples
