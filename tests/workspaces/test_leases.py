"""Scratch lasts while its client does, and cached plans count against the quota."""

import pytest

from tests.support.scheduling import until
from tests.support.server import assert_problem, serving

pytestmark = pytest.mark.one_process  # Only the gateway knows of leases.

ONE = {"dtype": "int64", "data": 1}


@pytest.fixture(scope="module")
def brief():
    with serving("--private-idle-seconds", "2", "--max-resident-bytes", "2MB") as server:
        yield server


def under(lease):
    return {"Opwire-Workspace": "leased"} | ({"Opwire-Lease": lease} if lease else {})


def names(server, lease):
    listed = server.http.get("/v1/tensors", headers=under(lease)).json()["tensors"]
    return sorted(ref["ref"] for ref in listed)


def test_only_the_scratch_of_a_lease_that_lapses_or_ends_is_freed(brief):
    for lease, name in [
        ("living", "~living"),
        ("dead", "~dead"),
        ("dead", "named"),
        ("dead", "~taken"),
        ("living", "~taken"),
        (None, "~anonymous"),
    ]:
        brief.http.put(f"/v1/tensors/{name}", json=ONE, headers=under(lease)).raise_for_status()
    assert brief.http.post("/v1/lease", headers=under("living")).json() == {"seconds": 2}
    until(lambda: names(brief, "living") == ["named", "~living", "~taken"])
    assert_problem(brief.http.get("/v1/tensors/~dead", headers=under("dead")), 410, "gone")
    assert brief.http.delete("/v1/lease", headers=under("living")).status_code == 204
    assert names(brief, "living") == ["named"]
    brief.http.delete("/v1/workspace", headers=under(None))


def test_cached_plans_count_against_the_quota_and_give_way_to_a_write(brief):
    def used():
        return brief.http.get("/v1/info").json()["resident_bytes"]

    steps = [{"name": "neg", "tensors": [f"v{k}"], "outputs": [f"v{k + 1}"]} for k in range(100)]
    fed = {"v0": {"dtype": "float32", "shape": [None]}}
    brief.http.put("/v1/graphs/g", json={"placeholders": fed, "ops": steps, "fetch": ["v100"]})
    bare, most = used(), 0
    for last in 100, 98, 96:
        for size in range(1, 8):
            feeds = {"tensors": {"v0": [1] * size}, "fetch": [f"v{last}"]}
            (output,) = brief.post("graphs/g/run", feeds).json()["outputs"].values()
            assert output["data"] == [1] * size
            most = max(most, used())
    assert 3 * bare < most <= 2_000_000

    rest = {"dtype": "uint8", "data": [0] * (2_000_000 - bare)}
    assert used() > bare
    brief.http.put("/v1/tensors/rest", json=rest).raise_for_status()
    assert used() == 2_000_000
    brief.http.delete("/v1/workspace")
    assert used() == 0
