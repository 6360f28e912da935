"""Every release must open the state folders that earlier ones wrote."""

import shutil

from tests.durability.sample import BATCH, FOLDER, LARGE, PRIVATE, TEAM
from tests.support.wire import DTYPES


def test_format_1_opens_whole(start, tmp_path):
    shutil.copytree(FOLDER, tmp_path / "state")
    with start("--idempotency-seconds", str(10**10)) as server:

        def get(name, headers=None):
            return server.http.get(f"/v1/tensors/{name}", headers=headers).json()

        for dtype in map(str, DTYPES):
            assert get(dtype) == {"dtype": dtype, "shape": [3], "data": [1, 0, 1]}
        assert get("large", TEAM)["data"] == LARGE.tolist()
        assert get("w", PRIVATE) == {"dtype": "float32", "shape": [1, 1], "data": [2.5]}
        assert get("~leased", TEAM)["data"] == [-3]
        server.http.delete("/v1/lease", headers=TEAM | {"Opwire-Lease": "~a"})
        assert get("~leased", TEAM)["code"] == "not_found"

        outputs = server.post("graphs/model/run", {"tensors": {"x": [2, 3, 4]}}).json()["outputs"]
        values = {name: output["data"] for name, output in outputs.items()}
        assert values == {"loss": [20], "dx": [4, 0, 8], "top": [299]}

        repeat = server.post("batch", BATCH, headers=TEAM | {"Idempotency-Key": "once"})
        counted, negated, refused = repeat.json()["results"]
        assert (counted["outputs"][0]["ref"], get("n", TEAM)["data"]) == ("n", [1])
        assert (negated["outputs"][0]["data"], refused["error"]["code"]) == ([-1.5], "unknown_op")
