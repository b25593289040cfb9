"""Listing and reading the files of a frame folder."""

import os
import re
from pathlib import Path

from headpose.errors import InputError


def visible_names(folder: Path) -> list[str]:
    """Without dot files, which are unfinished writes or macOS metadata."""
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error


def find_name(folder: Path, names: list[str], wanted: str) -> Path | None:
    """The file called `wanted`, in any letter case."""
    return next((folder / name for name in names if name.lower() == wanted), None)


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def read_limited(path: str | Path, max_bytes: int) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs 2% of a frame)
            size = os.fstat(file.fileno()).st_size
            if size > max_bytes:
                raise InputError(f"{path}: too large, at {size:,} bytes of at most {max_bytes:,}")
            if size == 0:
                raise InputError(f"{path}: the file is empty")
            return file.read(size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
