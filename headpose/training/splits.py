"""Divides recorded frames into training and test frames, always by person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from headpose.errors import InputError
from headpose.sources.biwi import BiwiSequence, biwi_angles
from headpose.training.recipe import DataRecipe
from headpose.training.recorded import StoredFrame

Names = Iterable[int | str]


@dataclass(frozen=True)
class Split:
    training: list[StoredFrame]
    test: list[StoredFrame]


def sequence_name(sequence: BiwiSequence) -> str:
    return sequence.path.name or sequence.path.resolve().name


def sequences_of(frames: Iterable[StoredFrame]) -> list[BiwiSequence]:
    return list(dict.fromkeys(frame.sequence for frame in frames))


def _plain(name: int | str) -> str:
    """1 names the folder 01."""
    return str(name).strip().lstrip("0").lower()


def absent(names: Names, frames: Sequence[StoredFrame]) -> list[str]:
    present = {_plain(sequence_name(sequence)) for sequence in sequences_of(frames)}
    return [str(name) for name in names if _plain(name) not in present]


def _person(name: int | str, recipe: DataRecipe) -> str:
    """The least name among those that are linked to this one, directly or through others."""
    groups = [set(map(_plain, group)) for group in recipe.same_person]
    linked = {_plain(name)}
    while more := set().union(*(group for group in groups if group & linked)) - linked:
        linked |= more
    return min(linked)


def _people(frames: Sequence[StoredFrame], recipe: DataRecipe) -> list[str]:
    shown = {
        sequence: _person(sequence_name(sequence), recipe) for sequence in sequences_of(frames)
    }
    return [shown[frame.sequence] for frame in frames]


def _split(frames: Sequence[StoredFrame], people: list[str], tested: set[str]) -> Split:
    split = Split([], [])
    for frame, person in zip(frames, people, strict=True):
        (split.test if person in tested else split.training).append(frame)
    return split


def hold_out(frames: Sequence[StoredFrame], names: Names, recipe: DataRecipe) -> Split:
    """Tests on these sequences, and on every other sequence of the same people."""
    return _split(frames, _people(frames, recipe), {_person(name, recipe) for name in names})


def k_folds(frames: Sequence[StoredFrame], count: int, recipe: DataRecipe) -> list[Split]:
    """People are dealt to the folds in turn, in the order of their sequences."""
    people = _people(frames, recipe)
    distinct = list(dict.fromkeys(people))
    if count > len(distinct):
        raise InputError(f"{count} folds need as many people, but the data shows {len(distinct)}")
    return [_split(frames, people, set(distinct[fold::count])) for fold in range(count)]


def balanced(frames: list[StoredFrame], recipe: DataRecipe, seed: int) -> list[StoredFrame]:
    """Drops random frames from the over-full bins of a yaw and pitch histogram (thesis 5.4.1)."""
    if recipe.frames_per_bin is None or not frames:
        return frames
    yaws, pitches, _ = biwi_angles([frame.head.rotation for frame in frames]).T
    rows, columns = (
        np.digitize(angles, np.histogram_bin_edges(angles, recipe.pose_bins)[1:-1])
        for angles in (yaws, pitches)
    )
    bins = rows * recipe.pose_bins + columns
    rng = np.random.default_rng(seed)
    chosen = [
        rng.permutation(np.flatnonzero(bins == each))[: recipe.frames_per_bin]
        for each in np.unique(bins)
    ]
    return [frames[index] for index in np.sort(np.concatenate(chosen))]
