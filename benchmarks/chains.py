"""Chains of elementwise ops, each written once for NumPy arrays and for graph variables."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from benchmarks.workloads import Array
from opwire import Variable, ops

Value = TypeVar("Value", Array, Variable)
Chain = Callable[[Value, int], Value]  # Takes an input, and how many ops to apply.


def mixed(x: Value, length: int) -> Value:
    """Ten ops at a time. They map [0, 1] into itself with a slope near 1, so errors show."""
    log, tanh = _either(np.log, ops.Log), _either(np.tanh, ops.Tanh)
    exp, maximum = _either(np.exp, ops.Exp), _either(np.maximum, ops.Maximum)
    for _ in range(length // 10):
        x = exp(tanh(log(x * 0.5 + 1))) ** 2
        x = 1 - maximum(x - 1, 0.01) / 1.2
    return x


def rsub_scalars(x: Value, length: int) -> Value:
    rsub = _either(lambda x, num: num - x, ops.ScalarReverseSubtraction)
    for index in range(length):
        x = rsub(x, index / length)
    return x


def _either(on_arrays: Callable[..., Array], op: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *args: op(x, *args).result if isinstance(x, Variable) else on_arrays(x, *args)
