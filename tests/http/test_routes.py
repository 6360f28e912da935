import json
import re

import jsonschema
import pytest

import opwire
from tests.support.scheduling import until
from tests.support.server import assert_problem, serving
from tests.support.work import float_work

RSUB = {"name": "rsub_scalar", "args": {"num": 10}, "tensors": [[1, 2, 3]]}
REPLY = {"outputs": [{"dtype": "float64", "shape": [3], "data": [9, 8, 7]}], "device": "cpu"}
GRID = [[1, 2], [3, 4]]


def test_execute_replies_with_outputs_device_and_timings(server):
    response = server.post("execute", RSUB)
    assert response.json() == REPLY
    stages = re.findall(r"(\w+);dur=[0-9.]+", response.headers["server-timing"])
    assert stages == ["decode", "queue", "compute", "encode"]


@pytest.mark.parametrize(
    "descriptor",
    [
        {"name": "cumsum", "args": {"exclusive": True, "axis": [1]}, "tensors": [GRID]},
        {"name": "CumSum", "args": {"exclusive": 1, "axis": -1}, "tensors": [GRID]},
        {
            "name": "cumsum",
            "args": {"iArgs": [1, 0, 1], "tArgs": [7], "bArgs": []},
            "tensors": [GRID],
        },
        {"name": "cumsum", "args": {"iArgs": [1, 0]}, "tensors": [GRID, 1]},
        {"name": "cumsum", "args": {"exclusive": True}, "tensors": [GRID, [1.0]]},
    ],
)
def test_args_may_be_named_listed_or_sent_as_tensors(server, descriptor):
    assert server.post("execute", descriptor).json()["outputs"][0]["data"] == [0, 1, 0, 3]


def test_names_may_be_in_camel_case_and_args_may_be_null(server):
    body = {"name": "UnsortedSegmentProd", "args": {"numSegments": 1}, "tensors": [[2, 3], [0, 0]]}
    assert server.post("execute", body).json()["outputs"][0]["data"] == [6]
    body |= {"args": None, "tensors": [[2, 3], [0, 0], 2]}
    assert server.post("execute", body).json()["outputs"][0]["data"] == [6, 1]


@pytest.mark.parametrize("repeats", [1, 100])
def test_batch_entries_are_independent(server, repeats):
    out_of_range = {"name": "unsorted_segment_prod", "tensors": [[1], [5], 2]}
    requests = [RSUB, {"name": "nope", "tensors": []}, 7, out_of_range, RSUB] * repeats
    results = server.post("batch", {"requests": requests}).json()["results"]
    assert results[0::5] == results[4::5] == [REPLY] * repeats
    errors = [(result["error"]["status"], result["error"]["code"]) for result in results[1:4]]
    assert errors == [(404, "unknown_op"), (422, "invalid_argument"), (422, "invalid_argument")]


def test_an_entry_may_override_the_encoding_of_its_batch(server):
    body = {"requests": [RSUB, RSUB | {"encoding": "json"}], "encoding": "base64"}
    first, second = server.post("batch", body).json()["results"]
    assert first["outputs"][0]["base64"] == "AAAAAAAAIkAAAAAAAAAgQAAAAAAAABxA"
    assert second == REPLY


def test_an_empty_batch_has_no_results(server):
    assert server.post("batch", {"requests": []}).json() == {"results": []}


def test_validate_needs_no_data_and_runs_nothing(server):
    x, y = {"dtype": "float16", "shape": [None, 10**12]}, {"dtype": "bfloat16", "shape": [1]}
    assert server.post("validate", {"name": "Pow_bp", "tensors": [x, y, 1]}).json() == {
        "outputs": [x | {"dtype": "float32"}, y | {"dtype": "float32"}]
    }
    refused = server.post("validate", {"name": "cumsum", "args": {"axis": 2}, "tensors": [x]})
    assert_problem(refused, 422, "invalid_argument", "cumsum: axis")


def test_the_catalogue_describes_each_op(server):
    listed = {entry["name"]: entry for entry in server.http.get("/v1/ops").json()["ops"]}
    assert len(listed) == len(opwire.ops.__all__)
    entry = server.http.get("/v1/ops/CumSumBp").json()
    assert entry == listed["cumsum_bp"]
    assert [field["name"] for field in entry["inputs"]] == ["orig_input", "grad_at_output"]
    assert [arg["name"] for arg in entry["args"]] == ["exclusive", "reverse", "axis"]
    assert (listed["Pow"]["class"], listed["pow"]["class"]) == ("Pow", "ScalarPow")
    assert_problem(server.http.get("/v1/ops/pow_bp"), 404, "unknown_op", "'Pow_bp'")


def test_info_states_the_version_device_and_limits(server):
    info = server.http.get("/v1/info").json()
    assert (info["version"], info["device"]) == (opwire.__version__, "cpu")
    assert {"max_body_bytes", "max_rank", "max_json_nesting", "max_memory_bytes"} <= {
        *info["limits"]
    }


def test_every_example_on_the_openapi_page_works(server):
    assert "swagger" in server.http.get("/docs").text
    document = server.http.get("/openapi.json").json()
    paths = document["paths"]

    def check(value, form):
        schema = form["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    assert len(paths) == 28
    for method in ("put", "post", "get", "delete"):
        for path, operation in ((path, at[method]) for path, at in paths.items() if method in at):
            forms = operation.get("requestBody", {}).get("content")
            body = forms["application/json"]["example"] if forms else None
            given = {
                parameter["name"]: next(iter(parameter["examples"].values()))["value"]
                for parameter in operation.get("parameters", [])
                if parameter["required"]
            }
            response = server.http.request(method, path.format(**given), json=body)
            assert response.is_success, response.text
            replies = operation["responses"][str(response.status_code)].get("content", {})
            if forms:
                check(body, forms["application/json"])
            if "application/json" in replies:
                check(response.json(), replies["application/json"])
            assert '"error"' not in response.text


def test_the_openapi_document_suits_a_client_generator(server):
    """Generators need a schema for each body, a name for each class, and one for each method."""
    text = server.http.get("/openapi.json").text
    document, binary = json.loads(text), "application/vnd.opwire.v1"
    assert set(re.findall(r'"#/components/schemas/(\w+)"', text)) == {
        *document["components"]["schemas"]
    }
    operations = [each for at in document["paths"].values() for each in at.values()]
    by_id = {operation["operationId"]: operation for operation in operations}
    assert len(by_id) == len(operations)
    for operation in operations:
        for body in [operation.get("requestBody", {}), *operation["responses"].values()]:
            for form in body.get("content", {}).values():
                assert form["schema"]
                assert "properties" not in form["schema"]
    for body in by_id["execute"]["requestBody"], by_id["execute"]["responses"]["200"]:
        assert body["content"][binary]["schema"]["format"] == "binary"


@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "Upgrade, close"])
@pytest.mark.parametrize("padding", [0, 1_000_000])
def test_an_offer_of_http2_is_ignored_and_the_body_still_read(server, connection, padding):
    offer = {"Connection": connection, "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    body = json.dumps(RSUB).encode() + b" " * padding
    for content in (body, iter([body]), body):
        assert server.http.post("/v1/execute", content=content, headers=offer).json() == REPLY
    assert server.http.head("/health/live", headers=offer).status_code == 200


def test_wrong_paths_and_methods_get_problems(server):
    assert_problem(server.http.post("/v1/exec"), 404, "not_found", "'/v1/execute'")
    response = server.http.get("/v1/execute")
    assert_problem(response, 405, "not_found", "expected the method POST, got GET")
    assert response.headers["allow"] == "POST"
    assert server.http.post("/v1/tensors/w").headers["allow"] == "DELETE, GET, PUT"


@pytest.mark.one_process
def test_a_cold_server_is_live_before_it_is_ready(tmp_path):
    with serving(env={"NUMBA_CACHE_DIR": str(tmp_path)}, wait=False) as server:
        assert server.http.get("/health/live").status_code == 200
        assert_problem(server.http.get("/health/ready"), 503, "unavailable", "compiling")
        until(lambda: any(tmp_path.rglob("*.nbc")))


@pytest.mark.one_process
def test_a_ready_server_neither_compiles_nor_loads_a_kernel_for_floats():
    def kernels():
        return re.findall(r"\[cache\] data (?:loaded|saved).*", server.log.read_text())

    with serving(env={"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}) as server:
        assert server.http.get("/health/ready").status_code == 200
        assert (when_ready := kernels())
        with opwire.Client(server.url) as client:
            for op in float_work():
                client.execute(op)
        assert kernels() == when_ready


def test_descriptors_that_differ_only_slightly_are_not_taken_for_each_other(server):
    def tensor(data, dtype="float32"):
        return {"dtype": dtype, "data": data}

    times = {"name": "mul_scalar", "tensors": [tensor([1])]}
    requests = [times | {"args": {"num": num}} for num in (0.0, -0.0)]
    requests += [{"name": "neg", "tensors": [tensor([1], dtype)]} for dtype in ("int8", "float32")]
    requests += [
        {"name": "reduce_sum", "tensors": [tensor(GRID), tensor([axis], "int64")]}
        for axis in (0, 1)
    ]
    results = server.post("batch", {"requests": requests * 2}).json()["results"]
    found = [str(result["outputs"][0]["data"]) for result in results]
    assert found == ["[0.0]", "[-0.0]", "[-1]", "[-1.0]", "[4.0, 6.0]", "[3.0, 7.0]"] * 2
