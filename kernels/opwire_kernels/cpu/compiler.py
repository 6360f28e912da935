"""The decorators that compile kernels with Numba."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic as numba_intrinsic

F = TypeVar("F", bound=Callable[..., Any])

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba_intrinsic

_SHARED = [
    Path(__file__).parents[1] / name for name in ("beta.py", "float64.py", "cpu/codegen/fitting.py")
]
# Nothing else in codegen/ goes through Numba.
_OWN = [path for path in Path(__file__).parent.rglob("*.py") if path.parent.name != "codegen"]
_SOURCES = [*sorted(_OWN), *_SHARED]
_DIGEST = hashlib.blake2b(b"".join(map(Path.read_bytes, _SOURCES)), digest_size=4).hexdigest()

# Without Numba's runtime a kernel cannot allocate, but threads do not contend for reference counts.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: F) -> F:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # Numba notices a change only in the function's own file, not in the helpers that it inlines.
    # It names the cache's files after the function, so a new name starts a new cache.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _warn_of_no_cache()
    return cast(F, dispatcher)


def inlined(function: F) -> F:
    """Compile a helper into its callers, so that its vectors stay in registers."""
    return cast(F, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


def helper(function: F) -> F:
    """Compile a function that only kernels call, and that is too large or rare to inline."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


@cache
def _warn_of_no_cache() -> None:
    logging.getLogger("opwire").warning(
        "Kernels will compile on every start. Point NUMBA_CACHE_DIR at a writable folder."
    )
