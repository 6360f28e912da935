"""Turns the kernel calls of one step into a tape."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from opwire_kernels.backend import Backend, Function
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.codegen.program import Domain, DType, ScalarProgram, Shape
from opwire_kernels.codegen.tracer import Scalar, Tracer
from opwire_kernels.cpu import flags
from opwire_kernels.cpu.codegen import jit
from opwire_kernels.cpu.codegen.launch import Loops
from opwire_kernels.cpu.codegen.memory import CACHE_LINE
from opwire_kernels.cpu.tape import driver
from opwire_kernels.cpu.tape.places import ABSOLUTE, ARENA, Place, address_of
from opwire_kernels.table import Array
from opwire_kernels.tape import Block, Branch, Step

# From about here on, the usual kernels repay their start by using every core.
MAX_ELEMENTS = 1 << 17
_MAX_MATRIX_ELEMENTS = 2 * MAX_ELEMENTS
_BOOL, _INT64, _FLOAT64 = map(np.dtype, (bool, np.int64, np.float64))
# Each different kernel takes some milliseconds to compile.
_MAX_LAUNCHES = 256
_MAX_ARENA_BYTES = 1 << 24


class TooLargeError(Exception):
    """The step is better run in the usual way."""


class Fallback(NamedTuple):
    """A call that Python makes: always, or if its launch has failed."""

    label: str
    run: Function
    inputs: Sequence[Place | None]
    outputs: Sequence[Place]


class Launch(NamedTuple):
    """With no code and some `items`, it is a jump to that launch, unless its operand is true."""

    code: jit.Compiled | None
    items: int
    fatal_flags: int
    operands: Sequence[Place]
    fallback: Fallback | None = None


class Recorder:
    """The arena starts with the replay's state, for so many regions."""

    def __init__(self, backend: Backend, specs: Sequence[Any], regions: int) -> None:
        self._backend, self._specs, self.launches = backend, specs, list[Launch]()
        self.places: dict[int, Place] = {}
        """By slot."""
        self.arena_bytes = self.scratch_bytes = self.work = 0
        self.arrays: list[Array] = []
        """Those that the launches know by their addresses."""
        state = self.allocate((driver.REGIONS + 2 * regions,), _INT64)
        self.goes_on, self._has_failed = (
            state.sliced([k])._replace(dtype=_BOOL) for k in (driver.GOES_ON, driver.HAS_FAILED)
        )

    def allocate(self, shape: Shape, dtype: DType) -> Place:
        place = Place.dense(ARENA, self.arena_bytes, shape, dtype)
        self.arena_bytes += aligned(math.prod(shape) * dtype.itemsize)
        return place

    def constant(self, array: Any) -> Place:
        self.arrays.append(array := np.asarray(array, order="C"))
        return Place.dense(ABSOLUTE, address_of(array), array.shape, array.dtype)

    def block(self, block: Block, targets: Sequence[Place]) -> None:
        """Record its steps, so that its first outputs end up in these places."""
        homes, places = dict(zip(block.outputs, targets, strict=False)), self.places
        for step in block.steps:
            checkpoint()
            if isinstance(step, Branch):
                outputs = self._outputs(step.writes, homes)
                over_true = self._jump_unless(self.truth(places[step.flag]))
                self.block(step.if_true, outputs)
                over_false = self._jump_unless(self.constant(False))
                over_true()
                self.block(step.if_false, outputs)
                over_false()
            else:
                outputs = self._step(step, homes)
            places.update(zip(step.writes, outputs, strict=True))
        for slot, target in zip(block.outputs, targets, strict=False):
            self.copy(places[slot], target)

    def truth(self, flag: Place) -> Place:
        """A scalar bool, from one element."""
        flag = flag.sliced([0] * len(flag.shape))
        if flag.dtype == _BOOL:
            return flag
        self._formula(lambda x: x.astype(_BOOL), [flag], result := self.allocate((), _BOOL))
        return result

    def _jump_unless(self, flag: Place) -> Callable[[], None]:
        """Call the result where the jump is to land."""
        at = len(self.launches)
        self._launch(Launch(None, 0, 0, [flag]))

        def land() -> None:
            self.launches[at] = Launch(None, len(self.launches), 0, [flag])

        return land

    def _launch(self, launch: Launch, work: int = 0) -> None:
        self.launches.append(launch)
        self.work += work
        if len(self.launches) > _MAX_LAUNCHES or self.arena_bytes > _MAX_ARENA_BYTES:
            raise TooLargeError

    def _outputs(self, slots: Sequence[int], homes: Mapping[int, Place]) -> list[Place]:
        specs = self._specs
        if any(specs[slot].size > MAX_ELEMENTS for slot in slots):
            raise TooLargeError
        return [homes.get(k) or self.allocate(specs[k].shape, specs[k].dtype) for k in slots]

    def _step(self, step: Step, homes: Mapping[int, Place]) -> list[Place]:
        name, call, reads, writes, _ = step
        inputs: list[Any] = [
            None if k in call.shape_only else self.places[x] for k, x in enumerate(reads)
        ]
        if view := self._view(name, inputs, **call.args):
            if name == "require":
                self._require(inputs[1])
                self._fall_back(step, inputs, [])
            return [view]
        outputs = self._outputs(writes, homes)
        if program := call.kernel.program:
            shapes = [x.shape for x in inputs]
            domain = call.args.get("domain") or Domain.of_broadcast(shapes, outputs[0].shape)
            self._program(program, call.args.get("constants", ()), domain, [*inputs, *outputs])
        elif not (name in _MOVES and _MOVES[name](self, inputs, outputs, **call.args)):
            if not (name in _CHECKED and _CHECKED[name](self, inputs, *outputs, **call.args)):
                self._launch(Launch(None, 0, 0, ()))
            self._fall_back(step, inputs, outputs)
        return outputs

    def copy(self, source: Place, target: Place) -> None:
        if source != target and 0 not in target.shape:
            bits = np.dtype(f"u{target.dtype.itemsize}")
            self._formula(
                lambda x: x.tracer.emit("cast", (x,), bits),
                [source.broadcast(target.shape)._replace(dtype=bits)],
                target._replace(dtype=bits),
            )

    def _fall_back(self, step: Step, inputs: Sequence[Any], outputs: Any) -> None:
        run, scratch = self._backend.bind(step.call)
        # The kernel makes outputs of its own, and may copy a view.
        sizes = [math.prod(x.shape) * x.dtype.itemsize for x in (*outputs, *filter(None, inputs))]
        copied = [not x.is_dense for x in filter(None, inputs)]
        scratch += sum(sizes[: len(outputs)]) + sum(compress(sizes[len(outputs) :], copied))
        self.scratch_bytes = max(self.scratch_bytes, int(scratch))
        fallback = Fallback(step.label, run, inputs, outputs)
        self.launches[-1] = self.launches[-1]._replace(fallback=fallback)

    def _program(
        self,
        program: ScalarProgram,
        constants: Sequence[Any],
        domain: Domain,
        operands: Sequence[Place],
        fatal_flags: int = 0,
    ) -> None:
        if domain.size > _MAX_MATRIX_ELEMENTS:
            raise TooLargeError
        loops = Loops(program, constants, domain, may_stream=False)
        code, tiling, settings = loops.prepared(operands)
        scratch = self.allocate((loops.scratch_bytes,), _BOOL)
        arrays = [self.constant(tiling.axes), self.constant(settings), scratch, *operands]
        self._launch(
            Launch(code, tiling.tile_count, fatal_flags, arrays), domain.size * len(program.body)
        )

    def _formula(
        self,
        formula: Callable[..., Scalar],
        inputs: Sequence[Place],
        output: Place,
        reduced: Sequence[int] = (),
        fatal_flags: int = 0,
    ) -> None:
        """The inputs have one rank, and broadcast. The output is dense, if any axis is reduced."""
        tracer, shapes = Tracer(), [x.shape for x in inputs]
        result = formula(*[tracer.input(x.dtype) for x in inputs]).astype(output.dtype)
        shape = np.broadcast_shapes(*shapes)
        own = tuple([1 if k in reduced else n for k, n in enumerate(shape)])
        domain = Domain(shape, tuple(reduced), tuple(shapes), (own,))
        self._program(*tracer.finish([result]), domain, [*inputs, output], fatal_flags)

    def _view(self, name: str, inputs: Sequence[Place], **args: Any) -> Place | None:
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

    def _require(self, holds: Place) -> None:
        holds = holds.sliced([None])
        self._formula(
            lambda x: (x == 0).apply("max"), [holds], self._has_failed, range(len(holds.shape))
        )

    def _assemble(self, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any) -> bool:
        if "diagonal" in (targets := args["targets"]):
            return False
        if args["zeroed"]:
            self.copy(self.constant(np.zeros((), outputs[0].dtype)), outputs[0])
        for part, source, target in zip(
            inputs, args["sources"] or [()] * len(inputs), targets, strict=True
        ):
            self.copy(part.sliced(source), outputs[0].sliced(target))
        return True

    def _extract(self, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any) -> bool:
        for index, output in zip(args["indices"], outputs, strict=True):
            self.copy(inputs[0].sliced(index), output)
        return True

    def _reshape(self, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any) -> bool:
        if args["order"] == "c" and (target := outputs[0].reshaped(inputs[0].shape)):
            self.copy(inputs[0], target)
            return True
        return False

    def _pad(self, inputs: Sequence[Place], outputs: Sequence[Place], **args: Any) -> bool:
        (x,), (out,), margins = inputs, outputs, args["margins"]
        if args["mode"] not in ("constant", "edge") or np.min(margins, initial=0) < 0:
            return False
        inside = [
            slice(before, before + n) for (before, _), n in zip(margins, x.shape, strict=True)
        ]
        self.copy(x, out.sliced(inside))
        value = self.constant(np.full((), args["value"], x.dtype))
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
                self.copy(source if args["mode"] == "edge" else value, target)
        return True

    def _gather(self, inputs: Sequence[Place], out: Place, *, axis: int | None, **_: Any) -> bool:
        x, indices = inputs
        if axis is None or math.prod(x.shape[:axis]) != 1 or indices.dtype.kind != "i":
            return False
        if not (indices.is_dense and (row := x.sliced([0] * (axis + 1))).is_dense):
            return False
        sizes = [x.shape[axis], x.strides[axis], math.prod(row.shape) * x.dtype.itemsize]
        operands = [self.constant(np.array(sizes, _INT64)), x, indices, out, self._has_failed]
        code = jit.compiled(driver.gather_source, indices.dtype)
        self._launch(Launch(code, math.prod(indices.shape), 0, operands), math.prod(out.shape))
        return True

    def _matmul(self, inputs: Sequence[Place], out: Place, **args: Any) -> bool:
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
        if math.prod(shape) > (_MAX_MATRIX_ELEMENTS if is_read_once else MAX_ELEMENTS):
            return False
        if bias and (flips_out or len(inputs[1].shape) == 1):
            return False
        self._formula(
            lambda x, y, *bias: sum(bias, (x * y).apply("sum")),
            [v.sliced([None] * (len(shape) - len(v.shape))) for v in operands],
            out,
            [len(shape) - 1],
            flags.OVERFLOW,
        )
        return True

    def _sum_of_products(
        self, inputs: Sequence[Place], out: Place, *, axis: Shape, **_: Any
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
            products = x.astype(_FLOAT64) * (x if y is None else y).astype(_FLOAT64)
            total = products.apply("compensated_sum" if x.dtype == _FLOAT64 else "sum")
            return total.apply("sqrt") if y is None else total

        reduced = sorted(k % len(shape) for k in axis)
        self._formula(formula, inputs, out, reduced, flags.OUT_OF_RANGE | flags.INVALID)
        return True


_MOVES: dict[str, Callable[..., bool]] = {
    "assemble": Recorder._assemble,
    "extract": Recorder._extract,
    "pad": Recorder._pad,
    "reshape": Recorder._reshape,
}
"""Kernels that become copies. Each of these gives False for a call that it does not suit."""
_CHECKED: dict[str, Callable[..., bool]] = {
    "gather": Recorder._gather,
    "matmul": Recorder._matmul,
    "reduce_norm2": Recorder._sum_of_products,
    "sum_of_products": Recorder._sum_of_products,
}
"""Kernels that become one launch. If it meets a bad index or leaves the range, they run instead."""


def aligned(size: int) -> int:
    return size + -size % CACHE_LINE


def _is_plain_float(operands: DType, result: DType) -> bool:
    return operands == result and result in (np.float32, np.float64)


def _flipped(x: Place, axis: int = -2) -> Place:
    """With an axis and the next one swapped."""
    order = list(range(len(x.shape)))
    order[axis], order[axis + 1] = order[axis + 1], order[axis]
    return x.transposed(order)
