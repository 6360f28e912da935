# mypy: ignore-errors
# ruff: noqa
"""Steps of optimizers. An updater gives what to subtract from the parameters, then its new states.

Any arg may be a graph's variable, so one graph can follow a schedule and count its own steps.
"""

from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from opwire.legacy._adapter import ops
from opwire.core.dtypes import FLOAT64
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    ABSENT,
    AlsoNamed,
    AlsoTensor,
    BArg,
    Count,
    Flag,
    Floats,
    IArg,
    Maybe,
    Role,
    Scalar,
    TArg,
)
from opwire.legacy._adapter import Fused
from opwire.ir.rules import check_broadcasts, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.scaling import Fma, SqrtFma, affine, product

Rate: TypeAlias = float | Variable
"""An arg, or a formula of args. It stays in float64 until it meets a tensor."""

Iteration: TypeAlias = Annotated[IArg[Count], Field(lt=2**63)]

_KEEPS_ITS_STEP = (
    "A learning rate of 0 gives no update and NaN propagates, where ND4J steps by epsilon instead."
)


def _rate(arg: Rate) -> Rate:
    # Python's own floats would raise where they should give NaN or an infinity.
    return arg.astype(FLOAT64).reshape(()) if isinstance(arg, Variable) else np.float64(arg)


def _beside(x: Variable, rate: Rate) -> Rate:
    """The rate in a form that leaves x its dtype."""
    return rate.astype(x.dtype) if isinstance(rate, Variable) else float(rate)


def _times(x: Variable, rate: Rate) -> Variable:
    return x * _beside(x, rate)


def _plus(x: Variable, rate: Rate) -> Variable:
    return x + _beside(x, rate)


def _average(old: Variable, new: Variable, decay: Rate) -> Variable:
    return _times(old, decay) + _times(new, 1 - decay)


class RmsStep(Fused, name="rms_step"):
    """The core of the adaptive updaters, which is right even where a square is out of range.

    With s = decay state + weight x^2, it gives size direction / (sqrt(s) + epsilon), and s. That
    root is of `least` wherever s is less. With `is_under_root`, epsilon is added before the root.
    """

    direction: Floats
    x: Floats
    state: Floats
    decay: Floats
    weight: Floats
    size: Floats
    epsilon: Floats
    least: Annotated[Maybe, Role.FLOATS] = ABSENT
    _: KW_ONLY
    is_under_root: BArg[Flag] = False

    example = {"tensors": [[5, -5], [5, -5], [0, 0], 0.9, 0.1, 0.01, 1e-8]}

    def expand(self, direction: Variable, x: Variable, state: Variable, *rest: Any) -> Results:
        decay, weight, size, epsilon, least = rest
        match_shape("x", x, direction.shape, "direction")
        match_shape("state", state, direction.shape, "direction")
        for name, tensor in self.keyed_inputs.items():
            check_broadcasts(name, tensor.shape, direction.shape)
        kept, weighted = state * decay, x * weight
        inner = epsilon if self.is_under_root else 0
        # Unlike Sqrt, this passes on a gradient of 0 at 0, where states start.
        root = SqrtFma(x, weighted, kept + inner).result
        if least is not None:
            root = ops.Maximum(SqrtFma(1, least, inner).result, root).result
        divisor = root if self.is_under_root else root + epsilon
        return product(direction, size, over=[divisor]), x * weighted + kept


def _rms_step(
    direction: Variable, x: Variable, state: Variable, *rates: Rate, **options: Any
) -> tuple[Variable, ...]:
    """The rates are `RmsStep`'s decay, weight, size and epsilon."""
    decay, weight, size, epsilon = (_beside(x, rate) for rate in rates)
    return RmsStep(direction, x, state, decay, weight, size, epsilon, **options).results


def _weight(decay: Rate, iteration: Rate) -> Rate:
    """1 - decay^(iteration + 1), with all its digits: the weight that an average has gathered."""
    exponent = (iteration + 1) * (
        ops.Log(decay).result if isinstance(decay, Variable) else np.log(decay)
    )
    return -(ops.Expm1(exponent).result if isinstance(exponent, Variable) else np.expm1(exponent))


def _adam_size(*, lr: Rate, beta1: Rate, beta2: Rate, iteration: Rate, **_: Rate) -> Rate:
    return lr * _weight(beta2, iteration) ** 0.5 / _weight(beta1, iteration)


def _adam_rates(**rates: Rate) -> tuple[Rate, ...]:
    return rates["beta2"], 1 - rates["beta2"], _adam_size(**rates), rates["epsilon"]


class Updater(Expansion):
    def step(self, *inputs: Any, **rates: Any) -> Results:
        """It is given the inputs, which have one shape, and each arg as a `Rate`."""
        raise NotImplementedError

    def expand(self, *inputs: Variable) -> Results:
        first, *others = self.keyed_inputs
        for name, tensor in zip(others, inputs[1:], strict=True):
            match_shape(name, tensor, inputs[0].shape, first)
        with np.errstate(all="ignore"):
            return self.step(*inputs, **{name: _rate(arg) for name, arg in self.args.items()})


class ApplySgd(Updater, name="apply_sgd"):
    """The parameters after a step of gradient descent: parameters - lr gradients."""

    parameters: Floats
    gradients: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(2)]

    aliases = tensorflow_names = ("ApplyGradientDescent",)
    example = {"args": {"lr": 0.1}, "tensors": [[1, 2], [5, -5]]}

    def step(self, parameters: Variable, g: Variable, *, lr: Rate) -> Results:
        return Fma(g, _beside(g, -lr), parameters).result


class ApplyGradientDescent(ApplySgd, name="applygradientdescent"):
    """Another name for ApplySgd."""


class SgdUpdater(Updater, name="sgd_updater"):
    """The update of gradient descent: lr gradients."""

    gradients: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(1)]

    example = {"args": {"lr": 0.1}, "tensors": [[5, -5]]}

    def step(self, g: Variable, *, lr: Rate) -> Results:
        return _times(g, lr)


class NesterovsUpdater(Updater, name="nesterovs_updater"):
    """The update to subtract under Nesterov's momentum, and the new velocity."""

    gradients: Floats
    state: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(2)]
    momentum: Annotated[TArg[Scalar], AlsoTensor(3)]

    example = {"args": {"lr": 0.1, "momentum": 0.9}, "tensors": [[5, -5], [0, 0]]}

    def step(self, g: Variable, velocity: Variable, *, lr: Rate, momentum: Rate) -> Results:
        descent = _times(g, lr)
        velocity = _times(velocity, momentum) - descent
        return descent - _times(velocity, momentum), velocity


class AdaGradUpdater(Updater, name="ada_grad_updater"):
    """AdaGrad's update to subtract, and the new sum of squared gradients."""

    gradients: Floats
    state: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(2)]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(3)]

    example = {"args": {"lr": 0.1, "epsilon": 1e-6}, "tensors": [[5, -5], [0, 0]]}

    def step(self, g: Variable, total: Variable, *, lr: Rate, epsilon: Rate) -> Results:
        return _rms_step(g, g, total, 1, 1, lr, epsilon)


class RmsPropUpdater(Updater, name="rms_prop_updater"):
    """RMSProp's update to subtract, and the new average of squared gradients."""

    gradients: Floats
    state: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(2)]
    decay: Annotated[TArg[Scalar], AlsoTensor(3), AlsoNamed("rms_decay")]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(4)]

    example = {"args": {"lr": 0.1, "decay": 0.95, "epsilon": 1e-8}, "tensors": [[5, -5], [0, 0]]}

    def step(self, g: Variable, v: Variable, *, lr: Rate, decay: Rate, epsilon: Rate) -> Results:
        return _rms_step(g, g, v, decay, 1 - decay, lr, epsilon)


class AdaDeltaUpdater(Updater, name="ada_delta_updater"):
    """AdaDelta's update to subtract, and the new averages of squared gradients and updates."""

    gradients: Floats
    state_msg: Floats
    state_msdx: Floats
    rho: Annotated[TArg[Scalar], AlsoTensor(3)]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(4)]

    example = {"args": {"rho": 0.95, "epsilon": 1e-6}, "tensors": [[5, -5], [0, 0], [0, 0]]}

    def step(
        self, g: Variable, msg: Variable, msdx: Variable, *, rho: Rate, epsilon: Rate
    ) -> Results:
        size = ops.Sqrt(_plus(msdx, epsilon)).result
        update, msg = _rms_step(g, g, msg, rho, 1 - rho, size, epsilon, is_under_root=True)
        return update, msg, _times(msdx, rho) + _times(update, 1 - rho) * update


_ADAM_ARGS = {"lr": 0.001, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}


class AdamLike(Updater):
    gradients: Floats
    state_u: Floats
    state_m: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(3)]
    beta1: Annotated[TArg[Scalar], AlsoTensor(4)]
    beta2: Annotated[TArg[Scalar], AlsoTensor(5)]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(6)]
    _: KW_ONLY
    iteration: Annotated[Iteration, AlsoTensor(7)] = 0

    differs = _KEEPS_ITS_STEP
    example = {"args": _ADAM_ARGS, "tensors": [[5, -5], [0, 0], [0, 0]]}


class AdamUpdater(AdamLike, name="adam_updater"):
    """Adam's update to subtract, and the new averages of squared gradients and of gradients.

    `iteration` counts from 0. Epsilon is added before the bias is corrected, as in TensorFlow.
    """

    def step(self, g: Variable, u: Variable, m: Variable, **rates: Rate) -> Results:
        m = _average(m, g, rates["beta1"])
        return *_rms_step(m, g, u, *_adam_rates(**rates)), m


class AdaBeliefUpdater(AdamLike, name="adabelief_updater"):
    """AdaBelief's update to subtract, and the gradients' new variance and average."""

    def step(self, g: Variable, u: Variable, m: Variable, **rates: Rate) -> Results:
        m = _average(m, g, rates["beta1"])
        decay, weight, size, epsilon = _adam_rates(**rates)
        half = affine(g, origin=m, gain=0.5)  # All of the difference could overflow.
        kept = _plus(_times(u, decay), epsilon)
        return *_rms_step(m, half, kept, 1, 4 * weight, size, epsilon), m


class AdaMaxUpdater(AdamLike, name="ada_max_updater"):
    """AdaMax's update to subtract, and the gradients' new decaying maximum and average.

    As in ND4J, it is 1e-32 and not epsilon that keeps the maximum above 0.
    """

    def step(self, g: Variable, u: Variable, m: Variable, **rates: Rate) -> Results:
        u = ops.Maximum(_times(u, rates["beta2"]), abs(g)).result + 1e-32
        m = _average(m, g, rates["beta1"])
        return _times(m / u, rates["lr"] / _weight(rates["beta1"], rates["iteration"])), u, m


class NadamUpdater(Updater, name="nadam_updater"):
    """Nadam's update to subtract, and the new averages of squared gradients and of gradients.

    As in ND4J, only the bias of the average of gradients is corrected.
    """

    gradients: Floats
    state_v: Floats
    state_m: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(3)]
    beta1: Annotated[TArg[Scalar], AlsoTensor(4)]
    beta2: Annotated[TArg[Scalar], AlsoTensor(5)]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(6)]
    _: KW_ONLY
    iteration: Annotated[Iteration, AlsoTensor(7)] = 0

    example = AdamLike.example

    def step(self, g: Variable, v: Variable, m: Variable, *, beta1: Rate, **rates: Rate) -> Results:
        fresh, beta2 = _times(g, 1 - beta1), rates["beta2"]
        m = _times(m, beta1) + fresh
        size = rates["lr"] / _weight(beta1, rates["iteration"])
        direction = _times(m, beta1) + fresh
        return *_rms_step(direction, g, v, beta2, 1 - beta2, size, rates["epsilon"]), m


class AmsGradUpdater(Updater, name="ams_grad_updater"):
    """AMSGrad's update to subtract, Adam's two new averages, and the highest v so far."""

    gradients: Floats
    state_v: Floats
    state_m: Floats
    state_h: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(4)]
    beta1: Annotated[TArg[Scalar], AlsoTensor(5)]
    beta2: Annotated[TArg[Scalar], AlsoTensor(6)]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(7)]
    _: KW_ONLY
    iteration: Annotated[Iteration, AlsoTensor(8)] = 0

    differs = _KEEPS_ITS_STEP
    example = {"args": _ADAM_ARGS, "tensors": [[5, -5], [0, 0], [0, 0], [0, 0]]}

    def step(self, g: Variable, v: Variable, m: Variable, h: Variable, **rates: Rate) -> Results:
        m = _average(m, g, rates["beta1"])
        update, v = _rms_step(m, g, v, *_adam_rates(**rates), least=h)
        return update, v, m, ops.Maximum(h, v).result
