"""Makes one of ND4J's `_bp` ops out of the op whose gradients it gives."""

import inspect
from collections.abc import Sequence
from typing import Any

from opwire.autodiff.pullback import pullback
from opwire.ir.definition import Definition, composite
from opwire.ir.node import Value
from opwire.ir.params import Floats, Numbers, ShapeOnly, Values
from opwire.ir.signature import field_of

_AS_FLOATS: dict[Any, Any] = dict.fromkeys([Numbers, Values, ShapeOnly[Values]], Floats)
_AS_FLOATS[Sequence[Numbers]] = Sequence[Floats]


def gradient_op(
    forward: Definition, inputs: str, doc: str, *, omit: str = "", **traits: Any
) -> Definition:
    """An op that takes `forward`'s arguments and its output's gradient, and gives the inputs'.

    `inputs` names, with spaces between, the leading parameters of `forward` that get a gradient,
    and then the output's gradient. The other parameters follow, except for the one to `omit`.
    """
    *wrt, gradient = inputs.split()
    own = inspect.signature(forward.function).parameters
    required = [p.replace(default=p.empty) for p in own.values() if p.name in wrt]
    parameters = [
        *[p.replace(annotation=_AS_FLOATS.get(p.annotation, p.annotation)) for p in required],
        required[0].replace(name=gradient, annotation=Floats),
        *[p for p in own.values() if p.name not in (*wrt, omit)],
    ]

    def gradients(**fields: Any) -> list[Value]:
        given = {gradient: fields.pop(gradient)}
        tensors = [x for key, x in forward.signature.by_key(fields).items() if field_of(key) in wrt]
        return pullback(forward(**fields), tensors, **given)

    gradients.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return composite(gradients, doc=doc, **{"name": f"{forward.name}_bp"} | traits)
