"""Runs a driver with an epilogue, or the epilogue by itself."""

import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from opwire_kernels import pool
from opwire_kernels.backend import Call, Function
from opwire_kernels.codegen.epilogue import Epilogue, Varies
from opwire_kernels.codegen.program import Domain, DType
from opwire_kernels.codegen.tracer import Tracer
from opwire_kernels.cpu import flags
from opwire_kernels.cpu.codegen import jit
from opwire_kernels.cpu.codegen.launch import Loops, cost_of
from opwire_kernels.cpu.copying import copied
from opwire_kernels.cpu.gemm.blocking import Blocks
from opwire_kernels.cpu.gemm.driver import Driver
from opwire_kernels.table import Array


class Launch:
    """The driver is compiled when it first runs."""

    def __init__(self, epilogue: Epilogue, driver: type[Driver] = Driver) -> None:
        self._key = driver.render, epilogue.program, epilogue.operands
        self._cost = cost_of(epilogue.program) - 1  # The blocks count a plain store themselves.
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
        arrays = left, right, self._constants, *map(contiguous, operands), *outputs
        return blocks.run(code, self._cost, *arrays)


class FloatKernel:
    """A bound call of a portable kernel, which a driver runs instead.

    If a sum leaves the range, the portable kernel takes over. Subclasses see the call without its
    epilogue, which is part of the `Launch` that they are given, as are any alpha and bias.
    """

    operands = 2
    """How many inputs come before the bias."""

    @staticmethod
    def suits(call: Call) -> bool:
        raise NotImplementedError

    def prepare(self, call: Call) -> tuple[type[Driver], int]:
        """The driver, and the bytes of scratch that `run` needs."""
        raise NotImplementedError

    def run(self, launch: Launch, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
        """Gives the floating-point flags raised."""
        raise NotImplementedError

    def __init__(self, call: Call, portable: Function) -> None:
        plain, self._epilogue = without_epilogue(call), call.args.get("epilogue")
        self._portable, self._plain, self._outputs = portable, plain, call.outputs
        driver, self.scratch_bytes = self.prepare(plain)
        (result,), alpha = plain.outputs, float(call.args.get("alpha", 1))
        has_bias = len(plain.inputs) > self.operands
        own = _own_epilogue(plain.inputs[0].dtype, result.dtype, alpha.hex(), has_bias)
        self._launch = self._plain_launch = Launch(own, driver)
        if self._epilogue:
            self._launch = Launch(own.then(self._epilogue), driver)
            self.scratch_bytes += result.size * result.dtype.itemsize
        # A large alpha can bring back a sum that underflowed.
        self._fatal = flags.OUT_OF_RANGE if abs(alpha) > 1 else flags.OVERFLOW

    def __call__(self, *inputs: Array) -> list[Array]:
        outputs = [pool.empty(out.shape, out.dtype) for out in self._outputs]
        if not self.run(self._launch, inputs, outputs) & self._fatal:
            return outputs
        if not self._epilogue:
            del outputs
            return self._portable(*inputs)
        # It may have been only the epilogue that raised the flag.
        count, (spec,) = len(self._plain.inputs), self._plain.outputs
        result = [pool.empty(spec.shape, spec.dtype)]
        if self.run(self._plain_launch, inputs[:count], result) & self._fatal:
            del result
            result = self._portable(*inputs[:count])
        _apply_alone(self._epilogue, spec.shape[-1], [*result, *inputs[count:]], outputs)
        return outputs


@lru_cache(256)
def _own_epilogue(dtype: DType, narrowed: DType, alpha: str, has_bias: bool) -> Epilogue:
    """Alpha comes as hexadecimal text, since the cache would confuse 0 with -0."""
    tracer, factor = Tracer(), float.fromhex(alpha)
    result = tracer.input(dtype)
    if factor != 1:
        result *= factor
    if has_bias:
        result += tracer.input(dtype)
    program, constants = tracer.finish([result.astype(narrowed)])
    return Epilogue(program, (Varies(by_row=False, by_column=True),) * has_bias, constants)


def without_epilogue(call: Call) -> Call:
    args = dict(call.args)
    if (epilogue := args.pop("epilogue", None)) is None:
        return call
    inputs = call.inputs[: len(call.inputs) - len(epilogue.operands)]
    return call._replace(inputs=inputs, outputs=[args.pop("result")], args=args)


def _apply_alone(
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
