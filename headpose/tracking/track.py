"""One person, followed from frame to frame."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.classifier import Verdict
from headpose.estimation.detection import Detection
from headpose.estimation.fit import ALL, Schedule, fit_surface
from headpose.estimation.model import Model
from headpose.geometry import Head
from headpose.geometry.poses import Poses, quaternion_of
from headpose.tracking.shape import PersonShape
from headpose.tracking.smoothing import PoseSmoother

# Scores as shares of the threshold: a head that was certain may briefly fall to the lenient one.
_CERTAIN, _LENIENCE, _LENIENT_FOR_S = 1.2, 0.8, 0.7
# A fit that suddenly agrees this much less than it used to has slipped, or is being covered.
_SLIPPED = 0.8
_COASTS_FOR_S = 0.8


class Track:
    def __init__(self, number: int, model: Model, found: Detection, now: float) -> None:
        self.id = number
        self._model = model
        free = model.surface.expression_count
        steps = np.array([(200, 0, 13), (200, 0, 8), (300, 0, 6), (500, free, 4.5), (ALL, free, 4)])
        self._schedule = Schedule(steps, 20.0)
        self.forget_shape()
        self.restart(found, now)

    def forget_shape(self) -> None:
        self._shape = PersonShape(self._model.surface)

    @property
    def pose(self) -> Poses:
        return self.found.verdict.fit.pose

    def restart(self, found: Detection, now: float) -> None:
        """Begin again from a detection, keeping nothing of the earlier motion."""
        self.found = found
        self.seen_at, self._certain_at = now, -inf
        self._velocity = np.zeros(3)
        self._usual_agreement = found.verdict.fit.agreement
        self._smoother: PoseSmoother | None = None
        self._published_at = now

    def expected_position(self, now: float) -> NDArray:
        return self.pose[:, 3] + self._velocity * min(now - self.seen_at, _COASTS_FOR_S)

    def fit(self, depth_mm: NDArray[np.uint16], pinhole: tuple, start: Poses) -> Verdict:
        """Fit this person's own shape from a starting pose."""
        model = self._model
        fit = fit_surface(
            model.surface, depth_mm, pinhole, start, self._schedule, self._shape.points
        )
        return model.classifier.judge(depth_mm, pinhole, fit)

    def is_in_doubt(self, verdict: Verdict) -> bool:
        return verdict.score < self._model.classifier.threshold or self._has_slipped(verdict)

    def _has_slipped(self, verdict: Verdict) -> bool:
        return verdict.fit.agreement < _SLIPPED * self._usual_agreement

    def accept(self, verdict: Verdict, now: float) -> bool:
        """Move to the verdict's pose, unless it is no longer this head."""
        margin = verdict.score / self._model.classifier.threshold
        if margin >= _CERTAIN:
            self._certain_at = now
        is_excused = now - self._certain_at < _LENIENT_FOR_S and not self._has_slipped(verdict)
        if margin < (_LENIENCE if is_excused else 1):
            return False
        position = verdict.fit.pose[:, 3]
        if now > self.seen_at:
            self._velocity += 0.6 * (
                (position - self.pose[:, 3]) / (now - self.seen_at) - self._velocity
            )
        self._usual_agreement += 0.3 * (verdict.fit.agreement - self._usual_agreement)
        self.found, self.seen_at = Detection(verdict, position), now
        return True

    def learn(self, depth_mm: NDArray[np.uint16], pinhole: tuple) -> None:
        if self.found.verdict.score >= self._model.classifier.threshold:
            self._shape.observe(depth_mm, pinhole, self.pose)

    def publish(self, pose: Poses, smoothing: float) -> Head:
        position, quaternion = tuple(pose[:, 3].tolist()), quaternion_of(pose)
        if self._smoother is None:
            self._smoother = PoseSmoother(position, quaternion)
        else:
            elapsed = self.seen_at - self._published_at
            position, quaternion = self._smoother.update(position, quaternion, elapsed, smoothing)
        self._published_at = self.seen_at
        confidence = self._model.classifier.confidence(self.found.verdict)
        return Head(self.id, position, quaternion, confidence)
