import numpy as np

from headpose.sources.biwi import biwi_angles
from headpose.training.recipe import DataRecipe
from headpose.training.recorded import LazyExamples, index_frames
from headpose.training.splits import balanced, hold_out


def test_cropping_keeps_every_measured_point(biwi):
    def points(example):
        return example.intrinsics.unproject(example.depth_mm)[example.depth_mm > 0]

    frame = index_frames(biwi / "hpdb/01")[3]
    cropped, whole = LazyExamples([frame, frame.whole()])
    assert cropped.depth_mm.size < whole.depth_mm.size == 640 * 480
    np.testing.assert_allclose(points(cropped), points(whole), atol=1e-6)


def test_balancing_caps_full_bins_and_keeps_rare_poses(biwi):
    def histogram(frames, bins):
        yaws, pitches, _ = biwi_angles([frame.head.rotation for frame in frames]).T
        return np.histogram2d(yaws, pitches, bins)

    frames = index_frames(biwi)
    before, *edges = histogram(frames, 7)
    after, *_ = histogram(balanced(frames, DataRecipe(frames_per_bin=4), seed=0), edges)
    assert before.max() > 4
    np.testing.assert_array_equal(after, np.minimum(before, 4))


def test_a_person_is_followed_through_overlapping_groups(biwi):
    recipe = DataRecipe(same_person=[["01", 2], [21, "2"]])
    split = hold_out(index_frames(biwi), [1], recipe)
    assert {frame.sequence.path.name for frame in split.training} == {"12"}
