import av
import numpy as np
import open3d
import pytest
from PIL import Image, ImageSequence
from scipy.spatial.transform import Rotation

from headpose.geometry import Frame, Head, Intrinsics
from headpose.outputs.drawing import AXIS_COLOURS, draw_heads
from headpose.outputs.scene import HEAD_COLOUR, write_ply
from headpose.outputs.video import GifWriter, VideoWriter

CAMERA = Intrinsics(321, 241, 300, 280, 150, 130)


def wall():
    depth = np.full((CAMERA.height, CAMERA.width), 1200, np.uint16)
    depth[200:] = 0
    return Frame(depth, CAMERA)


def head(yaw=0, position=(0, 0, 900)):
    return Head(1, position, tuple(Rotation.from_euler("y", yaw, degrees=True).as_quat()), 1)


def reach(picture, colour):
    """The leftmost, rightmost and lowest pixel of a colour."""
    rows, columns = np.nonzero(np.abs(picture.astype(int) - colour).max(axis=2) < 30)
    return columns.min(), columns.max(), rows.max()


def test_axes_end_where_they_project_and_positive_yaw_looks_left():
    picture = draw_heads(wall(), [head(yaw=30)])
    assert (picture.shape, picture.dtype) == ((241, 321, 3), np.uint8)
    x, y, sight = (reach(picture, colour) for colour in AXIS_COLOURS)
    assert x[1] == pytest.approx(150 + 300 * 86.6 / 850, abs=2)
    assert y[2] == pytest.approx(130 + 280 * 100 / 900, abs=2)
    assert sight[0] == pytest.approx(150 - 300 * 75 / 770, abs=2)
    assert not picture[200:].any()
    assert picture[190:200].all()


@pytest.mark.parametrize("position", [(0, 0, 0), (0, 0, -500), (1e9, 0, 200)])
def test_a_head_out_of_view_draws_no_axes(position):
    picture = draw_heads(wall(), [head(position=position)])
    np.testing.assert_array_equal(picture[40:], draw_heads(wall(), [])[40:])


def write(writer, pictures):
    for picture in pictures:
        writer.add(picture)
    writer.close()


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov", ".webm"])
def test_a_video_of_odd_size_plays_at_the_sources_rate(tmp_path, suffix):
    pictures = [draw_heads(wall(), [head(yaw)]) for yaw in range(0, 50, 10)]
    path = tmp_path / f"film{suffix}"
    write(VideoWriter(path, 25.0), pictures)
    with av.open(path) as container:
        decoded = list(container.decode(video=0))
    assert [frame.time for frame in decoded] == pytest.approx(np.arange(5) / 25, abs=1e-3)
    last = decoded[-1].to_ndarray(format="rgb24")[:241, :321].astype(int)
    differences = [np.abs(last - picture).mean() for picture in pictures]
    assert np.argmin(differences) == 4
    assert differences[4] < 4


@pytest.mark.parametrize("fps", [15, 30, 90])
def test_a_gif_keeps_the_sources_pace_and_colours(tmp_path, fps):
    picture = draw_heads(wall(), [head(30)])
    write(GifWriter(tmp_path / "film.gif", fps), [picture] * fps)
    with Image.open(tmp_path / "film.gif") as image:
        assert image.info["loop"] == 0
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(image)]
        last = np.asarray(image.convert("RGB"))
    assert sum(delays) == pytest.approx(1000, abs=10)
    assert min(delays[1:]) >= 20
    assert np.abs(last.astype(int) - picture).max() <= 45
    assert np.abs(last.astype(int) - picture).mean() < 3


def test_open3d_reads_the_points_and_each_heads_triangles(tmp_path):
    corners = np.array([[0.0, 0, 900], [50, 0, 900], [0, 50, 900]])
    heads = [(corners, np.array([[0, 1, 2]])), (corners + 200, np.array([[2, 0, 1]]))]
    write_ply(tmp_path / "scene.ply", wall(), heads)
    mesh = open3d.io.read_triangle_mesh(tmp_path / "scene.ply")
    vertices = np.asarray(mesh.vertices)
    assert len(vertices) == 200 * 321 + 6
    assert vertices[0] == pytest.approx([-150 * 1200 / 300, -130 * 1200 / 280, 1200])
    expected = [corners, corners[[2, 0, 1]] + 200]
    np.testing.assert_array_equal(vertices[np.asarray(mesh.triangles)], expected)
    assert 255 * np.asarray(mesh.vertex_colors)[-1] == pytest.approx(HEAD_COLOUR)


def test_a_frame_with_no_head_is_saved_as_points(tmp_path):
    write_ply(tmp_path / "scene.ply", wall(), [])
    assert len(open3d.io.read_point_cloud(tmp_path / "scene.ply").points) == 200 * 321
