"""A population of unposed bodies from `anny`, each in its own head frame.

This is the only module that needs torch. Axes are the head frame's: x to the person's left,
y down, z backwards, in millimetres.
"""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from headpose.errors import import_extra

ANNY_TO_HEAD_AXES = 1000.0 * np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)
NOSE_TO_ORIGIN_MM = 60.0
_FACE_PARTS = {"cheek", "chin", "ear", "eye", "eyebrows", "forehead", "head", "mouth", "nose"}
_BATCH = 50


@dataclass(frozen=True)
class Bodies:
    vertices: NDArray[np.float16]  # (people, vertices, 3)
    joints: NDArray[np.float32]  # (people, bones, 3)
    mean: NDArray[np.float32]  # (vertices, 3)
    triangles: NDArray[np.int32]
    bones: list[str]
    parents: NDArray[np.int32]
    skin_bones: NDArray[np.int32]  # (vertices, influences)
    skin_weights: NDArray[np.float32]
    expression_names: list[str]
    expressions: NDArray[np.float32]  # (expressions, vertices, 3)
    hidden: NDArray[np.bool_]  # vertices inside the mouth and eye sockets

    def share_of(self, *bones: str) -> NDArray[np.float32]:
        """How much each vertex follows the bones whose names begin so."""
        chosen = [index for index, name in enumerate(self.bones) if name.startswith(bones)]
        return (self.skin_weights * np.isin(self.skin_bones, chosen)).sum(axis=1)


def load_bodies(path: Path) -> Bodies:
    """Read our own cache, memory-mapped so that render workers share it."""
    return joblib.load(path, mmap_mode="r")


def make_bodies(count: int, seed: int) -> Bodies:
    torch = import_extra("torch", "train")
    with redirect_stdout(sys.stderr):  # anny's skinning library prints a banner
        anny = import_extra("anny", "train")
        model = anny.Anny(local_changes="default", facial_actions="all", phenotypes="all")
    model = model.to(dtype=torch.float32)
    rng = np.random.default_rng(seed)

    def rest(**settings: NDArray) -> tuple[NDArray, NDArray]:
        tensors = {key: torch.tensor(value, dtype=torch.float32) for key, value in settings.items()}
        with torch.no_grad(), redirect_stdout(sys.stderr):
            output = model(**tensors)
        vertices, joints = output["rest_vertices"].numpy(), output["rest_bone_heads"].numpy()
        return vertices @ ANNY_TO_HEAD_AXES.T, joints @ ANNY_TO_HEAD_AXES.T

    batches = [
        rest(
            phenotype_kwargs=_draw_phenotypes(rng, model.phenotype_labels),
            local_changes_kwargs=_draw_local_changes(rng, model.local_change_labels),
        )
        for _ in range(-(-count // _BATCH))
    ]
    vertices, joints = (np.concatenate(part)[:count] for part in zip(*batches, strict=True))
    actions = list(model.facial_action_labels)
    faces, _ = rest(facial_actions=np.eye(len(actions) + 1, len(actions)))
    hidden = _hidden_vertices(model)
    _move_to_head_frames(vertices, joints, list(model.bone_labels), hidden, rng)
    return Bodies(
        vertices=vertices.astype(np.float16),
        joints=joints,
        mean=vertices.mean(axis=0),
        triangles=model.faces.numpy().astype(np.int32),
        bones=list(model.bone_labels),
        parents=np.array(model.bone_parents, np.int32),
        skin_bones=model.vertex_bone_indices.numpy().astype(np.int32),
        skin_weights=model.vertex_bone_weights.numpy(),
        expression_names=actions,
        expressions=faces[:-1] - faces[-1],
        hidden=hidden,
    )


def _draw_phenotypes(rng: np.random.Generator, labels: list[str]) -> NDArray:
    drawn = {label: rng.beta(2, 2, _BATCH) for label in labels}
    # anny's age runs from 0 (baby) through 1/3 (child) and 2/3 (young adult) to 1 (old).
    is_young = rng.random(_BATCH) < 0.12
    drawn["age"] = np.where(is_young, rng.uniform(0.28, 0.6, _BATCH), rng.uniform(0.6, 1, _BATCH))
    drawn["gender"] = rng.beta(0.6, 0.6, _BATCH)
    drawn["height"] = rng.uniform(0.2, 0.62, _BATCH)
    origins = rng.dirichlet([0.35, 0.4, 0.6], _BATCH).T
    drawn.update(zip(("african", "asian", "caucasian"), origins, strict=True))
    return np.column_stack([drawn[label] for label in labels])


def _draw_local_changes(rng: np.random.Generator, labels: list[str]) -> NDArray:
    drawn: dict[str, NDArray] = {}
    columns = []
    for label in labels:
        both_sides = label.removeprefix("l-").removeprefix("r-")
        part = both_sides.split("-")[0]
        if both_sides.startswith(("head-trans", "head-angle", "neck-trans", "torso-trans")):
            spread = 0.0  # these move the head, which is pose and not shape
        elif both_sides in ("nose-trans-out", "mouth-trans-out"):
            spread = 0.08
        elif both_sides.startswith("head-scale"):
            spread = 0.18
        else:
            spread = 0.35 if part in _FACE_PARTS else 0.2
        shared = drawn.setdefault(both_sides, rng.normal(0, spread, _BATCH))
        columns.append(shared + rng.normal(0, 0.15 * spread, _BATCH))
    return np.clip(np.column_stack(columns), -1, 1)


def _hidden_vertices(model: Any) -> NDArray[np.bool_]:
    segmentation = import_extra("anny.face_segmentation", "train")
    parts = ["mouth_cavity", "tongue"]
    parts += [f"eye_{part}.{side}" for part in ("back", "cavity") for side in "LR"]
    inside = segmentation.get_face_segmentation_mask(model, parts).numpy()
    hidden = np.ones(len(model.template_vertices), bool)
    hidden[model.faces.numpy()[~inside]] = False
    return hidden


def _move_to_head_frames(
    vertices: NDArray, joints: NDArray, bones: list[str], hidden: NDArray, rng: np.random.Generator
) -> None:
    """Vary each face, then align it rigidly to the mean face: that defines its pose.

    The rotation comes from the middle of the face, which neither hair nor jaw disturbs.
    """
    eyes = joints[:, [bones.index("eye.L"), bones.index("eye.R")]].mean(axis=1, keepdims=True)
    # anny's eyes are about 3 mm closer together than an average adult's 63 mm.
    stretch = rng.normal((1.03, 1.0, 0.99), 0.015, (len(vertices), 1, 3))
    for points in (vertices, joints):
        points -= eyes
        points *= stretch
    mean = vertices.mean(axis=0)
    near_eyes = np.linalg.norm(mean, axis=1) < 70
    nose = mean[near_eyes][mean[near_eyes, 2].argmin()]
    mean -= (0, nose[1], nose[2] + NOSE_TO_ORIGIN_MM)
    head = np.flatnonzero(np.linalg.norm(mean, axis=1) < 190)
    on_face = (np.linalg.norm(mean - (0, -15, -35), axis=1) < 85) & (mean[:, 2] < 20) & ~hidden
    face = spread_evenly(mean, np.flatnonzero(on_face), 300)
    in_middle = (np.linalg.norm(mean - (0, -18, -40), axis=1) < 54) & ~hidden
    middle = spread_evenly(mean, np.flatnonzero(in_middle), 300)
    target = mean[middle] - mean[middle].mean(axis=0)
    for body, skeleton in zip(vertices, joints, strict=True):
        body[head] += _smooth_warp(mean[head], rng)
        turn = Rotation.align_vectors(target, body[middle] - body[middle].mean(axis=0))[0]
        centre = body[face].mean(axis=0)
        for points in (body, skeleton):
            points[:] = (points - centre) @ turn.as_matrix().T + mean[face].mean(axis=0)


def _smooth_warp(points: NDArray, rng: np.random.Generator) -> NDArray:
    """A gentle, mirror-symmetric warp: real faces vary in more ways than anny's sliders do."""
    centres = points[rng.integers(len(points), size=6)] + rng.normal(0, 20, (6, 3))
    pushes = rng.normal(0, 1.2, (6, 3))
    centres, pushes = (np.vstack([half, half * (-1, 1, 1)]) for half in (centres, pushes))
    squared = ((points[:, None] - centres) ** 2).sum(axis=2)
    return np.exp(-squared / (2 * 28.0**2)) @ pushes


def spread_evenly(points: NDArray, candidates: NDArray, count: int) -> NDArray[np.intp]:
    """Farthest-point sampling: every prefix of the result covers the candidates evenly."""
    pool = points[candidates]
    distance = np.full(len(pool), np.inf)
    chosen = [int(pool[:, 2].argmin())]
    while len(chosen) < count:
        distance = np.minimum(distance, ((pool - pool[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return candidates[chosen]
