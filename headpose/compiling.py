"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable)

# Every fast-math freedom except assuming that NaN and infinity never occur.
_FASTMATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL."""
    compile_ = njit(cache=True, nogil=True, error_model="numpy", fastmath=_FASTMATH)
    return cast(Function, compile_(function))


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into each caller."""
    return cast(Function, njit(forceinline=True, error_model="numpy", fastmath=_FASTMATH)(function))
