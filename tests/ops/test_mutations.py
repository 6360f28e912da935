"""Each op's rows, with shapes, dtypes, values and args changed at random.

The portable kernels and the CPU's paths for large inputs must both refuse a mutated op as the
caller's mistake, or give the same values, in the shapes and dtypes that inference promised.
"""

import os
from collections import defaultdict

import ml_dtypes
import numpy as np
import pytest

import opwire
from opwire import InvalidArgumentError, TooLargeError
from opwire.core.dtypes import COMPLEXES, NAMES, is_complex, is_inexact
from opwire.ops.api import registry
from opwire_kernels.cpu.codegen import target
from tests.ops.cases import CASES
from tests.support.case import as_tuple, assert_close, assert_fits, inf, label, nan

ROUNDS = int(os.environ.get("MUTATION_ROUNDS", 40))
ULPS = 4
MAX_SIZE = 2000  # A larger output would take too long in the tiny blocks of `as_if_large`.
NUMBERS = [-(2**40), -100, -3, -2, -1, -1, 0, 0, 1, 1, 2, 3, 5, 100, 2**40, 2**63 - 1]
ODD = [0.5, -0.0, 1e300, inf, -inf, nan]
REALS = [dtype for dtype in NAMES if not is_complex(dtype)]

ROWS = defaultdict(list)
for case in CASES:
    if all(max(tensor.shape, default=0) < 1000 for tensor in case.op.inputs):
        ROWS[type(case.op)].append(case.op)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def changed_shape(rng, shape):
    shape, at = list(shape), rng.integers(len(shape) + 1)
    shape[at : at + rng.integers(2)] = pick(rng, [[], [0], [1], [2], [3]])
    return () if rng.random() < 0.1 else shape


def changed_tensor(rng, tensor):
    wide, dtypes = (complex, COMPLEXES) if is_complex(tensor.dtype) else (float, REALS)
    with np.errstate(all="ignore"):
        match rng.integers(3):
            case 0:
                return np.resize(tensor, changed_shape(rng, tensor.shape))
            case 1:
                return tensor.astype(wide).astype(pick(rng, dtypes))
        values = tensor.astype(wide)
        values[rng.random(tensor.shape) < 0.4] = pick(rng, NUMBERS + ODD)
        return values.astype(tensor.dtype)


def changed_arg(rng, value):
    if isinstance(value, tuple):
        at = rng.integers(len(value) + 1)
        return (
            *value[:at],
            *[pick(rng, NUMBERS)] * rng.integers(2),
            *value[at + rng.integers(2) :],
        )
    if isinstance(value, np.dtype):
        return pick(rng, REALS)
    return not value if isinstance(value, bool) else pick(rng, NUMBERS + ODD[: rng.integers(7)])


def mutated(rng, op):
    tensors, args = list(op.inputs), op.args
    for _ in range(rng.integers(1, 3)):
        chance = rng.random()
        if args and (chance < 0.35 or not tensors):
            name = pick(rng, list(args))
            args[name] = changed_arg(rng, args[name])
        elif chance < 0.6 and tensors:  # Alike, so that they still fit each other.
            seed, like = rng.integers(2**32), pick(rng, tensors).shape
            tensors = [
                changed_tensor(np.random.default_rng(seed), t) if t.shape == like else t
                for t in tensors
            ]
        elif chance < 0.95 and tensors:
            at = rng.integers(len(tensors))
            tensors[at] = changed_tensor(rng, tensors[at])
        else:
            tensors = tensors[:-1] if chance < 0.97 else [*tensors, np.array(pick(rng, NUMBERS))]
    return tensors, args | ({"seed": 1} if args.get("seed", 0) is None else {})


def outcome(client, op):
    """The op's outputs, or None if it is refused."""
    try:
        return as_tuple(client.execute(op))
    except (InvalidArgumentError, TooLargeError):
        return None


def assert_agree(got, want):
    """Rounding may differ, and where terms cancel it is relative to the largest element."""
    rtol = atol = 0
    if is_inexact(want.dtype):
        info, sizes = ml_dtypes.finfo(want.dtype), abs(want).astype(float)
        rtol = max(ULPS * float(info.eps), 1e-12)
        atol = rtol * sizes[np.isfinite(sizes)].max(initial=0) + float(info.smallest_normal)
    assert_close(got, want, rtol, atol)


@pytest.mark.parametrize("op_class", registry.all_ops(), ids=label)
def test_both_paths_give_the_same_values_or_an_error(portable, as_if_large, monkeypatch, op_class):
    rng = np.random.default_rng(list(op_class.op_name.encode()))
    for number in range(ROUNDS):
        if number == ROUNDS // 5:  # Each new loop takes long to compile. The rest run in blocks.
            monkeypatch.setattr(target, "IS_SUPPORTED", False)
        tensors, args = mutated(rng, pick(rng, ROWS[op_class]))
        try:
            try:
                op = opwire.op(op_class.op_name, *tensors, **args)
            except (InvalidArgumentError, TooLargeError):
                continue
            wanted = outcome(portable, op)
            is_small = all(output.size <= MAX_SIZE for output in wanted or ())
            found = outcome(as_if_large, op) if is_small else wanted
            assert (found is None) == (wanted is None)
            if wanted is not None:
                for got, want, spec in zip(found, wanted, op.specs, strict=True):
                    assert_fits(want, spec)
                    assert_agree(got, want)
        except Exception as error:
            error.add_note(f"tensors: {tensors!r}\nargs: {args!r}")
            raise
