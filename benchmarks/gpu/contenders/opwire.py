"""Our kernels as the executor runs them, less the copies to and from the host."""

from typing import Any

from opwire_kernels.backend import Backend
from opwire_kernels.table import Array


class Opwire:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def betainc(self, a: Array, b: Array, x: Array) -> list[Array]:
        return self._run("betainc", a, b, x)

    def pow_bp(self, x: Array, y: Array, g: Array) -> list[Array]:
        return self._run("Pow_bp", x, y, g, outputs=2)

    def cumsum_bp(self, g: Array, axis: int) -> list[Array]:
        return self._run("cumsum_bp", g, g, exclusive=False, reverse=False, axis=(axis,))

    def segment_prod(self, data: Array, ids: Array, segments: int) -> list[Array]:
        return self._run("segment_reduce", data, ids, num_segments=segments, combine="multiply")

    def rsub_scalar(self, x: Array, num: float) -> list[Array]:
        return self._run("rsub_scalar", x, num=num)

    def _run(self, op_name: str, *inputs: Array, outputs: int = 1, **args: Any) -> list[Array]:
        kernel = self._backend.kernel(op_name, inputs)
        return self._backend.run(kernel, inputs, args, [inputs[0].dtype] * outputs)
