import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.depth_files import SMALL, png_folder, speckle

from headpose import open_source
from headpose.errors import InputError
from headpose.sources.png import decode_depth_png


def encoded(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


GOOD = encoded(speckle())


def test_natural_order_rate_and_stray_files(tmp_path):
    names = ["f1.png", "F2.PNG", "f10.png"]
    png_folder(tmp_path, {name: speckle(seed=i) for i, name in enumerate(names)}, fps=10, note="x")
    (tmp_path / "._f1.png").write_text("macOS metadata")
    (tmp_path / "notes.txt").write_text("")
    with open_source(tmp_path) as source:
        frames = list(source)
        assert (source.fps, source.frame_count, len(list(source))) == (10, 3, 3)
    assert [(frame.number, frame.timestamp) for frame in frames] == [(0, 0), (1, 0.1), (2, 0.2)]
    for frame in frames:
        np.testing.assert_array_equal(frame.depth_mm, speckle(seed=frame.number))
    (alone,) = open_source(tmp_path / "f10.png")
    np.testing.assert_array_equal(alone.depth_mm, speckle(seed=2))


@pytest.mark.parametrize(
    ("unit", "raw", "expected"),
    [(0.2, 4003, 801), (0.125, 65535, 8192), (10, 90, 900), (10, 7000, 0), (1, 0, 0)],
)
def test_units_round_to_millimetres(unit, raw, expected):
    depth_mm = decode_depth_png(encoded(np.full((30, 40), raw, np.uint16)), SMALL, unit, "upload")
    assert depth_mm.dtype == np.uint16
    assert (depth_mm == expected).all()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (GOOD[:10], "cut short"),
        (GOOD[:20], "cut short"),
        (GOOD[:-200], "cut short"),
        (GOOD[:500] + b"\0\0" + GOOD[502:], "damaged"),
        (GOOD + bytes(2 << 20), "too large"),
        (encoded(np.zeros((30, 40), np.uint8)), "8-bit greyscale"),
        (encoded(np.zeros((30, 40, 3), np.uint8)), "8-bit colour"),
        (encoded(np.zeros((30, 40), np.uint8), "JPEG"), "not a PNG"),
        (encoded(np.zeros((40, 30), np.uint16)), "30x40 but its intrinsics are for 40x30"),
        (GOOD[:16] + struct.pack(">II", 10**6, 10**6) + GOOD[24:], "1000000x1000000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_image_is_named_after_the_good_frames(tmp_path, capfd, data, cause):
    (png_folder(tmp_path, {"1.png": speckle()}) / "2.png").write_bytes(data)
    frames = iter(open_source(tmp_path))
    assert next(frames).number == 0
    with pytest.raises(InputError, match=rf"2\.png: .*{cause}"):
        next(frames)
    assert capfd.readouterr() == ("", "")


@given(st.integers(0, len(GOOD) - 13), st.integers(1, 255))
def test_no_changed_byte_goes_unnoticed(at, flips):
    damaged = GOOD[:at] + bytes([GOOD[at] ^ flips]) + GOOD[at + 1 :]
    with pytest.raises(InputError, match="upload"):
        decode_depth_png(damaged, SMALL, 1, "upload")


def test_depth_in_metres_is_refused(tmp_path):
    png_folder(tmp_path, {"1.png": np.full((30, 40), 2, np.uint16)})
    with pytest.raises(InputError, match="frame 0: depth looks like metres"):
        list(open_source(tmp_path))


def test_missing_camera_json_is_named(tmp_path):
    with pytest.raises(InputError, match=r"camera\.json is missing"):
        open_source(png_folder(tmp_path, {"1.png": speckle()}, camera=None))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("nowhere", {}, "no such file or folder, and not one of auto, demo, realsense"),
        (".", {}, "holds no depth frames"),
        ("notes.txt", {}, "expected a folder of frames"),
        ("kinect1:7", {}, "only a RealSense"),
        ("demo", {"fps": 60}, "only a camera's"),
        ("demo", {"rotate": 45}, "90, 180 or 270"),
        ("auto", {"resolution": "big"}, "such as 848x480"),
        ("demo", {"calibration": "kinect9"}, "nor a preset.*kinect2"),
    ],
)
def test_bad_choices_are_explained(tmp_path, monkeypatch, source, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("text")
    with pytest.raises(InputError, match=cause):
        open_source(source, **options)
