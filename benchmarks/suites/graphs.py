"""Graphs through the SDK and a real server, each beside a floor or a peer in the same rounds."""

from functools import partial

import numpy as np

import opwire
from benchmarks import chains, workloads
from benchmarks.peers import TORCH
from benchmarks.report import Score, Table, mib, ms
from benchmarks.servers import launch
from benchmarks.servers.launch import Server
from benchmarks.suites import Options, graph_scaling
from benchmarks.suites.wire import NUM, TINY
from benchmarks.timing import Call, Turn, check, interleave
from benchmarks.worker import Worker
from benchmarks.workloads import Array, floats
from opwire import ops

TINY_ROWS = {"100 tiny ops, mixed": chains.mixed, "100 tiny ops, rsub_scalar": chains.rsub_scalars}
TINY_LENGTH, TINY_LIMIT = 100, 2
TRAINING_ROW, TRAINING_LIMIT = "A training step", 1
TRAINING = workloads.train_step(batch=256, inputs=784, hidden=512, classes=10)
CHECKED_STEPS = 10
MEMORY_ROW, MEMORY_LIMIT = "50 ops on 256 MiB, the server's memory", 3
MEMORY_LENGTH, MEMORY_FLOATS = 50, 2**26


def graphs(options: Options) -> list[Score]:
    table = Table("Graphs", "Work", "opwire", "Beside", "Ratio", "Target", "Met")
    scores = []

    def add_time(row: str, ours: float, rival: str, theirs: float, limit: float) -> None:
        score = Score(row, rival, ours / theirs, limit, is_cost=True)
        table.add(row, ms(ours), f"{ms(theirs)} ({rival})", *score.cells())
        scores.append(score)

    for row in filter(options.wants, TINY_ROWS):
        ours, tiny = _tiny_graph(TINY_ROWS[row], options.rounds)
        add_time(row, ours, "one tiny call", tiny, TINY_LIMIT)
    if options.wants(TRAINING_ROW):
        if TORCH in options.peers:
            ours, theirs = _training(options.rounds)
            add_time(TRAINING_ROW, ours, TORCH.title, theirs, TRAINING_LIMIT)
        else:
            table.add(TRAINING_ROW, "", f"{TORCH.title} is not in this run", "", "", "not measured")
    if options.wants(MEMORY_ROW):
        extra, tensor = _server_memory()
        score = Score(MEMORY_ROW, "one tensor", extra / tensor, MEMORY_LIMIT, is_cost=True)
        beside = f"{mib(tensor)} MiB ({score.rival})"
        table.add(MEMORY_ROW, f"{mib(extra)} MiB", beside, *score.cells())
    graph_scaling.report(options)
    return scores


def _tiny_graph(chain: chains.Chain, rounds: int) -> tuple[float, ...]:
    """The seconds of a registered chain, and of one tiny call."""
    data = floats(TINY)
    x = opwire.Graph().placeholder("x", data.shape)
    with launch.opwire() as server, opwire.Client(server.url) as client:
        run = partial(client.run, chain(x, TINY_LENGTH), {x: data})
        turns = {
            "graph": server.checked(run, chain(data, TINY_LENGTH)),
            "tiny": _tiny_call(server, client),
        }
        return tuple(interleave(turns, rounds).values())


def _training(rounds: int) -> tuple[float, ...]:
    """The seconds of our step, socket included, and of PyTorch's."""
    with launch.opwire() as server, opwire.Client(server.url) as client, Worker(TORCH) as torch:
        step = train_step(client, *TRAINING.draw(), **TRAINING.args)
        torch.ask("load", TRAINING)
        ours = [step() for _ in range(CHECKED_STEPS)]
        theirs = [torch.ask("result") for _ in range(CHECKED_STEPS)]
        # Tighter than `check`, since a slightly wrong gradient hardly moves the loss.
        np.testing.assert_allclose(ours, theirs, 1e-5, equal_nan=False, err_msg=TRAINING_ROW)
        turns = {"ours": partial(server.turn, step), "theirs": partial(torch.ask, "turn")}
        return tuple(interleave(turns, rounds).values())


def train_step(
    client: opwire.Client,
    batch: Array,
    labels: Array,
    *initial: Array,
    rate: float,
    is_named: bool = False,
) -> Call:
    graph = opwire.Graph()
    x = graph.placeholder("x", (None, batch.shape[1]), batch.dtype)
    y = graph.placeholder("y", (None,), labels.dtype)
    weights = [
        graph.variable(f"w{k}", client.put(value, f"w{k}" if is_named else None))
        for k, value in enumerate(initial)
    ]
    w1, b1, w2, b2 = weights
    logits = ops.RectifiedLinear(x @ w1 + b1).result @ w2 + b2
    is_answer = y[:, None] == np.arange(b2.size)
    loss = -(is_answer * ops.LogSoftMax(logits).result).sum(axis=1).mean()
    gradients = graph.gradients(loss, weights)
    updates = {w: w - rate * dw for w, dw in zip(weights, gradients, strict=True)}
    return partial(client.run, loss, {x: batch, y: labels}, updates)


def _server_memory() -> tuple[int, int]:
    """What a warm server's first large run adds to its peak, and the bytes of that run's input."""
    data = floats(MEMORY_FLOATS)
    x = opwire.Graph().placeholder("x", (None,))
    y = chains.mixed(x, MEMORY_LENGTH)
    with launch.opwire() as server, opwire.Client(server.url) as client:
        client.run(y, {x: data[:TINY]})
        idle = server.process.reset_peak()
        check(MEMORY_ROW, client.run(y, {x: data}), chains.mixed(data, MEMORY_LENGTH))
        return server.process.peak() - idle, data.nbytes


def _tiny_call(server: Server, client: opwire.Client) -> Turn:
    x = floats(TINY)
    return server.checked(lambda: client.execute(ops.ScalarReverseSubtraction(x, NUM)), NUM - x)
