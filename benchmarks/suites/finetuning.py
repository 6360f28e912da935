"""A training step of a pretrained transformer, imported from PyTorch, beside PyTorch's own.

Both run in the harness's environment, which has PyTorch for the importer.
"""

from dataclasses import replace
from functools import partial

import numpy as np

import opwire
from benchmarks.peers import TORCH
from benchmarks.report import Score, Table, ms
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.suites.model import sentences
from benchmarks.timing import interleave
from benchmarks.worker import Worker
from benchmarks.workloads import Workload

MODEL, RATE, LIMIT, CHECKED_STEPS = "sentence-transformers/all-MiniLM-L6-v2", 2e-5, 1, 3
ROWS = {
    "MiniLM, an AdamW step on 8 by 128 tokens": (8, 128, True),
    "MiniLM, an AdamW step on 8 by 128 tokens, without dropout": (8, 128, False),
    "MiniLM, an AdamW step on 8 by 16 tokens": (8, 16, True),
}


def finetuning(options: Options) -> list[Score]:
    table = Table("Fine-tuning", "Work", "opwire", TORCH.title, "Ratio", "Target", "Met")
    scores = []
    for row in filter(options.wants, ROWS):
        ours, theirs = _race(row, *ROWS[row], options.rounds)
        scores.append(Score(row, TORCH.title, ours / theirs, LIMIT, is_cost=True))
        table.add(row, ms(ours), ms(theirs), *scores[-1].cells())
    return scores


def _race(row: str, batch: int, length: int, drops: bool, rounds: int) -> tuple[float, ...]:
    """The seconds of our step, socket included, and of PyTorch's."""
    from benchmarks.contenders.torch import classifier

    (feeds,) = sentences(batch, length)
    feeds["labels"] = np.arange(batch) % 2
    module = classifier(MODEL, drops)
    model = opwire.from_torch(module, kwargs=feeds, trainable=True, dynamic_shapes=True)
    updates = model.minimize("loss", opwire.optim.AdamW(RATE))
    args = {"pretrained": MODEL, "drops": drops, "feeds": feeds, "rate": RATE}
    with (
        launch.opwire() as server,
        opwire.Client(server.url) as client,
        Worker(replace(TORCH, pins=())) as torch,
    ):
        step = partial(client.run, model["loss"], feeds, updates)
        torch.ask("load", Workload("finetune", row, (), args))
        ours = [step() for _ in range(CHECKED_STEPS)]
        theirs = [torch.ask("result") for _ in range(CHECKED_STEPS)]
        # With dropout, the two draw different numbers.
        np.testing.assert_allclose(
            ours, theirs, 0.1 if drops else 1e-4, equal_nan=False, err_msg=row
        )
        turns = {"ours": partial(server.turn, step), "theirs": partial(torch.ask, "turn")}
        return tuple(interleave(turns, rounds).values())
