"""Depth images of a made-up person, for the demo and for tests. Needs no training extra."""

from headpose.rendering.person import head_mesh, render_person

__all__ = ["head_mesh", "render_person"]
