"""Stochastic gradient descent."""

from dataclasses import dataclass

from opwire import ops
from opwire.core.errors import InvalidArgumentError
from opwire.graph.variable import Variable
from opwire.optim.optimizer import Optimizer, Rate, Slots


@dataclass
class SGD(Optimizer):
    """Gradient descent, with optional momentum, as `torch.optim.SGD`."""

    momentum: float = 0
    dampening: float = 0
    weight_decay: float = 0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(momentum=self.momentum, dampening=self.dampening)
        self._check(weight_decay=self.weight_decay)
        if self.nesterov and (self.dampening or not self.momentum):
            raise InvalidArgumentError("SGD: nesterov needs a momentum, and no dampening")

    def step(self, weight: Variable, gradient: Variable, lr: Rate, slots: Slots) -> Variable:
        if self.weight_decay:
            gradient = gradient + float(self.weight_decay) * weight
        direction = gradient
        if momentum := float(self.momentum):
            if self.dampening:  # The first step is not dampened.
                dampened = gradient * float(1 - self.dampening)
                direction = ops.Select(slots.count() == 1, gradient, dampened).result
            direction = slots["velocity"] = slots["velocity"] * momentum + direction
            if self.nesterov:
                direction = gradient + momentum * direction
        change: Variable = direction * slots.cast(lr)
        return weight - change
