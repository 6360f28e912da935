"""PyTorch, which has no betainc."""

import shutil

import torch
from torch import Tensor, nn

from benchmarks.contenders import Spellings

native = torch.tensor
torch.set_grad_enabled(False)


def pow_bp(x: Tensor, y: Tensor, g: Tensor) -> Spellings:
    def power() -> tuple[Tensor, Tensor]:
        return finish(x**y, x.log())

    def exp_log() -> tuple[Tensor, Tensor]:
        log = x.log()
        return finish((y * log).exp_(), log)

    def finish(dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        dy.mul_(dx.mul_(g))
        return dx.mul_(y).div_(x), dy

    spellings = {"one power, in place": power, "exp and log, in place": exp_log}
    if shutil.which("g++"):  # torch.compile builds C++.
        spellings["exp and log, torch.compile"] = torch.compile(exp_log, dynamic=False)
    return spellings


def cumsum_bp(g: Tensor, axis: int) -> Spellings:
    return {
        "flip, cumsum, flip": lambda: g.flip(axis).cumsum(axis).flip(axis),
        "flip, cumsum_, flip": lambda: g.flip(axis).cumsum_(axis).flip(axis),
    }


def segment_prod(data: Tensor, ids: Tensor, segments: int) -> Spellings:
    def ones() -> Tensor:
        return data.new_ones(segments, data.shape[1])

    spread = ids[:, None].expand_as(data)
    return {
        "index_reduce_": lambda: ones().index_reduce_(0, ids, data, "prod"),
        "scatter_reduce_": lambda: ones().scatter_reduce_(0, spread, data, "prod"),
    }


def rsub_scalar(x: Tensor, num: float) -> Spellings:
    return {"rsub": lambda: torch.rsub(x, num)}


def train_step(x: Tensor, labels: Tensor, *weights: Tensor, rate: float) -> Spellings:
    w1, b1, w2, b2 = weights
    model = nn.Sequential(nn.Linear(*w1.shape), nn.ReLU(), nn.Linear(*w2.shape))
    model.load_state_dict({"0.weight": w1.T, "0.bias": b1, "2.weight": w2.T, "2.bias": b2})
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)

    @torch.enable_grad()
    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return {"eager": step}
