"""Turns kernel calls into launches. Any that cannot be turned is left for Python to make."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.program import Domain, DType, Shape
from opwire_kernels.codegen.tracer import Scalar
from opwire_kernels.cpu import flags
from opwire_kernels.cpu.codegen import jit
from opwire_kernels.cpu.tape import driver
from opwire_kernels.cpu.tape.places import Place
from opwire_kernels.cpu.tape.recorder import MAX_ELEMENTS, MAX_READ_ELEMENTS, Launch, Recorder
from opwire_kernels.portable import merging, scaling
from opwire_kernels.tape import Block, Branch, Step

_MAX_TERMS = 16


def record_block(recorder: Recorder, block: Block, targets: Sequence[Place]) -> None:
    """Record its steps, so that its first outputs end up in these places."""
    homes, places = dict(zip(block.outputs, targets, strict=False)), recorder.places
    for step in block.steps:
        checkpoint()
        if isinstance(step, Branch):
            outputs = recorder.outputs(step.writes, homes)
            over_true = recorder.jump_unless(recorder.truth(places[step.flag]))
            record_block(recorder, step.if_true, outputs)
            over_false = recorder.jump_unless(recorder.constant(False))
            over_true()
            record_block(recorder, step.if_false, outputs)
            over_false()
        else:
            outputs = _step(recorder, step, homes)
        places.update(zip(step.writes, outputs, strict=True))
    for slot, target in zip(block.outputs, targets, strict=False):
        recorder.copy(places[slot], target)


def _step(recorder: Recorder, step: Step, homes: Mapping[int, Place]) -> list[Place]:
    name, call, reads, writes, _ = step
    inputs: list[Any] = [
        None if k in call.shape_only else recorder.places[x] for k, x in enumerate(reads)
    ]
    if view := _view(name, inputs, **call.args):
        if name == "require":
            _require(recorder, inputs[1])
            recorder.fall_back(step, inputs, [])
        return [view]
    outputs = recorder.outputs(writes, homes)
    if program := call.kernel.program:
        shapes = [x.shape for x in inputs]
        domain = call.args.get("domain") or Domain.of_broadcast(shapes, outputs[0].shape)
        recorder.program(program, call.args.get("constants", ()), domain, [*inputs, *outputs])
    elif not (name in _MOVES and _MOVES[name](recorder, inputs, outputs, **call.args)):
        if not (name in _CHECKED and _CHECKED[name](recorder, inputs, *outputs, **call.args)):
            recorder.launch(Launch(None, 0, 0, ()))
        recorder.fall_back(step, inputs, outputs)
    return outputs


def _view(name: str, inputs: Sequence[Place], **args: Any) -> Place | None:
    match name:
        case "after" | "require":
            return inputs[0]
        case "strided_slice":
            return inputs[0].sliced(args["index"])
        case "permute":
            return inputs[0].transposed(args["order"])
        case "broadcast_to":
            return inputs[0].broadcast(args["shape"])
        case "reshape" if args["order"] == "c":
            return inputs[0].reshaped(args["shape"])
    return None


def _require(recorder: Recorder, holds: Place) -> None:
    holds = holds.sliced([None])
    recorder.formula(
        lambda x: (x == 0).apply("max"), [holds], recorder.has_failed, range(len(holds.shape))
    )


def _assemble(
    recorder: Recorder, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any
) -> bool:
    if "diagonal" in (targets := args["targets"]):
        return False
    if args["zeroed"]:
        recorder.copy(recorder.constant(np.zeros((), outputs[0].dtype)), outputs[0])
    for part, source, target in zip(
        inputs, args["sources"] or [()] * len(inputs), targets, strict=True
    ):
        recorder.copy(part.sliced(source), outputs[0].sliced(target))
    return True


def _extract(
    recorder: Recorder, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any
) -> bool:
    for index, output in zip(args["indices"], outputs, strict=True):
        recorder.copy(inputs[0].sliced(index), output)
    return True


def _reshape(
    recorder: Recorder, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any
) -> bool:
    if args["order"] == "c" and (target := outputs[0].reshaped(inputs[0].shape)):
        recorder.copy(inputs[0], target)
        return True
    return False


def _pad(
    recorder: Recorder, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any
) -> bool:
    (x,), (out,), margins = inputs, outputs, args["margins"]
    if args["mode"] not in ("constant", "edge") or np.min(margins, initial=0) < 0:
        return False
    inside = [slice(before, before + n) for (before, _), n in zip(margins, x.shape, strict=True)]
    recorder.copy(x, out.sliced(inside))
    value = recorder.constant(np.full((), args["value"], x.dtype))
    for axis, span in enumerate(inside):
        filled = out.sliced([..., *inside[axis + 1 :]])
        for margin, edge in (
            (slice(span.start), span.start),
            (slice(span.stop, None), span.stop - 1),
        ):
            source, target = (
                filled.sliced([*[slice(None)] * axis, part])
                for part in (slice(edge, edge + 1), margin)
            )
            recorder.copy(source if args["mode"] == "edge" else value, target)
    return True


def _gather(
    recorder: Recorder, inputs: Sequence[Place], out: Place, *, axis: int | None, **_: Any
) -> bool:
    x, indices = inputs
    if axis is None or math.prod(x.shape[:axis]) != 1 or indices.dtype.kind != "i":
        return False
    if not (indices.is_dense and (row := x.sliced([0] * (axis + 1))).is_dense):
        return False
    sizes = [x.shape[axis], x.strides[axis], math.prod(row.shape) * x.dtype.itemsize]
    operands = [recorder.constant(np.array(sizes, np.int64)), x, indices, out, recorder.has_failed]
    code = jit.compiled(driver.gather_source, indices.dtype)
    recorder.launch(Launch(code, math.prod(indices.shape), 0, operands), math.prod(out.shape))
    return True


def _matmul(recorder: Recorder, inputs: Sequence[Place], out: Place, **args: Any) -> bool:
    """As a sum along one more axis. Blocking would pay only for larger matrices."""
    x, y, *bias = inputs
    if args["alpha"] != 1 or len(bias) > 1 or not _is_plain_float(x.dtype, out.dtype):
        return False
    flips_x, flips_y, flips_out = args["transposes"]
    x = x.sliced([None]) if len(x.shape) == 1 else _flipped(x) if flips_x else x
    y = y.sliced([..., None]) if len(y.shape) == 1 else _flipped(y) if flips_y else y
    x, y = (
        x.sliced([..., None, slice(None)]),
        _flipped(y).sliced([..., None, *[slice(None)] * 2]),
    )
    if flips_out:
        x, y = (_flipped(v, -3) for v in (x, y))
    operands = [x, y, *[v.sliced([..., None]) for v in bias]]
    shape = np.broadcast_shapes(x.shape, y.shape)
    is_read_once = math.prod(shape) in (math.prod(x.shape), math.prod(y.shape))
    if math.prod(shape) > (MAX_READ_ELEMENTS if is_read_once else MAX_ELEMENTS):
        return False
    if bias and (flips_out or len(inputs[1].shape) == 1):
        return False
    recorder.formula(
        lambda x, y, *bias: sum(bias, (x * y).apply("sum")),
        operands,
        out,
        [len(shape) - 1],
        flags.OVERFLOW,
    )
    return True


def _sum_of_products(
    recorder: Recorder, inputs: Sequence[Place], out: Place, *, axis: Shape, **_: Any
) -> bool:
    """With one input, the root of the sum of its squares."""
    shape = np.broadcast_shapes(*[x.shape for x in inputs])
    if (
        not axis
        or math.prod(shape) > MAX_ELEMENTS
        or not _is_plain_float(inputs[0].dtype, out.dtype)
    ):
        return False

    def formula(x: Scalar, y: Scalar | None = None) -> Scalar:
        products = x.astype(np.float64) * (x if y is None else y).astype(np.float64)
        total = products.apply("compensated_sum" if x.dtype == np.float64 else "sum")
        return total.apply("sqrt") if y is None else total

    reduced = sorted(k % len(shape) for k in axis)
    recorder.formula(formula, inputs, out, reduced, flags.OUT_OF_RANGE | flags.INVALID)
    return True


def _in_range(
    formula: Callable[..., Scalar],
    recorder: Recorder,
    inputs: Sequence[Place],
    out: Place,
    **args: Any,
) -> bool:
    """For a kernel that tries this formula on plain float64 first. In float32 it is fused."""
    if len(inputs) > _MAX_TERMS or sum(map(abs, args.get("powers", ()))) > _MAX_TERMS:
        return False
    if any(x.dtype != np.float64 for x in (*inputs, out)):
        return False
    recorder.formula(partial(formula, **args), inputs, out, (), flags.OUT_OF_RANGE | flags.INVALID)
    return True


_MOVES: dict[str, Callable[..., bool]] = {
    "assemble": _assemble,
    "extract": _extract,
    "pad": _pad,
    "reshape": _reshape,
}
"""Kernels that become copies. Each of these gives False for a call that it does not suit."""
_CHECKED: dict[str, Callable[..., bool]] = {
    "add_n": partial(
        _in_range, lambda *xs, is_mean: merging.in_pairs(*xs) / (len(xs) if is_mean else 1)
    ),
    "affine_map": partial(_in_range, scaling.mapped),
    "fma": partial(_in_range, lambda x, y, z: x * y + z),
    "gather": _gather,
    "matmul": _matmul,
    "power_product": partial(_in_range, lambda *xs, powers: scaling.multiplied(powers, *xs)),
    "reduce_norm2": _sum_of_products,
    "sum_of_products": _sum_of_products,
}
"""Kernels that become one launch. If it meets a bad index or leaves the range, they run instead."""


def _is_plain_float(operands: DType, result: DType) -> bool:
    return operands == result and result in (np.float32, np.float64)


def _flipped(x: Place, axis: int = -2) -> Place:
    """With an axis and the next one swapped."""
    order = list(range(len(x.shape)))
    order[axis], order[axis + 1] = order[axis + 1], order[axis]
    return x.transposed(order)
