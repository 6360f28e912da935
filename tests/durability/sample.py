"""The sample state folder. Run this as a module to make one for a new format; never remake one."""

from pathlib import Path

import numpy as np

from tests.support.server import serving
from tests.support.wire import DTYPES

FOLDER = Path(__file__).with_name("samples") / "format-1"
TEAM, PRIVATE = {"Opwire-Workspace": "team"}, {"Opwire-Workspace": "~mine"}
LARGE = np.arange(70_000) % 7
COUNT = {"name": "add", "tensors": [{"ref": "n"}, 1], "keep": ["n"]}
BATCH = {"requests": [COUNT, {"name": "neg", "tensors": [[1.5]]}, {"name": "nothing"}]}
GRAPH = {
    "placeholders": {"x": {"dtype": "float64", "shape": [None]}},
    "tensors": {"w": {"ref": "float64"}, "table": {"dtype": "float64", "data": [*range(300)]}},
    "ops": [
        {"name": "multiply", "tensors": ["x", "w"], "outputs": ["wx"]},
        {"name": "multiply", "tensors": ["wx", "wx"], "outputs": ["squares"]},
        {"name": "reduce_sum", "tensors": ["squares"], "outputs": ["loss"]},
        {"name": "reduce_max", "tensors": ["table"], "outputs": ["top"]},
    ],
    "gradients": {"of": "loss", "wrt": {"x": "dx"}},
    "fetch": ["loss", "dx", "top"],
}


def make():
    with serving("--state-dir", FOLDER) as server:
        for path, body, headers in [
            *[(f"tensors/{d}", {"dtype": str(d), "data": [1, 0, 1]}, {}) for d in DTYPES],
            ("tensors/large", {"dtype": "int32", "data": LARGE.tolist()}, TEAM),
            ("tensors/n", {"dtype": "int64", "data": 0}, TEAM),
            ("tensors/w", {"dtype": "float32", "data": [[2.5]]}, PRIVATE),
            ("tensors/~leased", {"dtype": "int8", "data": -3}, TEAM | {"Opwire-Lease": "~a"}),
            ("graphs/model", GRAPH, {}),
        ]:
            server.http.put(f"/v1/{path}", json=body, headers=headers).raise_for_status()
        server.post("batch", BATCH, headers=TEAM | {"Idempotency-Key": "once"}).raise_for_status()
        server.process.terminate()
        server.process.wait()


if __name__ == "__main__":
    make()
