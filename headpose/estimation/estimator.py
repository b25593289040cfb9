"""One frame to heads, with no memory."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headpose.choices import Method
from headpose.estimation.detection import detect, pose_by
from headpose.estimation.model import ModelSource, load_model
from headpose.geometry import Head, Intrinsics, as_depth_mm
from headpose.geometry.poses import quaternion_of


class Estimator:
    """Finds every head in a depth image. One estimator can serve several threads."""

    def __init__(self, method: Method | str = Method.FULL, model: ModelSource = None) -> None:
        self.method = Method.named(method)
        self.model = load_model(model)

    def estimate(self, depth_mm: ArrayLike, intrinsics: Intrinsics) -> list[Head]:
        """Heads in order of falling confidence, numbered from 1."""
        depth = as_depth_mm(depth_mm, intrinsics)
        found = []
        for detection in detect(self.model, depth, intrinsics):
            pose = pose_by(self.method, self.model, depth, intrinsics, detection)
            if pose is not None:
                found.append((self.model.classifier.confidence(detection.verdict), pose))
        found.sort(key=lambda item: -item[0])
        return [
            Head(number, tuple(pose[:, 3].tolist()), quaternion_of(pose), confidence)
            for number, (confidence, pose) in enumerate(found, 1)
        ]

    def fitted_surfaces(
        self, depth_mm: ArrayLike, intrinsics: Intrinsics
    ) -> list[tuple[NDArray, NDArray[np.int32]]]:
        """Each head's fitted face: vertices (n, 3) in the camera frame, and triangles (m, 3)."""
        surface = self.model.surface
        detections = detect(self.model, as_depth_mm(depth_mm, intrinsics), intrinsics)
        fits = [detection.verdict.fit for detection in detections]
        return [
            ((fit.pose[:, :3] @ surface.shaped(fit.amounts) + fit.pose[:, 3:]).T, surface.triangles)
            for fit in fits
        ]
