"""Long tensors are read and written in slices. They must mean just what short ones do."""

import base64
import json

import numpy as np
import pytest

from opwire.wire.json_reader import JsonReader
from opwire.wire.long_data import Chunked
from opwire_service.config.limits import Limits
from tests.support.server import assert_problem
from tests.support.strategies import NUMBERS
from tests.support.wire import assert_same_bits, outputs_of

pytestmark = pytest.mark.one_process  # Only the gateway reads requests.

COUNT = 40_000


def unchanged(data, dtype):
    """A request whose output is its input."""
    tensor = {"data": data, "dtype": dtype, "shape": [len(data), 1]}
    return {"name": "cumsum", "args": {"axis": 1}, "tensors": [tensor]}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_any_finite_bits_survive(server, dtype, indent):
    array = np.frombuffer(np.random.default_rng(0).bytes(COUNT * dtype.itemsize), dtype)
    with np.errstate(invalid="ignore"):
        array = array[np.isfinite(array)]
    text = json.dumps(unchanged(array.tolist(), dtype.name), indent=indent)
    document = JsonReader(Limits(), reserve=lambda size: None).read(text.encode())
    assert isinstance(document["tensors"][0]["data"], Chunked)
    assert_same_bits(outputs_of(server.post("execute", text))[0].ravel(), array)


@pytest.mark.parametrize("last", [float("nan"), "-Infinity"])
def test_a_list_may_end_in_a_non_finite_value(server, last):
    (output,) = outputs_of(server.post("execute", unchanged([0.5] * COUNT + [last], "float32")))
    assert_same_bits(output.ravel(), np.array([0.5] * COUNT + [float(last)], "float32"))


def test_each_list_of_a_batch_returns_to_its_place(server):
    lists = [[1] * COUNT, [2], [3] * COUNT, [4] * COUNT + [2**60], [5] * COUNT]
    results = server.post("batch", {"requests": [unchanged(data, "int64") for data in lists]})
    assert [result["outputs"][0]["data"] for result in results.json()["results"]] == lists


@pytest.mark.parametrize(
    ("last", "dtype", "words"),
    [
        (True, "float32", "got True"),
        (None, "float32", "got None"),
        ([1], "float32", "ragged"),
        (1e39, "float32", "range of float32, got 1e+39"),
        (0.5, "int32", "for int32, got 0.5"),
        (256, "uint8", "for uint8, got 256"),
        (-(2**63) - 1, "int64", "for int64"),
        (2, "bool", "0 or 1 for bool, got 2"),
    ],
)
def test_a_bad_value_at_the_end_is_found(server, last, dtype, words):
    response = server.post("execute", unchanged([1] * COUNT + [last], dtype))
    assert_problem(response, 422, "invalid_argument", "cumsum: x", words)


@pytest.mark.parametrize("ending", [",]}", ",,1]}", " 1]}", "", "],}"])
@pytest.mark.parametrize("count", [32_767, 32_768, 32_769])
def test_bad_syntax_is_reported_where_it_stands(server, count, ending):
    text = '{"data": [' + ",".join("1" * count) + ending
    response = server.post("execute", text)
    assert_problem(response, 400, "malformed_request")
    assert int(response.json()["detail"].rpartition("char ")[2][:-1]) > len(text) - 6


def test_long_lists_are_tensors_wherever_short_ones_are(server):
    rows = np.arange(3.0 * COUNT).reshape(COUNT, 3, 1)
    graph = {
        "tensors": {"data": rows.tolist(), "mask": (rows % 2 == 0).tolist()},
        "ops": [
            {"name": "multiply", "tensors": ["data", rows.tolist()], "outputs": ["y"]},
            {"name": "select", "tensors": ["mask", "y", 0], "outputs": ["z"]},
        ],
        "gradients": {"of": "z", "wrt": {"data": "slope"}, "seed": (2 * rows).tolist()},
        "fetch": ["slope"],
    }
    slope = server.post("run", graph).json()["outputs"]["slope"]
    assert slope["shape"] == [COUNT, 3, 1]
    assert slope["data"] == np.where(rows % 2 == 0, 2 * rows * rows, 0).ravel().tolist()


def test_a_ragged_list_fails_only_its_own_entry(server):
    requests = [{"name": "reduce_sum", "tensors": [[[1, 2]] * COUNT + [[3] * n]]} for n in (1, 2)]
    ragged, whole = server.post("batch", {"requests": requests}).json()["results"]
    assert "depth 1, got a list of 1 and a list of 2" in ragged["error"]["detail"]
    assert whole["outputs"][0]["data"] == [3 * COUNT + 6]


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
@pytest.mark.parametrize("count", [300_000, 300_001, 300_002])
def test_long_base64_goes_both_ways(server, encode, count):
    raw = np.random.default_rng(0).bytes(count)
    tensor = {"dtype": "uint8", "shape": [count], "base64": encode(raw).decode()}
    request = {"name": "identity", "tensors": [tensor], "encoding": "base64"}
    (output,) = server.post("execute", request).json()["outputs"]
    assert output["base64"] == base64.b64encode(raw).decode()


@pytest.mark.parametrize("flaw", ["A", "AA==AAAA", "AAA!", "AAAé"])
def test_long_base64_is_checked_to_its_end(server, flaw):
    tensor = {"dtype": "uint8", "shape": [300_003], "base64": "A" * 400_000 + flaw}
    response = server.post("execute", {"name": "identity", "tensors": [tensor]})
    assert_problem(response, 422, "invalid_argument", "expected base64 text, got 'AAAA")
