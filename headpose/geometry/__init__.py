"""Intrinsics, frames and poses. Camera frame: x right, y down, z forward, millimetres."""

from headpose.geometry.frame import Frame, as_depth_mm
from headpose.geometry.head import Head
from headpose.geometry.intrinsics import MAX_SIDE, Intrinsics

__all__ = ["MAX_SIDE", "Frame", "Head", "Intrinsics", "as_depth_mm"]
