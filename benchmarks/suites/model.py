"""Imported models through the SDK and a real server, beside onnxruntime in its own process.

MiniLM comes from the Hugging Face hub. The other models have to be exported first, each as
NAME.onnx with sample inputs in NAME.npz, into the folder that OPWIRE_BENCH_MODELS names.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import opwire
from benchmarks.peers import ONNXRUNTIME
from benchmarks.report import Score, Table, ms, verdict
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.timing import interleave
from benchmarks.worker import Worker
from benchmarks.workloads import Array, Workload

Feeds = dict[str, Array]

FOLDER_VARIABLE = "OPWIRE_BENCH_MODELS"
ON_THE_HUB = {"minilm": "onnx/model.onnx", "minilm_int8": "onnx/model_quantized.onnx"}
COLD_ROW, COLD_SECONDS = "MiniLM, a cold first answer", 10
CACHE = [f"{layer}.{part}" for layer in range(6) for part in ("key", "value")]


def sentences(batch: int, *lengths: int) -> list[Feeds]:
    rng, runs = np.random.default_rng(0), []
    for length in lengths:
        ids = rng.integers(1000, 20_000, (batch, length))
        mask = np.ones_like(ids)
        mask[1:, -3:] = 0
        runs.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    return runs


def generation(past: int, tokens: int) -> list[Feeds]:
    """The tokens are fixed, so that both contenders do the same. The first run brings the cache."""
    rng = np.random.default_rng(0)
    runs = [
        {
            "input_ids": rng.integers(5000, size=(1, 1)),
            "attention_mask": np.ones((1, position + 1), np.int64),
            "position_ids": np.array([[position]]),
        }
        for position in range(past, past + tokens)
    ]
    runs[0] |= {f"past.{p}": rng.standard_normal((1, 12, past, 64), np.float32) for p in CACHE}
    return runs


@dataclass(frozen=True)
class Row:
    title: str
    model: str
    limit: float
    runs: Callable[[], list[Feeds]] | None = None
    """The runs that are timed together. By default, one on the model's sample inputs."""
    warm_up: Callable[[], list[Feeds]] = list
    """Runs of other shapes. With any, the first pass is timed too, while its shapes are new."""
    carried: Mapping[str, str] = field(default_factory=dict)
    """Outputs that stay where they are, and the inputs that they become in the next run."""
    tolerance: float = 1e-4
    """For the error's norm, over the result's."""


BATCH = partial(sentences, 8, 128)
ROWS = [
    Row("MiniLM, 8 by 128 tokens", "minilm", 1, BATCH),
    Row(
        "MiniLM, a sentence of each length from 8 to 39",
        "minilm",
        1.3,
        partial(sentences, 1, *range(8, 40)),
        warm_up=partial(sentences, 1, 7, 40),
    ),
    # Rounding to 8 bits magnifies the last place: onnxruntime's own settings differ by a tenth.
    Row("MiniLM in int8, 8 by 128 tokens", "minilm_int8", 1.5, BATCH, tolerance=0.2),
    Row("MiniLM optimized, 8 by 128 tokens", "minilm_optimized", 1.1, BATCH),
    Row(
        "distilgpt2, 32 tokens one at a time",
        "distilgpt2",
        1.2,
        partial(generation, 16, 32),
        warm_up=partial(generation, 48, 2),
        carried={f"present.{part}": f"past.{part}" for part in CACHE},
    ),
    Row("ResNet-50, 2 images", "resnet50", 1.3),
    Row("DINOv2, 2 images", "dinov2", 1.1),
    Row("Whisper's encoder, 30 seconds", "whisper_encoder", 1.1),
    Row("Piper, 40 phonemes", "piper", 1.5, tolerance=1e-3),
]


def model(options: Options) -> list[Score]:
    table = Table("Imported models", "Work", "opwire", "onnxruntime", "Ratio", "Target", "Met")
    scores = []
    for row in ROWS:
        if (
            ONNXRUNTIME in options.peers
            and options.wants(row.title)
            and (path := model_path(row.model))
        ):
            for title, ours, theirs in _race(row, path, options.rounds):
                scores.append(Score(title, ONNXRUNTIME.title, ours / theirs, row.limit, True))
                table.add(title, ms(ours), ms(theirs), *scores[-1].cells())
    if options.wants(COLD_ROW) and (path := model_path("minilm")):
        seconds = _cold_seconds(path)
        table = Table("From import to answer, with no kernel cached", "Work", "s", "Target", "Met")
        table.add(COLD_ROW, f"{seconds:.1f}", f"≤ {COLD_SECONDS}", verdict(seconds <= COLD_SECONDS))
    return scores


def model_path(name: str) -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder and (path := Path(folder, f"{name}.onnx")).exists():
        return path
    if name in ON_THE_HUB:
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", ON_THE_HUB[name]))
    print(f"Skipping {name}: {FOLDER_VARIABLE} names no folder with {name}.onnx", file=sys.stderr)
    return None


def _race(row: Row, path: Path, rounds: int) -> Iterator[tuple[str, float, float]]:
    """Each title, with our seconds and onnxruntime's."""
    runs = row.runs() if row.runs else [dict(np.load(path.with_suffix(".npz")))]
    args = {"path": str(path), "runs": runs, "warm_up": row.warm_up(), "carried": row.carried}
    graph = opwire.from_onnx(path)
    with (
        launch.opwire() as server,
        opwire.Client(server.url) as client,
        Worker(ONNXRUNTIME) as peer,
    ):
        run = partial(_run_all, client, graph, row.carried, runs)
        turns = {"ours": partial(server.turn, run), "theirs": partial(peer.ask, "turn")}
        peer.ask("load", Workload("model", row.title, (), args))
        first = None
        if _run_all(client, graph, row.carried, row.warm_up()):
            first = interleave(turns, 1)
        for got, want in zip(run(), peer.ask("result"), strict=True):
            np.testing.assert_equal((got.shape, got.dtype), (want.shape, want.dtype), row.title)
            error = np.linalg.norm(got - want) / np.linalg.norm(want)
            np.testing.assert_array_less(error, row.tolerance, row.title)
        # A turn is only one call here, so it takes more of them.
        later = interleave(turns, 3 * rounds)
    yield row.title, later["ours"], later["theirs"]
    if first:
        yield f"{row.title}, the first time", first["ours"], first["theirs"]


def _run_all(
    client: opwire.Client, graph: opwire.Graph, carried: Mapping[str, str], runs: Sequence[Feeds]
) -> list[Array]:
    """Each run's first output."""
    fetches, keep = [graph.outputs[0], *carried], [None, *[f"~{name}" for name in carried]]
    results, state = [], {}
    for feeds in runs:
        result, *kept = client.run(fetches, state | feeds, graph=graph, keep=keep)
        state = dict(zip(carried.values(), kept, strict=True))
        results.append(result)
    return results


def _cold_seconds(path: Path) -> float:
    with (
        tempfile.TemporaryDirectory() as cache,
        launch.opwire(env={"XDG_CACHE_HOME": cache, "NUMBA_CACHE_DIR": ""}) as server,
        opwire.Client(server.url) as client,
    ):
        start = time.perf_counter()
        _run_all(client, opwire.from_onnx(path), {}, BATCH())
        return time.perf_counter() - start
