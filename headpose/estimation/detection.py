"""Finds the heads in one frame. Each stage is dearer than the last, and sees fewer candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import dist

import numpy as np
from numpy.typing import NDArray

from headpose.choices import Method
from headpose.estimation.classifier import Verdict
from headpose.estimation.fit import fit_surface
from headpose.estimation.model import Model
from headpose.geometry import Intrinsics
from headpose.geometry.poses import Poses

MOST_CANDIDATES = 32
# Two heads' centres cannot be closer than this.
HEAD_WIDTH_MM = 130.0
# Candidates go on to the next stage with these shares of the threshold that a head must reach.
OUTLINE_GATE, FACE_GATE = 0.35, 0.25


@dataclass(frozen=True)
class Detection:
    verdict: Verdict
    start: NDArray  # the position that it was looked for at


def detect(
    model: Model, depth_mm: NDArray[np.uint16], intrinsics: Intrinsics, known: Sequence[Poses] = ()
) -> list[Detection]:
    """Heads other than the `known` ones."""
    positions = model.hough.search(model.hough.reduce(depth_mm, intrinsics), MOST_CANDIDATES)
    return examine(model, depth_mm, intrinsics.pinhole, positions, known)


def examine(
    model: Model,
    depth_mm: NDArray[np.uint16],
    pinhole: tuple,
    positions: NDArray,
    known: Sequence[Poses],
) -> list[Detection]:
    """The heads about candidate positions (n, 3), other than the `known` ones."""
    classifier = model.classifier
    centred = model.holistic.centre(depth_mm, pinhole, positions)
    outlines = classifier.outline.predict(depth_mm, pinhole, centred)[:, 0].tolist()
    taken, detections = list(known), []
    for index in sorted(range(len(outlines)), key=outlines.__getitem__, reverse=True):
        if outlines[index] < OUTLINE_GATE * classifier.threshold:
            break
        if is_taken(centred[index], taken):
            continue
        posed = model.holistic.orient(depth_mm, pinhole, centred[index : index + 1])
        if (
            classifier.face.predict(depth_mm, pinhole, posed).item()
            < FACE_GATE * classifier.threshold
        ):
            continue
        fit = fit_surface(model.surface, depth_mm, pinhole, posed[0])
        verdict = classifier.judge(depth_mm, pinhole, fit)
        if verdict.score >= classifier.threshold and not is_taken(fit.pose, taken):
            taken.append(fit.pose)
            detections.append(Detection(verdict, positions[index]))
    return detections


def is_taken(pose: Poses, others: Sequence[Poses]) -> bool:
    return any(dist(pose[:, 3].tolist(), other[:, 3].tolist()) < HEAD_WIDTH_MM for other in others)


def pose_by(
    method: Method,
    model: Model,
    depth_mm: NDArray[np.uint16],
    intrinsics: Intrinsics,
    found: Detection,
) -> Poses | None:
    """The pose that a method gives for a detected head."""
    if method == Method.HOUGH:
        return model.hough.locate(model.hough.reduce(depth_mm, intrinsics), found.start)
    if method == Method.HOLISTIC:
        centred = model.holistic.centre(depth_mm, intrinsics.pinhole, np.array([found.start]))
        return model.holistic.orient(depth_mm, intrinsics.pinhole, centred)[0]
    return found.verdict.fit.pose
