"""Runs a scalar program on whole arrays, an instruction at a time, with nothing to compile."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from opwire_kernels.codegen.program import REDUCTIONS, Domain, Instruction, ScalarProgram, Shape
from opwire_kernels.portable.scalar_ops import SCALAR_OPS
from opwire_kernels.table import Array, Kernel, Namespace


def interpreted(program: ScalarProgram) -> Kernel:
    """A portable kernel, which takes the inputs and then the keyword `constants`.

    A program that lists its `results` also takes the keywords `domain` and `shapes`, the outputs'.
    """

    def run(xp: Namespace, *inputs: Array, constants: tuple[Any, ...] = ()) -> Array:
        return xp.asarray(evaluator(program, xp)(*inputs, *map(xp.asarray, constants)))

    dtypes, live, peak = program.dtypes, 0, 0
    ops = [SCALAR_OPS.get(name, SCALAR_OPS["add"]) for name, _, _ in program.body]
    for op, (_, _, dtype), dead in zip(ops, program.body, _last_reads(program), strict=True):
        peak = max(peak, live + dtype.itemsize + op.scratch)
        live += dtype.itemsize - sum([dtypes[arg].itemsize for arg in dead])
    traits: dict[str, Any] = {"cost": max(sum([op.cost for op in ops]), 1), "program": program}
    if program.results:
        return Kernel(partial(_over_domain, program), peak, moves=True, takes_views=True, **traits)
    scratch = peak - dtypes[-1].itemsize * _reads_every_input(program)
    return Kernel(run, scratch, elementwise=True, moves=True, **traits)


def _over_domain(
    program: ScalarProgram,
    xp: Namespace,
    *inputs: Array,
    constants: tuple[Any, ...],
    domain: Domain,
    shapes: Sequence[Shape],
) -> tuple[Array, ...]:
    values = [x.reshape(own) for x, own in zip(inputs, domain.inputs, strict=True)]
    values += map(xp.asarray, map(np.asarray, constants, program.constants))
    for instruction, dead in zip(program.body, _last_reads(program), strict=True):
        op, args, dtype = instruction
        if op in REDUCTIONS:
            combine = getattr(xp, op) if op in ("max", "min") else partial(xp.sum, dtype=dtype)
            result = combine(
                xp.broadcast_to(values[args[0]], domain.shape), axis=domain.reduced, keepdims=True
            )
        else:
            result = _function(instruction, xp)(*[values[arg] for arg in args])
        values.append(xp.asarray(result))
        for arg in dead:
            values[arg] = None
    outputs = zip(program.outputs, domain.outputs, shapes, strict=True)
    return tuple([xp.broadcast_to(values[k], own).copy().reshape(to) for k, own, to in outputs])


def evaluator(program: ScalarProgram, xp: Namespace) -> Callable[..., Array]:
    """A function of the inputs and then the constants, all arrays. Rank 0 may give a scalar."""
    functions = [_function(instruction, xp) for instruction in program.body]
    if is_one_call(program):
        return functions[0]
    # Given one index, itemgetter would return the bare item.
    getters = [
        itemgetter(*args) if len(args) > 1 else itemgetter(slice(args[0], args[0] + 1))
        for _, args, _ in program.body
    ]
    steps, asarray = list(zip(functions, getters, _last_reads(program), strict=True)), xp.asarray

    def evaluate(*operands: Array) -> Array:
        values = list(operands)
        for function, get_args, dead in steps:
            values.append(asarray(function(*get_args(values))))
            for arg in dead:
                values[arg] = None
        return values[-1]

    def broadcasting(*operands: Array) -> Array:
        shape = np.broadcast_shapes(*[operand.shape for operand in operands])
        return xp.broadcast_to(evaluate(*operands), shape).copy()

    return evaluate if _reads_every_input(program) else broadcasting


def _function(instruction: Instruction, xp: Namespace) -> Callable[..., Array]:
    op = SCALAR_OPS[instruction.op]
    if op.ufunc and instruction.dtype.kind in op.plain_kinds:
        ufunc: Callable[..., Array] = getattr(xp, op.ufunc)
        return ufunc
    if instruction.op == "cast":
        return partial(op.run, xp, dtype=instruction.dtype)
    return partial(op.run, xp)


def is_one_call(program: ScalarProgram) -> bool:
    """Whether it is one instruction that reads each input and constant, in order."""
    count = len(program.inputs) + len(program.constants)
    return len(program.body) == 1 and program.body[0].args == tuple(range(count))


def _reads_every_input(program: ScalarProgram) -> bool:
    """If the result does not depend on an input, that input may still add to its shape."""
    return program.needed_for(program.outputs).issuperset(range(len(program.inputs)))


def _last_reads(program: ScalarProgram) -> list[list[int]]:
    """For each instruction, the earlier results that nothing reads after it."""
    first = len(program.inputs) + len(program.constants)
    readers = {arg: at for at, (_, args, _) in enumerate(program.body) for arg in args}
    dead: list[list[int]] = [[] for _ in program.body]
    for arg, at in readers.items():
        if arg >= first and arg not in program.results:
            dead[at].append(arg)
    return dead
