"""Adam and AdamW."""

from dataclasses import dataclass

from opwire import ops
from opwire.core.dtypes import FLOAT64
from opwire.core.errors import mismatch
from opwire.graph.variable import Variable
from opwire.optim.optimizer import Optimizer, Rate, Slots


@dataclass
class Adam(Optimizer):
    """As `torch.optim.Adam`. Weight decay is added to the gradient."""

    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0
    amsgrad: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.betas, tuple | list) or len(self.betas) != 2:
            raise mismatch("two numbers", self.betas).within("betas").within(type(self).__name__)
        for beta in self.betas:
            self._check(below=1, betas=beta)
        self._check(eps=self.eps, weight_decay=self.weight_decay)

    def step(self, weight: Variable, gradient: Variable, lr: Rate, slots: Slots) -> Variable:
        if self.weight_decay:
            gradient = gradient + float(self.weight_decay) * weight
        return weight - self._change(gradient, lr, slots)

    def _change(self, gradient: Variable, lr: Rate, slots: Slots) -> Variable:
        beta1, beta2 = map(float, self.betas)
        # The scalars come first, so that the passes over the weight can fuse into one.
        count = slots.count().astype(FLOAT64)
        size = slots.cast(lr / (1 - beta1**count))
        correction = slots.cast(ops.RSqrt(1 - beta2**count).result)

        mean = slots["mean"] = slots["mean"] * beta1 + gradient * (1 - beta1)
        square = slots["square"] = slots["square"] * beta2 + gradient * (1 - beta2) * gradient
        if self.amsgrad:
            square = slots["max_square"] = ops.Maximum(slots["max_square"], square).result
        change: Variable = size * (mean / (ops.Sqrt(square).result * correction + float(self.eps)))
        return change


@dataclass
class AdamW(Adam):
    """As `torch.optim.AdamW`. Weight decay shrinks the weight, apart from the gradient."""

    weight_decay: float = 0.01

    def step(self, weight: Variable, gradient: Variable, lr: Rate, slots: Slots) -> Variable:
        if self.weight_decay:
            weight = weight * slots.cast(1 - lr * float(self.weight_decay))
        return weight - self._change(gradient, lr, slots)
