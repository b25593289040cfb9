"""The model file: a NumPy .npz archive of plain arrays, with no pickle."""

import zlib
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from io import BytesIO
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from headpose.errors import InputError
from headpose.estimation.arrays import Arrays, checked, nested, part
from headpose.estimation.classifier import HeadClassifier
from headpose.estimation.holistic import HolisticForests
from headpose.estimation.hough import HoughForest
from headpose.estimation.surface import HeadSurface
from headpose.files import atomic_path

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30
SHIPPED_MODEL = Path(str(files("headpose_models") / "default.npz"))

_DAMAGE = (BadZipFile, EOFError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error)


@dataclass(frozen=True)
class Model:
    hough: HoughForest
    holistic: HolisticForests
    classifier: HeadClassifier
    surface: HeadSurface

    def save(self, path: Path) -> None:
        arrays: Arrays = {"version": np.array([FORMAT_VERSION], np.int32)}
        for name, stage in vars(self).items():
            arrays |= nested(name, stage.to_arrays())
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)


ModelSource = Model | str | PathLike | None


def load_model(source: ModelSource = None) -> Model:
    """A model from a file, or the shipped one. An unchanged file is read only once."""
    if isinstance(source, Model):
        return source
    path = SHIPPED_MODEL if source is None else Path(source)
    try:
        return _load(path.resolve(), path.stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"{path}: cannot read the model: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path}: not a usable model: {error}") from error


@lru_cache(maxsize=2)
def _load(path: Path, modified_ns: int) -> Model:
    arrays = _read_arrays(path)
    version = checked(arrays, "version", np.int32, (1,)).item()
    if version != FORMAT_VERSION:
        raise ValueError(f"its format is version {version}; this release reads {FORMAT_VERSION}")
    return Model(
        HoughForest.from_arrays(part("hough", arrays)),
        HolisticForests.from_arrays(part("holistic", arrays)),
        HeadClassifier.from_arrays(part("classifier", arrays)),
        HeadSurface.from_arrays(part("surface", arrays)),
    )


def _read_arrays(path: Path) -> Arrays:
    """Unlike `np.load`, allocates for the bytes that are there and not for what a header claims."""
    arrays = {}
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        for member in archive.infolist():
            content = archive.read(member)
            header = BytesIO(content)
            npy.read_magic(header)
            shape, is_fortran, dtype = npy.read_array_header_1_0(header)
            flat = np.frombuffer(content, dtype, offset=header.tell())
            name = member.filename.removesuffix(".npy")
            arrays[name] = flat.reshape(shape, order="F" if is_fortran else "C")
    return arrays
