"""What the SDK tells a person: signatures, errors, search and progress."""

import asyncio
import inspect
import io
import re

import numpy as np
import pytest

import opwire
from opwire import ops
from opwire.ops.api import registry
from opwire.ops.api.search import search
from opwire.ops.api.spellings import spellings


def test_signatures_are_short():
    shown = "(x, *, exclusive=False, reverse=False, axis=(), out=None)"
    assert str(inspect.signature(ops.CumSum)) == shown


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ops.Sum([1], axis=3), "Sum: axis: expected"),
        (lambda: ops.Sum([1], 0), "Sum(x, *, keep_dims=False, axis=(), out=None): too many"),
        (lambda: ops.Sum([1], x=[1]), "multiple values for argument 'x'"),
        (lambda: ops.Sum([1], keepdims=True), "did you mean 'keep_dims'"),
        (lambda: opwire.op("reduce_sum", [1], axis=3), "reduce_sum: axis: expected"),
        (lambda: opwire.op("concatenate", [1]), "see Concat ('concat')"),
        (lambda: ops.SiLU, "see Swish ('swish')"),
    ],
)
def test_errors_use_the_name_that_was_called(build, message):
    with pytest.raises((AttributeError, TypeError, opwire.OpwireError), match=re.escape(message)):
        build()


@pytest.mark.parametrize(
    ("text", "op"),
    [
        ("np.linalg.inv", "matrix_inverse"),
        ("torch.nn.functional.mse_loss", "mean_sqerr_loss"),
        ("unsqueeze", "expand_dims"),
        ("LayerNormalization", "layer_norm"),
        ("ReduceSum", "reduce_sum"),
        ("nn.LogSoftmax()", "log_softmax"),
    ],
)
def test_search_puts_the_op_of_that_name_first(text, op):
    assert search(text)[0].op_name == op


def test_every_spelling_is_of_an_op():
    assert spellings().keys() <= {op.op_name for op in registry.all_ops()}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.one_process
def test_large_transfers_show_progress_only_on_a_terminal(client, server, monkeypatch):
    async def round_trip(x):
        async with opwire.AsyncClient(server.url) as other:
            await other.get(await other.put(x))

    def shown(stream, act):
        monkeypatch.setattr("sys.stderr", stream)
        act()
        return set(re.findall(r"(\w+): +\d+%", stream.getvalue()))

    large, both = np.zeros(64 << 20, np.uint8), {"Uploading", "Downloading"}
    assert shown(Terminal(), lambda: client.put(large).numpy()) == both
    assert shown(Terminal(), lambda: asyncio.run(round_trip(large))) == both
    assert not shown(Terminal(), lambda: client.put(large[:1000]).numpy())
    assert not shown(io.StringIO(), lambda: client.put(large).numpy())
