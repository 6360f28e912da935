"""What other tenants can and cannot do with a shared graph."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

import opwire
from opwire import ForbiddenError, InvalidArgumentError, NotFoundError, OpwireError, ops
from opwire_service.workspaces.quota import Quota, Usage
from tests.serving.conftest import KEYS, as_tenant, clients_of, write_keys
from tests.support.server import assert_problem, serving


def lookup_table(scale=1):
    """y = table[ids] + 1, where the table has 4,321 entries."""
    graph = opwire.Graph()
    table = graph.variable("secret_table", scale * np.arange(4321, dtype=np.float32))
    found = ops.Gather(table, graph.placeholder("ids", [None], "int64")).result
    graph.outputs = [(found.named("secret_rows") + 1).named("y")]
    return graph


def refusal(client, *arguments, **options):
    with pytest.raises(OpwireError) as caught:
        client.run(*arguments, **options)
    return caught.value


def test_a_guest_runs_it_by_any_route_and_learns_only_its_inputs_and_outputs(team, name):
    with clients_of(team, "ann", "bob") as (ann, bob):
        graph, theirs = lookup_table(), f"ann:{name}"
        ann.run(updates={graph["secret_table"]: 2 * np.arange(4321, dtype=np.float32)})
        ann.register(graph, name, shared=True)
        kept = bob.run("y", {"ids": bob.put(np.int64([3]))}, graph=theirs, keep="mine")
        assert kept.numpy().tolist() == [7]
        assert "mine" not in ann.tensors()

        ids = {"name": "ids", "datatype": "INT64", "shape": [1], "data": [4]}
        bobs, model = {"headers": as_tenant("bob")}, f"/v2/models/{theirs}"
        reply = team.http.post(f"{model}/infer", json={"inputs": [ids]}, **bobs)
        assert reply.json()["outputs"][0]["data"] == [9]
        described = team.http.get(f"/v1/graphs/{theirs}", **bobs)
        assert [*described.json()["values"]] == ["ids", "y"]
        told = [described.text, team.http.get(model, **bobs).text]

        with triton.InferenceServerClient(team.grpc_address) as stock:
            key = {"authorization": f"Bearer {KEYS['bob']}"}
            far = triton.InferInput("z", [1], "INT64").set_data_from_numpy(np.int64([5000]))
            told += [str(stock.get_model_config(theirs, headers=key))]
            with pytest.raises(InferenceServerException, match="only its owner sees") as caught:
                stock.infer(theirs, [far], headers=key)
            told.append(str(caught.value))
            inner = [triton.InferRequestedOutput("secret_table")]
            with pytest.raises(InferenceServerException, match=r"nothing named 'secret_table'$"):
                stock.infer(theirs, [far], outputs=inner, headers=key)

        good, bad = {"ids": [1]}, {"ids": [5000]}
        assert "4321" in refusal(ann, "y", bad, graph=theirs).detail
        errors = [refusal(bob, "y", bad, graph=theirs)]
        for inner in "secret_table", "secret_rows", "secret_rowz":
            for options in (
                {"fetches": inner, "feeds": good},
                {"fetches": inner, "feeds": good, "keep": True},
                {"fetches": "y", "feeds": good | {inner: [1]}},
            ):
                errors.append(error := refusal(bob, **options, graph=theirs))
                assert error.detail.endswith(f"the graph has nothing named {inner!r}")
        assert {type(error) for error in errors} == {InvalidArgumentError}
        told.append(errors[0].detail)
        assert not any(word in text for word in ("secret", "4321", "gather") for text in told)
        with pytest.raises(ForbiddenError):
            bob.profile("y", good, graph=theirs)
        with pytest.raises(NotFoundError):
            bob.unregister(theirs)
        assert ann.run("secret_rows", good, graph=theirs).tolist() == [2]


def test_a_name_is_shared_only_while_its_owner_says_so_and_a_callers_own_comes_first(team, name):
    with clients_of(team, "ann", "bob") as (ann, bob):
        theirs, feeds = f"ann:{name}", {"ids": [1]}
        never_there = refusal(bob, "y", feeds, graph=theirs).problem
        unknown_owner = refusal(bob, "y", feeds, graph=f"zed:{name}").detail
        assert unknown_owner.replace("zed", "ann") == never_there["detail"]
        for scale, is_shared in (1, False), (2, True), (3, True), (4, False), (5, True):
            ann.register(lookup_table(scale), name, shared=is_shared)
            if is_shared:
                assert bob.run("y", feeds, graph=theirs).tolist() == [scale + 1]
            else:
                assert refusal(bob, "y", feeds, graph=theirs).problem == never_there
        bob.register(lookup_table(100), theirs)
        assert bob.run("y", feeds, graph=theirs).tolist() == [101]
        bob.unregister(theirs)
        assert bob.run("y", feeds, graph=theirs).tolist() == [6]
        ann.unregister(name)
        assert refusal(bob, "y", feeds, graph=theirs).problem == never_there


def test_a_guests_plans_count_against_its_own_quota_until_the_graph_goes(team, name):
    with clients_of(team, "ann", "cy") as (ann, cy):
        ann.register(lookup_table(), name, shared=True)
        before = [client.info()["resident_bytes"] for client in (ann, cy)]
        for count in range(8):
            cy.run("y", {"ids": np.arange(count)}, graph=f"ann:{name}")
        assert ann.info()["resident_bytes"] == before[0]
        assert cy.info()["resident_bytes"] > before[1]
        ann.unregister(name)
        assert cy.info()["resident_bytes"] == before[1]


def test_on_a_full_server_a_guests_plans_give_way_to_the_owners():
    limits = SimpleNamespace(max_resident_bytes=100, max_total_resident_bytes=100)
    total, evicted = Usage(), []
    owner, guest = Quota(limits, total), Quota(limits, total)
    owner.cache("plans", 60, lambda: evicted.append("plans"))
    guest.cache("view", 60, lambda: evicted.append("view"), spares_others=True)
    assert (evicted, owner.used, total.used) == (["view"], 60, 60)


def test_only_one_workspace_shares_a_name_and_only_a_graph_that_stands_alone(team, name):
    def put(workspace, **more):
        document = {"tensors": {"y": 1}, "fetch": ["y"], "shared": True} | more
        headers = as_tenant("ann") | {"Opwire-Workspace": workspace}
        return team.http.put(f"/v1/graphs/{name}", json=document, headers=headers)

    headers = as_tenant("ann") | {"Opwire-Workspace": "a"}
    team.http.put("/v1/tensors/w", json={"dtype": "int32", "data": 1}, headers=headers)
    for workspace, more, words in (
        ("~a", {}, "not private"),
        ("a", {"keep": {"y": "w"}}, "no keep"),
        ("a", {"tensors": {"y": {"ref": "w"}}}, "captures any refs"),
    ):
        assert_problem(put(workspace, **more), 422, "invalid_argument", words)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(reply.status_code for reply in pool.map(put, "abcd")) == [200, 422, 422, 422]


@pytest.mark.one_process
def test_sharing_outlasts_a_crash_but_not_its_owners_key(tmp_path):
    keys = write_keys(tmp_path / "keys", *KEYS)
    flags = "--api-keys-file", keys, "--state-dir", tmp_path / "state"
    with serving(*flags, wait=False) as server, clients_of(server, "ann") as (ann,):
        ann.register(lookup_table(2), "open", shared=True)
        ann.register(lookup_table(2), "closed")
    with serving(*flags, wait=False) as server:

        def run(name):
            feeds = {"tensors": {"ids": [1]}}
            return server.post(f"graphs/ann:{name}/run", feeds, headers=as_tenant("bob"))

        assert run("closed").status_code == 404
        for tenants, status in (KEYS, 200), (["bob"], 404), (KEYS, 200):
            write_keys(keys, *tenants)
            deadline = time.monotonic() + 60
            while (reply := run("open")).status_code != status:
                assert time.monotonic() < deadline
                time.sleep(0.05)
        assert reply.json()["outputs"]["y"]["data"] == [3]
