"""Runs a driver with an epilogue, or the epilogue by itself."""

import weakref
from collections.abc import Callable, Sequence

import numpy as np

from opwire_kernels.backend import Call
from opwire_kernels.codegen.epilogue import Epilogue
from opwire_kernels.codegen.program import Domain
from opwire_kernels.cpu.codegen import jit
from opwire_kernels.cpu.codegen.launch import Loops
from opwire_kernels.cpu.gemm.blocking import Blocks
from opwire_kernels.cpu.gemm.driver import Driver
from opwire_kernels.cpu.grid import copied
from opwire_kernels.table import Array


class Launch:
    """The driver is compiled when it first runs."""

    def __init__(self, epilogue: Epilogue, driver: type[Driver] = Driver) -> None:
        self._key = driver.render, epilogue.program, epilogue.operands
        self._constants = np.zeros(len(epilogue.constants), np.int64)
        for slot, dtype in enumerate(epilogue.program.constants):
            self._constants[slot:].view(dtype)[0] = epilogue.constants[slot]
        # Only the bounded cache keeps the code alive.
        self._code: Callable[[], jit.Compiled | None] = lambda: None

    def __call__(
        self,
        blocks: Blocks,
        left: Array,
        right: Array,
        operands: Sequence[Array],
        outputs: Sequence[Array],
    ) -> int:
        """Gives the floating-point flags raised."""
        if (code := self._code()) is None:
            self._code = weakref.ref(code := jit.compiled(*self._key))
        return blocks.run(code, left, right, self._constants, *map(contiguous, operands), *outputs)


def without_epilogue(call: Call) -> Call:
    args = dict(call.args)
    if (epilogue := args.pop("epilogue", None)) is None:
        return call
    inputs = call.inputs[: len(call.inputs) - len(epilogue.operands)]
    return call._replace(inputs=inputs, outputs=[args.pop("result")], args=args)


def apply_alone(
    epilogue: Epilogue, width: int, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    """The same bits as in a driver, for a result of this width that is the first input."""
    whole = inputs[0].size // width, width
    shapes = [
        (whole[0] if by_row else 1, width if by_column else 1)
        for by_row, by_column in epilogue.operands
    ]
    domain = Domain(whole, (), (whole, *shapes), (whole,) * len(outputs))
    inputs = [contiguous(x).reshape(shape) for x, shape in zip(inputs, domain.inputs, strict=True)]
    loops = Loops(epilogue.program, epilogue.constants, domain, may_stream=False)
    loops(inputs, [out.reshape(whole) for out in outputs])


def contiguous(x: Array) -> Array:
    return x if x.flags.c_contiguous else copied(x, x.dtype)
