"""Each kernel against a plain NumPy or SciPy reference."""

import numpy as np
import open3d
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.scenes import CAMERA, kinect, person, turn

from headpose import Head, Intrinsics
from headpose.estimation import patches as layout
from headpose.estimation.clustering import VOTE_SIZE, WEIGHT, find_modes
from headpose.estimation.least_squares import normal_equations, solve
from headpose.estimation.model import load_model
from headpose.estimation.patches import PatchImage
from headpose.estimation.windows import FAR, UNMEASURED, WINDOW_UNIT_MM, sample_windows
from headpose.geometry.poses import move_poses, moves_between, quaternion_of, ray_poses
from headpose.rendering import head_mesh
from headpose.rendering.raster import Canvas
from headpose.training.features import RegionFeature

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def depth():
    return kinect(person((40, -20, 800), turn(25, 10))).astype(np.uint16)


def region_mean(image, patch, rectangle):
    z = patch[layout.DEPTH]
    scales = np.tile(patch[[layout.SCALE_X, layout.SCALE_Y]], 2) / 1024
    edges = np.floor(rectangle * scales + 0.5) + np.tile(patch[[layout.COLUMN, layout.ROW]], 2)
    left, top, right, bottom = np.maximum(edges + np.array([0, 0, 1, 1]), 0).astype(int)
    region = image.depth[top:bottom, left:right]
    return np.clip(region[region > 0].mean() - z, -200, 200) if region.any() else 200


def test_region_differences_skip_unmeasured_pixels(depth):
    image = PatchImage.reduce(depth, CAMERA, 150)
    patches, _ = image.patches(60.0, 0.0)
    feature = RegionFeature(image.integral, patches, reach_mm=400)
    tests = feature.draw(np.random.default_rng(0), 40)
    responses = np.empty((len(patches), 40), np.float32)
    samples = np.arange(len(patches), dtype=np.int32)
    feature.respond(tests[None], samples, np.array([0, len(patches)]), responses)
    expected = [
        [
            region_mean(image, patch, test[:4]) - region_mean(image, patch, test[4:])
            for test in tests
        ]
        for patch in patches
    ]
    assert len(patches) > 20
    np.testing.assert_allclose(responses / layout.RESPONSE_STEPS_PER_MM, expected, atol=0.26)


def test_a_slanted_wall_has_no_patches_away_from_its_edges():
    wall = np.repeat(1500 / (1 + 0.6 * (np.arange(640) - 320) / 575.8)[None], 480, axis=0)
    _, centres = PatchImage.reduce(wall.astype(np.uint16), CAMERA, 150).patches(30.0, 0.0)
    assert (np.abs(CAMERA.project(centres) - (320, 240)) > (200, 130)).any(axis=1).all()


def test_windows_hold_depth_behind_each_anchor(depth):
    anchors = np.random.default_rng(0).uniform(-400, 400, (3, 3000)).astype(np.float32)
    pose = np.column_stack([turn(20, -10, 5).as_matrix(), (40, -20, 800)])
    window = sample_windows(depth, CAMERA.pinhole, pose[None], anchors)[0]
    points = anchors.T @ pose[:, :3].T + pose[:, 3]
    reach = 2.2 * CAMERA.fx / 800
    corners = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * reach
    taps = np.floor(CAMERA.project(points)[:, None] + corners + 0.5).astype(int)
    inside = ((taps >= 0) & (taps < (640, 480))).all(axis=(1, 2))
    measured = np.ma.masked_equal(
        depth[taps[..., 1] % 480, taps[..., 0] % 640] * inside[:, None], 0
    )
    behind = np.minimum((measured - points[:, 2:]) / WINDOW_UNIT_MM, FAR).mean(axis=1)
    expected = np.maximum(behind, -FAR).filled(UNMEASURED)
    assert (np.abs(expected) < FAR).sum() > 50
    assert (np.abs(window[:-1] - expected) <= 1.3).mean() > 0.998


def test_window_forests_average_the_leaves_reached():
    forest = load_model().holistic.offset
    trees = forest.trees
    windows = np.random.default_rng(0).integers(-120, 128, (5, forest.anchors.shape[1] + 1))

    def leaf(window, node):
        while node >= 0:
            first, second, threshold = trees.splits[node]
            node = trees.children[node, int(window[first] - window[second] > threshold)]
        return trees.leaves[~node] * trees.scale

    expected = [np.mean([leaf(window, root) for root in trees.roots], axis=0) for window in windows]
    np.testing.assert_allclose(forest.predict_windows(windows.astype(np.int8)), expected, atol=1e-4)


def test_mean_shift_finds_each_cluster_of_votes():
    rng = np.random.default_rng(0)
    centres = np.array([(-200, 0, 900), (0, 30, 950), (400, -100, 1800)])
    votes = np.zeros((900, VOTE_SIZE))
    votes[:, :3], votes[:, WEIGHT] = rng.normal(centres[rng.integers(3, size=900)], 15), 1
    modes = find_modes(votes, 10, 50.0)[:, :3]
    np.testing.assert_allclose(modes[np.argsort(modes[:, 0])], centres, atol=4)


@given(seeds, st.integers(1, 30))
def test_least_squares(seed, size):
    rng = np.random.default_rng(seed)
    slopes = rng.standard_normal((30, 300), np.float32)
    weights, residuals = rng.random(250, np.float32), rng.standard_normal(300, np.float32)
    system, solution = np.zeros((30, 31)), np.zeros(30)
    normal_equations(slopes, weights, residuals, size, system)
    solve(system, size, solution)
    root = np.sqrt(weights)
    expected = np.linalg.lstsq((slopes[:size, :250] * root).T, residuals[:250] * root)[0]
    np.testing.assert_allclose(solution[:size], expected, atol=1e-4)


@given(seeds)
def test_moves_quaternions_and_angles(seed):
    rng = np.random.default_rng(seed)
    position, move = rng.normal((0, 0, 900), 200), rng.uniform(-100, 100, (1, 6))
    start = ray_poses(position[None])
    np.testing.assert_allclose(start[0, :, 2], position / np.linalg.norm(position), atol=1e-12)
    end = start.copy()
    move_poses(end, move)
    np.testing.assert_allclose(moves_between(start, end), move, atol=1e-6)
    head = Head(1, (0, 0, 0), quaternion_of(end[0]), 1)
    np.testing.assert_allclose(head.rotation, end[0, :, :3], atol=1e-9)
    rebuilt = Rotation.from_euler(
        "YXZ", [head.yaw_deg, head.pitch_deg, head.roll_deg], degrees=True
    )
    np.testing.assert_allclose(rebuilt.as_matrix(), head.rotation, atol=1e-6)


def test_the_rasteriser_agrees_with_ray_casting():
    camera = Intrinsics(160, 120, 210, 190, 70.5, 66)
    vertices, triangles = head_mesh()
    rotation, position = turn(40, -15, 10).as_matrix(), (20, 10, 500)
    canvas = Canvas(camera)
    canvas.draw(vertices, triangles, rotation, position)
    scene = open3d.t.geometry.RaycastingScene()
    placed = (vertices @ rotation.T + position).astype(np.float32)
    scene.add_triangles(placed, triangles.astype(np.uint32))
    directions = camera.unproject(np.ones((120, 160)))
    rays = np.dstack([0 * directions, directions]).astype(np.float32)
    expected = np.nan_to_num(scene.cast_rays(rays)["t_hit"].numpy(), posinf=0)
    assert (expected > 0).sum() > 2000
    assert (np.abs(canvas.depth - expected) > 0.05).sum() <= 2
