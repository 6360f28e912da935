"""Traces a module into a program that changes no tensor in place, and uses ops that have rules."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from opwire.core.errors import UnsupportedModelError
from opwire.importers.torch.rules import find_rule
from opwire.importers.torch.sizes import Branches, recording_branches
from opwire.importers.torch.tensors import tensors_of
from opwire.importers.torch.watcher import Watcher, has_backward_hooks

aten = torch.ops.aten
_UPDATE_STATISTICS = {"batch_norm": "training", "instance_norm": "use_input_stats"}
"""Ops that write to running statistics if a flag is set, although their schemas do not say so."""


class Exported(NamedTuple):
    program: ExportedProgram
    has_other_gradient: bool
    """Whether PyTorch's gradient is not that of the traced ops, as with a custom `backward`."""
    branches: Branches


def export(
    module: Any, args: Sequence[Any], kwargs: Mapping[str, Any], dynamic_shapes: Any
) -> Exported:
    with _tracing():
        if isinstance(dynamic_shapes, ShapesCollection):  # It knows the tensors, not their copies.
            dynamic_shapes = dynamic_shapes.dynamic_shapes(module, tuple(args), kwargs)
        # Copies, since the module may write to its inputs, and one tensor may be given for two.
        args, kwargs = pytree.tree_map(_copied, (tuple(args), dict(kwargs)))
        if dynamic_shapes is True:
            dynamic_shapes = ShapesCollection()
            for x in filter(torch.is_tensor, pytree.tree_leaves((args, kwargs))):
                dynamic_shapes[x] = (Dim.AUTO,) * x.ndim
        with Watcher() as watcher, recording_branches() as branches:
            program = torch.export.export(
                module,
                args,
                kwargs,
                dynamic_shapes=dynamic_shapes or None,
                strict=False,
                prefer_deferred_runtime_asserts_over_guards=True,
            )
        has_other_gradient = (
            watcher.has_other_gradient or has_backward_hooks(module) or _hides_a_write(program)
        )
        if not all(map(_is_ready, program.graph.nodes)):  # A second trace, as slow as the first.
            table = torch.export.default_decompositions()
            program = program.run_decompositions(
                {k: f for k, f in table.items() if not find_rule(k)}
            )
    return Exported(program, has_other_gradient, branches)


def _copied(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return tensors_of(leaf)
    return leaf.detach().clone() if torch.is_tensor(leaf) else leaf


@contextmanager
def _tracing() -> Iterator[None]:
    """A `no_grad` around the import must not count as the module's own."""
    try:
        with warnings.catch_warnings(), torch.inference_mode(False), torch.enable_grad():
            # Both are about PyTorch's own code.
            warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
            warnings.filterwarnings("ignore", ".*_flat_weights", UserWarning)
            yield
    except Exception as error:  # The module's own code runs here, and may raise anything.
        reason = f"torch.export could not trace the module: {error}"
        raise UnsupportedModelError(reason, ["torch.export"]) from error


def _no_grad_regions(root: GraphModule) -> Iterator[GraphModule]:
    wrap = torch.ops.higher_order.wrap_with_set_grad_enabled
    for module in root.modules():
        for node in module.graph.find_nodes(op="call_function", target=wrap):
            if not node.args[0]:
                yield module.get_submodule(node.args[1].target)


def _hides_a_write(program: ExportedProgram) -> bool:
    """Whether a tensor is changed where autograd cannot see it, and so keeps its old gradient."""
    regions = [*_no_grad_regions(program.graph_module)]
    for module in program.graph_module.modules():
        for node in filter(_writes, module.graph.nodes):
            base, is_hidden = node, False
            while _is_alias(base):
                source = base.args[0]
                is_hidden |= base.target is aten.detach.default and len(source.users) > 1
                base = source
            is_hidden |= module in regions and base.op == "placeholder"
            is_buffer = base.name in program.graph_signature.inputs_to_buffers
            if is_hidden and _is_float(base) and not is_buffer:
                return True
    return False


def _is_float(node: Node) -> bool:
    return bool(torch.is_tensor(traced := node.meta.get("val")) and traced.is_floating_point())


def _writes(node: Node) -> bool:
    return hasattr(node.target, "_schema") and bool(node.target._schema.is_mutable)


def _is_alias(node: Node) -> bool:
    """Whether its result may share the memory of its first argument."""
    returns = node.target._schema.returns if hasattr(node.target, "_schema") else []
    return len(returns) == 1 and returns[0].alias_info is not None


def _is_ready(node: Node) -> bool:
    if node.op != "call_function":
        return True
    if flag := _UPDATE_STATISTICS.get(getattr(node.target, "_opname", "")):
        given = dict(zip([a.name for a in node.target._schema.arguments], node.args, strict=False))
        if given[flag] and given["running_mean"] is not None:
            return False
    return find_rule(node.target) is not None
