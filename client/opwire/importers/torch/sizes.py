"""Checks that a run's dynamic sizes are among those for which the trace holds.

PyTorch asserts most of what it assumed in the program itself. These checks are the rest.
"""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import _has_uninterpretable_sympy_function

from opwire.core.errors import excerpt
from opwire.ir import Value
from opwire.primitives.arithmetic import maximum, minimum
from opwire.primitives.checks import LONGEST_MESSAGE, check_true
from opwire.primitives.shape import size_at

_MADE_FOR_EXPORT = "torch", "transformers"
"""Their branches for a size of 1 are shortcuts, and refusing those would refuse a lone prompt."""
_RELATIONS = "eq", "ne", "lt", "le", "gt", "ge"
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{sympy.Rel.ValidRelationOperator[name].__name__: vars(operator)[name] for name in _RELATIONS},
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], operator.mod),
    **dict.fromkeys(["Pow", "PowByNatural"], operator.pow),
    "Add": operator.add,
    "Mul": operator.mul,
    "Max": maximum,
    "Min": minimum,
}

Branches = dict[Any, str]
"""Relations between sizes that held for the example, and the lines that tested them."""


@contextmanager
def recording_branches() -> Iterator[Branches]:
    """PyTorch answers as if no dynamic size could be 0 or 1, and asserts nothing about that."""
    branches: Branches = {}

    def recording(method: Callable[..., Any], name: str) -> Callable[..., Any]:
        def compare(*operands: Any) -> Any:
            caller, sides = sys._getframe(1), [*operands, 0][:2]
            is_own = caller.f_globals.get("__name__", "").partition(".")[0] not in _MADE_FOR_EXPORT
            if is_own and isinstance(sides[1], int | torch.SymInt):
                nodes = [getattr(side, "node", None) for side in sides]
                hints = [n.hint if n else side for n, side in zip(nodes, sides, strict=True)]
                if None not in hints:
                    terms = [n.expr if n else side for n, side in zip(nodes, hints, strict=True)]
                    relation = sympy.Rel(*terms, name, evaluate=False)
                    held = relation if vars(operator)[name](*hints) else relation.negated
                    branches[held] = f"line {caller.f_lineno} of {caller.f_code.co_qualname}"
            return method(*operands)

        return compare

    with ExitStack() as stack:
        for method, name in [*[(name, name) for name in _RELATIONS], ("bool", "ne")]:
            wrapper = recording(getattr(torch.SymInt, f"__{method}__"), name)
            stack.enter_context(patch.object(torch.SymInt, f"__{method}__", wrapper))
        yield branches


def size_checks(
    program: ExportedProgram, inputs: Mapping[Node, Any], branches: Branches
) -> list[Value]:
    axes = [
        (size.node, size_at(x, axis), f"axis {axis} of {excerpt(node.name)}")
        for node, x in inputs.items()
        if isinstance(x, Value)
        for axis, size in enumerate(node.meta["val"].shape)
        if not isinstance(size, int)
    ]
    if not axes:
        return []
    sizes = _Sizes(axes[0][0].shape_env)
    for traced, size, label in sorted(axes, key=lambda entry: not entry[0].expr.is_Symbol):
        sizes.add_axis(traced.expr, size, label, program.range_constraints.get(traced.expr))
    for assertions in sizes.env.deferred_runtime_asserts.values():
        for assertion in assertions:
            if _has_uninterpretable_sympy_function(assertion.expr):  # PyTorch leaves it out.
                sizes.require(assertion.expr, "the module makes a Python number from a size")
    for relation, place in branches.items():
        if not relation.free_symbols & sizes.vouched_for:
            sizes.require(relation, f"{place} would take another branch than when it was traced")
    return sizes.checks


class _Sizes:
    """PyTorch's symbols, as values of a run."""

    def __init__(self, env: Any) -> None:
        self.env, self.checks = env, list[Value]()
        self.vouched_for: set[Any] = set()
        """Symbols whose `Dim` says that they may be 1."""
        self._values: dict[Any, Value] = {}
        self._labels: dict[Any, str] = {}

    def add_axis(self, traced: Any, size: Value, label: str, bounds: Any) -> None:
        """Its traced size is a number, a symbol, or a formula such as 2 * symbol + 1."""
        if new := traced.free_symbols - self._values.keys():
            symbol = min(new, key=str)
            offset, factor = traced.subs(symbol, 0), traced.coeff(symbol)
            self._values[symbol] = size if traced == symbol else (size - int(offset)) // int(factor)
            self._labels[symbol] = label
        if self._values.get(traced) is not size:
            terms = {s: sympy.Symbol(self._labels[s]) for s in traced.free_symbols}
            wanted = "of another remainder" if new else f"equal to {traced.xreplace(terms)}"
            self._check(size == self._value(traced), f"{label} was traced for sizes {wanted}")
        # A lower bound of 2 is only PyTorch's habit, and its own programs run on 0 and 1 too.
        if bounds and (least := int(bounds.lower)) > 2:
            self._check(size >= least, f"{label} was traced for sizes from {least}")
        if bounds and bounds.upper < 2**62:
            most = int(bounds.upper)
            self._check(size <= most, f"{label} was traced for sizes up to {most}")
        if bounds and bounds.lower == 1:
            self.vouched_for |= traced.free_symbols

    def require(self, relation: Any, reason: str) -> None:
        """A relation that cannot be computed here holds at least for the example's sizes."""
        sides = [self.env.replace(side) for side in relation.args]
        symbols = sorted({s for side in sides for s in side.free_symbols}, key=str)
        if not symbols or not self._values.keys() >= set(symbols) or len(set(sides)) == 1:
            return
        reason += f", so {' or '.join(self._labels[s] for s in symbols)} cannot have this size"
        try:
            conditions = [_OPERATORS[type(relation).__name__](*map(self._value, sides))]
        except KeyError:
            conditions = [self._values[s] == int(self.env.backed_var_to_val[s]) for s in symbols]
        for condition in conditions:
            self._check(condition, reason)

    def _value(self, term: Any) -> Any:
        if term.is_Integer:
            return int(term)
        if term.is_Symbol:
            return self._values[term]
        return reduce(_OPERATORS[type(term).__name__], map(self._value, term.args))

    def _check(self, condition: Any, message: str) -> None:
        self.checks.append(check_true(condition, message=message[:LONGEST_MESSAGE]))
