"""Scalar programs and values with which to test the CUDA emitter."""

import ml_dtypes
import numpy as np

from opwire_kernels.backend import Call
from opwire_kernels.codegen.interpreter import interpreted
from opwire_kernels.codegen.program import Instruction, ScalarProgram

BOOL, INT32, FLOAT32 = map(np.dtype, ("bool", "int32", "float32"))
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [FLOAT32, np.dtype("float64")]
HALVES = [np.dtype("float16"), np.dtype(ml_dtypes.bfloat16)]
DTYPES = [BOOL, *INTEGERS, *FLOATS, *HALVES]

COMPARISONS = ["equal", "not_equal", "less", "less_equal"]
_LOGIC = ["and", "or", "xor"]
_ARITHMETIC = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
_ARITHMETIC += ["negative", "abs", "sign"]
_UNARY_MATH = ["exp", "expm1", "log", "log1p", "erf", "erfc", "sin", "cos", "tan", "sinh", "cosh"]
_UNARY_MATH += ["log2", "log10"]
_UNARY_MATH += ["tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
_UNARY = {"negative", "abs", "sign", "floor", "rint", "trunc", "sqrt", *_UNARY_MATH}


def exact_ops(dtype):
    """The operations on this dtype that have one right answer, `cast` and `select` aside."""
    if dtype in FLOATS:
        return [*COMPARISONS, *_ARITHMETIC, "floor", "rint", "trunc", "sqrt", "copysign", "fmod"]
    if dtype in INTEGERS:
        own = ["power", "shift_left", "shift_right", *["philox"] * (dtype == np.uint64)]
        return [*COMPARISONS, *_LOGIC, *_ARITHMETIC, *own]
    return [*COMPARISONS, *_LOGIC] if dtype == BOOL else []


def all_ops(dtype):
    return exact_ops(dtype) + [*_UNARY_MATH, "power", "atan2"] * (dtype in FLOATS)


class Builder:
    def __init__(self, inputs, constants):
        self.program = ScalarProgram(tuple(inputs), tuple(constants), ())

    def add(self, op, args, dtype):
        body = (*self.program.body, Instruction(op, tuple(map(int, args)), dtype))
        self.program = self.program._replace(body=body)
        return len(self.program.dtypes) - 1

    def cast(self, value, dtype):
        return self.add("cast", [value], dtype)

    def apply(self, op, x, y):
        dtype = BOOL if op in COMPARISONS else self.program.dtypes[x]
        args = [x] if op in _UNARY else [x, y, y, x] if op == "philox" else [x, y]
        return self.add(op, args, dtype)

    def choose(self, values, dtype):
        """The value whose bool constant is true. One kernel can then test many operations."""
        chosen = values[0]
        for flag, value in enumerate(values, len(self.program.inputs)):
            chosen = self.add("select", [flag, value, chosen], dtype)
        return chosen


def choice_of_ops(dtype):
    """Applies one of `all_ops(dtype)` to two inputs."""
    ops = all_ops(dtype)
    builder = Builder([dtype] * 2, [BOOL] * len(ops))
    builder.choose([builder.cast(builder.apply(op, 0, 1), dtype) for op in ops], dtype)
    return builder.program


def choice_of_casts(dtype):
    """Casts one of its inputs, of which it has one for each of DTYPES."""
    builder = Builder(DTYPES, [BOOL] * len(DTYPES))
    wide = FLOAT32 if dtype in HALVES else dtype
    casts = [builder.cast(builder.cast(i, dtype), wide) for i in range(len(DTYPES))]
    builder.cast(builder.choose(casts, wide), dtype)
    return builder.program


def multiply_add(dtype):
    builder = Builder([dtype] * 2, [dtype])
    builder.apply("add", builder.apply("multiply", 0, 2), 1)
    return builder.program


def random_program(rng, input_count):
    """Exact operations, through which every input and constant reaches the output."""

    def pick(options):
        return options[rng.integers(len(options))]

    dtypes = [pick(DTYPES) for _ in range(input_count + rng.integers(3))]
    builder, result = Builder(dtypes[:input_count], dtypes[input_count:]), 0
    for value in range(len(dtypes)):
        dtype = pick([*INTEGERS, *FLOATS * 4])
        x, y = builder.cast(result, dtype), builder.cast(value, dtype)
        # Left out: which sign a NaN has is up to the hardware, and copysign would show it.
        op = pick([op for op in exact_ops(dtype) if op != "copysign"])
        result = builder.apply(op, x, y)
        if op in COMPARISONS:
            result = builder.add("select", [result, x, y], dtype)
        result = builder.apply("add", result, builder.apply("subtract", x, y))
    builder.cast(result, pick(DTYPES[1:]))
    return builder.program


def bind(backend, program, inputs, constants, shape):
    out = np.broadcast_to(np.zeros((), program.dtypes[-1]), shape)
    args = {"constants": tuple(constants)}
    return backend.bind(Call(interpreted(program), args, inputs, [out], out.size))


def edge_values(dtype):
    """Where operations overflow, change branch or round a tie. A GPU has no float32 subnormals."""
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        # Just past a tie in bfloat16, by less than float32 or float64 can hold.
        near_ties = [2**n + 2 ** (n - 8) + step for n in (30, 62) for step in (-1, 0, 1)]
        sizes = [0, 1, 2, 3, 7, 100, 257, 2049, 65520, limits.bits - 1, limits.bits, *near_ties]
        values = [*sizes, *[-size for size in sizes], limits.min, limits.min + 1, limits.max]
        return np.array([v for v in values if limits.min <= v <= limits.max], dtype)
    near_ties = [1 + 2.0**-n + step for n in (8, 11) for step in (-(2.0**-40), 0, 2.0**-40)]
    ends = [2.0**n - step for n in (7, 8, 15, 16, 31, 32, 63, 64) for step in (0, 0.5)]
    sizes = [0, 2.0**-25, 1e-5, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 20, 65519.999, 3.4e38, 1e300, np.inf]
    sizes += near_ties + ends
    with np.errstate(over="ignore"):
        return np.array([*sizes, *np.negative(np.array(sizes)), np.nan]).astype(dtype)


def random_view(rng, shape, dtype):
    """A buffer, and a function that takes from it, on the host or the GPU, a view for `shape`."""
    if rng.random() < 0.4:
        own, steps, order = shape, [1] * len(shape), range(len(shape))
    else:
        own = [size if rng.random() < 0.7 else 1 for size in shape][rng.integers(3) :]
        steps, order = rng.choice([1, 1, 1, -1, 2], len(own)).tolist(), range(len(own))
        order = rng.permutation(order).tolist() if rng.random() < 0.3 else order
    stored = [own[axis] * abs(steps[axis]) for axis in order]
    offset, is_broadcast = rng.integers(3) // 2, rng.random() < 0.2
    size = offset + np.prod(stored, dtype=int)
    values = rng.uniform(0, 100, size).astype(dtype)
    values[::7] = rng.choice(edge_values(dtype), values[::7].size)

    def view(xp, buffer):
        x = xp.transpose(buffer[int(offset) :].reshape(stored), np.argsort(order).tolist())
        x = x[(..., *[slice(None, None, step) for step in steps])]
        return xp.broadcast_to(x, shape) if is_broadcast else x

    return values, view
