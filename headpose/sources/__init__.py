"""Depth frames from cameras and files. SDKs and image libraries are imported only when used."""

from headpose.sources.base import CameraUnavailableError
from headpose.sources.opening import open_source
from headpose.sources.source import Source

__all__ = ["CameraUnavailableError", "Source", "open_source"]
