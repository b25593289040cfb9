"""Where a replay goes: standard output, or the kind of file that its name asks for."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from headpose.errors import InputError
from headpose.files import atomic_path
from headpose.geometry import Frame
from headpose.outputs.files import CsvOutput, JsonLinesOutput, Message, check_destination, json_line
from headpose.result import Result

Write = Callable[[Frame, Result], None]
ToMessage = Callable[[Result], Message]

SCENE_SUFFIX = ".ply"
_MESSAGE_FILES: dict[str, type[JsonLinesOutput | CsvOutput]] = {
    ".jsonl": JsonLinesOutput,
    ".ndjson": JsonLinesOutput,
    ".json": JsonLinesOutput,
    ".csv": CsvOutput,
}
_SUFFIXES = (*_MESSAGE_FILES, ".mp4", ".mkv", ".mov", ".webm", ".gif", SCENE_SUFFIX)


class _ReaderGoneError(Exception):
    pass


def check_output(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    check_destination(path, overwrite)


def open_destination(
    path: Path | None, fps: float, to_message: ToMessage
) -> AbstractContextManager[Write]:
    """For a path that passed `check_output`. Whatever ends the block, frames so far are kept."""
    if path is None:
        return _standard_output(to_message)
    if path.suffix.lower() in _MESSAGE_FILES:
        return _message_file(path, to_message)
    return _film(path, fps)


@contextmanager
def _standard_output(to_message: ToMessage) -> Iterator[Write]:
    def write(_: Frame, result: Result) -> None:
        try:
            sys.stdout.write(json_line(to_message(result)))
            sys.stdout.flush()
        except OSError as error:
            # Windows reports a closed pipe as an invalid argument.
            if error.errno in (errno.EPIPE, errno.EINVAL):
                raise _ReaderGoneError from error
            raise

    try:
        yield write
    except _ReaderGoneError:
        # Python flushes once more on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _message_file(path: Path, to_message: ToMessage) -> Iterator[Write]:
    output: JsonLinesOutput | CsvOutput | None = None

    def write(_: Frame, result: Result) -> None:
        nonlocal output
        # Opened late, so that a source which fails at once costs no earlier file.
        output = output or _MESSAGE_FILES[path.suffix.lower()](path, overwrite=True)
        output.send(to_message(result))

    try:
        yield write
    finally:
        if output is not None:
            output.close()


@contextmanager
def _film(path: Path, fps: float) -> Iterator[Write]:
    from headpose.outputs.drawing import draw_heads
    from headpose.outputs.video import GifWriter, VideoWriter

    has_frames = False

    def write(frame: Frame, result: Result) -> None:
        nonlocal has_frames
        writer.add(draw_heads(frame, result.heads))
        has_frames = True

    stopped_by: BaseException | None = None
    with atomic_path(path) as partial:
        is_gif = path.suffix.lower() == ".gif"
        writer = GifWriter(partial, fps) if is_gif else VideoWriter(partial, fps)
        with closing(writer):
            try:
                yield write
            except BaseException as error:
                if not has_frames:
                    raise
                stopped_by = error
        if not has_frames:
            raise InputError(f"{path}: the source gave no frame to draw")
    if stopped_by is not None:
        raise stopped_by
