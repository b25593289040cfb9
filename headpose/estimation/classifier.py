"""Decides whether a candidate is a head, and how likely its pose is to be right."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot, tanh

import numpy as np
from numpy.typing import NDArray

from headpose.estimation.arrays import Arrays, checked, nested, part
from headpose.estimation.fit import Fit
from headpose.estimation.windows import WindowForest
from headpose.geometry.poses import ray_poses

EVIDENCE_SIZE = 6


@dataclass(frozen=True)
class Verdict:
    outline: float  # 0 to 1: how like a head it looks from the camera
    face: float  # 0 to 1: how like a face it looks at the fitted pose
    fit: Fit

    @property
    def score(self) -> float:
        """A geometric mean, so that no one sign can make up for the lack of another."""
        return max(self.outline * self.face**2 * self.fit.agreement, 0.0) ** 0.25

    @property
    def evidence(self) -> tuple[float, ...]:
        """What the confidence is worked out from."""
        (_, _, a, x), (_, _, b, y), (_, _, c, z) = self.fit.pose.tolist()
        distance = hypot(x, y, z) + 1e-9
        facing = (a * x + b * y + c * z) / distance
        return 1.0, self.outline, self.face, self.fit.agreement, distance / 1000, facing


@dataclass(frozen=True)
class HeadClassifier:
    outline: WindowForest
    face: WindowForest
    threshold: float  # the least score of a head
    confidence_weights: tuple[float, ...]

    def judge(self, depth_mm: NDArray[np.uint16], pinhole: tuple, fit: Fit) -> Verdict:
        facing_camera = ray_poses(fit.pose[None, :, 3].copy())
        outline = self.outline.predict(depth_mm, pinhole, facing_camera).item()
        return Verdict(outline, self.face.predict(depth_mm, pinhole, fit.pose[None]).item(), fit)

    def accepts(self, verdict: Verdict) -> bool:
        """Whether it is a head, with a pose no more likely wrong than right."""
        return verdict.score >= self.threshold and self.confidence(verdict) >= 0.5

    def confidence(self, verdict: Verdict) -> float:
        """The chance that the pose is within 20 mm and 10 degrees, as measured on renders."""
        terms = zip(self.confidence_weights, verdict.evidence, strict=True)
        return 0.5 + 0.5 * tanh(sum(weight * value for weight, value in terms) / 2)

    def to_arrays(self) -> Arrays:
        return {
            **nested("outline", self.outline.to_arrays()),
            **nested("face", self.face.to_arrays()),
            "threshold": np.array([self.threshold], np.float32),
            "confidence_weights": np.array(self.confidence_weights, np.float32),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "HeadClassifier":
        threshold = checked(arrays, "threshold", np.float32, (1,)).item()
        if not 0 < threshold <= 1:
            raise ValueError(f"the classifier's threshold is {threshold:g}, not between 0 and 1")
        return cls(
            WindowForest.from_arrays(part("outline", arrays), 1),
            WindowForest.from_arrays(part("face", arrays), 1),
            threshold,
            tuple(checked(arrays, "confidence_weights", np.float32, (EVIDENCE_SIZE,)).tolist()),
        )
