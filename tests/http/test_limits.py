import socket

import numpy as np
import pytest

import opwire
from opwire import ops
from tests.support.server import assert_problem, serving
from tests.support.wire import BINARY, pack

GOOD = {"name": "cumsum", "tensors": [[1, 2]]}
W = {"dtype": "int8", "shape": [60_000], "offset": 0}


@pytest.fixture(scope="module")
def tight():
    flags = "--max-body-bytes", "100KB", "--max-json-bytes", "1000", "--max-batch-entries", "3"
    with serving(*flags, env={"OPWIRE_MAX_MEMORY_BYTES": "1MiB"}) as server:
        yield server


def test_the_limits_are_stated(tight):
    limits = tight.http.get("/v1/info").json()["limits"]
    assert (limits["max_body_bytes"], limits["max_memory_bytes"]) == (100_000, 2**20)


def test_a_body_is_refused_on_its_stated_length_alone(tight):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/execute HTTP/1.1\r\nHost: localhost\r\n")
        connection.sendall(b"Content-Length: 1000000000000\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_json_is_taken_up_to_its_limit_exactly(tight):
    text = '{"name": "cumsum", "tensors": [1]}'
    assert tight.post("execute", text.ljust(1000)).status_code == 200
    assert_problem(tight.post("execute", text.ljust(1001)), 413, "too_large", "MAX_JSON_BYTES")


def test_json_inside_the_binary_form_has_the_same_limit(tight):
    body = pack({"name": "cumsum", "tensors": [[1] * 1000]})
    response = tight.post("execute", body, headers={"Content-Type": BINARY})
    assert_problem(response, 413, "too_large", "OPWIRE_MAX_JSON_BYTES")


@pytest.mark.parametrize(("media_type", "limit"), [(BINARY, "BODY"), ("text/plain", "JSON")])
def test_a_chunked_body_is_counted_as_it_comes(tight, media_type, limit):
    chunks = iter([b" " * 600] * 200)
    response = tight.http.post("/v1/execute", content=chunks, headers={"Content-Type": media_type})
    assert_problem(response, 413, "too_large", f"OPWIRE_MAX_{limit}_BYTES")


def test_the_sdk_hears_the_refusal_of_a_big_upload_and_goes_on(tight):
    with opwire.Client(tight.url) as client:
        with pytest.raises(opwire.TooLargeError, match="past the limit of 100000"):
            client.execute(ops.CumSum(np.zeros(4_000_000)))
        assert client.execute(ops.CumSum([1, 2])).tolist() == [1, 3]


def test_a_batch_has_a_limit_on_entries_and_shares_one_on_memory(tight):
    assert_problem(tight.post("batch", {"requests": [GOOD] * 4}), 413, "too_large", "4 entries")
    hungry = {"name": "unsorted_segment_prod", "tensors": [[1], [0], 8000]}
    results = tight.post("batch", {"requests": [hungry, hungry, GOOD]}).json()["results"]
    assert [result.get("error", {}).get("code") for result in results] == [None, "too_large", None]


COLUMN, ROW = [[1]] * 100_000, [[1] * 100_000]


@pytest.mark.parametrize(
    ("name", "tensors", "words"),
    [
        ("unsorted_segment_prod", [[1], [0], 10**12], "OPWIRE_MAX_MEMORY_BYTES"),
        ("unsorted_segment_prod", [[1], [0], 2**62], "2^56 elements"),
        ("Pow", [COLUMN, ROW], "OPWIRE_MAX_MEMORY_BYTES"),
        ("Pow_bp", [COLUMN, ROW, 1], "OPWIRE_MAX_MEMORY_BYTES"),
        ("cumsum", [{"dtype": "int8", "shape": [1] * 33, "data": [1]}], "rank"),
        ("cumsum", [np.ones([1] * 33).tolist()], "rank"),
    ],
)
def test_a_small_request_for_a_huge_result_is_too_large(server, name, tensors, words):
    response = server.post("execute", {"name": name, "tensors": tensors})
    assert_problem(response, 413, "too_large", name, words)


def test_deep_nesting_is_too_large(server):
    assert_problem(server.post("execute", "[" * 10**5 + "]" * 10**5), 413, "too_large", "nests")


def test_a_resident_that_is_fetched_under_many_names_counts_each_time(tight):
    tight.http.put(
        "/v1/tensors/w", headers={"Content-Type": BINARY}, content=pack(W, bytes(60_000))
    )
    names = {name: {"ref": "w"} for name in "abcdefghijklmnopqrst"}
    response = tight.post("run", {"tensors": names, "fetch": [*names]}, headers={"Accept": BINARY})
    assert_problem(response, 413, "too_large", "needs 1200000 bytes")


def test_only_a_batchs_first_unknown_ops_get_suggestions(server):
    requests = [{"name": "cumsun", "tensors": []}] * 17
    *_, last_helped, plain = server.post("batch", {"requests": requests}).json()["results"]
    assert "did you mean 'cumsum'" in last_helped["error"]["detail"]
    assert plain["error"]["detail"] == "no op is named 'cumsun'"
