"""Finds ops by their names, here or in another library, and by words in their descriptions."""

from opwire.ops.api import registry
from opwire.ops.api.op import Op
from opwire.ops.api.spellings import normalized, spellings


def search(text: str) -> list[type[Op]]:
    """First the ops of that very name, and then those whose names or text have every word."""
    ops, wanted = registry.all_ops(), normalized(text)
    named = [op for op in ops if wanted in map(normalized, _names(op))]
    return [*dict.fromkeys([*named, *[op for op in ops if _has_all(op, text.lower().split())]])]


def _names(op: type[Op]) -> list[str]:
    others = *op.tensorflow_names, *op.onnx_names, *spellings().get(op.op_name, ())
    return [op.op_name, op.__name__, *op.aliases, *others]


def _has_all(op: type[Op], words: list[str]) -> bool:
    text = " ".join([*_names(op), op.family.rpartition(".")[2], op.definition.doc]).lower()
    return all(word in text for word in words)
