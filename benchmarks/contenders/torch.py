"""PyTorch, which has no betainc."""

import shutil
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.contenders import POWERS, Spellings, scatter_operation
from benchmarks.formulas import Library, Results
from benchmarks.timing import Call

native = torch.tensor
torch.set_grad_enabled(False)

_REDUCTIONS = {"prod": "prod", "mul": "prod", "div": "prod", "max": "amax", "min": "amin"}
_IDENTITIES = {"sum": 0, "prod": 1, "amax": -torch.inf, "amin": torch.inf}


def pow_bp(x: Tensor, y: Tensor, g: Tensor) -> Spellings:
    def power() -> tuple[Tensor, Tensor]:
        return finish(x**y, x.log())

    def exp_log() -> tuple[Tensor, Tensor]:
        log = x.log()
        return finish((y * log).exp_(), log)

    def finish(dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
        dy.mul_(dx.mul_(g))
        return dx.mul_(y).div_(x), dy

    return {"one power, in place": power, "exp and log, in place": exp_log}


def cumsum_bp(g: Tensor, axis: int) -> Spellings:
    return {
        "flip, cumsum, flip": lambda: g.flip(axis).cumsum(axis).flip(axis),
        "flip, cumsum_, flip": lambda: g.flip(axis).cumsum_(axis).flip(axis),
    }


def segment_prod(data: Tensor, ids: Tensor, segments: int) -> Spellings:
    return segment(data, ids, "prod", segments, is_sorted=False)


def segment(data: Tensor, ids: Tensor, reduction: str, segments: int, is_sorted: bool) -> Spellings:
    reduce = _REDUCTIONS.get(reduction, "sum")

    def sizes() -> Tensor:
        return torch.bincount(ids, minlength=segments)

    def divided(total: Call) -> Tensor:
        return total().div_(sizes().clamp_(min=1).to(data.dtype).pow_(POWERS[reduction])[:, None])

    start = partial(data.new_full, (segments, data.shape[1]), _IDENTITIES[reduce])
    spellings = _folds(reduce, start, ids, data)
    if reduction in POWERS:
        spellings = {name: partial(divided, total) for name, total in spellings.items()}
    if is_sorted:
        spellings["segment_reduce"] = lambda: torch.segment_reduce(
            data, reduction, lengths=sizes(), unsafe=True
        )
    return spellings


def scatter(ref: Tensor, ids: Tensor, updates: Tensor, name: str) -> Spellings:
    operation, ids = scatter_operation(name), ids.ravel()
    if operation == "upd":  # Of repeated indices, index_copy_ and index_put_ keep any one.
        return {"scatter": lambda: ref.scatter(0, ids[:, None].expand_as(updates), updates)}
    reduce = _REDUCTIONS.get(operation, "sum")
    if operation in ("sub", "div"):
        totals = _folds(reduce, partial(torch.full_like, ref, _IDENTITIES[reduce]), ids, updates)
        combine = getattr(ref, operation)
        return {how: lambda total=total: combine(total()) for how, total in totals.items()}
    start = partial(torch.zeros_like, ref) if name == "scatter_nd" else ref.clone
    return _folds(reduce, start, ids, updates)


def scan(x: Tensor, name: str, axis: int) -> Spellings:
    return {name: partial(getattr(torch, name), x, axis)}


def _folds(reduce: str, start: Call, ids: Tensor, data: Tensor) -> Spellings:
    spread = ids[:, None].expand_as(data)
    spellings = {"scatter_reduce_": lambda: start().scatter_reduce_(0, spread, data, reduce)}
    if reduce == "sum":
        return spellings | {"index_add_": lambda: start().index_add_(0, ids, data)}
    return spellings | {"index_reduce_": lambda: start().index_reduce_(0, ids, data, reduce)}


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


def classifier(pretrained: str, drops: bool) -> nn.Module:
    """A Hugging Face model, with the same new head in every process."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_pretrained(pretrained).train(drops)


def finetune(pretrained: str, drops: bool, feeds: dict[str, Any], rate: float) -> Spellings:
    model, batch = classifier(pretrained, drops), {name: native(x) for name, x in feeds.items()}
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)

    @torch.enable_grad()
    def step() -> float:
        optimizer.zero_grad()
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        return loss.item()

    return {"eager, with the fused optimizer": step}


def compiled(*tensors: Tensor, op: str, **args: Any) -> Spellings:
    """Each eager spelling of an op, under torch.compile."""
    if op not in globals() or not shutil.which("g++"):  # torch.compile builds C++.
        return {}
    eager = globals()[op](*tensors, **args)
    return {name: torch.compile(call, dynamic=False) for name, call in eager.items()}


def formula(*tensors: Tensor, function: Callable[..., Results]) -> Spellings:
    reductions = [
        partial(reduce, dim=-1, keepdim=True) for reduce in (torch.sum, torch.mean, torch.amax)
    ]
    library = Library(torch.exp, torch.log, torch.tanh, torch.erf, torch.sqrt, *reductions)
    compiled = partial(torch.compile(function, dynamic=False), library, *tensors)
    return {"torch.compile": compiled} if shutil.which("g++") else {}
