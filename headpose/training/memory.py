"""Estimates a run's peak memory before it starts. benchmarks/training.py checks the estimate."""

from collections.abc import Sequence

import psutil

from headpose.errors import InputError
from headpose.estimation.patches import reduction
from headpose.forest import ForestSettings
from headpose.geometry import Intrinsics
from headpose.training.anchors import window_anchors
from headpose.training.recipe import Recipe
from headpose.training.synthetic.scenes import HEIGHT, WIDTH

_PROGRAM_BYTES = 450e6
_TORCH_BYTES, _BODY_BYTES = 2e9, 0.5e6
# Renders are sized before they exist, from the deciles of their focal lengths.
_RENDER_CAMERAS = [
    Intrinsics(WIDTH, HEIGHT, focal, focal, 0, 0)
    for focal in (157, 210, 250, 276, 301, 332, 370, 409, 485, 577)
]
_HEADS_A_RENDER = 0.7
_PATCH_BYTES, _WINDOW_POSE_BYTES = 400, 500
_WINDOWS_A_MINING_ROUND = 10
_TREE_SAMPLE_BYTES, _NODE_BYTES, _TEST_BYTES = 16, 250, 3000


def needed_bytes(recipe: Recipe, cameras: Sequence[Intrinsics], renders: int) -> float:
    """For frames with these intrinsics and so many renders. Stages run one by one."""

    def integral_bytes(camera: Intrinsics) -> int:
        across, down = reduction(camera, hough.focal)
        return 8 * (camera.width // across + 2) * (camera.height // down + 2)

    def window_stage(windows: float, forest: ForestSettings) -> float:
        # Windows are held twice while their list is joined.
        each = 2 * window_anchors().shape[1] + _WINDOW_POSE_BYTES
        return windows * each + _forest_bytes(forest, windows)

    hough, classifier = recipe.hough, recipe.classifier
    images, heads = len(cameras) + renders, len(cameras) + _HEADS_A_RENDER * renders
    integrals = sum(map(integral_bytes, cameras))
    integrals += renders * sum(map(integral_bytes, _RENDER_CAMERAS)) // len(_RENDER_CAMERAS)
    patches = heads * hough.head_patches + images * hough.other_patches
    mined = images * (1 + classifier.mining_rounds) * _WINDOWS_A_MINING_ROUND
    return _PROGRAM_BYTES + max(
        (_TORCH_BYTES + _BODY_BYTES * recipe.renders.bodies) * (renders > 0),
        integrals + patches * _PATCH_BYTES + _forest_bytes(hough.forest, patches),
        window_stage(mined, classifier.forest) - mined * _WINDOW_POSE_BYTES,
        *(
            window_stage(heads * stage.windows_per_head, stage.forest)
            for stage in (recipe.offset, recipe.orientation, *recipe.refinements)
        ),
    )


def _forest_bytes(forest: ForestSettings, samples: float) -> float:
    leaf_size = max(forest.min_samples_leaf, forest.min_samples_split / 2)
    nodes = 2 * min(2 ** min(forest.max_depth, 60), 1 + samples * forest.tree_share / leaf_size)
    tree = samples * _TREE_SAMPLE_BYTES + nodes * _NODE_BYTES
    return forest.n_trees * tree + forest.n_tests * _TEST_BYTES


def check_memory(needed: float, limit_gb: float | None) -> str:
    """The estimate in words. Raises if it is over the limit, or else over the free memory."""
    words = f"about {needed / 1e9:,.1f} GB of memory"
    limit: float
    if limit_gb is None:
        free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
        limit, room = free, f"{free / 1e9:.1f} GB are free"
    else:
        limit, room = limit_gb * 1e9, f"the limit is {limit_gb:g} GB"
    if needed > limit:
        raise InputError(
            f"this run needs {words}, but {room}: use fewer renders, lower data.frames_per_bin, "
            "hough.focal or the forests' sizes in the recipe, or raise --max-memory"
        )
    return f"Needs {words}; {room}."
