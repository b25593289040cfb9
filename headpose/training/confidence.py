"""Sets the classifier's threshold and confidence on examples that no forest has seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from headpose.estimation.classifier import EVIDENCE_SIZE, HeadClassifier
from headpose.estimation.detection import detect
from headpose.estimation.model import Model
from headpose.training.classifier import NOT_HEAD, errors_from, outline_labels
from headpose.training.examples import Example
from headpose.training.progress import tracked

# Low enough to let through the false heads that the threshold is then set above.
TRIAL_THRESHOLD = 0.2
# A candidate that the forests call less likely a head than not is never one.
_LEAST_THRESHOLD = 0.5
_RIGHT_MM, _RIGHT_DEG = 20.0, 10.0


def calibrate(model: Model, unseen: Sequence[Example], false_per_scene: float) -> HeadClassifier:
    trial = replace(model, classifier=replace(model.classifier, threshold=TRIAL_THRESHOLD))
    false_scores, evidence, is_right = [], [], []
    for example in tracked("Setting the threshold", unseen):
        for found in detect(trial, example.depth_mm, example.intrinsics):
            pose = found.verdict.fit.pose[None]
            if outline_labels(pose, example.heads)[0] == NOT_HEAD:
                false_scores.append(found.verdict.score)
            errors = [errors_from(head, pose) for head in example.heads]
            is_right.append(any(mm[0] < _RIGHT_MM and deg[0] < _RIGHT_DEG for mm, deg in errors))
            evidence.append(found.verdict.evidence)
    tolerated = int(false_per_scene * len(unseen))
    threshold = max([_LEAST_THRESHOLD, *sorted(false_scores, reverse=True)[tolerated:]])
    # Two certain cases keep the fit defined when the examples are all right or all wrong.
    evidence += [(1.0, 0.0, 0.0, 0.0, 1.0, 1.0), (1.0,) * EVIDENCE_SIZE]
    regression = LogisticRegression(C=30, fit_intercept=False, max_iter=500)
    weights = regression.fit(np.array(evidence), [*is_right, False, True]).coef_[0]
    return replace(
        model.classifier, threshold=threshold, confidence_weights=tuple(weights.tolist())
    )
