"""What an op's definition holds. `definition.py` makes definitions, and applies them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from opwire.core.spec import Spec, Tensor
from opwire.ir.registry import DEFINITIONS
from opwire.ir.signature import Signature

F = TypeVar("F", bound=Callable[..., Any])


class KernelCall:
    """What a primitive's shape rule gives, if its kernel needs more than the op's own attributes.

    `extent` is how many elements the work ranges over, if that is more than any input or output
    has. If the outputs' shapes depend on the inputs' values, `at_most` bounds them.
    """

    __slots__ = ("at_most", "attrs", "extent", "outputs")

    def __init__(
        self,
        outputs: Spec | Sequence[Spec],
        /,
        *,
        extent: int = 0,
        at_most: Sequence[Spec] = (),
        **attrs: Any,
    ) -> None:
        self.outputs = (outputs,) if isinstance(outputs, Spec) else tuple(outputs)
        self.extent, self.at_most, self.attrs = extent, at_most, attrs


@dataclass(eq=False, repr=False)
class OpDef:
    """An op: a function whose annotations are its signature, with traits and gradient rules."""

    name: str
    function: Callable[..., Any] = lambda: None
    _: KW_ONLY
    doc: str = ""
    example: Mapping[str, Any] | None = None
    """A small request without its name, for the catalogue."""
    kernel: str = ""
    """The name under which backends have its kernel. Renaming the op keeps it."""
    internal: bool = False
    """It has no wire name and no gradient, and only its `Dynamic` attributes are checked."""
    elementwise: bool = False
    """Its inputs broadcast, and it works element by element. Such a composite is one kernel."""
    pointwise: bool = False
    """Like `elementwise` as far as gradients go, though its inputs meet in some other way."""
    linear: bool = False
    """Its gradient rule only moves, repeats or averages elements, and so can move a mask too."""
    widens: bool = True
    """Operands of a half type reach it as float32, and its float32 outputs are narrowed again."""
    takes_complex: bool = False
    """Its function and any kernel are right for complex dtypes. See also `defcomplex`."""
    complex_vjp: bool = False
    """So is its gradient rule. The gradient of x + iy is that of x, plus i times that of y."""
    exact_integers: int = 0
    """Though it is float-valued, integer operands of this many bytes or more stay integers."""
    sized_by_values: bool = False
    """Its outputs' shapes depend on its inputs' values."""
    has_bodies: bool = False
    """It is a loop or a branch: some of its attributes are functions."""
    impure: bool = False
    """Each use of it gives a new value, so it is never folded, merged or computed again."""
    on_host: bool = False
    """Even on a GPU, its data goes through the host."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Attributes whose defaults are not the function's."""
    rules: dict[str, Callable[..., Any]] = field(default_factory=dict)

    @cached_property
    def signature(self) -> Signature:
        """It is read on first use, which keeps `import opwire` quick."""
        parameters = inspect.signature(self.function).parameters.values()
        return Signature(
            [p.replace(default=self.defaults.get(p.name, p.default)) for p in parameters],
            checks_attrs=not self.internal,
        )

    def check(self, fields: Mapping[str, Any]) -> tuple[Any, dict[str, Tensor]]:
        """The `TypedOp` for a call's arguments, and its tensors by key."""
        raise NotImplementedError

    def typed(self, tensors: Mapping[str, Tensor], attrs: Mapping[str, Any]) -> Any:
        """The `TypedOp` for tensors and attributes that the signature has checked."""
        raise NotImplementedError

    def defvjp(self, rule: F) -> F:
        """Register the gradient rule, `rule(g, out, *inputs, **attrs)`.

        With several outputs, `g` and `out` are tuples, and `g` has None for an unused output. The
        operands arrive promoted. The rule gives an entry for each input tensor, or one value for
        a lone input: its gradient, 0 where that is zero, or None where it has none. A gradient
        may keep the op's dtype and broadcast shape, since the backward pass sums and casts it.
        """
        self.rules["vjp"] = rule
        return rule

    def defvjp_masked(self, rule: F) -> F:
        """For an elementwise op whose `defvjp` rule sums: that rule, for a `MaskedGradient`."""
        self.rules["masked"] = rule
        return rule

    def defvjp_attrs(self, rule: F) -> F:
        """A rule that gives, by name, the terms of the gradients of dynamic `Scalar` attributes."""
        self.rules["attrs"] = rule
        return rule

    def defformula(self, formula: F) -> F:
        """For an op with no body: the same function in other ops, which gives it its gradients."""
        self.rules["formula"] = formula
        return formula

    def defcomplex(self, formula: F) -> F:
        """The op in other ops, for when an operand or a dtype attribute is complex.

        The formula then stands for the op's kernel or body, and for its gradient rule too. An op
        with neither this nor `takes_complex` refuses complex dtypes.
        """
        self.rules["complex"] = formula
        return formula

    @property
    def accepts_complex(self) -> bool:
        return self.takes_complex or "complex" in self.rules

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _defined, (self.name,)


def _defined(name: str) -> Any:
    return DEFINITIONS[name]
