"""Writes a scalar program as a CUDA kernel. Sizes, strides and constants are its arguments."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from opwire_kernels.codegen.passes import Pass, schedule
from opwire_kernels.codegen.program import DType, ScalarProgram
from opwire_kernels.cuda.grid import INLINE_AXES
from opwire_kernels.cuda.launch import FLOATS, THREADS
from opwire_kernels.cuda.module import C_TYPES, read_source

OPTIONS = ("--fmad=false",)
"""A fused multiply-add would round once where the program rounds twice."""

_UNARY_MATH = "floor rint trunc sqrt exp expm1 log log1p log2 log10 erf erfc"
_TRIGONOMETRY = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
_EXPRESSIONS = {
    "select": "{0} ? {1} : {2}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "add": "wrapping({0}) + wrapping({1})",
    "subtract": "wrapping({0}) - wrapping({1})",
    "multiply": "wrapping({0}) * wrapping({1})",
    "negative": "-wrapping({0})",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "philox": "philox({0}, {1}, {2}, {3})",
    "abs": "absolute({0})",
    "sign": "{0} != {0} ? {0} : {type}(({0} > 0) - is_negative({0}))",
    **{name: name + "({0}, {1})" for name in ("divide", "power", "shift_left", "shift_right")},
    **{name: name + "({0}, {1})" for name in ("copysign", "fmod", "atan2")},
    **{name: name + "({0})" for name in f"{_UNARY_MATH} {_TRIGONOMETRY}".split()},
}
_FROM_HALF = {"float16": "__half2float({0})", "bfloat16": "from_bfloat16({0})"}

_REDUCTIONS = {"sum": "Sum", "compensated_sum": "CompensatedSum", "max": "Max", "min": "Min"}
_WATCHED_BITS = 63


class Variant(NamedTuple):
    """All that a kernel's source depends on."""

    program: ScalarProgram
    is_inner: tuple[bool, ...] | None = None
    """Whether each input, and then each output, changes within a row. None if there are no rows."""


def lanes(program: ScalarProgram) -> int:
    """How many elements a thread takes at once: 16 bytes of the widest operand, and at most 8."""
    dtypes = program.dtypes
    operands = [*program.inputs, *[dtypes[number] for number in program.outputs]]
    return min(8, 16 // max([dtype.itemsize for dtype in operands]))


def watchable(program: ScalarProgram) -> list[int]:
    """The inputs that the kernel can check to be finite, as it reads them."""
    needed, inputs = program.needed_for(program.outputs), program.inputs[:_WATCHED_BITS]
    return [k for k, dtype in enumerate(inputs) if k in needed and dtype.name in FLOATS]


def kernel_name(number: int) -> str:
    return f"generated_{number}"


def source(variants: Sequence[Variant]) -> str:
    """A module with a kernel for each variant, which `kernel_name` names by its position."""
    has_float16 = any(np.dtype(np.float16) in program.dtypes for program, _ in variants)
    has_rows = any(is_inner for _, is_inner in variants)
    kernels = [_Writer(*variant).kernel(kernel_name(k)) for k, variant in enumerate(variants)]
    return "".join(
        [
            "#include <cuda_fp16.h>\n" * has_float16,  # This header is slow to compile.
            f"constexpr int INLINE_AXES = {INLINE_AXES};\n",
            read_source("generated.cuh"),
            read_source("scalar_ops.cuh"),
            (f"constexpr int THREADS = {THREADS};\n" + read_source("team.cuh")) * has_rows,
            *[f"{line}\n" for lines in kernels for line in lines],
        ]
    )


class _Writer:
    """Gives a kernel's lines. Value N is `vN`, and operand N is `xN`.

    A pass computes again what an earlier one did, from inputs that are then in the cache.
    """

    def __init__(self, program: ScalarProgram, is_inner: tuple[bool, ...] | None) -> None:
        self._program, self._dtypes, self._body = program, program.dtypes, program.instructions
        self._types = [C_TYPES[dtype.name] for dtype in self._dtypes]
        self._operands = [*range(len(program.inputs)), *program.outputs]
        self._has_rows = is_inner is not None
        self._is_inner = is_inner or (True,) * len(self._operands)
        self._lanes, self._watchable = lanes(program), watchable(program)

    def kernel(self, name: str) -> Iterator[str]:
        program, types, count = self._program, self._types, len(self._operands)
        inputs = len(program.inputs)
        parameters = [f"Layout<{count}> layout, const Index* more_axes, Index watched, bool* flag"]
        parameters += [f"View<{types[number]}> x{k}" for k, number in enumerate(self._operands)]
        parameters += [f"{types[k]} v{k}" for k in range(inputs, inputs + len(program.constants))]
        yield f'extern "C" __global__ void {name}({", ".join(parameters)}) {{'
        if self._has_rows:
            yield f"const Team<{count}> team(layout, more_axes);"
        outer = [k for k in range(count) if not self._is_inner[k]]
        for k in outer:
            if k < inputs:
                yield from self._input(k, f"x{k}.first[team.row.offsets[{k}]]")
        passes, after, _ = schedule(program, self._is_inner, saves=False)
        for each in passes:
            yield from self._pass(each)
        yield from self._instructions(after)
        for k in outer:
            if k >= inputs:
                yield "if (team.packs && !team.member)"
                yield f"x{k}.first[team.row.offsets[{k}]] = v{self._operands[k]};"
        yield "}"

    def _pass(self, each: Pass) -> Iterator[str]:
        before, loaded, computed, reductions, outputs = each
        types, lanes = self._types, self._lanes
        stored = {k: self._operands[k] for k in [len(self._program.inputs) + k for k in outputs]}
        cursor = f"const Cursor<{len(self._operands)}, {lanes}> at(layout, more_axes"

        def place(k: int) -> str:
            return f"x{k}.first + at.offsets[{k}], layout.axes[0].steps[{k}], at.count"

        yield from self._instructions(before)
        yield from (f"{_REDUCTIONS[self._body[n].op]}<{types[n]}> r{n};" for n in reductions)
        if self._has_rows:
            yield "for (Index pack = team.member; pack < team.packs; pack += layout.team) {"
            yield f"{cursor}, team.row, pack);"
        else:
            yield "if (thread_number() < layout.packs) {"
            yield f"{cursor}, {{}}, thread_number());"
        yield from (f"const auto p{k} = load<{lanes}>({place(k)});" for k in loaded)
        yield from (f"Pack<{types[number]}, {lanes}> p{k};" for k, number in stored.items())
        yield "#pragma unroll"
        yield f"for (int lane = 0; lane < {lanes}; ++lane) {{"
        for k in loaded:
            yield from self._input(k, f"p{k}.lanes[lane]")
        yield from self._instructions(computed)
        yield from (f"if (lane < at.count) r{n}.add(v{self._body[n].args[0]});" for n in reductions)
        yield from (f"p{k}.lanes[lane] = v{number};" for k, number in stored.items())
        yield "}"
        yield from (f"store({place(k)}, p{k});" for k in stored)
        yield "}"
        team = "team.member, layout.team, layout.spacing"
        yield from (f"const {types[n]} v{n} = combined(r{n}, {team});" for n in reductions)

    def _input(self, k: int, value: str) -> Iterator[str]:
        yield f"[[maybe_unused]] const {self._types[k]} v{k} = {value};"
        if k in self._watchable:
            yield f"watch(v{k}, watched >> {k} & 1, flag);"

    def _instructions(self, numbers: Iterable[int]) -> Iterator[str]:
        for number in numbers:
            (op, args, dtype), c_type = self._body[number], self._types[number]
            template = _cast(self._dtypes[args[0]], dtype) if op == "cast" else _EXPRESSIONS[op]
            value = template.format(*[f"v{arg}" for arg in args], type=f"({c_type})")
            yield f"const {c_type} v{number} = {value};"


def _cast(given: DType, wanted: DType) -> str:
    value = _FROM_HALF.get(given.name, "{0}")
    if wanted.name == "bfloat16":
        return f"to_bfloat16({value})"
    if wanted.name == "float16":
        # An integer that float32 has to round is far past float16's range.
        return f"__double2half({value})" if given == np.float64 else f"__float2half_rn({value})"
    if given.kind in "fV" and wanted.kind in "iu":
        return f"saturated<{C_TYPES[wanted.name]}>({value})"
    return f"{{type}}({value})"
