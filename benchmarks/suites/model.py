"""An imported model through the SDK and a real server, beside onnxruntime in its own process."""

from functools import partial

import numpy as np
from huggingface_hub import hf_hub_download

import opwire
from benchmarks.peers import ONNXRUNTIME
from benchmarks.report import Score, Table, ms
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.timing import interleave
from benchmarks.worker import Worker
from benchmarks.workloads import Ids, Workload

ROW, LIMIT = "all-MiniLM-L6-v2, 8 by 128 tokens", 2
TOKENS = 8, 128
INPUTS = {
    "input_ids": Ids(TOKENS, 30_522),
    "attention_mask": Ids(TOKENS, 2),
    "token_type_ids": Ids(TOKENS, 1),
}


def model(options: Options) -> list[Score]:
    if ONNXRUNTIME not in options.peers or not options.wants(ROW):
        return []
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    work = Workload("model", ROW, (*INPUTS.values(),), {"path": path, "names": (*INPUTS,)})
    graph, feeds = opwire.from_onnx(path), dict(zip(INPUTS, work.draw(), strict=True))
    with (
        launch.opwire() as server,
        opwire.Client(server.url) as client,
        Worker(ONNXRUNTIME) as peer,
    ):
        run = partial(client.run, graph.outputs[0], feeds)
        peer.ask("load", work)
        np.testing.assert_allclose(run(), peer.ask("result"), 0, 1e-4, err_msg=ROW)
        turns = {"ours": partial(server.turn, run), "theirs": partial(peer.ask, "turn")}
        # A turn is only one call here, so it takes more of them.
        ours, theirs = interleave(turns, 3 * options.rounds).values()
    score = Score(ROW, ONNXRUNTIME.title, ours / theirs, LIMIT, is_cost=True)
    table = Table("An imported model", "Work", "opwire", "onnxruntime", "Ratio", "Target", "Met")
    table.add(ROW, ms(ours), ms(theirs), *score.cells())
    return [score]
