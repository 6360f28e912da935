"""Makes functions of ops, and has the rules by which such a function takes its operands."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opwire.core.dtypes import BOOL, NAMES
from opwire.core.literals import holds
from opwire.functions.promotion import Operand, converted, floating, promoted
from opwire.ir import Value
from opwire.primitives.comparison import where

Rule: TypeAlias = Callable[..., tuple[Value, ...]]
"""Gives the operands in the dtype that the op is to get, or raises a TypeError."""


def unary(op: Any, rule: Rule = promoted, doc: str = "") -> Callable[[Value], Value]:
    def function(x: Value, /) -> Value:
        result: Value = op(*rule(x))
        return result

    function.__doc__ = doc or op.doc
    return function


def binary(op: Any, rule: Rule, doc: str, bools: Any = None) -> Callable[[Operand, Operand], Value]:
    """`bools` is the op that takes its place if both operands are bool."""

    def function(x1: Operand, x2: Operand, /) -> Value:
        x, y = rule(x1, x2)
        result: Value = (bools if bools and x.dtype.kind == "b" else op)(x, y)
        return result

    function.__doc__ = doc
    return function


def _only(kinds: str, words: str, rule: Rule = promoted) -> Rule:
    def checked(*operands: Operand) -> tuple[Value, ...]:
        values = rule(*operands)
        if values[0].dtype.kind not in kinds:
            raise TypeError(f"expected {words}, got {NAMES[values[0].dtype]}")
        return values

    return checked


def counted(*operands: Operand) -> tuple[Value, ...]:
    """As in NumPy, bools count as int8."""
    values = promoted(*operands)
    return tuple([x.astype(np.int8) for x in values]) if values[0].dtype.kind == "b" else values


numbers = _only("iufVc", "numbers; for bools, use ^ or ~, or cast them")
reals = _only("biufV", "real numbers")
real_numbers = _only("iufV", "real numbers", counted)
real_floats = _only("fV", "real numbers", floating)
bits = _only("biu", "integers or bools")
integers = _only("iu", "integers", counted)


def truths(*operands: Operand) -> tuple[Value, ...]:
    return tuple([converted(x, BOOL) for x in operands])


def comparable(x: Any, y: Any) -> tuple[Value, ...]:
    """Operands that compare as these do, even if they are integers that no one dtype holds."""
    if type(y) is not Value:
        return comparable(y, x)[::-1] if type(x) is Value else promoted(x, y)
    if y.dtype.kind in "iu":
        if type(x) is int and not holds(y.dtype, x):
            x = math.inf if x > 0 else -math.inf
        elif type(x) is Value and x.dtype.kind == "i" and y.dtype == np.uint64:
            return where(x < 0, 0, x.astype(y.dtype)), where(x < 0, 1, y)
        elif type(x) is Value and x.dtype == np.uint64 and y.dtype.kind == "i":
            return comparable(y, x)[::-1]
    return promoted(x, y)


ordered = _only("biufV", "real numbers, which have an order", comparable)
