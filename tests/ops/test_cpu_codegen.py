"""Generated loops give the interpreter's bits for every exact operation, in any layout."""

import math
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest
from llvmlite import binding as llvm
from ml_dtypes import bfloat16

from opwire_kernels.cancellation import cancellable
from opwire_kernels.codegen.program import Instruction, ScalarProgram
from opwire_kernels.cpu.backend import CpuBackend
from opwire_kernels.cpu.codegen import jit, target
from opwire_kernels.cpu.codegen.render import render
from opwire_kernels.cpu.codegen.tiling import CONTIGUOUS, Nest
from opwire_kernels.portable.scalar_ops import SCALAR_OPS
from tests.support.programs import COMPARISONS, call_of, generated, reference, single

pytestmark = pytest.mark.skipif(not target.IS_SUPPORTED, reason="this CPU interprets every program")

BOOL, F16, BF16, F32, F64 = map(np.dtype, (bool, "f2", bfloat16, "f4", "f8"))
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
DTYPES = [BOOL, *INTEGERS, F16, BF16, F32, F64]

UNARY = {"negative", "abs", "sign", "floor", "rint", "trunc", "sqrt"}
LOGIC = [*COMPARISONS, "select", "and", "or", "xor"]
ARITHMETIC = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
ARITHMETIC += ["negative", "abs", "sign"]
ON_INTEGERS = [*LOGIC, *ARITHMETIC, "shift_left", "shift_right", "power"]
ON_FLOATS = [*COMPARISONS, "select", *ARITHMETIC, "floor", "rint", "trunc", "sqrt", "fmod"]
EXACT = {BOOL: LOGIC, F32: ON_FLOATS, F64: ON_FLOATS, **dict.fromkeys(INTEGERS, ON_INTEGERS)}


def edges(dtype):
    """Each type's ends, and the ties of each narrower float, with their neighbors."""
    wholes = [0, 3, 7, 100, *[2**k for k in (3, 4, 5, 6, 7, 8, 15, 16, 31, 32, 53, 63)]]
    wholes += [
        2**k + 2 ** (k - digits) for k in (12, 30, 62) for digits in (8, 11, 24) if k > digits
    ]
    if dtype.kind in "biu":
        near = [sign * n + step for n in wholes for sign in (1, -1) for step in (-1, 0, 1)]
        return np.unique(np.array([n % 2**64 for n in near], np.uint64).astype(dtype))
    reals = [*wholes, 0.1, 0.5, 1, 1.5, 2.5, 65520, 2.0**64, 1e38, 1e308, math.inf, math.nan]
    reals += [2.0**-25, 3 * 2.0**-25, 2.0**-134, 5 * 2.0**-134, 2.0**-149, 2.0**-150, 5e-324]
    with np.errstate(all="ignore"):
        at = np.array(reals, float).astype(dtype)
        near = np.concatenate([at, *[np.nextafter(at, dtype.type(to)) for to in (0, math.inf)]])
        return np.concatenate([near, -near])


def assert_same_bits(got, want):
    """Except that any NaN matches any other: which one a sum gives depends on the compiler."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    with np.errstate(invalid="ignore"):
        is_number = (got == got) | (want == want)
    bits = f"u{got.itemsize}"
    np.testing.assert_array_equal(got.view(bits)[is_number], want.view(bits)[is_number])


def check(program, inputs, constants=()):
    assert_same_bits(generated(program, inputs, constants), reference(program, inputs, constants))


@pytest.mark.parametrize("dtype", EXACT, ids=str)
def test_each_exact_operation_on_every_pair_of_edges(dtype):
    x = edges(dtype)
    for op in EXACT[dtype] + ["copysign"] * (dtype.kind == "f"):
        inputs = [x] if op in UNARY else [x[:, None], x]
        if op == "select":
            inputs.insert(0, np.arange(len(x)) % 3 == 0)
        check(single(op, *inputs), inputs)


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_fmod_is_exact_where_the_quotient_is_nearly_whole(dtype):
    rng = np.random.default_rng(0)
    y = rng.lognormal(0, 9, 9000).astype(dtype)
    x = y * (2 ** rng.uniform(0, np.finfo(dtype).nmant + 2, len(y))).round().astype(dtype)
    inputs = [np.array([np.nextafter(x, 0), x, -np.nextafter(x, np.inf)]), y]
    check(single("fmod", *inputs), inputs)


@pytest.mark.parametrize("given", DTYPES, ids=str)
def test_each_cast(given):
    noise = np.frombuffer(random.Random(0).randbytes(8192), "u1" if given == BOOL else given)
    x = np.concatenate([edges(given), noise > 99 if given == BOOL else noise])
    for wanted in DTYPES:
        check(single("cast", x, dtype=wanted), [x])


def random_program(rng):
    inputs = rng.choices(DTYPES, k=rng.randint(1, 4))
    constants = rng.choices(DTYPES, k=rng.randint(0, 3))
    dtypes, body = [*inputs, *constants], []

    def emit(op, args, dtype):
        body.append(Instruction(op, tuple(args), dtype))
        dtypes.append(dtype)
        return len(dtypes) - 1

    def operand(number, dtype):
        return number if dtypes[number] == dtype else emit("cast", [number], dtype)

    last, dtype = 0, F32
    for _ in range(rng.randint(1, 8)):
        dtype = rng.choice([dtype, dtype, F32, F64, rng.choice(list(EXACT))])
        op, other = rng.choice(EXACT[dtype]), rng.randrange(len(dtypes))
        args = [operand(last, dtype)] + ([] if op in UNARY else [operand(other, dtype)])
        rng.shuffle(args)
        if op == "select":
            args.insert(0, operand(rng.randrange(len(dtypes)), BOOL))
        last = emit(op, args, BOOL if op in COMPARISONS else dtype)
    operand(last, rng.choice([dtypes[last], rng.choice(DTYPES)]))
    return ScalarProgram(tuple(inputs), tuple(constants), tuple(body))


def random_view(rng, shape, dtype):
    """A read-only array that broadcasts to the shape. It may be permuted, sliced or unaligned."""
    own = [1 if rng.random() < 0.2 else length for length in shape]
    own = own[rng.choice([0, 0, 0, rng.randint(0, len(shape))]) :]
    order = rng.choice([list(range(len(own))), rng.sample(range(len(own)), len(own))])
    steps = [rng.choice([1, 1, 1, 1, -1, 2]) for _ in own]
    stored = [own[axis] * abs(steps[axis]) + (rng.random() < 0.2) for axis in order]
    numbers = np.random.default_rng(rng.getrandbits(32))
    ordinary = numbers.normal(0, 9, 200).astype(dtype if dtype.kind in "fV" else int).astype(dtype)
    values = numbers.choice(np.concatenate([edges(dtype), ordinary]), math.prod(stored))
    offset = rng.choice([0, 0, 1])
    x = np.frombuffer(bytes(offset) + values.tobytes(), dtype, offset=offset).reshape(stored)
    x = x.transpose(np.argsort(order))[(*[slice(None, None, step) for step in steps], ...)]
    return x[(*map(slice, own), ...)]


SHAPES = [(), (1,), (7,), (9001,), (3001, 3), (3, 4099), (67, 131), (20, 600), (700, 2, 3)]
SHAPES += [(5, 70, 66), (3, 1, 17, 5, 33), (2,) * 13]


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_in_random_layouts(seed):
    rng = random.Random(seed)
    for shape in SHAPES:
        program = random_program(rng)
        inputs = [random_view(rng, shape, dtype) for dtype in program.inputs]
        check(program, inputs, [rng.choice(edges(dtype)) for dtype in program.constants])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_a_difference_in_many_layouts(dtype):
    rng = random.Random(dtype)
    for shape in SHAPES * 8:
        inputs = [random_view(rng, shape, np.dtype(dtype)) for _ in range(2)]
        check(single("subtract", *inputs), inputs)


def bound(program, inputs, constants=(), donated=None):
    return CpuBackend().bind(call_of(program, inputs, constants, donated))


SCALED_SUM = ScalarProgram(
    (F32, F32), (F32,), (Instruction("multiply", (1, 2), F32), Instruction("add", (0, 3), F32))
)


def test_a_donated_input_becomes_the_output_if_it_is_writable_and_contiguous():
    y = np.arange(1001 * 1003, dtype=F32).reshape(1001, 1003)
    read_only = np.broadcast_to(y, y.shape)
    for x, is_reused in [(y + 1, True), (read_only, False), ((y + 1)[::-1], False)]:
        for other in (y, np.asfortranarray(y)):
            want = x + other * F32.type(3)
            (got,) = bound(SCALED_SUM, [x, other], [F32.type(3)], donated=0)[0](x, other)
            assert (got is x) == is_reused
            assert_same_bits(got, want)


@pytest.mark.parametrize("shape", [(2**21 + 5,), (2100, 1001)], ids=str)
def test_an_output_that_bypasses_the_cache_is_whole(shape):
    x = np.arange(math.prod(shape), dtype=F32).reshape(shape)
    check(SCALED_SUM, [x, x[0, ...]], [F32.type(3)])


def test_an_input_that_is_never_read_still_shapes_the_result():
    program = ScalarProgram((F32, F32), (), (Instruction("negative", (1,), F32),))
    for rows in (2, 50_000):
        x, y = np.ones((rows, 1), F32), np.array([1, 2], F32)
        assert_same_bits(bound(program, [x, y])[0](x, y)[0], np.tile(-y, (rows, 1)))


def test_small_calls_new_sizes_and_new_constants_compile_nothing():
    def compiles(size, constant):
        x, before = np.ones(size, F32), jit.compiled.cache_info().misses
        (got,) = bound(SCALED_SUM, [x, x], [F32.type(constant)])[0](x, x)
        assert_same_bits(got, np.full(size, 1 + constant, F32))
        return jit.compiled.cache_info().misses - before

    jit.compiled.cache_clear()
    sizes = [0, 4096, 50_000, 70_001]
    assert [compiles(size, constant) for constant, size in enumerate(sizes)] == [0, 0, 1, 0]


def test_a_loop_takes_no_more_memory_than_it_declares():
    x, y = np.ones((1000, 1000), F32), np.ones((1000, 1000), F32).T
    run, scratch = bound(SCALED_SUM, [x, y], [F32.type(2)], donated=0)
    run(x, y)
    tracemalloc.start()
    run(x, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak <= scratch + 2**14


def test_a_cancelled_loop_stops_early():
    x, checks = np.zeros(2**24, F32), count()

    def allow_one_range():
        if next(checks) >= 1:
            raise TimeoutError

    run, _ = bound(single("exp", x), [x], donated=0)
    with pytest.raises(TimeoutError):
        cancellable(allow_one_range, run, x)
    assert 0 < np.count_nonzero(x) <= x.size // 2


def test_threads_may_compile_run_and_evict_at_once():
    def work(seed):
        rng = random.Random(seed)
        program = random_program(rng)
        inputs = [random_view(rng, (300, 301), dtype) for dtype in program.inputs]
        check(program, inputs, [dtype.type(1) for dtype in program.constants])
        jit.compiled.cache_clear()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(100, 112)))


@pytest.mark.parametrize(
    ("triple", "cpu", "width", "register"),
    [("x86_64-linux-gnu", "skylake-avx512", 64, "zmm"), ("x86_64-linux-gnu", "haswell", 32, "ymm")],
)
def test_every_operation_compiles_to_full_vectors_on_other_cpus(
    monkeypatch, triple, cpu, width, register
):
    monkeypatch.setattr(target, "REGISTER_BYTES", width)
    monkeypatch.setattr(target, "MASKED_FROM", 4)
    monkeypatch.setattr(target, "FEATURES", "+avx512f" * (width == 64))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu)
    binary = {*ON_FLOATS, "copysign", "power", "atan2"} - UNARY
    skipped = {*LOGIC, "cast", "shift_left", "shift_right", "philox"}
    body = [Instruction("cast", (0,), F32)]
    for op in [op for op in SCALAR_OPS if op not in skipped]:
        body.append(Instruction(op, (len(body), 1)[: 1 + (op in binary)], F32))
    body.append(Instruction("cast", (len(body),), F16))
    source = render(
        ScalarProgram((BF16,), (), tuple(body)), Nest((CONTIGUOUS,) * 2, (True,) * 2, 0, False)
    )
    assembly = machine.emit_assembly(llvm.parse_assembly(source, llvm.create_context()))
    assert any("vfmadd" in line and register in line for line in assembly.splitlines())
    assert "__trunc" not in assembly  # The process may lack the compiler's runtime library.
