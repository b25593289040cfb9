"""Heads over time: ids, each person's shape, smoothing and recentring."""

from headpose.tracking.tracker import Tracker

__all__ = ["Tracker"]
