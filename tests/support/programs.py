"""Scalar programs, and running them on the CPU as generated loops."""

import numpy as np

from opwire_kernels.backend import HOST, Call
from opwire_kernels.codegen.interpreter import interpreted
from opwire_kernels.codegen.program import Instruction, ScalarProgram
from opwire_kernels.cpu.codegen import launch

COMPARISONS = ["equal", "not_equal", "less", "less_equal"]


def single(op, *inputs, dtype=None):
    """The program of one instruction on these arrays."""
    dtype = np.dtype(dtype or (bool if op in COMPARISONS else inputs[-1].dtype))
    instruction = Instruction(op, tuple(range(len(inputs))), dtype)
    return ScalarProgram(tuple(x.dtype for x in inputs), (), (instruction,))


def call_of(program, inputs, constants=(), donated=None):
    shape = np.broadcast_shapes(*[x.shape for x in inputs])
    output = np.broadcast_to(np.empty((), program.dtypes[-1]), shape)
    args = {"constants": tuple(constants)}
    return Call(interpreted(program), args, inputs, [output], output.size, (), donated)


def generated(program, inputs, constants=(), donated=None):
    """The generated loop's result, however small the inputs are."""
    run, _ = launch.bind(call_of(program, inputs, constants, donated))
    return run(*inputs)[0]


def reference(program, inputs, constants=()):
    with np.errstate(all="ignore"):
        return interpreted(program).run(HOST, *inputs, constants=tuple(constants))
