"""The soak's kinds of work. Each checks its own results against NumPy or SciPy."""

from collections.abc import Callable
from contextlib import ExitStack

import httpx
import numpy as np
from scipy import special

import opwire
from benchmarks.load.server import bearer
from benchmarks.timing import check
from benchmarks.workloads import Array
from opwire import ops

_RATE = 0.25


class Caller:
    """One client. Its data is random, so that a reply meant for another cannot pass."""

    def __init__(self, url: str, key: str, seed: int, stack: ExitStack) -> None:
        self._url, self._key, self.random = url, key, np.random.default_rng(seed)
        self._client = stack.enter_context(opwire.Client(url, api_key=key))
        self._http = stack.enter_context(
            httpx.Client(base_url=url, headers=bearer(key), timeout=120, trust_env=False)
        )
        self._weights, self._graph = self._values(64), opwire.Graph()
        self._x = self._graph.placeholder("x", shape=(64,), dtype="float64")
        w = self._graph.variable("w", self._weights)
        self._loss = ((w - self._x) ** 2).sum()
        (dw,) = self._graph.gradients(self._loss, [w])
        self._step = {w: w - _RATE * dw}

    def tiny(self) -> None:
        x = self._values(16)
        check("tiny", self._client.execute(ops.ScalarReverseSubtraction(x, 2.5)), 2.5 - x)

    def kernel(self) -> None:
        a, b, x = self._values(3, self._size(20_000))
        got = self._client.execute(ops.BetaInc(a + 1, b + 1, x))
        check("kernel", got, special.betainc(a + 1, b + 1, x))

    def large(self) -> None:
        x = self._values(self._size(1 << 20))
        check("large", self._client.execute(ops.CumSum(x)), np.cumsum(x))

    def batch(self) -> None:
        rows = self._values(self._size(200), 8)
        check("batch", np.stack(self._client.execute_many(map(ops.Exp, rows))), np.exp(rows))

    def json(self) -> None:
        x = self._values(self._size(5000), 4)
        reply = self._http.post("/v1/execute", json={"name": "sqrt", "tensors": [x.tolist()]})
        check("json", reply.raise_for_status().json()["outputs"][0]["data"], np.sqrt(x).ravel())

    def handles(self) -> None:
        x = self._values(self._size(100_000))
        kept = self._client.execute(ops.Square(self._client.put(x)), keep=True)
        check("handles", kept.numpy(), x * x)

    def training(self) -> None:
        """A lost or repeated update would spoil the next loss."""
        x = self._values(64)
        loss = self._client.run(self._loss, {self._x: x}, self._step)
        check("training", loss, ((self._weights - x) ** 2).sum())
        self._weights = self._weights - _RATE * 2 * (self._weights - x)

    def visit(self) -> None:
        x, graph = self._values(self._size(1000)), opwire.Graph()
        with opwire.Client(self._url, api_key=self._key) as client:
            w = graph.variable("w", client.put(x, name="w"))
            client.run(updates={w: w * 3})
            check("visit", client.get("w"), x * 3)

    def mistake(self) -> None:
        body, status = (
            (b'{"name": "exp", "tensors": [[1, 2', 400),
            (b'{"name": "nothing", "tensors": [1]}', 404),
            (b'{"name": "exp", "tensors": [{"ref": "nothing"}]}', 404),
            (b'{"name": "add", "tensors": [[1, 2], [1, 2, 3]]}', 422),
            (b'{"name": "broadcast_to", "tensors": [1, [1000000, 1000000]]}', 413),
        )[self.random.integers(5)]
        reply = self._http.post("/v1/execute", content=body)
        if reply.status_code != status:
            raise AssertionError(f"expected {status}, got {reply.text}")

    def _values(self, *shape: int) -> Array:
        return self.random.random(shape)

    def _size(self, most: int) -> int:
        return int(self.random.integers(most // 8, most))


SHARES: dict[Callable[[Caller], None], float] = {
    Caller.tiny: 0.35,
    Caller.kernel: 0.08,
    Caller.large: 0.03,
    Caller.batch: 0.08,
    Caller.json: 0.08,
    Caller.handles: 0.1,
    Caller.training: 0.2,
    Caller.visit: 0.02,
    Caller.mistake: 0.06,
}
