"""Steps of optimizers. An updater gives what to subtract from the parameters, then its new states.

Any arg may be a graph's variable, so one graph can follow a schedule and count its own steps.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from opwire.core.dtypes import FLOAT64
from opwire.ir import Definition, Value, composite
from opwire.ir.params import Count, Dynamic, Floats, Scalar
from opwire.ir.rules import match_shape
from opwire.primitives.arithmetic import maximum
from opwire.primitives.exponential import expm1, log, sqrt
from opwire.primitives.scaling import affine, fma
from opwire.primitives.updaters import rms_step

Rate: TypeAlias = Dynamic[Scalar]
"""An arg, or a formula of args. It stays in float64 until it meets a tensor."""
Iteration: TypeAlias = Dynamic[Annotated[Count, Field(lt=2**63)]]

_ADAM = {"lr": 0.001, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}


def _updater(states: int, **args: float) -> Callable[[Callable[..., Any]], Definition]:
    """Makes a step an op that checks its shapes and has its args in float64.

    The number of states and the args are for the catalogue's example.
    """

    def define(step: Callable[..., Any]) -> Definition:
        @wraps(step)
        def checked(**fields: Any) -> Any:
            first, *others = op.signature.inputs
            for name in others:
                match_shape(name, fields[name], fields[first].shape, first)
            with np.errstate(all="ignore"):
                return step(**fields | {name: _rate(fields[name]) for name in op.signature.attrs})

        op = composite(checked, example={"args": args, "tensors": [[5, -5], *[[0, 0]] * states]})
        return op

    return define


def _rate(arg: Rate) -> Rate:
    # Python's own floats would raise where they should give NaN or an infinity.
    return arg.astype(FLOAT64).reshape(()) if isinstance(arg, Value) else np.float64(arg)


def _cast_like(x: Value, rate: Rate) -> Rate:
    """The rate as an operand that does not promote x to a wider dtype."""
    return rate.astype(x.dtype) if isinstance(rate, Value) else float(rate)


def _times(x: Value, rate: Rate) -> Value:
    return x * _cast_like(x, rate)


def _average(old: Value, new: Value, decay: Rate) -> Value:
    return _times(old, decay) + _times(new, 1 - decay)


def _rms_step(
    direction: Value, x: Value, state: Value, *rates: Rate, **options: Any
) -> Sequence[Value]:
    """The rates are `rms_step`'s decay, weight, size and epsilon."""
    return rms_step.outputs(
        direction, x, state, *[_cast_like(x, rate) for rate in rates], **options
    )


def _bias_correction(decay: Rate, iteration: Rate) -> Rate:
    """1 - decay^(iteration + 1), without cancellation: the bias correction of an average."""
    exponent = (iteration + 1) * (log(decay) if isinstance(decay, Value) else np.log(decay))
    return -(expm1(exponent) if isinstance(exponent, Value) else np.expm1(exponent))


def _adam_size(lr: Rate, beta1: Rate, beta2: Rate, iteration: Rate) -> Rate:
    size: Rate = lr * _bias_correction(beta2, iteration) ** 0.5 / _bias_correction(beta1, iteration)
    return size


@_updater(1, lr=0.1)
def apply_sgd(parameters: Floats, gradients: Floats, lr: Rate) -> Value:
    """The parameters after a step of gradient descent: parameters - lr gradients."""
    return fma(gradients, _cast_like(gradients, -lr), parameters)


@_updater(0, lr=0.1)
def sgd_updater(gradients: Floats, lr: Rate) -> Value:
    """The update of gradient descent: lr gradients."""
    return _times(gradients, lr)


@_updater(1, lr=0.1, momentum=0.9)
def nesterovs_updater(gradients: Floats, state: Floats, lr: Rate, momentum: Rate) -> list[Value]:
    """The update to subtract under Nesterov's momentum, and the new velocity."""
    descent = _times(gradients, lr)
    velocity = _times(state, momentum) - descent
    return [descent - _times(velocity, momentum), velocity]


@_updater(1, lr=0.1, epsilon=1e-6)
def ada_grad_updater(gradients: Floats, state: Floats, lr: Rate, epsilon: Rate) -> Sequence[Value]:
    """AdaGrad's update to subtract, and the new sum of squared gradients."""
    return _rms_step(gradients, gradients, state, 1, 1, lr, epsilon)


@_updater(1, lr=0.1, decay=0.95, epsilon=1e-8)
def rms_prop_updater(
    gradients: Floats, state: Floats, lr: Rate, decay: Rate, epsilon: Rate
) -> Sequence[Value]:
    """RMSProp's update to subtract, and the new average of squared gradients."""
    return _rms_step(gradients, gradients, state, decay, 1 - decay, lr, epsilon)


@_updater(2, rho=0.95, epsilon=1e-6)
def ada_delta_updater(
    gradients: Floats, state_msg: Floats, state_msdx: Floats, rho: Rate, epsilon: Rate
) -> list[Value]:
    """AdaDelta's update to subtract, and the new averages of squared gradients and updates."""
    g, size = gradients, sqrt(state_msdx + _cast_like(state_msdx, epsilon))
    update, msg = _rms_step(g, g, state_msg, rho, 1 - rho, size, epsilon, is_under_root=True)
    return [update, msg, _times(state_msdx, rho) + _times(update, 1 - rho) * update]


def _like_adam(step: Callable[..., list[Value]]) -> Definition:
    """The signature that three updaters share. A step is given the new average of gradients."""

    def updater(
        gradients: Floats,
        state_u: Floats,
        state_m: Floats,
        lr: Rate,
        beta1: Rate,
        beta2: Rate,
        epsilon: Rate,
        *,
        iteration: Iteration = 0,
    ) -> list[Value]:
        m = _average(state_m, gradients, beta1)
        return [*step(gradients, state_u, m, lr, beta1, beta2, epsilon, iteration), m]

    updater.__name__, updater.__doc__ = step.__name__, step.__doc__
    return _updater(2, **_ADAM)(updater)


@_like_adam
def adam_updater(g: Value, u: Value, m: Value, *rates: Rate) -> Any:
    """Adam's update to subtract, and the new averages of squared gradients and of gradients.

    `iteration` counts from 0. Epsilon is added before the bias is corrected, as in TensorFlow.
    """
    lr, beta1, beta2, epsilon, iteration = rates
    return _rms_step(m, g, u, beta2, 1 - beta2, _adam_size(lr, beta1, beta2, iteration), epsilon)


@_like_adam
def adabelief_updater(g: Value, u: Value, m: Value, *rates: Rate) -> Any:
    """AdaBelief's update to subtract, and the gradients' new variance and average."""
    lr, beta1, beta2, epsilon, iteration = rates
    half = affine(g, origin=m, gain=0.5)  # All of the difference could overflow.
    kept, size = _times(u, beta2) + _cast_like(u, epsilon), _adam_size(lr, beta1, beta2, iteration)
    return _rms_step(m, half, kept, 1, 4 * (1 - beta2), size, epsilon)


@_like_adam
def ada_max_updater(g: Value, u: Value, m: Value, *rates: Rate) -> list[Value]:
    """AdaMax's update to subtract, and the gradients' new decaying maximum and average.

    As in ND4J, it is 1e-32 and not epsilon that keeps the maximum above 0.
    """
    lr, beta1, beta2, _, iteration = rates
    u = maximum(_times(u, beta2), abs(g)) + 1e-32
    return [_times(m / u, lr / _bias_correction(beta1, iteration)), u]


@_updater(2, **_ADAM)
def nadam_updater(
    gradients: Floats,
    state_v: Floats,
    state_m: Floats,
    lr: Rate,
    beta1: Rate,
    beta2: Rate,
    epsilon: Rate,
    *,
    iteration: Iteration = 0,
) -> list[Value]:
    """Nadam's update to subtract, and the new averages of squared gradients and of gradients.

    As in ND4J, only the bias of the average of gradients is corrected.
    """
    fresh = _times(gradients, 1 - beta1)
    m, size = _times(state_m, beta1) + fresh, lr / _bias_correction(beta1, iteration)
    direction = _times(m, beta1) + fresh
    return [*_rms_step(direction, gradients, state_v, beta2, 1 - beta2, size, epsilon), m]


@_updater(3, **_ADAM)
def ams_grad_updater(
    gradients: Floats,
    state_v: Floats,
    state_m: Floats,
    state_h: Floats,
    lr: Rate,
    beta1: Rate,
    beta2: Rate,
    epsilon: Rate,
    *,
    iteration: Iteration = 0,
) -> list[Value]:
    """AMSGrad's update to subtract, Adam's two new averages, and the highest v so far."""
    m, size = _average(state_m, gradients, beta1), _adam_size(lr, beta1, beta2, iteration)
    update, v = _rms_step(m, gradients, state_v, beta2, 1 - beta2, size, epsilon, least=state_h)
    return [update, v, m, maximum(state_h, v)]
