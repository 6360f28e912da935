"""A user's program: `python program.py URL EXTRA`. It needs only the SDK and that extra."""

import asyncio
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

import opwire
from opwire import ops


def scaling_model(extra):
    """A graph that multiplies x by [10, 100], and the name of its output."""
    if extra == "onnx":
        import onnx.parser

        text = """<ir_version: 10, opset_import: ["": 21]>
        scale (float[2] x) => (float[2] y) <float[2] w = {10, 100}> { y = Mul(x, w) }"""
        return opwire.from_onnx(onnx.parser.parse_model(text)), "y"
    if extra == "tensorflow":
        import tensorflow as tf

        w = tf.Variable([10.0, 100.0])
        scale = tf.function(lambda x: x * w, autograph=False)
        return opwire.from_tensorflow(scale.get_concrete_function(tf.TensorSpec([2]))), "Identity"
    graph = opwire.Graph()
    x = graph.placeholder("x", (2,), "float32")
    (x * graph.variable("w", np.float32([10, 100]))).named("y")
    return graph, "y"


async def negated(url, x):
    async with opwire.AsyncClient(url) as client:
        return await client.execute(ops.Negative(x))


url, extra = sys.argv[1:]
model, output = scaling_model(extra)
with opwire.Client(url) as client, tempfile.TemporaryDirectory() as folder:
    halves = client.execute(ops.Abs(np.array([-1.5, 2], ml_dtypes.bfloat16)))
    assert (halves.dtype, halves.tolist()) == (ml_dtypes.bfloat16, [1.5, 2])
    assert client.run(output, feeds={"x": [1, 2]}, graph=model).tolist() == [10, 200]
    model.save(path := Path(folder, "model"))
    loaded = opwire.Graph.load(path)
    assert client.run(output, feeds={"x": [3, 4]}, graph=loaded).tolist() == [30, 400]
with opwire.Client(url, workspace=extra) as client:
    client.put(np.arange(3), name="durable")
    assert client.get("durable").tolist() == [0, 1, 2]
assert asyncio.run(negated(url, np.int8([1, -2]))).tolist() == [-1, 2]
