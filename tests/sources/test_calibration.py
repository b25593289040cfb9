import json
from dataclasses import asdict

import numpy as np
import pytest
from support.depth_files import SMALL, png_folder, speckle

from headpose import Intrinsics, open_source
from headpose.errors import InputError
from headpose.sources.calibration import load_calibration, preset_names

TERMS = (0.1, -0.2, 1e-05, 0.002)
CAMERA = {**asdict(SMALL), "depth_unit_mm": 1}
OPEN3D = {"width": 40, "height": 30, "intrinsic_matrix": [50, 0, 0, 0, 55, 0, 18.5, 16, 1]}
ROS = """\
image_width: 40
image_height: 30
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: [50, 0, 18.5, 0, 55, 16, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 4
  data: [0.1, -0.2, 1e-05, 0.002]
"""
ROS_ECHO = """\
header:
  frame_id: depth_optical
height: 30
width: 40
distortion_model: "plumb_bob"
D: [0.1, -0.2, 1e-05, 0.002]
K: [50.0, 0.0, 18.5, 0.0, 55.0, 16.0, 0.0, 0.0, 1.0]
---
"""
BIWI = "50 0 18.5\n0 55 16\n0 0 1\n\n0.1 -0.2 1e-05 0.002\n\n1 0 0\n0 1 0\n0 0 1\n\n0 0 0\n\n40 30"


def camera_json(**changes):
    return json.dumps({k: v for k, v in (CAMERA | changes).items() if v is not None}, indent=1)


@pytest.mark.parametrize("untidy", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "distortion"),
    [
        ("camera.json", camera_json(distortion=TERMS), TERMS),
        ("open3d.json", json.dumps(OPEN3D, indent=1), ()),
        ("view.json", json.dumps({"extrinsic": [], "intrinsic": OPEN3D}), ()),
        ("ost.yaml", ROS, TERMS),
        ("echo.YML", ROS_ECHO, TERMS),
        ("depth.cal", BIWI, TERMS),
    ],
)
def test_every_format_gives_the_same_camera(tmp_path, name, text, distortion, untidy):
    text = "\ufeff\r\n" + text.replace("\n", " \r\n\r\n") if untidy else text
    (tmp_path / name).write_bytes(text.encode())
    calibration = load_calibration(tmp_path / name)
    assert (calibration.intrinsics, calibration.distortion) == (SMALL, distortion)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "", "empty"),
        ("a.json", "{'width': 40}", "not valid JSON"),
        ("a.json", "[1]", "expected named values"),
        ("a.json", "[" * 50_000, "nested too deeply"),
        ("a.json", " " * 100_000, "larger than the limit"),
        ("a.json", camera_json(depth_unit_mm=None), "missing depth_unit_mm"),
        ("a.json", camera_json(depth_unit_mm=0.001), "depth_unit_mm must be"),
        ("a.json", camera_json(fx="50"), "fx must be a finite number"),
        ("a.json", camera_json(width=10**6), "width must be"),
        ("a.json", camera_json(width=10**400), "too large"),
        ("a.json", camera_json(fps=0), "fps must be"),
        ("a.json", camera_json(distortion=[0.1]), "distortion must have"),
        ("a.json", json.dumps(OPEN3D | {"intrinsic_matrix": [50, 0, 9, 0, 5, 9, 0, 0, 1]}), "3x3"),
        ("a.yaml", ROS.replace("plumb_bob", "equidistant"), "distortion_model must be"),
        ("a.yaml", ROS.replace("18.5", "wide"), "camera_matrix must hold numbers"),
        ("a.yaml", ROS.replace("image_width", "size"), "missing image_width"),
        ("a.yaml", "a: [", "not valid YAML"),
        ("a.cal", BIWI[:-3], "expected 27 numbers"),
        ("a.txt", BIWI, "must end in"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_calibration_is_named_in_one_line(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=rf"^[^\n]*{name}: [^\n]*{cause}[^\n]*$"):
        load_calibration(tmp_path / name)


def test_there_is_a_preset_for_every_camera_and_biwi():
    presets = {name: load_calibration(name.upper()) for name in preset_names()}
    assert presets.keys() >= {"biwi", "realsense", "kinect1", "kinect2", "azure"}
    assert presets["biwi"].intrinsics == Intrinsics(640, 480, 575.816, 575.816, 320, 240)


def test_folder_keeps_its_unit_unless_the_given_file_states_one(tmp_path, caplog):
    wrong = Intrinsics(40, 30, 99, 99, 0, 0)
    folder = png_folder(tmp_path / "frames", {"1.png": 4 * speckle()}, wrong, depth_unit_mm=0.25)
    (tmp_path / "lens.json").write_text(json.dumps(OPEN3D))
    (tmp_path / "halves.json").write_text(camera_json(depth_unit_mm=0.5))

    def check(name, scale):
        (frame,) = open_source(folder, calibration=tmp_path / name)
        assert frame.intrinsics == SMALL
        np.testing.assert_array_equal(frame.depth_mm, scale * speckle())

    check("lens.json", 1)
    check("halves.json", 2)
    assert not caplog.text
    (folder / "camera.json").unlink()
    check("lens.json", 4)
    assert "reading depth in steps of 1 mm" in caplog.text


def test_intrinsics_of_another_resolution_are_refused(tmp_path):
    with pytest.raises(InputError, match="40x30 but its intrinsics are for 640x480"):
        list(open_source(png_folder(tmp_path, {"1.png": speckle()}), calibration="kinect1"))


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_turning_moves_every_point_rigidly(tmp_path, rotate, mirror):
    depth_mm = 500 + np.arange(1200, dtype=np.uint16).reshape(30, 40)
    (frame,) = open_source(png_folder(tmp_path, {"1.png": depth_mm}), rotate=rotate, mirror=mirror)
    x, y, z = SMALL.unproject(depth_mm).reshape(-1, 3).T
    # With y down, multiplying by i turns clockwise.
    turned = ((-x if mirror else x) + 1j * y) * 1j ** (rotate // 90)
    points = frame.intrinsics.unproject(frame.depth_mm).reshape(-1, 3)
    np.testing.assert_allclose(points[points[:, 2].argsort()].T, [turned.real, turned.imag, z])


def test_undistortion_invents_no_depth_at_an_edge(tmp_path):
    edge = np.where(np.arange(40) < 9, 600, np.full((30, 1), 3000)).astype(np.uint16)
    (frame,) = open_source(png_folder(tmp_path, {"1.png": edge}, distortion=[0.9, 0, 0, 0]))
    assert set(np.unique(frame.depth_mm)) == {0, 600, 3000}
