"""`opwire ls`, `rm` and `status`, and what each tenant sees of a shared graph."""

import json
from contextlib import ExitStack
from urllib.parse import quote

import pytest

import opwire
from tests.http.test_inference import AFFINE
from tests.support.scheduling import as_, calling, long_graph, until_load_is
from tests.support.server import command, command_here, serving

ODD = "[bold]a/../b?c :x: 日本[/]"
ADA, BOB = as_("ada-1"), as_("bob-1")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    (keys := tmp_path_factory.mktemp("keys") / "keys").write_text("ada:ada-1\nbob:bob-1\n")
    flags = "--api-keys-file", keys, "--operators", "bob", "--max-queue-length", "0"
    with serving(*flags) as server:
        yield server


@pytest.fixture
def run(team):
    """Runs a command as ada, who holds a few things."""

    def put(workspace, kind, name, body):
        headers = ADA | {"Opwire-Workspace": workspace}
        path = f"/v1/{kind}/{quote(name, safe='')}"
        team.http.put(path, json=body, headers=headers).raise_for_status()

    for name in ("w", "w ", "both", "~mine", ODD):
        put("default", "tensors", name, {"dtype": "int8", "data": [1, 2, 3]})
    put("default", "graphs", "both", AFFINE)
    put("lab", "graphs", "affine", AFFINE | {"shared": True, "max_batch": 8})

    def run(*words, key="ada-1"):
        return command_here(*words, "--url", team.url, "--api-key", key)

    return run


def held(team):
    listing = team.http.get("/v1/workspaces?scratch=true", headers=ADA).json()
    return {
        (each["name"], kind, entry["name"])
        for each in listing["workspaces"]
        for kind in ("tensors", "graphs")
        for entry in each[kind]
    }


def test_ls_shows_what_a_tenant_holds_and_what_others_share(run, team):
    done = command("ls", env={"OPWIRE_URL": team.url, "OPWIRE_API_KEY": "ada-1"})
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[0] == "WORKSPACE KIND NAME SIZE DETAILS"
    assert lines[2:7] == [
        *[f"default tensor {name} 3 B int8[3]" for name in (ODD, "both", "w", "'w '")],
        "default scratch 1.0 KiB",
    ]
    assert lines[7].startswith("lab graph affine")
    assert lines[7].endswith(" shared, max_batch 8")
    (only,) = json.loads(run("ls", "--json", "--scratch", "--workspace", "default").stdout)[
        "workspaces"
    ]
    assert {"name": "~mine", "bytes": 3, "dtype": "int8", "shape": [3]} in only["tensors"]
    assert json.loads(run("ls", "--json", key="bob-1").stdout) == {
        "workspaces": [],
        "shared": [{"name": "ada:affine", "shared": True, "max_batch": 8}],
    }


def test_a_guest_sees_a_shared_model_with_its_own_statistics(run, team):
    def index(headers):
        return [m["name"] for m in team.http.post("/v2/repository/index", headers=headers).json()]

    def count(headers):
        reply = team.http.get("/v2/models/ada:affine/stats", headers=headers).json()
        return reply["model_stats"][0]["inference_count"]

    assert (index(BOB), index(ADA)) == (["ada:affine"], ["both", "ada:affine"])
    assert index(ADA | {"Opwire-Workspace": "lab"}) == ["affine"]
    body = {"inputs": [{"name": "w", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}]}
    reply = team.http.post("/v2/models/ada:affine/infer", json=body, headers=BOB)
    assert reply.json()["outputs"][0]["data"] == [12]
    assert (count(BOB), count(ADA)) == (1, 0)
    for route in ("config", "stats"):
        unshared, absent = (
            team.http.get(f"/v2/models/ada:{name}/{route}", headers=BOB)
            for name in ("both", "bath")
        )
        assert (unshared.status_code, unshared.text.replace("both", "bath")) == (404, absent.text)


def test_rm_removes_only_what_was_named(run, team):
    left = held(team)
    done = run("rm", "w", ODD, "w")
    assert done.stdout == f"Removed the tensor 'w'.\nRemoved the tensor {ODD!r}.\n"
    done = run("rm", "--graph", "both", "--json")
    assert json.loads(done.stdout) == {
        "removed": [{"workspace": "default", "kind": "graph", "name": "both"}]
    }
    left -= {
        ("default", "tensors", "w"),
        ("default", "tensors", ODD),
        ("default", "graphs", "both"),
    }
    assert held(team) == left
    for name in ".", "..", "/w ", "w /", "w%20", "../workspace", "w #":
        path = "/v1/tensors/" + quote(name, safe="").replace(".", "%2E")
        team.http.put(path, json={"dtype": "int8", "data": 1}, headers=ADA).raise_for_status()
        assert (run("rm", name).returncode, held(team)) == (0, left)
    assert run("rm", "--workspace", "lab", "--all").returncode == 0
    assert held(team) == left - {("lab", "graphs", "affine")}


def test_rm_removes_nothing_if_it_is_in_doubt(run, team):
    before = held(team)
    for words, cause in [
        (["w", "w*"], "no tensor or graph named 'w*'"),
        (["w", "both"], "both a tensor and a graph"),
        (["--all"], "--all needs --workspace"),
        (["--all", "--workspace", "default", "w"], "takes no name"),
        (["--all", "--workspace", ""], "--workspace: expected a name"),
        (["--workspace", "lab"], "expected the names"),
        (["ada:affine"], "named 'ada:affine'"),
    ]:
        done = run("rm", *words)
        assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True), done.stderr
    assert held(team) == before


@pytest.mark.one_process
def test_status_answers_while_the_queue_is_full(run, team):
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(calling(team, long_graph(300, 2**20), ADA))
        until_load_is(team, 4, 0, ADA)
        shown = " ".join(run("status").stdout.split())
    assert f"version {opwire.__version__} device cpu" in shown
    assert "ada, which sees its own figures queue 4 running, 0 waiting" in shown
    until_load_is(team, 0, 0, ADA)
    info = json.loads(run("status", "--json", key="bob-1").stdout)
    assert info["is_operator"]
    assert info["load"]["memory_bytes"]["resident"] > info["resident_bytes"] + 5000
