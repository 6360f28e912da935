"""Writes a scalar program as a CUDA kernel. Sizes, strides and constants are its arguments."""

from collections.abc import Sequence

import numpy as np

from opwire_kernels.codegen.program import DType, ScalarProgram
from opwire_kernels.cuda.module import C_TYPES, read_source

INLINE_AXES = 6
"""The axes that a launch passes by value. With 64 inputs, they still fit its 4 KiB of arguments."""

OPTIONS = ("--fmad=false",)
"""A fused multiply-add would round once where the program rounds twice."""

_UNARY_MATH = "floor rint trunc sqrt exp expm1 log log1p erf erfc"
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

_KERNEL = """
extern "C" __global__ void {name}(
    Layout<{inputs}> layout, const Index* outer_axes, {type}* out, {parameters}) {{
  if (thread_number() >= layout.threads) return;
  const Cursor<{inputs}, {lanes}> cursor(layout, outer_axes);
  {loads}
  Pack<{type}, {lanes}> result;
#pragma unroll
  for (int lane = 0; lane < {lanes}; ++lane) {{
    {statements}
    result.lanes[lane] = v{last};
  }}
  cursor.store(out, result);
}}
"""


def lanes(program: ScalarProgram) -> int:
    """How many elements each thread takes: 16 bytes of the widest operand, and at most 8."""
    return min(8, 16 // max(dtype.itemsize for dtype in (*program.inputs, program.body[-1].dtype)))


def kernel_name(number: int) -> str:
    return f"elementwise_{number}"


def source(programs: Sequence[ScalarProgram]) -> str:
    """A module with a kernel for each program, which `kernel_name` names by its position."""
    has_float16 = any(np.dtype(np.float16) in program.dtypes for program in programs)
    return "".join(
        [
            "#include <cuda_fp16.h>\n" * has_float16,  # This header is slow to compile.
            f"constexpr int INLINE_AXES = {INLINE_AXES};\n",
            read_source("elementwise.cuh"),
            read_source("scalar_ops.cuh"),
            *[_kernel(kernel_name(number), program) for number, program in enumerate(programs)],
        ]
    )


def _kernel(name: str, program: ScalarProgram) -> str:
    dtypes, inputs = program.dtypes, range(len(program.inputs))
    types = [C_TYPES[dtype.name] for dtype in dtypes]
    constants = range(len(inputs), len(inputs) + len(program.constants))
    parameters = [f"View<{types[i]}> x{i}" for i in inputs]
    parameters += [f"{types[i]} v{i}" for i in constants]
    statements = [f"const {types[i]} v{i} = pack{i}.lanes[lane];" for i in inputs]
    for i, (op, args, dtype) in enumerate(program.body, constants.stop):
        template = _cast(dtypes[args[0]], dtype) if op == "cast" else _EXPRESSIONS[op]
        value = template.format(*[f"v{arg}" for arg in args], type=f"({types[i]})")
        statements.append(f"const {types[i]} v{i} = {value};")
    return _KERNEL.format(
        name=name,
        inputs=len(inputs),
        lanes=lanes(program),
        type=types[-1],
        parameters=", ".join(parameters),
        loads="\n  ".join(f"const auto pack{i} = cursor.load({i}, x{i});" for i in inputs),
        statements="\n    ".join(statements),
        last=len(types) - 1,
    )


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
