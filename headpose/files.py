"""Reading small text files as users save them, and writing files atomically."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headpose.errors import InputError

MAX_TEXT_BYTES = 1 << 20


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The file as UTF-8 text, without a byte-order mark and with Unix line ends."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `path` if the block succeeds."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
