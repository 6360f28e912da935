"""The elementwise functions against NumPy's, on every pair of edge values."""

import math

import ml_dtypes
import numpy as np
import pytest

import opwire.array as xp
from opwire.functions import elementwise, numpy_elementwise

NAMES = [*elementwise.__all__, *numpy_elementwise.__all__]
UFUNCS = sorted(
    {getattr(np, n).__name__: n for n in NAMES if hasattr(getattr(np, n), "nin")}.values()
)
OTHERS = [
    "angle",
    "imag",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
    "nan_to_num",
    "real",
    "round",
]
inf, nan = math.inf, math.nan


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        numbers = [0, 1, -1, 2, -3, 7, -7, info.bits, info.max, info.min, info.max // 2 + 1]
        return np.array([n for n in numbers if n >= info.min], dtype)
    if dtype.kind == "c":
        return np.array([0.5, -2 + 1j, 0.25 - 3j, 1.5j], dtype)
    info = np.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 2, 2.5, 3, 1000, info.smallest_subnormal, info.tiny, info.max, inf]
    return np.array([*sizes, *[-size for size in sizes], nan], dtype)


def expected(name, operands):
    """NumPy's result, but for the differences that docs/numpy.md lists."""
    function, x, y = getattr(np, name), operands[0], operands[-1]
    want = np.array(function(*operands))
    if x.dtype.kind in "biu" and (want.dtype.kind == "f" or name == "reciprocal"):
        if name == "round":
            return x
        return np.array(function(*[each.astype(float) for each in operands]))
    if x.dtype.kind == "b" and name in ("conj", "conjugate"):
        return x
    if x.dtype.kind == "f" and name in ("floor_divide", "divmod"):
        quotient = np.where(np.isinf(x) | np.isinf(y), np.floor(x / y), x // y)
        return np.array([quotient, x % y]) if name == "divmod" else quotient
    return want


def check(client, dtype, names):
    values = edges(dtype := np.dtype(dtype))
    pairs = [grid.ravel() for grid in np.meshgrid(values, values)]
    on_server = [xp.asarray(x, device=client) for x in pairs]
    results = {}
    for name in names:
        count = getattr(getattr(np, name), "nin", 1)
        operands, arrays = pairs[:count], on_server[:count]
        if name == "power" and dtype.kind == "i":
            operands, arrays = [pairs[0], pairs[1] & 63], [arrays[0], arrays[1] & 63]
        try:
            want = expected(name, operands)
        except TypeError:
            with pytest.raises(TypeError):
                getattr(xp, name)(*arrays)
            continue
        if dtype.kind != "c" or not name.startswith(("less", "greater", "max", "min", "fm")):
            results[name] = getattr(xp, name)(*arrays), want
    for name, (array, want) in results.items():
        got = np.asarray(array)
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want, name, strict=True)
            continue
        info = np.finfo(want.dtype)
        rtol, atol = 4 * info.eps, info.smallest_subnormal
        # The terms of logaddexp cancel near 0, in NumPy too.
        tolerance = {"nextafter": (0, 0), "logaddexp": (rtol, info.eps / 2)}.get(name, (rtol, atol))
        np.testing.assert_allclose(got, want, *tolerance, err_msg=name, strict=True)
        if dtype.kind == "f" and name not in ("maximum", "minimum", "fmax", "fmin", "nextafter"):
            is_zero = (want == 0) & (got == 0)
            np.testing.assert_array_equal(np.signbit(got[is_zero]), np.signbit(want[is_zero]), name)


@pytest.mark.parametrize(
    "dtype",
    ["bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "float64", "complex128"],
)
def test_edge_values(client, dtype):
    check(client, dtype, [*UFUNCS, *OTHERS])


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_edge_values_in_generated_kernels(as_if_large, dtype):
    names = "floor_divide remainder fmod hypot logaddexp cbrt log2 log10 signbit nextafter"
    check(as_if_large, dtype, names.split())


@pytest.mark.parametrize(
    "formula",
    [
        "i8 * 0.5", "i8 + u8", "i8 + f16", "i64 + f32", "i64 + u64", "f32 * 1e300", "f32 + 1j",
        "f32 * np.float64(2)", "b + 1", "b * 0.5", "b // True", "2**u8", "u8 / 300", "u8 < 300",
        "-1 >= u64", "i64 == u64", "u64 > i64", "i64 != 2**70", "xp.logical_and(f32, 0.5)",
        "xp.clip(i8, -300, 2)", "xp.clip(i8, min=0.5)", "xp.clip(f32, max=f16)", "f32.clip(nan, 1)",
        "xp.round(f32 / 7, 2)", "xp.round(i8, -1)", "xp.isclose(f32, f16, atol=0.01)",
        "xp.isclose([inf, nan, 1], [inf, nan, inf], equal_nan=True)", "xp.allclose(i8, i8 + 1e-9)",
        "xp.array_equal(i8, i8[1:])", "xp.nan_to_num(f32 * inf, posinf=7)", "xp.sinc(f32 * 0)",
        "xp.nextafter(f32 * 0, -(f32 * 0))", "xp.nextafter(f16, 1)", "xp.astype(f32, xp.int8)",
    ],
)  # fmt: skip
def test_mixed_operands(client, formula):
    arrays = {"b": np.array([True, False, True]), "i8": np.int8([-7, 0, 115])}
    arrays |= {"u8": np.uint8([0, 5, 255]), "i64": np.int64([-1, 2**62 + 1, 3])}
    arrays |= {"u64": np.uint64([2**64 - 1, 2**62, 3]), "f32": np.float32([-1.5, 0, 7.3])}
    arrays |= {"f16": np.float16([-1.5, 0.5, 7.3])}
    names = {"np": np, "inf": inf, "nan": nan}
    with xp.default_device(client):
        got = eval(formula, names | {"xp": xp} | {k: xp.asarray(x) for k, x in arrays.items()})
    want = eval(formula, names | {"xp": np} | arrays)
    np.testing.assert_array_equal(np.asarray(got), np.asarray(want), strict=True)


def test_operands_that_do_not_suit_are_refused_at_once(client):
    x = xp.asarray([1, 2], dtype=xp.uint8, device=client)
    with pytest.raises(OverflowError, match="300"):
        x + 300
    with pytest.raises(ValueError, match="negative power"):
        x.astype(xp.int8) ** -1
    with pytest.raises(TypeError, match="have an order, got complex"):
        xp.less(x * 1j, 0)
    with pytest.raises(TypeError, match="an array or a number, got None"):
        xp.add(x, None)


def test_dtypes():
    dtypes = [np.dtype(code) for code in "?bBhHiIlLefdFD"]
    for first in dtypes:
        for second in [*dtypes, True, 1, 1.0, 1j]:
            assert xp.result_type(first, second) == np.result_type(first, second)
        assert [xp.can_cast(first, to) for to in dtypes] == [
            np.can_cast(first, to) for to in dtypes
        ]
        for kind in "bool", "integral", ("real floating", np.dtype("int8")), "numeric":
            assert xp.isdtype(first, kind) == np.isdtype(first, kind)
    assert xp.result_type(xp.float32, np.float64(1)) == xp.float64
    others = [1.0, xp.int8, xp.int16, xp.float16, xp.int64, 1j]
    promoted = [xp.result_type(xp.bfloat16, other).name for other in others]
    assert promoted == ["bfloat16", "bfloat16", "float32", "float32", "float64", "complex64"]
    assert xp.finfo(xp.bfloat16).max == float(ml_dtypes.finfo(ml_dtypes.bfloat16).max)
    assert xp.finfo(xp.complex64)[:2] == (32, 2.0**-23)
    assert xp.iinfo(xp.uint64) == (64, 2**64 - 1, 0, xp.uint64)
