"""Runs a formula of `Scalar`s on arrays as one generated kernel, from inside another kernel."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from opwire_kernels import pool
from opwire_kernels.codegen.chunks import Launch
from opwire_kernels.codegen.program import Domain, DType, Shape
from opwire_kernels.codegen.tracer import Scalar, Tracer
from opwire_kernels.cpu.blocks import WORTH_FROM
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.launch import launch_for
from opwire_kernels.table import Array

Formula: TypeAlias = Callable[..., Scalar | tuple[Scalar, ...]]
"""Its kernel is cached under the function itself, so it must not be a closure made for one call."""


def is_worthwhile(size: int) -> bool:
    return size >= WORTH_FROM and target.IS_SUPPORTED


def evaluate(
    formula: Formula, arrays: Sequence[Array], axes: Shape = (), **args: Hashable
) -> tuple[list[Array], int]:
    """The results, and the floating-point flags raised. The arrays broadcast together.

    With `axes`, each result is a reduction along them, which keeps them with size 1. Its partial
    results take up to half a byte for each term.
    """
    launch, shape, dtypes = _prepared(formula, _specs(arrays), axes, **args)
    outputs = [pool.empty(shape, dtype) for dtype in dtypes]
    return outputs, launch([*map(np.asarray, arrays)], outputs)


def fill(out: Array, formula: Formula, arrays: Sequence[Array], **args: Hashable) -> int:
    """Like `evaluate`, for one elementwise result that is broadcast into `out`. Gives the flags."""
    launch, shape, (dtype,) = _prepared(formula, _specs(arrays), (), out.shape, **args)
    assert (math.prod(shape), dtype) == (out.size, out.dtype)
    return int(launch([*map(np.asarray, arrays)], [out]))


def _specs(arrays: Sequence[Array]) -> tuple[tuple[Shape, DType], ...]:
    return tuple([(x.shape, x.dtype) for x in arrays])


@lru_cache(1024)
def _prepared(
    formula: Formula,
    specs: tuple[tuple[Shape, DType], ...],
    axes: Shape,
    at_least: Shape = (),
    **args: Hashable,
) -> tuple[Launch, Shape, list[DType]]:
    tracer, shapes = Tracer(), [shape for shape, _ in specs]
    traced = formula(*[tracer.input(dtype) for _, dtype in specs], **args)
    results = traced if isinstance(traced, tuple) else (traced,)
    domain = Domain.of_broadcast(shapes, np.broadcast_shapes(at_least, *shapes))
    shape = tuple([1 if axis in axes else n for axis, n in enumerate(domain.shape)])
    domain = domain._replace(reduced=axes, outputs=(shape,) * len(results))
    launch, _ = launch_for(*tracer.finish(results), domain, may_stream=True)
    return launch, shape, [result.dtype for result in results]
