"""The table of rules, by the name of the TensorFlow op."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, TypeVar

from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.shapes import as_arg
from opwire.ops.api import registry
from opwire.ops.api.op import Op

Rule: TypeAlias = Callable[..., RuleResult]
F = TypeVar("F", bound=Rule)

_MASKS = ("begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask")


class DirectRule:
    """The rule for an op that opwire has too. Inputs are matched up as a request's tensors are.

    Attributes are passed by name. `renamed` maps TensorFlow's names to opwire's where they differ.
    """

    def __init__(self, op_class: type[Op], **renamed: str) -> None:
        self.op_class, self.renamed = op_class, renamed

    def __call__(self, *inputs: Variable, **attributes: Any) -> Op:
        signature = self.op_class.definition.signature
        names = self.op_class.convention.fields_for(len(inputs), attributes)
        pairs = zip(names, inputs, strict=True)
        fields = signature.by_field(
            [(n, as_arg(v) if n in signature.attrs else v) for n, v in pairs]
        )
        return self.op_class(**fields, **{self.renamed.get(k, k): v for k, v in attributes.items()})


RULES: dict[str, Rule] = {
    name: DirectRule(op_class)
    for op_class in registry.all_ops()
    for name in op_class.tensorflow_names
}


def rule(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


@cache
def attributes_taken(rule: Rule) -> frozenset[str]:
    """The rule's keyword-only parameters. `**masks` stands for a strided slice's five masks."""
    if isinstance(rule, DirectRule):
        return frozenset({*rule.op_class.definition.signature.attrs, *rule.renamed})
    parameters = inspect.signature(rule).parameters
    named = [name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY]
    return frozenset([*named, *(_MASKS if "masks" in parameters else ())])
