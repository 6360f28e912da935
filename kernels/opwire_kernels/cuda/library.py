"""The `xp` of a GPU's kernels: CuPy, with our own large reductions and matrix products.

CuPy gives each result of a reduction to one block, and so idles the GPU if results are few.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, partialmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.interpreter import interpreted
from opwire_kernels.codegen.program import Domain, DType, Shape
from opwire_kernels.codegen.tracer import Scalar, Tracer
from opwire_kernels.cuda import fourier, matmul
from opwire_kernels.table import Array, Namespace

Formula: TypeAlias = Callable[..., Sequence[Scalar]]

REDUCED_FROM = 1 << 15


class _Output(NamedTuple):
    shape: Shape
    dtype: DType
    size: int


class GpuLibrary:
    """`bind` makes a function of a call that has a scalar program."""

    def __init__(self, cupy: Namespace, bind: Callable[[Call], tuple[Function, int]]) -> None:
        self._cupy, self._bind = cupy, bind
        self.fft = fourier.Transforms(cupy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cupy, name)

    def traced(
        self, formula: Formula, arrays: Sequence[Array], axis: Sequence[int], by_row: bool
    ) -> list[Array]:
        """A formula's results, from one generated kernel whose reductions are along these axes.

        They have the arrays' broadcast shape, or if they are `by_row`, a size of 1 along the axes.
        """
        tracer, shape = Tracer(), np.broadcast_shapes(*[x.shape for x in arrays])
        program, constants = tracer.finish(formula(*[tracer.input(x.dtype) for x in arrays]))
        reduced = tuple(sorted([k % len(shape) for k in axis]))
        own = tuple([1 if by_row and k in reduced else n for k, n in enumerate(shape)])
        inputs = Domain.of_broadcast([x.shape for x in arrays], shape).inputs
        shapes = (own,) * len(program.outputs)
        domain = Domain(shape, reduced, inputs, shapes)
        outputs = [_Output(own, program.dtypes[k], math.prod(own)) for k in program.outputs]
        args = {"constants": constants, "domain": domain, "shapes": shapes}
        function, _ = self._bind(Call(interpreted(program), args, arrays, outputs, domain.size))
        return function(*arrays)

    def matmul(self, x: Array, y: Array, **options: Any) -> Array:
        if not options and x.itemsize > 2 and matmul.takes(x, y):
            return matmul.product(self._cupy, x, y)
        return self._cupy.matmul(x, y, **options)

    def wide_sum_of_products(self, x: Array, y: Array, axis: Sequence[int]) -> Array:
        """In float64, with the reduced axes kept."""
        if not (x.size and y.size):
            return self._cupy.sum(x * y, axis=axis, dtype=np.float64, keepdims=True)
        return self.traced(_sum_of_products, [x, y], axis, by_row=True)[0]

    def _reduce(self, name: str, x: Array, axis: Any = None, **options: Any) -> Array:
        is_half = x.dtype.kind in "fV" and x.dtype.itemsize == 2
        axes = range(x.ndim) if axis is None else np.atleast_1d(axis).tolist()
        if x.size < REDUCED_FROM or is_half or not axes or options.keys() - {"dtype", "keepdims"}:
            return getattr(self._cupy, name)(x, axis=axis, **options)
        keepdims = options.pop("keepdims", False)
        dtype = getattr(np, name)(np.zeros(1, x.dtype), **options).dtype
        (result,) = self.traced(partial(_reduction, name, dtype), [x], axes, by_row=True)
        return result if keepdims else self._cupy.squeeze(result, tuple(axes))

    sum = partialmethod(_reduce, "sum")
    max = partialmethod(_reduce, "max")
    min = partialmethod(_reduce, "min")
    any = partialmethod(_reduce, "any")
    all = partialmethod(_reduce, "all")


def _sum_of_products(x: Scalar, y: Scalar) -> list[Scalar]:
    return [(x.astype(np.float64) * y.astype(np.float64)).apply("sum")]


def _reduction(name: str, dtype: DType, x: Scalar) -> list[Scalar]:
    if name == "sum":
        return [x.astype(np.float64 if dtype.kind == "f" else dtype).apply("sum").astype(dtype)]
    return [x.astype(dtype).apply({"any": "max", "all": "min"}.get(name, name))]
