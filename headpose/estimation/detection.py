"""Finds the heads in one frame. Each stage is dearer than the last, and sees fewer candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import dist
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from headpose.choices import Method
from headpose.estimation.classifier import Verdict
from headpose.estimation.fit import fit_surface
from headpose.estimation.model import Model
from headpose.geometry import Intrinsics
from headpose.geometry.poses import Poses

MOST_CANDIDATES = 20
# Two heads' centres cannot be closer than this.
HEAD_WIDTH_MM = 130.0
# Candidates go on to the next stage with these shares of the threshold that a head must reach.
_OUTLINE_GATE, _FIT_GATE = 0.4, 0.72
# A good outline with a poor face is often a head whose pose went wrong, so it gets more starts.
_RETRY_GATE, _MOST_RETRIES = 0.45, 2
_AROUND_MM = 45.0 * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 1, 1), (0, -1, -1)])


@dataclass(frozen=True)
class Detection:
    verdict: Verdict
    start: NDArray  # the position that it was looked for at
    holistic_pose: Poses | None = None


def detect(
    model: Model, depth_mm: NDArray[np.uint16], intrinsics: Intrinsics, known: Sequence[Poses] = ()
) -> list[Detection]:
    """Heads other than the `known` ones."""
    positions = model.hough.search(model.hough.reduce(depth_mm, intrinsics), MOST_CANDIDATES)
    classifier, pinhole = model.classifier, intrinsics.pinhole
    centred = model.holistic.centre(depth_mm, pinhole, positions)
    outlines = classifier.outline.predict(depth_mm, pinhole, centred)[:, 0].tolist()
    taken, detections, retries = list(known), [], _MOST_RETRIES
    for index in sorted(range(len(outlines)), key=outlines.__getitem__, reverse=True):
        if outlines[index] < _OUTLINE_GATE * classifier.threshold:
            break
        if is_taken(centred[index], taken):
            continue
        posed, face = _likeliest_pose(model, depth_mm, pinhole, centred[index : index + 1])
        if retries and face < classifier.threshold <= outlines[index] / _RETRY_GATE:
            retries -= 1
            around = model.holistic.centre(depth_mm, pinhole, centred[index, :, 3] + _AROUND_MM)
            posed, face = max(
                (posed, face), _likeliest_pose(model, depth_mm, pinhole, around), key=itemgetter(1)
            )
        if outlines[index] * face**2 < (_FIT_GATE * classifier.threshold) ** 3:
            continue
        fit = fit_surface(model.surface, depth_mm, pinhole, posed)
        verdict = classifier.judge(depth_mm, pinhole, fit)
        if classifier.accepts(verdict) and not is_taken(fit.pose, taken):
            taken.append(fit.pose)
            detections.append(Detection(verdict, positions[index], posed))
    return detections


def _likeliest_pose(
    model: Model, depth_mm: NDArray[np.uint16], pinhole: tuple, centred: Poses
) -> tuple[Poses, float]:
    """Of the holistic poses from these starts, the most like a face, and its score."""
    posed = model.holistic.orient(depth_mm, pinhole, centred)
    faces = model.classifier.face.predict(depth_mm, pinhole, posed)[:, 0]
    return posed[faces.argmax()], float(faces.max())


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
        if found.holistic_pose is not None:
            return found.holistic_pose
        centred = model.holistic.centre(depth_mm, intrinsics.pinhole, np.array([found.start]))
        return model.holistic.orient(depth_mm, intrinsics.pinhole, centred)[0]
    return found.verdict.fit.pose
