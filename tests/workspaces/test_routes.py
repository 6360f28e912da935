"""Resident tensors by plain JSON."""

import pytest

from tests.support.server import assert_problem
from tests.support.wire import BINARY, pack, to_array, unpack

W = {"dtype": "float32", "shape": [2], "data": [1.0, 2.0]}
W_REF = {"ref": "w", "dtype": "float32", "shape": [2]}
DOUBLE_W = {"name": "multiply", "tensors": [{"ref": "w"}, 2]}


def test_a_tensor_is_put_listed_read_and_deleted(http):
    assert http.put("tensors/w", json=W).json() == W_REF
    assert http.get("tensors").json() == {"tensors": [W_REF]}
    assert http.get("tensors/w").json() == W
    assert http.get("tensors/w?data=false").json() == W_REF
    assert http.get("tensors/w?encoding=base64").json()["base64"] == "AACAPwAAAEA="
    packed = http.get("tensors/w", headers={"Accept": BINARY}).content
    assert to_array(*unpack(packed)).tolist() == [1, 2]
    assert http.delete("tensors/w").status_code == 204
    for method in ("GET", "DELETE"):
        assert_problem(http.request(method, "tensors/w"), 404, "not_found", "no tensor named 'w'")


def test_ops_read_refs_and_keep_outputs(http):
    http.put("tensors/w", json=W)
    assert http.post("execute", json=DOUBLE_W | {"keep": ["w"]}).json()["outputs"] == [W_REF]
    assert http.post("validate", json=DOUBLE_W).json()["outputs"][0]["dtype"] == "float32"
    request = {"name": "Pow_bp", "tensors": [W_REF, 2, 1], "keep": ["dx", None]}
    dx, dy = http.post("execute", json=request).json()["outputs"]
    assert (dx["ref"], dy["shape"], http.get("tensors/dx").json()["data"]) == ("dx", [], [4, 8])


def test_a_ref_serves_as_an_arg(http):
    http.put("tensors/axis", json={"dtype": "int32", "data": [1]})
    request = {"name": "reduce_sum", "tensors": [[[1, 2], [3, 4]], {"ref": "axis"}]}
    assert http.post("execute", json=request).json()["outputs"][0]["data"] == [3, 7]


def test_workspaces_are_apart_and_each_is_deleted_whole(http, server):
    http.put("tensors/w", json=W)
    http.put("graphs/g", json={})
    assert_problem(server.post("execute", DOUBLE_W), 404, "not_found", "'default'", "multiply: x")
    assert http.delete("workspace").status_code == 204
    assert (http.get("tensors").json(), http.get("graphs").json()) == (
        {"tensors": []},
        {"graphs": []},
    )


def test_a_batchs_entries_all_see_the_values_from_before_it(http):
    http.put("tensors/w", json=W)
    requests = [DOUBLE_W | {"keep": ["w"]}, DOUBLE_W, DOUBLE_W | {"keep": ["w"]}]
    first, second, third = http.post("batch", json={"requests": requests}).json()["results"]
    assert (first["outputs"], second["outputs"][0]["data"]) == ([W_REF], [2, 4])
    assert "got 'w' again" in third["error"]["detail"]
    assert http.get("tensors/w").json()["data"] == [2, 4]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ([1, 2], "with a dtype"),
        (3, "with a dtype"),
        ({"data": [1]}, "'dtype'"),
        ({"dtype": "int8", "data": [300]}, "got 300"),
        ({"dtype": "int8", "shape": [2]}, "with data"),
        ({"ref": "w", "data": [1]}, "got 'data'"),
        ({"ref": 5}, "ref: expected"),
        ({"ref": "w", "shape": [3]}, "'w' is now float32[2]"),
    ],
)
def test_a_bad_put_leaves_the_old_value(http, body, words):
    http.put("tensors/w", json=W)
    assert_problem(http.put("tensors/w", json=body), 422, "invalid_argument", words)
    assert http.get("tensors/w").json() == W


@pytest.mark.parametrize("keep", [["a", "b"], "a", [""], [1], ["a\n"]])
def test_keep_takes_one_name_for_each_output(http, keep):
    response = http.post("execute", json={"name": "exp", "tensors": [1], "keep": keep})
    assert_problem(response, 422, "invalid_argument", "exp: keep")


def test_bool_bytes_must_be_0_or_1(http):
    body = pack({"dtype": "bool", "shape": [3], "offset": 0}, bytes([0, 1, 2]))
    response = http.put("tensors/mask", content=body, headers={"Content-Type": BINARY})
    assert_problem(response, 422, "invalid_argument", "0 or 1")


def test_names_have_limits(http):
    assert http.put(f"tensors/{'n' * 256}", json=W).status_code == 200
    assert_problem(http.put(f"tensors/{'n' * 257}", json=W), 413, "too_large", "257 characters")
    assert_problem(http.put("tensors/a%00b", json=W), 422, "invalid_argument", r"a\x00b")
    response = http.get("tensors", headers={"Opwire-Workspace": "é".encode()})
    assert_problem(response, 422, "invalid_argument", "Opwire-Workspace")


@pytest.mark.parametrize(
    ("route", "body", "is_binary"),
    [
        ("execute", {"name": "neg", "tensors": [1], "keep": ["z"]}, False),
        ("execute", {"name": "Pow_bp", "tensors": [1, 2, 3], "keep": ["z", None]}, True),
        ("execute", {"name": "neg", "tensors": [[]]}, True),
        ("batch", {"requests": [{"name": "neg", "tensors": [1], "keep": ["z"]}, {}]}, False),
        ("run?kept=true", {"tensors": {"x": 1}, "keep": {"x": "z"}}, False),
    ],
    ids=str,
)
def test_a_reply_with_no_tensor_data_is_json(http, route, body, is_binary):
    binary = "application/vnd.opwire.v1"
    reply = http.post(route, json=body, headers={"Accept": binary}).raise_for_status()
    assert reply.headers["content-type"] == (binary if is_binary else "application/json")
    assert is_binary or reply.json() == http.post(route, json=body).json()
