import struct
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.transform import Rotation
from support.depth_files import SMALL, biwi_folder, png_folder, speckle

from headpose import Intrinsics, open_source
from headpose.errors import InputError
from headpose.sources.biwi import BiwiSequence, biwi_angles, find_sequences, write_pose

HEADER = struct.pack("<ii", 40, 30)
ROTATION = Rotation.from_euler("ZYX", [10, 40, -25], degrees=True).as_matrix()


def plain_decode(data):
    width, height = struct.unpack_from("<ii", data)
    pixels, at = [], 8
    while len(pixels) < width * height:
        empty, full = struct.unpack_from("<ii", data, at)
        pixels += [0] * empty + list(struct.unpack_from(f"<{full}h", data, at + 8))
        at += 8 + 2 * full
    return np.reshape(pixels, (height, width))


def run(empty, full, values=()):
    return struct.pack(f"<ii{len(values)}h", empty, full, *values)


@given(
    arrays(
        np.uint16,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.just(0) | st.integers(30, 32767),
    )
)
def test_any_image_is_written_and_read_as_a_plain_decoder_reads_it(tmp_path_factory, depth_mm):
    camera = Intrinsics(*depth_mm.shape[::-1], 50, 50, 3, 3)
    folder = biwi_folder(tmp_path_factory.mktemp("biwi"), {0: depth_mm}, camera)
    (frame,) = open_source(folder)
    np.testing.assert_array_equal(frame.depth_mm, depth_mm)
    stored = (folder / "frame_00000_depth.bin").read_bytes()
    np.testing.assert_array_equal(plain_decode(stored), depth_mm)


def test_runs_longer_than_16_bits_and_negative_depth(tmp_path):
    folder = biwi_folder(tmp_path, {}, Intrinsics(640, 480, 575, 575, 320, 240))
    runs = run(200_000, 107_199, [900] * 107_198 + [-5]) + run(1, 0)
    (folder / "frame_00001_depth.bin").write_bytes(struct.pack("<ii", 640, 480) + runs)
    (frame,) = open_source(folder)
    np.testing.assert_array_equal(np.flatnonzero(frame.depth_mm), np.arange(200_000, 307_198))


def test_frames_keep_their_numbers_and_ignore_colour_images(tmp_path):
    folder = biwi_folder(tmp_path, {number: speckle(seed=number) for number in (300, 3, 100_000)})
    png_folder(folder, {"frame_00003_rgb.png": np.zeros((30, 40, 3), np.uint8)}, camera=None)
    with open_source(folder) as source:
        frames = list(source)
        assert (source.frame_count, source.fps, source.live) == (3, 30, False)
    assert [(f.number, f.timestamp) for f in frames] == [(n, n / 30) for n in (3, 300, 100_000)]
    assert frames[0].intrinsics == SMALL
    np.testing.assert_array_equal(frames[0].depth_mm, speckle(seed=3))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (HEADER[:6], "cut short"),
        (HEADER, "cut short"),
        (HEADER + run(100, 0), "cut short"),
        (HEADER + run(1190, 10, [900] * 9), "cut short"),
        (HEADER + run(1190, 10, [900] * 10)[:-1], "cut short"),
        (HEADER + run(1201, 0), "impossible run"),
        (HEADER + run(-1, 0), "impossible run"),
        (HEADER + run(0, -1), "impossible run"),
        (HEADER + run(2**31 - 1, 2**31 - 1), "impossible run"),
        (HEADER + run(1200, 0) + run(1, 0), "impossible run"),
        (HEADER + bytes(20_000), "too large"),
        (struct.pack("<ii", 2**30, 2**30) + run(0, 0), "1073741824x1073741824 but its intrinsics"),
        (struct.pack("<ii", 30, 40) + run(1200, 0), "30x40 but its intrinsics are for 40x30"),
    ],
)
def test_bad_depth_file_is_named_after_the_good_frames(tmp_path, data, cause):
    folder = biwi_folder(tmp_path, {1: speckle()})
    (folder / "frame_00002_depth.bin").write_bytes(data)
    frames = iter(open_source(folder))
    assert next(frames).number == 1
    with pytest.raises(InputError, match=rf"frame_00002_depth\.bin: .*{cause}"):
        next(frames)


def test_missing_calibration_is_named_or_given(tmp_path):
    biwi_folder(tmp_path, {1: speckle()})
    elsewhere = (tmp_path / "depth.cal").rename(tmp_path / "other.cal")
    with pytest.raises(InputError, match=r"depth\.cal.*missing"):
        open_source(tmp_path)
    assert next(iter(open_source(tmp_path, calibration=elsewhere))).intrinsics == SMALL


def test_download_layout_with_poses_apart(tmp_path):
    folders = [biwi_folder(tmp_path / "hpdb" / n, {4: speckle(), 5: speckle()}) for n in "12"]
    apart = tmp_path / "db_annotations/1"
    apart.mkdir(parents=True)
    np.array([1, 2, 800, -25, 40, 10], "<f4").tofile(apart / "frame_00004_pose.bin")
    assert find_sequences(tmp_path) == folders
    with pytest.raises(InputError, match="2 sequences; choose one"):
        open_source(tmp_path)

    rotation, position = BiwiSequence(folders[0]).read_pose(4)
    assert rotation == pytest.approx(ROTATION)
    assert biwi_angles(rotation) == pytest.approx([40, -25, 10])
    assert position.tolist() == [1, 2, 800]
    assert BiwiSequence(folders[0]).read_pose(5) is None

    write_pose(folders[0] / "frame_00004_pose.txt", ROTATION.T, [0, 0, 900])
    assert BiwiSequence(folders[0]).read_pose(4)[0] == pytest.approx(ROTATION.T)


def test_pose_saved_on_windows_reads_the_same(tmp_path):
    path = biwi_folder(tmp_path, {4: speckle()}) / "FRAME_00004_POSE.TXT"
    write_pose(path, ROTATION, [1, 2, 800])
    path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    rotation, position = BiwiSequence(tmp_path).read_pose(4)
    assert (rotation, position.tolist()) == (pytest.approx(ROTATION), [1, 2, 800])


@pytest.mark.parametrize(
    ("suffix", "data", "cause"),
    [
        ("txt", b"1 0 0\n0 1 0\n0 0 1\n", "expected 12 numbers"),
        ("txt", b"1 0 0\n0 1 0\n0 0 1\n\n0 0 880,5", "line 5: '880,5' is not a number"),
        ("txt", b"1 0 0\n0 1 0\n0 0 1\n\n0 0 nan", "not finite"),
        ("txt", b"1 0 0\n0 1 0\n0 0 -1\n\n0 0 880", "not a rotation"),
        ("bin", bytes(20), "six finite"),
    ],
)
def test_bad_pose_is_named(tmp_path, suffix, data, cause):
    (biwi_folder(tmp_path, {4: speckle()}) / f"frame_00004_pose.{suffix}").write_bytes(data)
    with pytest.raises(InputError, match=rf"frame_00004_pose\.{suffix}: .*{cause}"):
        BiwiSequence(tmp_path).read_pose(4)


def test_opening_imports_no_heavy_package(tmp_path):
    script = "import sys, headpose; headpose.open_source(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, biwi_folder(tmp_path, {4: speckle()})]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"cv2", "PIL", "scipy.spatial", "pydantic", "av", "pyrealsense2"}


def test_real_frames_and_both_pose_forms(real_data):
    folder = real_data / "biwi/01"
    sequence = BiwiSequence(folder)
    expected = plain_decode((folder / "frame_00025_depth.bin").read_bytes())
    np.testing.assert_array_equal(sequence.read_frame(25).depth_mm, expected)
    *position, pitch, yaw, roll = np.fromfile(folder / "frame_00025_pose.bin", "<f4")
    rotation, read_position = sequence.read_pose(25)
    assert biwi_angles(rotation) == pytest.approx([yaw, pitch, roll], abs=0.001)
    assert read_position == pytest.approx(position, abs=0.001)
