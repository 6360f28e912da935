"""Small loops, which the CPU replays as native code."""

import numpy as np
import pytest
from scipy import special

import opwire
from opwire import InvalidArgumentError, ops
from opwire_kernels.cpu import threads
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.tape import replay
from opwire_service import embedded
from tests.support.backends import OPENERS, client_on
from tests.support.case import assert_close, f64

pytestmark = [
    pytest.mark.skipif(not target.IS_SUPPORTED, reason="no kernels are generated"),
    pytest.mark.one_process,
]

RNG = np.random.default_rng(0)
XS, W = RNG.normal(size=(9, 3, 4)), RNG.normal(size=(4, 4))


@pytest.fixture(scope="module")
def cpu():
    with embedded("cpu") as client:
        yield client


@pytest.fixture
def calls(monkeypatch):
    """The calls that Python makes in a replay. The test fails if nothing is replayed."""
    made, runs = [], []
    for name, log in ("_call", made), ("run", runs):
        method = getattr(replay.Replay, name)
        logged = lambda *args, method=method, log=log: [log.append(1), method(*args)][1]  # noqa: E731
        monkeypatch.setattr(replay.Replay, name, logged)
    yield made
    assert runs


def edge(x, margins):
    return ops.Pad(x, margins, mode="edge").result


STEPS = {
    "views": (
        lambda h, x, w: h[::-1] + x.T.reshape(3, 4) * w[1, None, ::-1],
        lambda h, x, w: h[::-1] + x.T.reshape(3, 4) * w[1, None, ::-1],
    ),
    "a row as the carry": (lambda h, x, w: x, lambda h, x, w: x),
    "products": (
        lambda h, x, w: (h @ w.T + x @ w[0][:, None] + x[0] @ w) / (w[1] @ w[1]),
        lambda h, x, w: (h @ w.T + x @ w[0][:, None] + x[0] @ w) / (w[1] @ w[1]),
    ),
    "a transposed product": (
        lambda h, x, w: ops.Mmul(w, h + x, transpose_y=True, transpose_z=True).result,
        lambda h, x, w: (h + x) @ w.T,
    ),
    "norms": (
        lambda h, x, w: (h + x) / ops.Norm2(h + x, axis=0).result - h.max(),
        lambda h, x, w: (h + x) / np.linalg.norm(h + x, axis=0) - h.max(),
    ),
    "padding": (
        lambda h, x, w: (
            edge(h[1:2, 1:-1], [[1, 1], [0, 2]]) + ops.Pad(x[1:], [[0, 1], [0, 0]]).result
        ),
        lambda h, x, w: (
            np.pad(h[1:2, 1:-1], [[1, 1], [0, 2]], "edge") + np.pad(x[1:], [[0, 1], [0, 0]])
        ),
    ),
    "joining": (
        lambda h, x, w: ops.Concat(ops.Split(h + x, 2, axis=1).results[::-1], axis=1).result,
        lambda h, x, w: np.roll(h + x, 2, 1),
    ),
    "gathering": (
        lambda h, x, w: h + x[-(x[:, 0] > 0).astype("int32")],
        lambda h, x, w: h + x[-(x[:, 0] > 0).astype("int32")],
    ),
    "branches": (
        lambda h, x, w: opwire.cond(
            x[0, 0] > 0, lambda: opwire.cond(x[1, 1] // 1, lambda: h * x, lambda: h), lambda: x - h
        ),
        lambda h, x, w: (h * x if x[1, 1] // 1 else h) if x[0, 0] > 0 else x - h,
    ),
    "a kernel that Python calls": (
        lambda h, x, w: ops.CumSum(x.T, axis=0).result.T + h * 0.5 - x,
        lambda h, x, w: x.cumsum(1) + h * 0.5 - x,
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_scan_agrees_with_numpy(cpu, calls, name):
    (ours, plain), graph = STEPS[name], opwire.Graph()
    xs, w = graph.placeholder("xs", XS.shape, "float64"), graph.constant("w", W.T).T
    last, ys = opwire.scan(lambda h, x: (y := ours(h, x, w), (y, h)), xs[0], xs, reverse=True)
    want = [XS[0]]
    for x in XS[::-1]:
        want.append(plain(want[-1], x, W))
    wanted = want[-1], want[:0:-1], want[-2::-1]
    for got, expected in zip(cpu.run([last, *ys], {xs: XS}), wanted, strict=True):
        assert_close(got, np.array(expected), 1e-11)
    assert len(calls) == len(XS) * ("Python" in name)


def test_many_cores_do_not_keep_a_step_off_the_tape(calls, monkeypatch):
    """Its sums would then round in another way."""
    monkeypatch.setattr(threads, "CORES", 1 << 20)
    xs = opwire.Graph().constant("xs", XS)
    _, ys = opwire.scan(lambda _, x: (None, ops.SoftMax(-x).result), None, xs)
    with client_on(OPENERS["cpu"]()) as client:
        assert_close(client.run(ys), special.softmax(-XS, -1), 1e-14)


def test_a_long_while_loop_and_its_gradient(cpu, calls, monkeypatch):
    monkeypatch.setattr(replay, "_WORK_PER_CALL", 1 << 16)
    x = opwire.Graph().variable("x", 1.001)
    _, y = opwire.while_loop(lambda n, y: n < 1000, lambda n, y: (n + 1, y / (1 / x)), (1, x))
    got = cpu.run([y, *x.graph.gradients(y, [x])])
    np.testing.assert_allclose(got, [1.001**1000, 1000 * 1.001**999], rtol=1e-12)
    assert not calls


def test_a_sum_that_leaves_the_range_is_done_again(cpu, calls):
    graph, huge = opwire.Graph(), 2.0**1023
    xs = graph.constant("xs", [[1, 2, 3]] * 7 + [[huge, huge, -huge]])
    _, ys = opwire.scan(lambda _, x: (None, (x @ f64(2, 1, 2), ops.Norm2(x).result)), None, xs)
    sums, norms = cpu.run(list(ys))
    assert sums.tolist() == [10] * 7 + [huge]
    assert_close(norms, f64(*[14**0.5] * 7, huge * 3**0.5), 1e-15)
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda n, x: x[n], "gather: .*3"),
        (
            lambda n, x: opwire.cond(n == 3, lambda: n, lambda: x[n]),
            "cond: if_false: .*gather: .*4",
        ),
        (lambda n, x: 6 // (3 - n), "floordiv: .* by zero"),
    ],
)
def test_a_bad_value_names_its_node(cpu, calls, step, reason):
    x = opwire.Graph().constant("x", [5, 6, 7], "int64")
    _, y = opwire.while_loop(
        lambda n, y: n < 9, lambda n, y: (n + 1, y + step(n, x).named("bad")), (0, x[0])
    )
    with pytest.raises(InvalidArgumentError, match=f"while_loop: body: node 'bad': {reason}"):
        cpu.run(y)
