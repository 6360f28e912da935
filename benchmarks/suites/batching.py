"""Many callers of one registered model, with and without `max_batch`, through a real server."""

import asyncio
from functools import partial

import numpy as np

import opwire
from benchmarks.report import Score, Table, ms
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.suites.model import model_path, sentences
from benchmarks.timing import interleave
from benchmarks.workloads import Array

CALLERS, TOKENS, CALLS_EACH = 32, 17, 4
ROW = f"MiniLM, {CALLERS} callers with a sentence of {TOKENS} tokens each"
GAIN, SHARE_OF_READY_MADE = 2.5, 0.85


def batching(options: Options) -> list[Score]:
    if not (options.wants(ROW) and (path := model_path("minilm"))):
        return []
    graph, (feeds,) = opwire.from_onnx(path), sentences(CALLERS, TOKENS)
    rows = [{name: x[k : k + 1] for name, x in feeds.items()} for k in range(CALLERS)]
    with launch.opwire() as server, asyncio.Runner() as runner:
        client, output = opwire.AsyncClient(server.url), graph.outputs[0].name

        async def caller(name: str, own: dict[str, Array]) -> Array:
            """It sends its next call once it has the last one's answer."""
            return [await client.run(output, own, graph=name) for _ in range(CALLS_EACH)][-1]

        async def callers(name: str, each: list[dict[str, Array]]) -> Array:
            return np.concatenate(await asyncio.gather(*[caller(name, own) for own in each]))

        def run(name: str, each: list[dict[str, Array]]) -> Array:
            return runner.run(callers(name, each))

        runner.run(client.register(graph, "plain"))
        runner.run(client.register(graph, "batched", max_batch=CALLERS))
        calls = {
            "Unbatched": partial(run, "plain", rows),
            "max_batch": partial(run, "batched", rows),
            "One ready-made batch": partial(run, "plain", [feeds]),
        }
        want, *others = (call() for call in calls.values())
        for got in others:
            np.testing.assert_allclose(got, want, atol=1e-4)
        turns = {title: partial(server.turn, call) for title, call in calls.items()}
        alone, joined, ready = seconds = interleave(turns, options.rounds).values()
        runner.run(client.aclose())
    target = round(min(GAIN, SHARE_OF_READY_MADE * alone / ready), 2)
    score = Score(ROW, "unbatched", alone / joined, target)
    table = Table("Batching, for one call by each", "Work", *calls, "Gain", "Target", "Met")
    table.add(ROW, *[ms(each / CALLS_EACH) for each in seconds], *score.cells())
    return [score]
