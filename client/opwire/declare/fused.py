"""Ops that have both a kernel and a formula over other ops."""

from typing import Any

from opwire import ops
from opwire.declare.expansion import Expansion
from opwire.declare.op import Grads
from opwire.graph import gradients


class Fused(Expansion):
    """A kernel gives its values. What `expand` builds gives its shapes and its gradients."""

    is_expansion = False

    def vjp(self, *g: Any, **_: Any) -> Grads:
        # Copies, so that each gradient is a partial one even if the inputs depend on each other.
        copies = {key: ops.Identity(x).result for key, x in self.keyed_inputs.items()}
        outputs = self.with_tensors(self.tensors | copies).expanded()
        seeds = {
            output: seed.astype(output.dtype)
            for output, seed in zip(outputs, g, strict=True)
            if seed is not None
        }
        return gradients.backward(seeds, [*copies.values()])
