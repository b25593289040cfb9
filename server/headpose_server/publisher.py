"""From a result to the message, and on to the clients and outputs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from headpose.errors import InputError
from headpose.geometry import Frame, Head
from headpose.geometry.head import pose_fields
from headpose.outputs.files import CsvOutput, JsonLinesOutput, Message, check_destination
from headpose.outputs.following import HeadLock
from headpose.result import Result
from headpose.tracking.recentre import Pose, recentred
from headpose_server.hub import Hub, Update
from headpose_server.metrics import Metrics
from headpose_server.quiet_log import QuietLog
from headpose_server.settings import Settings

ScreenFields = Callable[[Head], dict[str, Any]]


class Output(Protocol):
    def send(self, message: Message) -> None: ...

    def close(self) -> None: ...


class FileOutput:
    """Opened by the first message, so that a start that fails overwrites nothing."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        if path.suffix.lower() not in ("", ".csv", ".json", ".jsonl", ".ndjson"):
            raise InputError(f"{path}: serve saves .jsonl or .csv; replay makes the other kinds")
        check_destination(path, overwrite)
        self._path = path
        self._overwrite = overwrite
        self._file: Output | None = None

    def send(self, message: Message) -> None:
        if self._file is None:
            kind = CsvOutput if self._path.suffix.lower() == ".csv" else JsonLinesOutput
            with self._named_errors():
                self._file = kind(self._path, overwrite=self._overwrite)
        self._file.send(message)

    def close(self) -> None:
        if self._file is not None:
            with self._named_errors():
                self._file.close()

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}") from error


def open_outputs(settings: Settings, stack: ExitStack) -> list[Output]:
    """The outputs asked for, which `stack` closes."""
    outputs: list[Output] = []

    def add(output: Output) -> None:
        outputs.append(stack.enter_context(closing(output)))

    if settings.opentrack:
        from headpose.outputs.opentrack import OpentrackOutput

        add(OpentrackOutput(settings.opentrack))
    if settings.vmc:
        from headpose.outputs.vmc import VmcOutput

        add(VmcOutput(settings.vmc))
    if settings.output:
        add(FileOutput(settings.output, settings.overwrite))
    return outputs


class Publisher:
    """`publish` runs on the capture thread. Any thread may recentre."""

    def __init__(
        self, settings: Settings, hub: Hub, outputs: Sequence[Output], metrics: Metrics
    ) -> None:
        self.neutral: Pose | None = None
        self._hub = hub
        self._outputs = outputs
        self._metrics = metrics
        self._screen_fields = _load_screen_fields(settings)
        self._awaiting_neutral = settings.recentre_at_start
        self._lock = HeadLock()
        self._followed: dict[str, Any] | None = None
        self._log = QuietLog(logging.getLogger(__name__))

    def recentre(self) -> bool:
        """Take the followed head's pose as neutral, if that head is in view."""
        head = self._followed
        if head is not None:
            self.neutral = Pose(tuple(head["position_mm"]), tuple(head["quaternion"]))
        return head is not None

    def publish(self, result: Result, frame: Frame, arrived: float) -> None:
        message = result.as_message()
        self._followed = self._lock.pick(message)
        if self._awaiting_neutral:
            self._awaiting_neutral = not self.recentre()
        neutral = self.neutral
        for head, fields in zip(result.heads, message["heads"], strict=True):
            if neutral is not None:
                pose = Pose(head.position_mm, head.quaternion)
                fields["recentred"] = pose_fields(*recentred(pose, neutral))
            if self._screen_fields is not None:
                fields["screen"] = self._screen_fields(head)
        self._hub.post(Update(message, frame, arrived))
        for output in self._outputs:
            try:
                output.send(message)
            except OSError as error:
                self._metrics.output_errors.inc()
                self._log.warn(f"{type(output).__name__} lost a message: {error.strerror}")


def _load_screen_fields(settings: Settings) -> ScreenFields | None:
    if settings.mounting is None:
        return None
    from headpose.mounting import load_mounting

    return load_mounting(settings.mounting).screen_fields
