"""Formulas written from plain ops, once for every library that compiles them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.workloads import Uniform, Workload

Tensor = Any
Results = tuple[Tensor, ...]


class Library(NamedTuple):
    """The reductions go along the last axis, and keep it."""

    exp: Callable[[Tensor], Tensor]
    log: Callable[[Tensor], Tensor]
    tanh: Callable[[Tensor], Tensor]
    erf: Callable[[Tensor], Tensor]
    sqrt: Callable[[Tensor], Tensor]
    sum: Callable[[Tensor], Tensor]
    mean: Callable[[Tensor], Tensor]
    max: Callable[[Tensor], Tensor]


def gelu(m: Library, x: Tensor) -> Results:
    return (0.5 * x * (1 + m.tanh(0.7978845608 * (x + 0.044715 * x**3))),)


def black_scholes(m: Library, spot: Tensor, strike: Tensor, years: Tensor) -> Results:
    def normal_cdf(x: Tensor) -> Tensor:
        return 0.5 * (1 + m.erf(x * 0.7071067812))

    rate, volatility = 0.02, 0.3
    spread = volatility * m.sqrt(years)
    d1 = (m.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    d2, discounted = d1 - spread, strike * m.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d2)
    return call, discounted * normal_cdf(-d2) - spot * normal_cdf(-d1)


def adam(m: Library, weights: Tensor, gradient: Tensor, mean: Tensor, square: Tensor) -> Results:
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient * gradient
    step = mean / (1 - 0.9**10) / (m.sqrt(square / (1 - 0.999**10)) + 1e-8)
    return weights - 0.001 * step, mean, square


def layer_norm(m: Library, x: Tensor, gain: Tensor, bias: Tensor) -> Results:
    centered = x - m.mean(x)
    return (centered / m.sqrt(m.mean(centered * centered) + 1e-5) * gain + bias,)


def cross_entropy_gradient(m: Library, logits: Tensor, labels: Tensor) -> Results:
    powers = m.exp(logits - m.max(logits))
    return ((powers / m.sum(powers) - labels) / logits.shape[0],)


def stencil(m: Library, u: Tensor) -> Results:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return (u[1:-1, 1:-1] + 0.1 * (around - 4 * u[1:-1, 1:-1]),)


def squared_distances(m: Library, points: Tensor, centres: Tensor) -> Results:
    return (m.sum((points[:, None] - centres) ** 2),)


TARGET, MEAN_TARGET = 0.9, 1.2


def workloads() -> list[Workload]:
    def work(label: str, function: Callable[..., Results], *tensors: Uniform) -> Workload:
        return Workload("formula", label, tensors, {"function": function}, TARGET, "float32")

    long, rows = (2**22,), (4096, 1024)
    signed, price, row = Uniform(long, -3, 3), Uniform(long, 50, 150), Uniform(rows[1:], -1, 1)
    logits = Uniform(rows, -5, 5)
    return [
        work("tanh GELU", gelu, signed),
        work("Black-Scholes", black_scholes, price, price, Uniform(long, 0.25, 2)),
        work("An Adam step", adam, signed, signed, signed, Uniform(long, 0, 1)),
        work("Layer norm", layer_norm, logits, row, row),
        work("Cross-entropy's gradient", cross_entropy_gradient, logits, Uniform(rows, 0, 0.002)),
        work("A five-point stencil", stencil, Uniform((2048, 2048), 0, 1)),
        work(
            "Squared distances",
            squared_distances,
            Uniform((16384, 32), 0, 1),
            Uniform((64, 32), 0, 1),
        ),
    ]
