"""PyTorch, in the CPU benchmark's spellings wherever they cover the layout."""

import torch
from torch import Tensor

from benchmarks.contenders import Spellings
from benchmarks.contenders import torch as on_any_device

if not torch.cuda.is_available():
    raise RuntimeError("this build of PyTorch cannot use the GPU")

native = torch.from_dlpack
cumsum_bp = on_any_device.cumsum_bp
rsub_scalar = on_any_device.rsub_scalar


def pow_bp(x: Tensor, y: Tensor, g: Tensor) -> Spellings:
    def exp_log(x: Tensor, y: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
        log = x.log()
        scaled = (y * log).exp_().mul_(g)
        return (scaled * y).div_(x), log.mul_(scaled).sum_to_size(y.shape)

    torch.compiler.reset()  # After a few shapes, it would quietly stop compiling.
    compiled = torch.compile(exp_log, dynamic=False)
    return {"exp and log": lambda: exp_log(x, y, g), "torch.compile": lambda: compiled(x, y, g)}


def segment_prod(data: Tensor, ids: Tensor, segments: int) -> Spellings:
    return on_any_device.segment_prod(data.reshape(len(data), -1), ids, segments)
