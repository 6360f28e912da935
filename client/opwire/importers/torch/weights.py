"""A module's parameters and buffers, as a graph's variables."""

from collections.abc import Collection
from typing import Any

import torch

from opwire.core.errors import UnsupportedModelError, excerpt
from opwire.graph.graph import Graph
from opwire.graph.variable import Variable
from opwire.importers.builder import check_known


class Weights:
    """A variable for each tensor, which `graph.state` lists under the names in `state_dict`.

    Tensors are told apart by identity, since tied ones have several names, and hooks may rename.
    """

    def __init__(self, graph: Graph, module: Any, trainable: bool | Collection[str]) -> None:
        self._graph, self._variables = graph, dict[int, Variable]()
        parameters = dict(module.named_parameters(remove_duplicate=False))
        self._tensors = parameters | dict(module.named_buffers(remove_duplicate=False))
        self._trained = {id(parameters[name]) for name in _chosen(parameters, trainable)}
        _refuse_shared_memory(self._tensors, self._trained)
        self._state = module.state_dict(keep_vars=True)
        for name, tensor in self._state.items():
            if torch.is_tensor(tensor):
                graph.state[name] = self._variable(name, tensor)

    def __getitem__(self, name: str) -> Variable:
        """By its path in the module. `state_dict` may leave it out, as it does some buffers."""
        return self._variable(name, self._tensors[name])

    def _variable(self, name: str, tensor: Any) -> Variable:
        if (key := id(tensor)) not in self._variables:
            self._variables[key] = self._graph.variable(
                name, tensor, trainable=key in self._trained
            )
            del self._graph.state[name]
        return self._variables[key]


def _chosen(parameters: dict[str, Any], trainable: bool | Collection[str]) -> Collection[str]:
    if isinstance(trainable, bool):
        return [name for name, x in parameters.items() if trainable and x.requires_grad]
    names = [trainable] if isinstance(trainable, str) else trainable
    check_known("trainable", names, parameters)
    return names


def _refuse_shared_memory(tensors: dict[str, Any], trained: Collection[int]) -> None:
    """In PyTorch a step of one such tensor would change the other, as with `Parameter(w.T)`."""
    owners: dict[int, str] = {}
    for name, x in tensors.items():
        if x.layout is torch.strided and x.data_ptr():
            other = owners.setdefault(x.data_ptr(), name)
            if tensors[other] is not x and (id(x) in trained or id(tensors[other]) in trained):
                raise UnsupportedModelError(
                    f"{excerpt(other)} and {excerpt(name)} share memory, so they cannot be trained "
                    "apart; use one Parameter for both, or clone one",
                    ["shared memory"],
                )
