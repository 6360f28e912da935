"""Iterative methods, each one request to a real server, beside the same loop in NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import opwire
from benchmarks.report import Score, Table, ms
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.timing import interleave, turn
from opwire import ops

SIDE, HEAT_STEPS, TOLERANCE = 128, 1000, 1e-20
MARGINS = [[1, 1], [1, 1]]

Loop = Callable[..., tuple[Any, ...]]


def plain_while(cond: Callable[..., Any], body: Loop, carry: tuple[Any, ...]) -> tuple[Any, ...]:
    while cond(*carry):
        carry = body(*carry)
    return carry


def conjugate_gradient(while_loop: Loop, times: Callable[[Any], Any], b: Any) -> Any:
    def dot(x: Any, y: Any) -> Any:
        return x.reshape(-1) @ y.reshape(-1) if x.ndim > 1 else x @ y

    def step(x: Any, r: Any, p: Any, squares: Any) -> tuple[Any, ...]:
        q = times(p)
        length = squares / dot(p, q)
        r = r - length * q
        new = dot(r, r)
        return x + length * p, r, r + new / squares * p, new

    return while_loop(lambda x, r, p, squares: squares > TOLERANCE, step, (0 * b, b, b, dot(b, b)))[
        0
    ]


def with_border(inside: Any) -> Any:
    if isinstance(inside, opwire.Variable):
        return ops.Pad(inside, MARGINS).result
    whole = np.zeros((len(inside) + 2,) * 2, inside.dtype)  # np.pad is several times slower.
    whole[1:-1, 1:-1] = inside
    return whole


def laplacian(u: Any) -> Any:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def dense_solve(while_loop: Loop, matrix: Any, b: Any) -> Any:
    return conjugate_gradient(while_loop, lambda p: matrix @ p, b)


def poisson(while_loop: Loop, matrix: Any, b: Any) -> Any:
    return conjugate_gradient(while_loop, lambda p: -laplacian(with_border(p)), b)


def heat(while_loop: Loop, matrix: Any, start: Any) -> Any:
    def step(n: Any, u: Any) -> tuple[Any, ...]:
        return n + 1, with_border(u[1:-1, 1:-1] + 0.2 * laplacian(u))

    return while_loop(lambda n, u: n < HEAT_STEPS, step, (0, start))[1]


ROWS = {
    "Conjugate gradients, a dense 128 x 128 matrix": (dense_solve, (SIDE,)),
    "Conjugate gradients, Poisson's equation on 128 x 128": (poisson, (SIDE, SIDE)),
    "The heat equation on 128 x 128, 1,000 steps": (heat, (SIDE, SIDE)),
}


def loops(options: Options) -> list[Score]:
    table = Table("Loops", "Work", "opwire", "NumPy", "Ratio", "Target", "Met")
    rng, scores = np.random.default_rng(0), []
    factor = rng.normal(size=(SIDE, SIDE))
    matrix = factor @ factor.T / SIDE + 0.01 * np.eye(SIDE)
    with launch.opwire() as server, opwire.Client(server.url) as client:
        for row in filter(options.wants, ROWS):
            method, shape = ROWS[row]
            graph, data = opwire.Graph(), rng.normal(size=shape)
            x = graph.placeholder("x", shape, "float64")
            y = method(opwire.while_loop, graph.constant("matrix", matrix), x)
            plain = partial(method, plain_while, matrix, data)
            turns = {
                "opwire": server.checked(partial(client.run, y, {x: data}), plain()),
                "NumPy": partial(turn, plain),
            }
            ours, theirs = interleave(turns, options.rounds).values()
            scores.append(score := Score(row, "NumPy", ours / theirs, 1, is_cost=True))
            table.add(row, ms(ours), ms(theirs), *score.cells())
    return scores
