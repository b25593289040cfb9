"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable)
# Inside a kernel, Python's and NumPy's numbers are one and the same.
Scalar: TypeAlias = Any

FIRST_START_NOTICE = "First start: compiling for this processor. Later starts are quick."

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


@intrinsic
def _prefetch(context: Any, table: Any, row: Any) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.gep(builder.bitcast(array.data, pointer), [offset])
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [address, number(0), number(3), number(1)])  # read, keep near, data

    return types.void(table, types.intp), generate


# In a kernel, starts fetching a row of a table into the cache. Any row number is harmless.
prefetch = cast(Callable[[Any, Scalar], None], _prefetch)
