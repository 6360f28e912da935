"""onnxruntime, with all its graph optimizations, on the cores that this process may use."""

import os

import numpy as np
import onnxruntime

from benchmarks.contenders import Spellings

native = np.asarray
Feeds = dict[str, np.ndarray]


def model(
    *, path: str, runs: list[Feeds], warm_up: list[Feeds], carried: dict[str, str]
) -> Spellings:
    """`carried` maps outputs to the inputs that they become in the next run."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    fetches = [session.get_outputs()[0].name, *carried]

    def run_all(runs: list[Feeds]) -> list[np.ndarray]:
        results, state = [], {}
        for feeds in runs:
            result, *kept = session.run(fetches, state | feeds)
            state = dict(zip(carried.values(), kept, strict=True))
            results.append(result)
        return results

    run_all(warm_up)
    return {"InferenceSession": lambda: run_all(runs)}
