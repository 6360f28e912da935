"""The log and the metrics."""

import json

import numpy as np
import pytest

import opwire
from tests.support.scheduling import as_, calling, long_graph, metrics, until, until_load_is
from tests.support.server import ON_A_CLUSTER
from tests.support.wire import BINARY, pack

ADA, BOB, CY = map(as_, ("ada-1", "bob-1", "cy-1"))


def lines_of(server, response):
    request_id = response.headers["x-request-id"]
    server.wait_for(request_id)
    return [json.loads(line) for line in server.log.read_text().splitlines() if request_id in line]


def test_each_request_has_one_line_with_the_id_of_its_reply(shared):
    (line,) = lines_of(shared, shared.post("execute", {"name": "neg", "tensors": [1]}, headers=ADA))
    assert (line["tenant"], line["method"], line["path"]) == ("ada", "POST", "/v1/execute")
    assert (line["status"], line["code"], line["ms"] > 0) == (200, None, True)
    (line,) = lines_of(shared, shared.http.get("/v1/info"))
    assert (line["tenant"], line["status"], line["code"]) == (None, 401, "unauthorized")


def test_a_callers_text_cannot_forge_a_line_or_a_header(shared):
    response = shared.http.get("/v1/ops/%0D%0Ax-evil:%201%1B[0m%E2%80%A8%22", headers=ADA)
    (line,) = lines_of(shared, response)
    assert line["path"] == '/v1/ops/\r\nx-evil: 1\x1b[0m\u2028"'
    assert "x-evil" not in response.headers
    assert all(text.isascii() and text.isprintable() for text in shared.log.read_text().split("\n"))


@pytest.mark.parametrize("reader", [ADA, BOB], ids=["the tenant", "an operator"])
def test_metrics_count_requests_stages_and_bytes(shared, reader):
    before = metrics(shared, reader)
    # Not by the SDK, whose requests for a lease come at any moment and are counted too.
    body = pack({"dtype": "float64", "shape": [1 << 17], "offset": 0}, bytes(1 << 20))
    shared.http.put("/v1/tensors/w", content=body, headers=ADA | {"Content-Type": BINARY})
    puts = "opwire_requests_total", "put_tensor", "200"
    until(lambda: metrics(shared, reader).get(puts) == before.get(puts, 0) + 1)
    after = metrics(shared, reader)
    shared.http.delete("/v1/tensors/w", headers=ADA)
    assert (after["opwire_memory_bytes", "resident"], after["opwire_memory_bytes", "live"]) == (
        2**20,
        0,
    )
    assert metrics(shared, BOB)["opwire_memory_bytes", "pooled"] >= 2**20  # The body's buffer.
    for stage in ("decode", "queue", "compute", "encode", "total"):
        count = "opwire_stage_seconds_count", stage
        assert after[count] == before[count] + 1


def test_nothing_that_a_tenant_reads_moves_with_anothers_work(shared):
    def seen():
        found = metrics(shared, CY)
        return {name: value for name, value in found.items() if "metrics" not in name}

    info = shared.http.get("/v1/info", headers=CY).json()
    before = seen()
    with opwire.Client(shared.url, api_key="ada-1") as ada, calling(shared, long_graph(), ADA):
        ada.put(np.ones(12345), "x")
        for reader in (ADA, BOB):
            until_load_is(shared, running=1, waiting=0, headers=reader)
            assert metrics(shared, reader)["opwire_memory_bytes", "resident"] == 8 * 12345
        assert seen() == before
        assert shared.http.get("/v1/info", headers=CY).json() == info
    until_load_is(shared, running=0, waiting=0, headers=BOB)
    assert ("process_open_fds",) in metrics(shared, BOB).keys() - before.keys()
    assert info["workers"] == []
    assert bool(shared.http.get("/v1/info", headers=BOB).json()["workers"]) == ON_A_CLUSTER


def test_no_label_comes_from_a_caller(shared):
    for path in ("/mine", "/v1/ops/mine", "/v1/tensors/mine"):
        shared.http.request("PURGE", path, headers=ADA)
        shared.http.get(path, headers=ADA | {"Opwire-Workspace": "mine"})
    text = shared.http.get("/metrics", headers=ADA).text
    assert 'route="other",status="404"' in text
    assert not any(word in text for word in ("mine", "PURGE", "ada"))
