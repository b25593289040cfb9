"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable)
# Inside a kernel, Python's and NumPy's numbers are one and the same.
Scalar: TypeAlias = Any

# Every fast-math freedom except assuming that NaN and infinity never occur.
_FASTMATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": _FASTMATH, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache beside the code or in the user's cache."""
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # neither can be written: compile on every start
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into each caller."""
    return cast(Function, njit(forceinline=True, **_OPTIONS)(function))
