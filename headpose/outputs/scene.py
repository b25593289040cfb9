"""One frame's point cloud and fitted heads, saved as PLY or opened in Open3D."""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headpose.errors import HeadposeError, import_extra
from headpose.files import atomic_path
from headpose.geometry import Frame
from headpose.outputs.drawing import shade_depth

# Vertices (n, 3) in the camera frame, in millimetres, and triangles (m, 3).
Surface = tuple[NDArray, NDArray]

HEAD_COLOUR = (255, 150, 50)
_NO_WINDOW = "there is no display for Open3D to open a window on; use --output FILE.ply instead"
_VERTEX = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])
_FACE = np.dtype([("corners", "u1"), ("vertices", "<i4", 3)])
_PLY_HEADER = """\
ply
format binary_little_endian 1.0
comment headpose scene, version 1: millimetres, x right, y down, z forward
element vertex {vertices}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face {faces}
property list uchar int vertex_indices
end_header
"""


def write_ply(path: Path, frame: Frame, heads: Sequence[Surface]) -> None:
    """Grey vertices for the measured points, then coloured ones and triangles for each head."""
    parts = [_point_cloud(frame), *(_vertices(points, HEAD_COLOUR) for points, _ in heads)]
    starts = np.cumsum([len(part) for part in parts])
    faces = np.empty(sum(len(triangles) for _, triangles in heads), _FACE)
    faces["corners"] = 3
    if heads:
        shifted = [triangles + start for (_, triangles), start in zip(heads, starts, strict=False)]
        faces["vertices"] = np.concatenate(shifted)
    header = _PLY_HEADER.format(vertices=starts[-1], faces=len(faces)).encode("ascii")
    with atomic_path(path) as partial:
        partial.write_bytes(header + np.concatenate(parts).tobytes() + faces.tobytes())


def show_scene(frame: Frame, heads: Sequence[Surface]) -> None:
    """Open a window that looks from the camera's side, and return when it is closed."""
    # With no display, Open3D opens a window off screen and waits for ever for it to be closed.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise HeadposeError(_NO_WINDOW)
    open3d = import_extra("open3d", "open3d")
    vectors = open3d.utility.Vector3dVector
    points = _point_cloud(frame)
    cloud = open3d.geometry.PointCloud(vectors(points["position"].astype(np.float64)))
    cloud.colors = vectors(points["colour"] / 255)
    window = open3d.visualization.Visualizer()
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if not window.create_window(f"headpose: frame {frame.number}", 1024, 768):
            raise HeadposeError(_NO_WINDOW)
    window.add_geometry(cloud)
    for vertices, triangles in heads:
        corners = open3d.utility.Vector3iVector(triangles.astype(np.int32))
        mesh = open3d.geometry.TriangleMesh(vectors(vertices.astype(np.float64)), corners)
        mesh.compute_vertex_normals().paint_uniform_color(np.divide(HEAD_COLOUR, 255))
        window.add_geometry(mesh, reset_bounding_box=False)
    options, view = window.get_render_option(), window.get_view_control()
    options.background_color = (0.08, 0.09, 0.11)
    options.point_size = 2
    options.mesh_show_back_face = True
    view.set_front((0, 0, -1))
    view.set_up((0, -1, 0))
    if heads:
        view.set_lookat(heads[0][0].mean(axis=0))
    # Unlike `window.run`, this loop lets Ctrl-C through.
    while window.poll_events():
        time.sleep(0.01)
    window.destroy_window()


def _point_cloud(frame: Frame) -> NDArray:
    measured = frame.depth_mm > 0
    points = frame.intrinsics.unproject(frame.depth_mm)
    return _vertices(points[measured], shade_depth(frame)[measured])


def _vertices(points: NDArray, colours: NDArray | tuple[int, int, int]) -> NDArray:
    vertices = np.empty(len(points), _VERTEX)
    vertices["position"], vertices["colour"] = points, colours
    return vertices
