"""Errors that users can act on. The command line prints them as one line."""

from importlib import import_module
from types import ModuleType


class HeadposeError(Exception):
    """Something the user can put right; the message says what."""


class InputError(HeadposeError, ValueError):
    """A file, array or setting that cannot be used."""


class MissingExtraError(HeadposeError):
    """An optional package that is not installed, or cannot load."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra provides it."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise MissingExtraError(
            f'cannot import {module} ({error}): in the checkout, run pip install ".[{extra}]"'
        ) from error
