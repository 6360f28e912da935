"""The CPU's generated matrix products, against NumPy in float64."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire_kernels import prepacked
from opwire_kernels.backend import Call
from opwire_kernels.cancellation import cancellable
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.codegen import parallel
from opwire_kernels.cpu.gemm import blocking, product, routines
from opwire_kernels.cpu.gemm.tiles import IS_TUNED
from opwire_kernels.devices import open_backend
from opwire_kernels.portable import PORTABLE
from opwire_service import embedded
from tests.support.layouts import scattered

pytestmark = pytest.mark.skipif(not IS_TUNED, reason="this CPU's products run on BLAS")


@pytest.fixture(scope="module")
def cpu():
    with embedded("cpu") as client:
        yield client


@pytest.fixture
def copies(monkeypatch):
    monkeypatch.setattr(prepacked, "copies", own := prepacked.PackedCopies(1 << 30))
    return own


def multiplied(x, y, transposes=(False, False, False), alpha=1):
    """Through the backend alone, which leaves the operands' strides as they are."""
    want = np.matmul(
        *[v.mT if flips else v for v, flips in zip((x, y), transposes, strict=False)], dtype=float
    )
    want = alpha * (want.mT if transposes[2] else want)
    args = {"transposes": transposes, "alpha": alpha}
    call = Call(PORTABLE["matmul"], args, [x, y], [want.astype(x.dtype)], want.size)
    return open_backend("cpu").bind(call)[0](x, y)[0], want


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_any_shape_and_layout_are_exact_on_whole_numbers(monkeypatch, dtype):
    monkeypatch.setattr(product, "MIN_ELEMENTS", 0)
    rng = np.random.default_rng(0)
    batches = [((), ())] * 3 + [((3,), ()), ((), (2,)), ((2, 1), (3,)), ((2, 3), (2, 1))]
    for _ in range(150):
        rows, columns, depth = [
            int(rng.integers(1, rng.choice([8, 70, n]))) for n in (220, 600, 900)
        ]
        transposes = tuple(map(bool, rng.integers(0, 2, 3)))
        left, right = batches[rng.integers(len(batches))]
        x = scattered(rng, (*left, *(rows, depth)[:: -1 if transposes[0] else 1]), dtype)
        y = scattered(rng, (*right, *(depth, columns)[:: -1 if transposes[1] else 1]), dtype)
        got, want = multiplied(x, y, transposes, alpha=rng.choice([1, -0.5]))
        np.testing.assert_array_equal(got, want.astype(dtype), strict=True)


def test_a_long_sum_is_added_in_blocks():
    x, y = np.full((2, 60_000), 0.1, "float32"), np.ones((60_000, 2), "float32")
    np.testing.assert_allclose(*multiplied(x, y), rtol=1e-5)  # One chain would be off by 6e-4.


@pytest.mark.parametrize(
    "transposes", [(False, False, False), (False, True, False), (False, False, True)]
)
def test_bits_depend_on_neither_the_blocks_nor_packing(monkeypatch, copies, transposes):
    x, y = np.random.default_rng(1).normal(size=(2, 401, 401)).astype("float32")
    first, want = multiplied(x, y, transposes)
    np.testing.assert_allclose(first, want, atol=2e-4)
    copies.register(x if transposes[2] else y)
    monkeypatch.setattr(threads, "CORES", threads.CORES + 5)
    monkeypatch.setattr(blocking, "_BLOCK_TILES", 2)
    product._layout.cache_clear()
    for is_packed in (False, True, True):
        assert np.array_equal(multiplied(x, y, transposes)[0], first)
        assert bool(copies.copied_bytes) == is_packed
    product._layout.cache_clear()


def test_a_product_can_be_cancelled(monkeypatch):
    def check():
        raise TimeoutError

    x = np.ones((400, 400), "float32")
    multiplied(x, x)
    monkeypatch.setattr(parallel, "_MAX_WORK", 1)
    monkeypatch.setattr(threads, "CORES", 1)
    with pytest.raises(TimeoutError):
        cancellable(check, multiplied, x, x)


def layer(rng, rows=37, depth=400, columns=131):
    shapes = (2, rows, depth), (depth, columns), (columns,), (2, rows, columns), (2, rows, 1)
    return [rng.integers(-4, 5, shape).astype("float32") for shape in shapes]


def run(client, formula, arrays):
    graph = opwire.Graph()
    feeds = {graph.placeholder(f"x{k}", x.shape, x.dtype): x for k, x in enumerate(arrays)}
    return client.run(formula(*feeds), feeds)


@pytest.mark.parametrize(
    ("formula", "is_fused"),
    [
        (lambda x, w, b, r, c: [abs(x @ w + b) * c - r], True),
        (lambda x, w, b, r, c: [r[:, ::-1] - x @ w], True),
        (lambda x, w, b, r, c: [(h := x @ w + b) > 3, 2 * h], True),
        (lambda x, w, b, r, c: [x @ w + r[0]], False),
        (lambda x, w, b, r, c: [x @ w * 2 ** b[0]], False),
        (lambda x, w, b, r, c: [h := x @ w, h + b], False),
        (lambda x, w, b, r, c: [(x @ w + b).sum(-1)], False),
    ],
)
def test_elementwise_work_after_a_product_is_its_epilogue(cpu, monkeypatch, formula, is_fused):
    epilogues, call = [], product.Product.__call__

    def watched(self, *arrays):
        epilogues.append(self._epilogue is not None)
        return call(self, *arrays)

    monkeypatch.setattr(product.Product, "__call__", watched)
    arrays = layer(np.random.default_rng(2))
    for got, want in zip(run(cpu, formula, arrays), formula(*arrays), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    assert epilogues == [is_fused]


def test_a_sum_that_overflows_on_the_way_is_right_under_an_epilogue(cpu):
    x, w, b, *_ = layer(np.random.default_rng(3))
    x[0, 0], w[:3] = 0, 1
    x[0, 0, :3] = 2.0**127, 2.0**127, -(2.0**127)
    got = run(cpu, lambda x, w, b: ops.XwPlusB(x, w, b).result * 0.5, [x, w, b])
    np.testing.assert_array_equal(got, ((x.astype(float) @ w + b) / 2).astype("float32"))


def test_an_epilogue_may_overflow(cpu):
    x, w, b, *_ = layer(np.random.default_rng(4))
    with np.errstate(over="ignore"):
        want = (x @ w + b) * np.float32(2.0**120)
    assert np.isinf(want).any()
    np.testing.assert_array_equal(run(cpu, lambda x, w, b: (x @ w + b) * 2.0**120, [x, w, b]), want)


def test_threads_that_compile_a_routine_at_once_get_the_one_copy_that_is_kept(monkeypatch):
    """The other copy is freed, so a call of it would crash the process."""
    both, made = threading.Barrier(2), []

    def keep(source):
        made.append(code := parallel.Compiled(source))  # Or the two might get one address.
        both.wait(60)
        return code

    def nothing(argument):
        pass

    monkeypatch.setattr(routines, "Compiled", keep)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(routines.address_of, [nothing, nothing])
    assert first == second == routines.address_of(nothing)


def test_a_packed_copy_goes_with_its_resident_and_never_serves_another(cpu, copies):
    x, w, *_ = layer(np.random.default_rng(5))
    for factor in (1, 2):
        resident = cpu.put(w * factor, "w")
        assert not copies.copied_bytes
        for _ in range(3):
            np.testing.assert_array_equal(cpu.execute(ops.Mmul(x, resident)), x @ w * factor)
        assert w.nbytes <= copies.copied_bytes < 2 * w.nbytes
    cpu.delete("w")
    gc.collect()
    assert copies.copied_bytes == copies.resident_bytes == 0


def test_each_view_of_a_resident_has_its_own_copy(copies):
    x, w = np.random.default_rng(6).integers(-4, 5, (2, 2, 100, 100)).astype("float32")
    copies.register(w)  # It shares its base with x, which may change.
    for _ in range(3):
        x += 1
        for y in (w[0], w[1], w[1].T, w[1, :, :70], x[0]):
            np.testing.assert_array_equal(*multiplied(x, y))
    assert len(copies._sizes) == 4


def test_copies_use_only_the_room_that_residents_leave(monkeypatch):
    size, copies = 1 << 12, prepacked.PackedCopies(3 << 12)
    a, b, c = [np.full(size, k, np.uint8) for k in range(3)]

    def is_copied(array):
        return [copies.find(array, "as it is", size, np.copyto) for _ in "12"][1] is not None

    copies.register(a)
    copies.register(b)
    assert is_copied(a)
    assert not is_copied(b)
    monkeypatch.setattr(prepacked.time, "monotonic", lambda: 1e12)  # Now the copy of a is idle.
    assert is_copied(b)
    assert copies.copied_bytes == size
    copies.register(c)
    assert copies.copied_bytes == 0
