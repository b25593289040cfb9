"""Intrinsics presets for the supported sensors."""
