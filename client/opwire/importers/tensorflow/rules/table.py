"""By TensorFlow's name, what builds each op's outputs from its inputs and attributes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

from opwire.graph.variable import Variable
from opwire.importers.assembly import Built
from opwire.importers.sizes import arg
from opwire.ops.api import registry
from opwire.ops.api.op import Op

Rule: TypeAlias = Callable[..., Built]
F = TypeVar("F", bound=Rule)

_MASKS = ("begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask")


class Same:
    """The rule for an op that we have too. Inputs fill its fields as a request's tensors do.

    An attribute goes to the arg of its own name, or to the one that `renamed` gives for it.
    """

    def __init__(self, op_class: type[Op], **renamed: str) -> None:
        self.op_class, self.renamed = op_class, renamed

    def __call__(self, *inputs: Variable, **attributes: Any) -> Op:
        signature = self.op_class.definition.signature
        names = self.op_class.convention.fields_for(len(inputs), attributes)
        pairs = zip(names, inputs, strict=True)
        fields = signature.by_field([(n, arg(v) if n in signature.attrs else v) for n, v in pairs])
        return self.op_class(**fields, **{self.renamed.get(k, k): v for k, v in attributes.items()})


RULES: dict[str, Rule] = {
    name: Same(op_class) for op_class in registry.all_ops() for name in op_class.tensorflow_names
}


def rule(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


@cache
def attributes_taken(rule: Rule) -> frozenset[str]:
    """A function takes them as keyword-only parameters, and with `**masks` those of a slice."""
    if isinstance(rule, Same):
        return frozenset({*rule.op_class.definition.signature.attrs, *rule.renamed})
    parameters = inspect.signature(rule).parameters
    named = [name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY]
    return frozenset([*named, *(_MASKS if "masks" in parameters else ())])
