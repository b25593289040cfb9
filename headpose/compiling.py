"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable)

# Every fast-math freedom except assuming that NaN and infinity never occur.
_FASTMATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache beside the code or in the user's cache."""
    compiled = njit(nogil=True, error_model="numpy", fastmath=_FASTMATH)(function)
    with suppress(RuntimeError):  # neither can be written: compile on every start
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into each caller."""
    return cast(Function, njit(forceinline=True, error_model="numpy", fastmath=_FASTMATH)(function))
