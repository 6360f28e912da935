"""The rules for PyTorch's ops: values, dtypes and gradients, against PyTorch's own."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import opwire
from opwire.importers.torch.rules.table import RULES
from tests.importers.torch_rows import FAMILIES, inputs
from tests.support.generated import assert_is_current

WEIGHTS = "w", "k", "b"


class Rows(torch.nn.Module):
    """One trace for a whole family, since starting one is slow."""

    def __init__(self, rows):
        super().__init__()
        self.rows = rows

    def forward(self, given):
        results = {}
        for number, row in enumerate(self.rows):
            ys = row(SimpleNamespace(**given))
            for k, y in enumerate(ys if isinstance(ys, tuple) else [ys]):
                results[f"row {number} of line {row.__code__.co_firstlineno}, result {k}"] = y
        return results


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_matches_at_another_batch_size(family, portable):
    module, example, feeds = Rows(FAMILIES[family]), inputs(3), inputs(5)
    dynamic = torch.export.ShapesCollection()
    for name in example.keys() - WEIGHTS:
        dynamic[example[name]] = {0: torch.export.Dim.DYNAMIC}
    model = opwire.from_torch(module, (example,), dynamic_shapes=dynamic)

    floats = {
        f"given_{name}": x.requires_grad_() for name, x in feeds.items() if x.is_floating_point()
    }
    fetches, wanted = {}, {}
    for name, y in module(feeds).items():
        fetches[name], wanted[name] = model[name], y
        if y.requires_grad:
            seed = torch.linspace(1, 2, y.numel()).cos().view(y.shape).to(y.dtype)
            theirs = torch.autograd.grad(y, [*floats.values()], seed, True, allow_unused=True)
            found = {x: g for x, g in zip(floats, theirs, strict=True) if g is not None}
            for x, own in zip(found, model.gradients(name, found, seed=seed), strict=True):
                fetches[f"{name}, by {x}"], wanted[f"{name}, by {x}"] = own, found[x]
    feeds = {f"given_{name}": x for name, x in feeds.items()}
    results, wrong = portable.run([*fetches.values()], feeds), []
    for (name, want), got in zip(wanted.items(), results, strict=True):
        want = want.detach().numpy()
        is_alike = (got.shape, got.dtype) == (want.shape, want.dtype)
        if not (is_alike and np.allclose(got, want, rtol=2e-5, atol=2e-5)):
            wrong.append(name)
    assert not wrong, "; ".join(wrong)


def test_the_coverage_page_is_current():
    families = defaultdict(set)
    for name, rule in RULES.items():
        if not name.startswith(("_", "python.", "opwire.")):
            module = getattr(rule.function, "func", rule.function).__module__
            families[module.rpartition(".")[2]].add(name.partition(".")[0])
    count = sum(map(len, families.values()))
    lines = [
        "# PyTorch coverage\n",
        f"`make docs` writes this page. These **{count} ATen ops** have rules of their own, as do",
        "`nn.RNN`, `nn.LSTM`, `nn.GRU` and Python's arithmetic on sizes.",
        "PyTorch decomposes most others into them.",
        "[Importing models](models.md#pytorch) has the rules, and the differences.\n",
        "| Family | Ops |\n|---|---|",
        *[f"| {k.title()} | {', '.join(sorted(names))} |" for k, names in sorted(families.items())],
    ]
    assert_is_current("pytorch-coverage.md", "\n".join(lines) + "\n")
