"""What the optimizers share: the learning rate, gradient clipping, and their own variables."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from opwire import ops
from opwire.core.dtypes import FLOAT32, FLOAT64, INT64, DType, is_half
from opwire.core.errors import Naming, mismatch
from opwire.core.spec import Spec
from opwire.graph.state import OPTIMIZER
from opwire.graph.variable import Variable
from opwire.ir.rules import check_like

Rate: TypeAlias = float | Variable
"""A number, or a variable of one element: a placeholder to feed, or a schedule's formula."""


class Slots:
    """The variables that an optimizer keeps for one weight, and their values after the step."""

    def __init__(self, weight: Variable, prefix: str) -> None:
        self._weight, self._prefix = weight, f"{OPTIMIZER}{prefix}/"
        self.dtype: DType = FLOAT32 if is_half(weight.dtype) else weight.dtype
        """What the step is computed in. A half type would round small averages to 0."""
        self.updates: dict[Variable, Variable] = {}

    def __getitem__(self, name: str) -> Variable:
        """One that has the weight's shape, and starts at 0."""
        return self._variable(name, Spec(self._weight.shape, self.dtype))

    def __setitem__(self, name: str, value: Variable) -> None:
        self.updates[self[name]] = value

    def count(self) -> Variable:
        """Which of the weight's steps this is, from 1."""
        steps = self._variable("step", Spec((), INT64))
        self.updates[steps] = steps + 1
        return self.updates[steps]

    def cast(self, rate: Any) -> Any:
        """The rate as an operand that does not widen the step's dtype."""
        return rate.astype(self.dtype) if isinstance(rate, Variable) else rate

    def _variable(self, slot: str, spec: Spec) -> Variable:
        graph, name = self._weight.graph, f"{self._prefix}{slot}/{self._weight.name}"
        if name not in graph:  # A graph that was saved or loaded has it already.
            graph.variable(name, np.zeros(spec.shape, spec.dtype), trainable=False)  # type: ignore[type-var]
        with Naming("variable", name):
            check_like(graph[name], spec)
        return graph[name]


@dataclass
class Optimizer:
    """The base of the optimizers. A subclass gives `step`."""

    lr: Rate = 1e-3
    clip_norm: float | None = field(default=None, kw_only=True)
    """Scales all the gradients alike, so that their joint Euclidean norm is at most this."""
    clip_value: float | None = field(default=None, kw_only=True)
    """Holds each element of a gradient within this of 0, before any `clip_norm`."""
    name: str | None = field(default=None, kw_only=True)
    """Optimizers with one name, by default their class's, share their averages for a weight."""

    def __post_init__(self) -> None:
        if not isinstance(self.lr, Variable):
            self._check(lr=self.lr)
        elif set(self.lr.shape) - {1}:
            raise mismatch("one element", self.lr).within("lr").within(type(self).__name__)
        limits = {"clip_norm": self.clip_norm, "clip_value": self.clip_value}
        self._check(**{name: limit for name, limit in limits.items() if limit is not None})

    def step(self, weight: Variable, gradient: Variable, lr: Rate, slots: Slots) -> Variable:
        """The weight's new value. The learning rate is a number, or a float64 scalar."""
        raise NotImplementedError

    def updates(self, gradients: Mapping[Variable, Variable]) -> dict[Variable, Variable]:
        """The new values of the weights, and of the optimizer's own variables."""
        lr = self.lr
        lr = lr.astype(FLOAT64).reshape(()) if isinstance(lr, Variable) else float(lr)
        slots = {w: Slots(w, self.name or type(self).__name__) for w in gradients}
        widened = [g.astype(slots[w].dtype) for w, g in gradients.items()]
        updates: dict[Variable, Variable] = {}
        for (weight, own), gradient in zip(slots.items(), self._clipped(widened), strict=True):
            with weight.graph.naming(f"{weight.name[:100]}/step/"):
                stepped = self.step(weight.astype(own.dtype), gradient, lr, own)
                updates |= {weight: stepped.astype(weight.dtype)} | own.updates
        return updates

    def _clipped(self, gradients: list[Variable]) -> list[Variable]:
        if (limit := self.clip_value) is not None:
            gradients = [ops.ClipByValue(g, -limit, limit).result for g in gradients]
        if self.clip_norm is not None and gradients:
            first, *others = [ops.Norm2(g).result.astype(FLOAT64) ** 2 for g in gradients]
            norm = ops.Sqrt(sum(others, first)).result
            scale = ops.Minimum(float(self.clip_norm) / (norm + 1e-6), 1.0).result  # As in PyTorch.
            gradients = [g * scale.astype(g.dtype) for g in gradients]
        return gradients

    def _check(self, below: float = math.inf, **numbers: Any) -> None:
        for name, number in numbers.items():
            if not (isinstance(number, Real) and 0 <= float(number) < below):
                wanted = "a number of 0 or more" + f", below {below}" * (below < math.inf)
                raise mismatch(wanted, number).within(name).within(type(self).__name__)
