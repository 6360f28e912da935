"""Steps of optimizers. An updater gives what to subtract from the parameters, then its new states.

Any arg may be a graph's variable, so one graph can follow a schedule and count its own steps.
"""

from dataclasses import KW_ONLY
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from opwire import ops
from opwire.declare.expansion import Expansion, Results
from opwire.declare.fields import AlsoNamed, AlsoTensor, Count, Floats, IArg, Scalar, TArg
from opwire.declare.rules import match_shape
from opwire.graph.variable import Variable
from opwire.ops.scaling import SqrtFma, affine, product
from opwire.tensors.dtypes import FLOAT64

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


def _with_square(old: Variable, x: Variable, weighted: Variable) -> tuple[Variable, Variable]:
    """old + x weighted, and its root, which is right even where that sum is out of range."""
    return affine(x, gain=weighted, offset=old), SqrtFma(x, weighted, old).result


def _mean_square(old: Variable, x: Variable, decay: Rate) -> tuple[Variable, Variable]:
    """The new average of squares, and its root."""
    return _with_square(_times(old, decay), x, _times(x, 1 - decay))


def _over_root(x: Variable, root: Variable, epsilon: Rate, size: Rate) -> Variable:
    """size x / (root + epsilon), and 0 where x is 0."""
    return product(x, _beside(x, size), over=[_plus(root, epsilon)])


def _square_root(rate: Rate) -> Rate:
    return ops.Sqrt(rate).result if isinstance(rate, Variable) else np.sqrt(rate)


def _average(old: Variable, new: Variable, decay: Rate) -> Variable:
    return affine(new, gain=_beside(new, 1 - decay), offset=_times(old, decay))


def _weight(decay: Rate, iteration: Rate) -> Rate:
    """1 - decay^(iteration + 1), with all its digits: the weight that an average has gathered."""
    exponent = (iteration + 1) * (
        ops.Log(decay).result if isinstance(decay, Variable) else np.log(decay)
    )
    return -(ops.Expm1(exponent).result if isinstance(exponent, Variable) else np.expm1(exponent))


def _adam_update(
    mean: Variable,
    root: Variable,
    *,
    lr: Rate,
    beta1: Rate,
    beta2: Rate,
    epsilon: Rate,
    iteration: Rate,
) -> Variable:
    size = lr * _weight(beta2, iteration) ** 0.5 / _weight(beta1, iteration)
    return _over_root(mean, root, epsilon, size)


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
        return affine(g, gain=_beside(g, -lr), offset=parameters)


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
        velocity = affine(g, gain=_beside(g, -lr), offset=_times(velocity, momentum))
        return affine(g, gain=_beside(g, lr), offset=_times(velocity, -momentum)), velocity


class AdaGradUpdater(Updater, name="ada_grad_updater"):
    """AdaGrad's update to subtract, and the new sum of squared gradients."""

    gradients: Floats
    state: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(2)]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(3)]

    example = {"args": {"lr": 0.1, "epsilon": 1e-6}, "tensors": [[5, -5], [0, 0]]}

    def step(self, g: Variable, total: Variable, *, lr: Rate, epsilon: Rate) -> Results:
        total, root = _with_square(total, g, g)
        return _over_root(g, root, epsilon, lr), total


class RmsPropUpdater(Updater, name="rms_prop_updater"):
    """RMSProp's update to subtract, and the new average of squared gradients."""

    gradients: Floats
    state: Floats
    lr: Annotated[TArg[Scalar], AlsoTensor(2)]
    decay: Annotated[TArg[Scalar], AlsoTensor(3), AlsoNamed("rms_decay")]
    epsilon: Annotated[TArg[Scalar], AlsoTensor(4)]

    example = {"args": {"lr": 0.1, "decay": 0.95, "epsilon": 1e-8}, "tensors": [[5, -5], [0, 0]]}

    def step(self, g: Variable, v: Variable, *, lr: Rate, decay: Rate, epsilon: Rate) -> Results:
        v, root = _mean_square(v, g, decay)
        return _over_root(g, root, epsilon, lr), v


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
        kept, fresh = _times(msg, rho), _times(g, 1 - rho)
        root = SqrtFma(g, fresh, _plus(kept, epsilon)).result
        update = product(g, ops.Sqrt(_plus(msdx, epsilon)).result, over=[root])
        return update, affine(g, gain=fresh, offset=kept), _mean_square(msdx, update, rho)[0]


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
        (u, root), m = _mean_square(u, g, rates["beta2"]), _average(m, g, rates["beta1"])
        return _adam_update(m, root, **rates), u, m


class AdaBeliefUpdater(AdamLike, name="adabelief_updater"):
    """AdaBelief's update to subtract, and the gradients' new variance and average."""

    def step(self, g: Variable, u: Variable, m: Variable, **rates: Rate) -> Results:
        m = _average(m, g, rates["beta1"])
        surprise = affine(g, origin=m, gain=_beside(g, _square_root(1 - rates["beta2"])))
        kept = _plus(_times(u, rates["beta2"]), rates["epsilon"])
        u, root = _with_square(kept, surprise, surprise)
        return _adam_update(m, root, **rates), u, m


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
        (v, root), fresh = _mean_square(v, g, rates["beta2"]), _times(g, 1 - beta1)
        m = _times(m, beta1) + fresh
        size = rates["lr"] / _weight(beta1, rates["iteration"])
        return _over_root(_times(m, beta1) + fresh, root, rates["epsilon"], size), v, m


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
        (v, root), m = _mean_square(v, g, rates["beta2"]), _average(m, g, rates["beta1"])
        # Unlike Sqrt, this passes on a gradient of 0 at 0, where states start.
        root = ops.Maximum(SqrtFma(0, 0, h).result, root).result
        return _adam_update(m, root, **rates), v, m, ops.Maximum(h, v).result
