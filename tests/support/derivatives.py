"""Derivatives from a graph, and the same ones from mpmath."""

import mpmath
import numpy as np

from opwire import Graph

RTOL = {np.float32: 1e-4, np.float64: 1e-9}


def derivative(client, build, point, seeds):
    """Each seed is a place in the point, and the weights of the result that is differentiated."""
    graph = Graph()
    variables = [graph.constant(f"v{k}", value) for k, value in enumerate(point)]
    result = build(*variables).result
    for place, seed in seeds:
        (result,) = graph.gradients(result, [variables[place]], seed=seed)
    return client.run(result)


def exactly(function, point, orders, digits=60):
    """A partial derivative by central differences, whose error is far below a float's."""
    with mpmath.workdps(digits):
        step = mpmath.mpf(10) ** -digits
        return float(mpmath.diff(function, [mpmath.mpf(float(x)) for x in point], orders, h=step))
