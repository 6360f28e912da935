"""onnxruntime, with all its graph optimizations, on the cores that this process may use."""

import os

import numpy as np
import onnxruntime

from benchmarks.contenders import Spellings

native = np.asarray


def model(*tensors: np.ndarray, path: str, names: tuple[str, ...]) -> Spellings:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds = dict(zip(names, tensors, strict=True))
    return {"InferenceSession": lambda: session.run(None, feeds)[0]}
