"""An `onnx.backend` that runs models in this process, on the embedded client."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

import opwire
from opwire.core.extras import needs_extra
from opwire.graph.variable import Kind
from opwire_service import embedded

with needs_extra("onnx"):
    import onnx
    from onnx import helper
    from onnx.backend import base


class Prepared(base.BackendRep):
    def __init__(self, model: onnx.ModelProto, client: opwire.Client) -> None:
        self._graph, self._client = opwire.from_onnx(model), client
        self._inputs = [v.name for v in self._graph if v.kind is Kind.PLACEHOLDER]
        self._outputs = [output.name for output in model.graph.output]
        self._reply = base.namedtupledict("Outputs", self._outputs)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, or a list in the model's order."""
        feeds = _by_name(self._inputs, inputs)
        return self._reply(*self._client.run(self._outputs, feeds, graph=self._graph))


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    arrays = inputs if isinstance(inputs, Sequence) else [inputs]
    if len(arrays) != len(names):
        raise opwire.InvalidArgumentError(
            f"expected the inputs {', '.join(names)}, got {len(arrays)}"
        )
    return dict(zip(names, arrays, strict=True))


class Backend(base.Backend):
    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            opwire.from_onnx(model)
        except opwire.UnsupportedModelError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        return Prepared(model, _client_on(device.lower()))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        feeds = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(x) for name, x in feeds.items()}
        given = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        wanted = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(
            helper.make_graph([node], "node", given, wanted), opset_imports=[opset]
        )
        return cls.prepare(model, device).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            _client_on(device.lower())
        except opwire.OpwireError:
            return False
        return True


_client_on = cache(embedded)

# ONNX's test runner expects the backend to be a module.
is_compatible, prepare, supports_device = (
    Backend.is_compatible,
    Backend.prepare,
    Backend.supports_device,
)
run_model, run_node = Backend.run_model, Backend.run_node
