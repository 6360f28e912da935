"""Short, seeded forms of `make fuzz`."""

import os
import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from opwire import InvalidArgumentError
from tests.fuzz import documents
from tests.fuzz.decoders import decode, seeds
from tests.fuzz.run_schemathesis import schemathesis, target
from tests.support.wire import BINARY


@pytest.fixture(scope="module")
def server():
    with target() as running:
        yield running


def test_schemathesis_finds_nothing(server):
    assert schemathesis(server, "--seed", "1", "--max-examples", "5") == 0


@settings(max_examples=int(os.environ.get("FUZZ_ROUNDS", 4)), phases=[Phase.generate])
@given(random=st.randoms(use_true_random=True))
def test_no_plausible_request_gives_a_500(server, random):
    def send(method, route, body):
        if random.random() < 0.3:
            body = documents.mutated(body, random)
        headers = {"Accept": random.choice(["application/json", BINARY])}
        response = server.http.request(method, f"/v1/{route}", json=body, headers=headers)
        assert response.status_code < 500, (route, body, response.text)
        return response

    for name, tensor in documents.RESIDENTS.items():
        server.http.put(f"/v1/tensors/{name}", json=tensor).raise_for_status()
    ran = 0
    for entry in documents.ENTRIES:
        node = documents.descriptor(entry, random)
        checked = send("POST", "validate", node)
        count = len(checked.json()["outputs"]) if checked.is_success else 1
        keep = [random.choice([None, None, f"y{i}"]) for i in range(count)]
        ran += send("POST", "execute", node | {"keep": keep}).is_success
        graph = documents.graph(node, count) | {"keep": random.choice([{}, {"y0": "y0"}])}
        if random.random() < 0.8:
            send("POST", "run", graph)
        elif send("PUT", "graphs/g", graph).is_success:
            send("POST", "graphs/g/run", {})
    assert ran > len(documents.ENTRIES) / 10, "too few requests reach a kernel"


def test_the_fuzzers_seeds_decode():
    for seed in seeds():
        try:
            decode(seed)
        except InvalidArgumentError as error:
            if not re.search("has no gradient rule|prevent_gradient: the model", error.detail):
                raise
