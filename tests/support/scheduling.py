"""Work that lasts until it is cancelled, and ways to watch a server that is doing it."""

import json
import socket
import time
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families


def as_(key, **headers):
    return {"Authorization": f"Bearer {key}", **headers}


def long_graph(nodes=3000, size=2**21, **rest):
    """Minutes of work in all, in nodes that each take some hundredths of a second."""
    ops = [{"name": "broadcast_to", "tensors": [0.5], "args": {"shape": [size]}, "outputs": ["0"]}]
    ops += [{"name": "lgamma", "tensors": [f"{k}"], "outputs": [f"{k + 1}"]} for k in range(nodes)]
    ops += [{"name": "reduce_max", "tensors": [f"{nodes}"], "outputs": ["end"]}]
    return {"ops": ops, "fetch": ["end"], **rest}


def node(name, inputs, output, **args):
    return {"name": name, "tensors": inputs, "args": args, "outputs": [output]}


def long_kernel():
    """Minutes of work in a single node: near the mean, the continued fraction converges slowly."""
    nodes = [
        node("lin_space", [], "b", start=1e4, stop=1e4 + 3, number=3000, dtype="float32"),
        node("reshape", ["b"], "a", shape=[-1, 1]),
        node("betainc_derivative", ["a", "b", 0.5], "y", a_order=1, b_order=1),
        node("reduce_max", ["y"], "z"),
    ]
    return {"ops": nodes, "fetch": ["z"]}


@contextmanager
def calling(server, body, headers=(), route="run", length=None):
    """A caller on a bare socket, who leaves with the block."""
    text = json.dumps(body).encode()
    lines = {"Host": "localhost", "Content-Length": length or len(text), **dict(headers)}
    head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
    with socket.create_connection(("127.0.0.1", server.port), timeout=120) as connection:
        connection.sendall(f"POST /v1/{route} HTTP/1.1\r\n{head}\r\n".encode() + text)
        yield connection


def metrics(server, headers=None):
    families = text_string_to_metric_families(server.http.get("/metrics", headers=headers).text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def until(condition):
    """The pauses grow, since most conditions cost a request."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        assert waited < 60
        time.sleep(min(0.01 + waited / 10, 0.2))


def until_load_is(server, running, waiting, headers=None):
    def is_so():
        found = metrics(server, headers)
        return (found["opwire_running",], found["opwire_queue_depth",]) == (running, waiting)

    until(is_so)
