"""The types that the importers and their rules share.

A rule is a function that converts one of a framework's ops into opwire's.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from opwire.core.errors import OpwireError
from opwire.core.spec import Array
from opwire.graph.variable import Variable
from opwire.ops.api.op import Op

Shapes: TypeAlias = Mapping[str, Sequence[int | None]]
"""Shapes by the name of an input. None is a dimension that may differ between runs."""
RuleResult: TypeAlias = Op | Variable | Array | Sequence["RuleResult"]
"""A node's outputs, in any of the forms that a rule may return."""
Imported: TypeAlias = Variable | None
"""One of the model's tensors, or None if it could not be imported."""


class UnsupportedError(OpwireError):
    """Raised by a rule, with the reason why this use of an op cannot be imported."""


def op_names(text: str) -> frozenset[str]:
    return frozenset(text.split())
