"""Every op either refuses complex numbers or is right for them, and so is its gradient."""

from collections import defaultdict
from dataclasses import replace

import mpmath
import numpy as np
import pytest

import opwire
from opwire import Graph, InvalidArgumentError, ops
from opwire.ir.signature import Role, field_of
from opwire.ops.api import registry
from tests.ops.cases import CASES
from tests.ops.test_memory import check_peak
from tests.support.backends import OPENERS
from tests.support.case import as_tuple, assert_close, c128, inf, label, nan
from tests.support.families import by_family
from tests.support.wire import assert_same_bits

SAME_NAMES = "add subtract multiply divide square sign abs exp expm1 log log1p sqrt rint"
SAME_NAMES += " sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh isnan isinf isfinite"
SAME_NAMES += " sort argsort searchsorted cross matmul real imag conj angle"
IN_NUMPY = {name: getattr(np, name) for name in SAME_NAMES.split()} | {
    "neg": np.negative,
    "Reciprocal": np.reciprocal,
    "realdiv": np.divide,
    "reversedivide": lambda x, y: y / x,
    "Pow": np.power,
    "pow_pairwise": np.power,
    "round": np.round,
    "equals": np.equal,
    "not_equals": np.not_equal,
    "hasnan": lambda x: np.isnan(x).any(),
    "hasinf": lambda x: np.isinf(x).any(),
    "reduce_prod": np.prod,
    "cumprod": lambda x: np.cumprod(x).reshape(x.shape),
    "tensormmul": lambda x, y: x.T @ y,
    "reduce_prod_bp": lambda x, g: g * np.conj(x.prod() / x),
    "fft": np.fft.fft,
    "ifft": np.fft.ifft,
    "irfft": np.fft.irfft,
}
LINEAR_ALGEBRA = "factorization", "solving", "spectral"  # tests/array/test_linalg.py has these.
NO_GRADIENT = {"cumprod", "reduce_prod_bp", "where_np", "prevent_gradient"}

ROWS = defaultdict(list)
for case in CASES:
    ROWS[type(case.op)].append(case.op)


def draw(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, 2)).view(complex)[..., 0]


def operands(op):
    """The keys of the inputs whose values are numbers to it."""
    roles = op.definition.signature.inputs
    others = None, Role.CONDITION, Role.SHAPE, Role.INDICES
    return [key for key in op.keyed_inputs if roles[field_of(key)] not in others]


def on(op, tensors):
    """The op with some inputs replaced, by key."""
    fields = op.definition.signature.by_field((op.keyed_inputs | tensors).items())
    return type(op)(**fields, **op.args)


def linear_ops():
    """For each op that takes complex numbers and has no other check, its largest row."""
    for op_class, rows in ROWS.items():
        has_rows = any(x.dtype.kind == "c" for op in rows for x in op.inputs)
        is_checked = has_rows or op_class.op_name in IN_NUMPY or op_class.definition.has_bodies
        is_checked |= label(op_class).startswith(LINEAR_ALGEBRA)
        if op_class.definition.accepts_complex and not is_checked and operands(rows[0]):
            small = [op for op in rows if operands(op) and all(x.size < 100 for x in op.inputs)]
            yield max(small, key=lambda op: min(op.keyed_inputs[k].size for k in operands(op)))


LINEAR = list(linear_ops())


def drawn_for(op):
    return {key: draw(k, *op.keyed_inputs[key].shape) for k, key in enumerate(operands(op))}


def arguments_for(name):
    count = len(registry.lookup(name).definition.signature.inputs)
    x = np.sort(draw(0, 9)) if name == "searchsorted" else draw(0, 3, 3)
    return [x, draw(1) if name == "reduce_prod_bp" else draw(1, 3, 3)][:count]


def called(name, *tensors):
    return opwire.op(name, *tensors, **{"axis_x": 0, "axis_y": 0} if name == "tensormmul" else {})


def test_an_op_refuses_them_unless_it_is_declared_to_take_them():
    for op_class, (op, *_) in ROWS.items():
        roles = op.definition.signature.inputs
        for key, tensor in op.keyed_inputs.items():
            role = roles[field_of(key)]
            if role in (Role.CONDITION, Role.SHAPE):
                continue
            if role is Role.INDICES or not op_class.definition.accepts_complex:
                with pytest.raises(InvalidArgumentError, match="complex64"):
                    on(op, {key: np.broadcast_to(np.complex64(0), tensor.shape)})
        for name in (name for name, value in op.args.items() if isinstance(value, np.dtype)):
            if not op_class.definition.accepts_complex:
                with pytest.raises(InvalidArgumentError, match="complex64"):
                    replace(op, **{name: "complex64"})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph().constant("c", [1, 2j], "float32"), "expected real numbers for float32"),
        (lambda: Graph().constant("c", c128(1j), "float64"), "expected float64, got complex128"),
        (lambda: ops.Conj([True, 1j]), "expected numbers for complex128, got True"),
        (lambda: ops.Fill([2], 1j), "value: expected a real number"),
        (lambda: ops.Cast([1], "complex64").i_args, "ND4J's lists have no code for complex64"),
    ],
)
def test_where_they_cannot_go_the_error_says_so(build, message):
    with pytest.raises(InvalidArgumentError, match=message):
        build()


@pytest.mark.parametrize(
    ("x", "y", "dtype"),
    [
        (np.float16(1), 1j, "complex64"),
        (np.int8(1), 1j, "complex128"),
        (np.complex64(1), np.int64(1), "complex64"),
        (np.complex64(1), np.float64(1), "complex128"),
        (np.complex64(1), 0.1, "complex64"),
        (np.float32(1), [1, 2j], "complex128"),
    ],
)
def test_promotion(x, y, dtype):
    assert ops.AddOp(x, y).specs[0].dtype == dtype


@by_family("op", LINEAR)
def test_an_op_that_moves_or_adds_does_so_to_each_part(engine, portable, op):
    given = drawn_for(op)
    real, imag, zero = (
        as_tuple(portable.execute(on(op, {key: part(x) for key, x in given.items()})))
        for part in (np.real, np.imag, lambda x: 0 * x.real)
    )
    for got, *parts in zip(as_tuple(engine.execute(on(op, given))), real, imag, zero, strict=True):
        assert_close(got, np.asarray(parts[0] + 1j * (parts[1] - parts[2])), 1e-13, 1e-13)


@pytest.mark.parametrize(("dtype", "rtol"), [("complex64", 1e-5), ("complex128", 1e-13)])
def test_the_others_agree_with_numpy(engine, dtype, rtol):
    for name, function in IN_NUMPY.items():
        given = [x.astype(dtype) for x in arguments_for(name)]
        got = engine.execute(called(name, *given))
        assert_close(got, np.asarray(function(*given)), rtol, rtol)


def test_they_agree_on_the_paths_for_large_inputs(as_if_large):
    for name in ["multiply", "log1p", "abs", "equals", "matmul", "reduce_prod", "fft", "irfft"]:
        given = [x.T for x in arguments_for(name)]
        got = as_if_large.execute(called(name, *given))
        assert_close(got, np.asarray(IN_NUMPY[name](*given)), 1e-13, 1e-13)


@pytest.mark.parametrize(
    ("name", "given", "want"),
    [
        ("expm1", complex(inf, 0), complex(inf, 0)),
        ("expm1", complex(-inf, inf), complex(-1, 0)),
        ("expm1", complex(-0.0, 0), 0j),
        ("log1p", complex(-2, -0.0), complex(0, -np.pi)),
        ("log1p", complex(-1, 0), complex(-inf, 0)),
        ("sign", complex(-inf, 1), complex(-1, 0)),
        ("sign", 0j, 0j),
        ("sign", complex(1.5e308, 1.5e308), (1 + 1j) / np.sqrt(2)),
        ("sqrt", complex(-4, -0.0), complex(0, -2)),
        ("tanh", complex(inf, 2), complex(1, 0)),
        ("isinf", complex(nan, inf), True),
        ("round", 0.5 - 1.5j, 1 - 2j),
    ],
    ids=str,
)
def test_special_cases(engine, name, given, want):
    assert_same_bits(engine.execute(opwire.op(name, c128(given))), np.array([want]))


@pytest.mark.parametrize("name", ["expm1", "log1p"])
def test_each_part_is_accurate_near_zero(portable, name):
    given = c128(1e-20 + 1e-12j, -3e-9 + 1e-30j, 0.3 - 0.2j)
    with mpmath.workdps(80):
        want = np.array([complex(getattr(mpmath, name)(mpmath.mpc(z))) for z in given])
    assert_close(portable.execute(opwire.op(name, given)).view(float), want.view(float), 1e-15)


def check_gradients(client, function, *given, order=1):
    """Of a real loss, along one direction. The inputs are real, or built from real parts."""
    graph, feeds, inputs = Graph(), {}, []
    for k, x in enumerate(given):
        parts = [x.real, x.imag] if x.dtype.kind == "c" else [x]
        own = [graph.placeholder(f"x{k}_{j}", x.shape, "float64") for j in range(len(parts))]
        feeds |= dict(zip(own, parts, strict=True))
        inputs.append(ops.Complex(*own).result if len(own) == 2 else own[0])
    outputs = [y for y in as_tuple(function(*inputs)) if y.dtype.kind in "fc"]
    if not outputs:
        return
    loss = sum(ops.Real(ops.Sin(y * (0.3 + 0.2j)).result).result.sum() for y in outputs)
    steps = [draw(9 + k, *x.shape).real for k, x in enumerate(feeds)]
    for _ in range(order):
        gradients = graph.gradients(loss, [*feeds])
        slope = sum((g * step).sum() for g, step in zip(gradients, steps, strict=True))
        ahead, behind = (
            client.run(loss, {v: x + h * s for (v, x), s in zip(feeds.items(), steps, strict=True)})
            for h in (1e-6, -1e-6)
        )
        assert client.run(slope, feeds) == pytest.approx((ahead - behind) / 2e-6, 1e-6, 1e-7)
        loss = slope


@by_family("op", LINEAR)
def test_the_gradient_of_an_op_that_moves_or_adds(portable, op):
    given = drawn_for(op)

    def function(*inputs):
        return on(op, dict(zip(given, inputs, strict=True))).results

    if op.op_name in NO_GRADIENT:
        with pytest.raises(InvalidArgumentError, match="gradient"):
            check_gradients(portable, function, *given.values())
    elif op.op_name != "stop_gradient":
        check_gradients(portable, function, *given.values())


@pytest.mark.parametrize("name", sorted(IN_NUMPY.keys() - NO_GRADIENT))
def test_the_gradient_of_any_other(portable, name):
    check_gradients(portable, lambda *xs: called(name, *xs).results, *arguments_for(name))


def power_spectrum(x):
    return abs(ops.Rfft(x).result) ** 2


def turning(x):
    (z,) = opwire.while_loop(lambda z: abs(z).sum() < 20, lambda z: (z * (1.5 + 1j),), (x * 1j,))
    return opwire.scan(lambda total, row: (total * row, total), z[0], z / 9)


@pytest.mark.parametrize(
    "function",
    [
        power_spectrum,
        turning,
        lambda x: ops.Rfft(x, n=7, axis=0, norm="ortho").result,
        lambda x: ops.Irfft(ops.Rfft(x, n=3).result * 1j, n=8, norm="forward").result,
        lambda x: ops.Irfft(x * (1 + 2j), n=3, axis=0).result,
        lambda x: ops.Ifft(ops.Fft(x, n=3).result, n=5, norm="ortho").result,
        lambda x: ops.Concat([x, x * 1j], 0).result,
        lambda x: ops.Select(x > 0, ops.Log(ops.Select(x > 0, x, 0).result * 1j).result, x).result,
        lambda x: ops.UniqueWithCounts(x * 1j).results[0],
        lambda x: opwire.cond(x.sum() > -99, lambda z: z * z, lambda z: z, x + 1j),
    ],
)
def test_the_gradients_of_real_inputs_through_complex_values(portable, function):
    check_gradients(portable, function, draw(1, 3, 4).real, order=2)


def test_a_gradient_that_has_no_rule_is_refused(portable):
    with pytest.raises(InvalidArgumentError, match="cumprod has no gradient rule for complex"):
        check_gradients(portable, lambda z: ops.CumProd(z).result, draw(0, 3))


def test_the_compilers_passes_leave_them_right(as_if_large):
    graph, z, x = Graph(), draw(0, 6, 6), draw(1, 6, 6).real
    given, weights = graph.placeholder("z", [None, 6], "complex128"), graph.constant("x", x)

    def work(z, x, real):
        product = (z.T * 0.5) @ (x * 2j)
        hidden = real(product.T / 4) @ x * 0.5 + abs(z).sum(1)
        return hidden * z - (z + 1j).mean(0), real(z).reshape(-1, 1, 6) + 1

    outputs = work(given, weights, lambda z: ops.Real(z).result)
    for _ in range(3):  # Work on constants is kept from the second run on.
        found = as_if_large.run(outputs, {given: z})
        for got, want in zip(found, work(z.copy(), x, np.real), strict=True):
            assert_close(got, want, 1e-12)


def test_no_op_takes_more_memory_than_was_admitted():
    backend, z = OPENERS["cpu"](), draw(0, 260, 257)
    names = ["multiply", "expm1", "log1p", "sign", "equals", "matmul", "cumprod", "unique", "fft"]
    for name in names:
        count = len(registry.lookup(name).definition.signature.inputs)
        check_peak(
            opwire.op(name, *[z, z.T.copy().T if name != "matmul" else z.T][:count]), backend
        )
    check_peak(ops.Prod(z.astype("complex64").reshape(-1, 1), axis=1), backend)
