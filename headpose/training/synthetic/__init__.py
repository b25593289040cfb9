"""Synthetic depth scenes with exact poses, made from anny bodies."""
