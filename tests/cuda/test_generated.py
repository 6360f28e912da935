"""Generated kernels against the interpreter on the host."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from opwire_kernels.backend import Backend
from opwire_kernels.cuda import emitter
from opwire_kernels.cuda.emitter import Variant
from opwire_kernels.portable.scalar_ops import SCALAR_OPS
from tests.cuda import programs
from tests.cuda.nvrtc import UNOPTIMIZED, compile_for
from tests.cuda.programs import DTYPES, FLOAT32, HALVES, bind, edge_values, multiply_add
from tests.ops.cases import CASES
from tests.support.backends import CUDA_KERNELS, OPENERS, client_on, collecting, generating

COMPUTED = [dtype for dtype in DTYPES if dtype not in HALVES]
OPS = {dtype: programs.choice_of_ops(dtype) for dtype in COMPUTED}
CASTS = {dtype: programs.choice_of_casts(dtype) for dtype in DTYPES}
RANDOM = [
    programs.random_program(np.random.default_rng(seed), input_count)
    for seed, input_count in enumerate([*[1, 2, 3] * 5, 5, 8, 40])
]
SHAPES = [(), (0, 3), (1,), (2100,), (5, 16), (3, 1, 7), (9, 2), (2, 3, 4, 8), (2, 3, *[2] * 7)]
PROGRAMS = [*OPS.values(), *CASTS.values(), *RANDOM, multiply_add(FLOAT32)]


def run(backend, program, buffers, constants, views=None):
    """The program's output on the host. Each of `views` makes an input from its uploaded buffer."""
    inputs = list(map(backend.upload, buffers))
    if views:
        inputs = [view(backend.xp, x) for view, x in zip(views, inputs, strict=True)]
    shape = np.broadcast_shapes(*[x.shape for x in inputs])
    function, _ = bind(backend, program, inputs, constants, shape)
    with np.errstate(all="ignore"):
        return np.broadcast_to(backend.download(function(*inputs)[0]), shape)


def assert_same_bits(got, want, message=""):
    """Any NaN is as good as another."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    bits = [np.where(x != x, 1, x.view(f"u{x.itemsize}")) for x in (got, want)]
    np.testing.assert_array_equal(got != got, want != want, message)
    np.testing.assert_array_equal(*bits, message)


def one_hot(position, count):
    return list(np.arange(count) == position)


@pytest.fixture(
    scope="module", params=[pytest.param("stand-in", marks=pytest.mark.cuda), *CUDA_KERNELS]
)
def run_on_gpu(request):
    """`run` on a worker's thread. The stand-in checks the interpreter's own use of CuPy."""
    backend = (
        generating(map(Variant, PROGRAMS)) if request.param == "shim" else OPENERS[request.param]()
    )
    with ThreadPoolExecutor(1, initializer=backend.attach_thread) as worker:
        yield lambda *args: worker.submit(run, backend, *args).result()


run_on_host = partial(run, Backend())


def without_subnormals(x):
    """As a GPU gives them."""
    if x.dtype != FLOAT32:
        return x
    return np.where(abs(x) < np.finfo(FLOAT32).tiny, np.copysign(np.float32(0), x), x)


def test_the_programs_cover_every_operation():
    assert {op for program in PROGRAMS for op, _, _ in program.body} == set(SCALAR_OPS)


@pytest.mark.parametrize("dtype", COMPUTED, ids=str)
def test_every_operation_on_every_pair_of_edge_values(run_on_gpu, dtype):
    values, ops = edge_values(dtype), programs.all_ops(dtype)
    pairs = [values[:, None], values]
    for position, op in enumerate(ops):
        alone = programs.Builder([dtype] * 2, [])
        alone.cast(alone.apply(op, 0, 1), dtype)
        want = without_subnormals(run_on_host(alone.program, pairs, []))
        got = without_subnormals(run_on_gpu(OPS[dtype], pairs, one_hot(position, len(ops))))
        if op in programs.exact_ops(dtype):
            assert_same_bits(got, want, op)
        else:
            limits = np.finfo(dtype)
            np.testing.assert_allclose(got, want, 8 * limits.eps, limits.tiny, err_msg=op)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_cast_of_edge_values(run_on_gpu, dtype):
    inputs = [np.resize(edge_values(given), 80) for given in DTYPES]
    for position, given in enumerate(DTYPES):
        args = CASTS[dtype], inputs, one_hot(position, len(DTYPES))
        assert_same_bits(run_on_gpu(*args), run_on_host(*args), f"from {given}")


@pytest.mark.parametrize("seed", range(len(RANDOM)))
def test_a_random_program_on_any_views(run_on_gpu, seed):
    program, rng = RANDOM[seed], np.random.default_rng(seed)
    for shape in SHAPES:
        pairs = [programs.random_view(rng, shape, dtype) for dtype in program.inputs]
        buffers, views = zip(*pairs, strict=True)
        constants = [rng.uniform(0, 9, 1).astype(dtype)[0] for dtype in program.constants]
        args = program, buffers, constants, views
        got, want = run_on_gpu(*args), run_on_host(*args)
        assert_same_bits(without_subnormals(got), without_subnormals(want), f"in {shape}")


def test_a_product_is_rounded_before_it_is_added(run_on_gpu):
    x = np.float32([1 + 2**-12])
    got = run_on_gpu(multiply_add(FLOAT32), [x, np.float32([-1 - 2**-11])], [x[0]])
    assert got.tolist() == [0]  # A fused multiply-add gives 2^-24.


@pytest.mark.cuda
def test_the_op_table_on_generated_kernels():
    """Elsewhere the shim interprets programs. Here it runs each row that has a new operation."""
    variants, needed, rows, seen = [], [], [], set()
    with client_on(collecting(variants)) as client:
        for case in CASES:
            variants.clear()
            client.execute(case.op)
            found = {(op, dtype, not inner) for p, inner in variants for op, _, dtype in p.body}
            if found - seen:
                seen |= found
                needed += variants
                rows.append(case)
    assert len(rows) > 30
    with client_on(generating(needed)) as client:
        for case in rows:
            try:
                case.check(client.execute(case.op))
            except Exception as error:
                error.add_note(f"in the row {case.op!r}")
                raise


@pytest.mark.cuda
def test_nvrtc_compiles_every_operation_and_cast_without_a_warning():
    source = emitter.source([*map(Variant, [*OPS.values(), *CASTS.values(), RANDOM[0]])])
    _, _, log = compile_for("sm_80", source, options=emitter.OPTIONS + UNOPTIMIZED)
    assert "warning" not in log


@pytest.mark.cuda
def test_a_kernel_moves_16_bytes_at_once_and_keeps_its_values_in_registers():
    source = emitter.source([Variant(multiply_add(FLOAT32))])
    ptx = compile_for("compute_80", source, options=emitter.OPTIONS)[0].decode()
    assert len(re.findall(r"ld\.global\S*\.v4\.", ptx)) == 2
    assert len(re.findall(r"st\.global\S*\.v4\.", ptx)) == 1
    assert ".local" not in ptx
    # PTX may fuse a product and a sum only if they name no rounding mode.
    assert set(re.findall(r"\b(?:mul|add|fma)\S*\.f32", ptx)) == {
        "mul.rn.ftz.f32",
        "add.rn.ftz.f32",
    }
