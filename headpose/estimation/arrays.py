"""Named arrays from a model file, checked before any kernel indexes with them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike, NDArray

Arrays = dict[str, NDArray]

# No length, angle or weight in a model comes near this; it keeps arithmetic finite.
_LARGEST = 1e6


def checked(
    arrays: Mapping[str, NDArray], name: str, dtype: DTypeLike, shape: tuple[int | None, ...]
) -> NDArray:
    """The array, if it has this type and shape (None is any length). Else ValueError."""
    if name not in arrays:
        raise ValueError(f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")
    if array.dtype.kind == "f" and not (np.abs(array) < _LARGEST).all():
        raise ValueError(f"{name} holds impossible values")
    return np.require(array, requirements=("C", "A", "W"))


def nested(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Mapping[str, NDArray]) -> Arrays:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}
