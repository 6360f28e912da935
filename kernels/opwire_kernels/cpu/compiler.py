"""How the kernels are compiled, and the few machine operations that Numba has no name for."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

F = TypeVar("F", bound=Callable[..., Any])

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba_intrinsic

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "beta.py"]
_DIGEST = hashlib.blake2b(b"".join(map(Path.read_bytes, _SOURCES)), digest_size=4).hexdigest()


def compiled(function: F) -> F:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # Numba notices a change only in the function's own file, not in the helpers that it inlines.
    # It names the cache's files after the function, so a new name starts a new cache.
    function.__qualname__ += f"_{_DIGEST}"
    return cast(F, numba.njit(function, nogil=True, cache=True, error_model="numpy"))


def inlined(function: F) -> F:
    """Compile a helper into its callers, whose loops can then vectorize."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(F, numba.njit(function, forceinline=True, **options))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), emit


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Lowest power first. Even and odd terms form separate chains, which halves the latency."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = cgutils.unpack_tuple(builder, args[1])
        square = builder.fmul(args[0], args[0])
        even, odd = terms[0::2], terms[1::2]
        for chain in (even, odd):
            while len(chain) > 1:
                chain.append(builder.fma(chain.pop(), square, chain.pop()))
        return builder.fma(odd[0], args[0], even[0])

    return types.float64(types.float64, coefficients), emit


@intrinsic
def stack_array(_: Any, size: Any, dtype: Any) -> Any:
    """An array that lives until the calling function returns. `size` must be a constant.

    It needs no reference counts, and the compiler can see that it overlaps nothing.
    """
    if not isinstance(size, types.IntegerLiteral):
        return None
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(array_type.dtype)
        data = cgutils.alloca_once(builder, element, size=size.literal_value)
        data.align = 64
        array = context.make_array(array_type)(context, builder)
        itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
        shape = [context.get_constant(types.intp, size.literal_value)]
        context.populate_array(
            array, data=data, shape=shape, strides=[itemsize], itemsize=itemsize, meminfo=None
        )
        return array._getvalue()

    return array_type(size, dtype), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element into the cache. An index past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        read, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep_close, is_data])

    return types.void(array, types.intp), emit
