"""Random forests grown level by level under one global loss, on any kind of sample."""

from typing import TYPE_CHECKING

from headpose.lazy import lazy_exports

if TYPE_CHECKING:
    from headpose.forest.estimators import AlternatingDecisionForest, AlternatingRegressionForest
    from headpose.forest.feature import SplitFeature
    from headpose.forest.growth import grow_forest
    from headpose.forest.model import Forest
    from headpose.forest.settings import ForestSettings

__all__ = [
    "AlternatingDecisionForest",
    "AlternatingRegressionForest",
    "Forest",
    "ForestSettings",
    "SplitFeature",
    "grow_forest",
]

# Imported on first use, so that holding a trained forest loads no training code or scikit-learn.
_HOMES = {
    "AlternatingDecisionForest": "estimators",
    "AlternatingRegressionForest": "estimators",
    "Forest": "model",
    "ForestSettings": "settings",
    "SplitFeature": "feature",
    "grow_forest": "growth",
}
__getattr__ = lazy_exports(__name__, _HOMES)
