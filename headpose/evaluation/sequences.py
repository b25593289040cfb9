"""Pairing each frame of Biwi sequences with its estimate and its true pose."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from joblib import Parallel, cpu_count, delayed

from headpose.choices import DEFAULT_SMOOTHING, Method
from headpose.errors import InputError
from headpose.evaluation.scores import RECORD, Estimate, Evaluation, SequenceScore
from headpose.outputs.progress import with_progress
from headpose.sources.biwi import BiwiSequence, find_sequences
from headpose.sources.folders import visible_names

if TYPE_CHECKING:
    from headpose.pipeline import Pipeline

# Starting a worker process takes about as long as estimating this many frames.
_FRAMES_A_WORKER = 1500


class Poses(Protocol):
    """Where the poses to score come from."""

    def prepare(self, sequences: list[Path]) -> str:
        """Fail now on anything that would fail every sequence, and return the mode in words."""

    def estimates(self, sequence: BiwiSequence) -> Iterator[Estimate]:
        """One for each of `sequence.numbers`."""


@dataclass(frozen=True)
class Estimated:
    """Our own poses. Each sequence starts with no memory of another."""

    method: Method = Method.FULL
    model: Path | None = None
    track: bool = True
    smoothing: float = DEFAULT_SMOOTHING

    def prepare(self, sequences: list[Path]) -> str:
        pipeline = self._pipeline()
        # Workers then find the kernels compiled, instead of each compiling them.
        pipeline.warm_up()
        return pipeline.mode

    def estimates(self, sequence: BiwiSequence) -> Iterator[Estimate]:
        pipeline = self._pipeline()
        for number in sequence.numbers:
            if heads := pipeline.process(sequence.read_frame(number)).heads:
                yield Estimate(heads[0].position_mm, heads[0].quaternion, heads[0].confidence)
            else:
                yield Estimate()

    def _pipeline(self) -> "Pipeline":
        from headpose.pipeline import Pipeline

        return Pipeline(self.method, self.model, track=self.track, smoothing=self.smoothing)


def evaluate_sequences(path: str | Path, poses: Poses, jobs: int | None = None) -> Evaluation:
    """Score every frame with a true pose, in one Biwi sequence or a folder of them.

    A bad file ends only its own sequence, and is named in the result's `problems`.
    `jobs` defaults to as many processes as the cores and the amount of work make worthwhile.
    """
    folders = find_sequences(path)
    if not folders:
        raise InputError(
            f"{path}: holds no Biwi sequence (frame_NNNNN_depth.bin files, with their true poses)"
        )
    mode = poses.prepare(folders)
    run = Parallel(min(jobs or _worthwhile_jobs(folders), len(folders)), return_as="generator")
    named = zip(_names(folders), folders, strict=True)
    scores = run(delayed(_score)(name, folder, poses) for name, folder in named)
    evaluation = Evaluation(mode, list(with_progress(scores, "Sequences", len(folders))))
    if not len(evaluation.records):
        no_truth = f"{path}: no frame has a true pose (frame_NNNNN_pose.txt or _pose.bin)"
        raise InputError(next(iter(evaluation.problems), no_truth))
    return evaluation


def _score(name: str, folder: Path, poses: Poses) -> SequenceScore:
    records = np.empty(0, RECORD)
    scored = unlabelled = 0
    problem = None
    try:
        sequence = BiwiSequence(folder)
        records = np.empty(len(sequence.numbers), RECORD)
        for number, estimate in zip(sequence.numbers, poses.estimates(sequence), strict=True):
            if truth := sequence.read_pose(number):
                records[scored] = (number, *estimate, *truth)
                scored += 1
            else:
                unlabelled += 1
    except InputError as error:
        problem = str(error)
    return SequenceScore(name, folder, records[:scored], unlabelled, problem)


def _names(folders: list[Path]) -> list[str]:
    """As short as will tell the sequences apart."""
    whole = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (keeps links)
    root = os.path.commonpath([folder.parent for folder in whole])
    return [folder.relative_to(root).as_posix() for folder in whole]


def _worthwhile_jobs(folders: list[Path]) -> int:
    frames = sum(
        name.lower().endswith("_depth.bin") for folder in folders for name in visible_names(folder)
    )
    return max(1, min(cpu_count(), frames // _FRAMES_A_WORKER))
