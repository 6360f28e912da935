"""`grad`, `jit` and the loops on arrays, against hand arithmetic and NumPy's differences."""

from collections import deque, namedtuple
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import opwire
import opwire.array as xp
from opwire import cond, grad, jit, scan, value_and_grad, while_loop
from opwire.array import _jit
from opwire.ir.node import next_index

Pair = namedtuple("Pair", "first second")
MATRIX = np.array([[4, 1, -0.5], [0.5, 3, 2], [1, -1, 2]])


@pytest.fixture(autouse=True)
def _on_the_server(client):
    with xp.default_device(client):
        yield


def check(got, want):
    assert type(got) is xp.Array
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), 1e-12, 1e-14, strict=True)


def cube_by_while(x):
    return while_loop(lambda k, y: k < 3, lambda k, y: (k + 1, y * x), (0, 1.0))[1]


def cube_by_scan(x):
    return scan(jit(lambda y, factor: (y * factor * x, None)), 1.0, np.ones(3))[0]


def cube_by_cond(x):
    return cond(x > 0, lambda: x * grad(lambda y: y**3 / 3)(x), lambda: -x)


def cube_by_writes(x):
    powers = xp.asarray(np.ones(4))
    powers[1:][:] = x
    return xp.prod(powers)


@pytest.mark.parametrize("cube", [cube_by_while, cube_by_scan, cube_by_cond, cube_by_writes])
def test_they_compose(cube):
    x = xp.asarray(2.0)
    for function, want in [
        (cube, 8),
        (jit(jit(cube)), 8),
        (grad(cube), 12),
        (jit(grad(cube)), 12),
        (grad(jit(grad(jit(cube)))), 12),
        (lambda x: scan(lambda y, _: (y + grad(cube)(x), None), 0.0, np.ones(2))[0], 24),
    ]:
        check(function(x), float(want))


@pytest.mark.parametrize("wrap", [lambda f: f, jit])
def test_containers_argnums_and_aux(wrap):
    def loss(weights, scale, x, *, name):
        y = weights["layer"].first * x + weights["bias"][0]
        return scale * xp.sum(y), {"y": y, "name": name}

    weights = {"layer": Pair(np.float32([1, 2]), None), "bias": [xp.asarray(3.0), np.ones(2)]}
    both = wrap(value_and_grad(loss, (0, -1), has_aux=True))
    (value, aux), (by_weights, by_x) = both(weights, 2, xp.asarray([4.0, 5]), name="a")
    assert (list(by_weights), by_weights["layer"].second, aux["name"]) == ([*weights], None, "a")
    check(value, 40.0)
    check(aux["y"], [7.0, 13])
    check(by_weights["layer"].first, np.float32([8, 10]))
    check(by_weights["bias"][0], 4.0)
    check(by_weights["bias"][1], [0.0, 0])
    check(by_x, [2.0, 4])


def test_an_argument_is_not_the_same_array_elsewhere():
    x = xp.asarray(3.0) + 0
    check(grad(lambda y: y * x * xp.stop_gradient(y))(x), 9.0)
    check(grad(lambda y, z: y * z * z)(x, x), 9.0)
    check(grad(lambda y: y * grad(lambda z: y + z)(y))(x), 1.0)


def test_a_gradient_survives_reads_and_long_functions():
    outside = xp.asarray([1.0, 1]) * 1

    def function(x):
        outside[:1] *= x[0]
        x[1] = 0
        while xp.sum(x) < 10:
            x = x * 2
        xp.eval(x)
        for _ in range(2100):
            x = -x
        return xp.sum(x[x > 0]) + xp.sum(outside)

    x = xp.asarray([3.0, 5, 1]) + 0
    check(grad(function)(x), [5.0, 0, 4])
    check(outside, [3.0, 1])
    check(x, [3.0, 5, 1])


def in_another_thread(x):
    def work():
        y = x * 2
        xp.eval()
        return y

    with ThreadPoolExecutor() as pool:
        return pool.submit(work).result()


def leak(transform):
    leaked = []
    transform(lambda x: leaked.append(x * 2) or x)(np.float64(1))
    return float(leaked[0])


def zero_first(x, *others):
    x[0] = 0


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: grad(lambda x: x * float(x))(1.0), "hide its part in the gradient"),
        (lambda x: grad(lambda x: np.sin(x))(1.0), "hide its part in the gradient"),
        (lambda x: grad(in_another_thread)(1.0), "has no value"),
        (lambda x: grad(xp.sin)(x), r"one float, got float64\[2\]"),
        (lambda x: grad(lambda x: (x, x))(1.0), "set has_aux"),
        (lambda x: grad(xp.sum, has_aux=True)(x), "expected a pair"),
        (lambda x: grad(xp.sin)(1), "by floats, got int64"),
        (lambda x: grad(xp.sum, 1)(x), "argnums"),
        (lambda x: leak(grad), "has no value"),
        (lambda x: leak(jit), "has no value"),
        (lambda x: jit(lambda x: x if x[0] else -x)(x), "use xp.where or opwire.cond"),
        (lambda x: jit(lambda: x[x > 0])(), "has no value"),
        (lambda x: jit(len)({1}), "hashable"),
        (lambda x: jit(zero_first)(np.ones(2)), "writes to an argument that is a ndarray"),
        (lambda x: jit(zero_first)(x, x[:1]), "given twice"),
        (lambda x: cond(True, lambda: zero_first(x), lambda: None), "cannot write"),
    ],
)
def test_what_cannot_be_right_is_refused(call, words):
    x = xp.asarray([1.0, 2])
    with pytest.raises(TypeError, match=words):
        call(x)
    check(x, [1.0, 2])


def test_jit_traces_once_for_each_kind_of_arguments(monkeypatch):
    monkeypatch.setattr(_jit, "MAX_TRACES", 5)
    traced = []
    scaled = jit(lambda x, factor: traced.append(factor) or x * factor)
    ints, floats = np.int8([1, 2]), np.float32([1, 2])
    calls = [(ints, 2), (ints, 2.0), (floats, 2.0), (floats[:1], 2.0), (floats, np.float32(2))]
    for x, factor in calls:
        check(scaled(x, factor), x * factor)
        check(scaled(xp.asarray(x + 1), factor), (x + 1) * factor)
    check(grad(lambda x: scaled(x, 2.0).sum())(floats), np.float32([2, 2]))
    assert len(traced) == 5
    assert [np.signbit(float(scaled(np.ones(()), zero))) for zero in (0.0, -0.0)] == [False, True]
    scaled(*calls[0])
    assert len(traced) == 8


def test_a_jitted_call_builds_one_node():
    @jit
    def long(x):
        for _ in range(100):
            x = x + 1
        return x

    x = long(xp.asarray(np.zeros(300)))
    check(x, np.full(300, 100.0))
    before = next_index()
    x = long(x)
    assert next_index() - before <= 3  # The call, its line, and `before` itself.
    check(x, np.full(300, 200.0))


def test_jit_follows_its_closure():
    offset, model, traced = xp.asarray([1.0, 2]), SimpleNamespace(layers=[xp.asarray(2.0)]), []
    tail, x = offset[1:], xp.asarray(10.0)
    function = jit(lambda x: traced.append(1) or model.layers[0] * x + tail[0])
    check(function(x), 22.0)
    offset += 1
    check(function(x), 23.0)
    assert len(traced) == 1
    earlier, model.layers = model.layers, [xp.asarray(3.0)]
    check(function(x), 33.0)
    tail = earlier[0][None]
    check(function(x), 32.0)

    def by_weight(weight):
        model.layers[0] = weight
        return function(x) * weight

    check(grad(by_weight)(1.0), 22.0)
    check(grad(by_weight)(2.0), 42.0)


@pytest.mark.parametrize(
    ("read", "replace", "traces"),
    [
        ("model.slot", "model.slot = new", 1),
        ("model.forward()", "w = new", 1),
        ("inner()", "w = new", 1),
        ("queue[0]", "queue[0] = new", 1),
        ("history[-1]", "history.append(new)", 1),
        ("sum(named.values())", "named['more'] = new - w", 1),
        ("globals()['w']", "w = new", 2),
    ],
)
def test_jit_notices_a_replaced_array_however_it_is_reached(read, replace, traces):
    w, traced = xp.asarray(2.0), []
    own = {"w": w, "new": w + 1, "queue": deque([w]), "history": [w], "named": {"w": w}}
    kind = type("Model", (), {"__slots__": ("slot",), "forward": eval("lambda _: w", own)})
    own |= {"model": kind(), "inner": jit(eval("lambda: +w", own)), "note": traced.append}
    own["model"].slot = w
    function = jit(eval(f"lambda: note(1) or {read} * 10", own))
    assert (float(function()), float(function()), len(traced)) == (20, 20, traces)
    exec(replace, own)
    assert float(function()) == 30


def test_a_jitted_method_takes_keys_and_follows_attributes():
    class Noise:
        scale = xp.asarray(1.0)

        @jit
        def draw(self, key):
            return self.scale * xp.random.normal(key, (2,))

    noise, (first, second) = Noise(), xp.random.split(xp.random.key(0))
    for key in first, second:
        check(noise.draw(key), xp.random.normal(key, (2,)))
    noise.scale = xp.asarray(0.0)
    check(noise.draw(first), [0.0, 0])


def test_jit_writes_as_the_function_would():
    count, x = xp.asarray(0), xp.asarray([1.0, 2, 3])

    @jit
    def halve(x):
        count[...] += 1
        x /= 2

    halve(x[1:])
    halve(x[:2])
    check(x, [0.5, 0.5, 1.5])
    check(count, 2)


def test_an_error_inside_a_jitted_function_names_its_line():
    def invert(x):
        return xp.linalg.inv(x)

    bad, good = jit(invert)(np.zeros((2, 2))), jit(invert)(np.eye(2))
    line = invert.__code__.co_firstlineno + 1
    with pytest.raises(np.linalg.LinAlgError, match=f"test_transforms.py, line {line}"):
        np.asarray(bad)
    check(good, np.eye(2))


def rooted(library, x):
    values, vectors = library.linalg.eigh(x @ x.mT)
    return vectors * values**0.5 @ vectors.mT


@pytest.mark.parametrize(
    "function",
    [
        rooted,
        lambda xp, x: rooted(xp, x - MATRIX + np.eye(3)),  # Every eigenvalue is 1.
        lambda xp, x: xp.linalg.eigvalsh(x) + xp.linalg.cholesky(x),
        lambda xp, x: xp.linalg.solve(x, x[0] ** 2) + xp.linalg.slogdet(x).logabsdet,
        lambda xp, x: xp.linalg.pinv(x, rtol=0.6) + xp.linalg.lstsq(x[:, :2], x[:, 2])[1],
        lambda xp, x: xp.linalg.vector_norm(x, ord=3, axis=0) + xp.linalg.cond(x),
        lambda xp, x: xp.einsum("ii,ij,jk->k", x, x, x) + xp.trace(xp.kron(x, x), 1),
        lambda xp, x: xp.abs(xp.linalg.solve(x + 1j * x.mT**2, xp.linalg.inv(x + 2j))),
        lambda xp, x: xp.sum(xp.abs(xp.linalg.eigvals(x))),
    ],
)
def test_gradients_of_linear_algebra(function):
    weights, direction = np.random.default_rng(0).normal(size=(2, 3, 3))
    got = np.asarray(grad(lambda x: xp.sum(function(xp, x) * weights))(MATRIX))
    above, below = (np.sum(function(np, MATRIX + h * direction) * weights) for h in (1e-6, -1e-6))
    assert np.sum(got * direction) == pytest.approx((above - below) / 2e-6, rel=1e-6)


def test_a_gradient_that_has_no_rule_is_refused():
    with pytest.raises(opwire.InvalidArgumentError, match="no gradient rule for complex"):
        grad(lambda x: xp.sum(xp.linalg.svdvals(x * 1j)))(MATRIX)


def test_a_write_inside_grad_does_not_undo_another_threads(portable):
    log = xp.zeros(2, device=portable)

    def logging(x):
        log[0] = x
        with ThreadPoolExecutor() as pool:
            pool.submit(log.__setitem__, 1, 7).result()
        return x * x

    with pytest.raises(RuntimeError, match="another thread"):
        grad(logging)(xp.asarray(3.0, device=portable))
    assert log.tolist() == [0, 7]
