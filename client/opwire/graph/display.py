"""A graph as people read it."""

from collections.abc import Sequence

from opwire.core.spec import describe
from opwire.graph.variable import Kind, Variable, ops_among
from opwire.ops.api.op import Op

_OUTLINES = {
    Kind.PLACEHOLDER: "invhouse",
    Kind.VARIABLE: "cylinder",
    Kind.CONSTANT: "plaintext",
    Kind.RESULT: "box",
}


def table(variables: Sequence[Variable]) -> str:
    rows = [("Name", "Tensor", "From"), *[(v.name, describe(v), _origin(v)) for v in variables]]
    names, tensors = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = [f"{name:{names}}  {tensor:{tensors}}  {origin}" for name, tensor, origin in rows]
    trained = sum(v.size for v in variables if v.kind is Kind.VARIABLE)
    lines.append(f"Ops: {len(list(ops_among(variables))):,}. Elements in variables: {trained:,}.")
    return "\n".join(lines)


def dot(variables: Sequence[Variable]) -> str:
    lines = ["digraph {"]
    for v in variables:
        parts = v.name, v.ir.node.op.name if v.kind is Kind.RESULT else _origin(v), describe(v)
        label = "\\n".join(map(_escaped, parts))
        lines.append(f'  n{v.index} [label="{label}", shape={_OUTLINES[v.kind]}];')
        lines += [f"  n{source.index} -> n{v.index};" for source in v.reads]
    return "\n".join([*lines, "}\n"])


def _origin(variable: Variable) -> str:
    if (op := variable.op) is not None:
        return _call(op)
    is_number = variable.kind is Kind.CONSTANT and not variable.shape
    return f"constant {variable.value!s}" if is_number else variable.kind


def _call(op: Op) -> str:
    """With the args that differ from their defaults."""
    attrs, inputs = op.definition.signature.attrs, op.inputs
    words = [variable.name for variable in inputs if isinstance(variable, Variable)]
    for name, value in op.args.items():
        if isinstance(value, Variable):
            words.append(f"{name}={value.name}")
        elif attrs[name].required or value != attrs[name].default:
            words.append(f"{name}={value}")
    return f"{op.op_name}({', '.join(words)})"


def _escaped(text: str) -> str:
    """Graphviz reads backslash codes and HTML entities even inside quotes."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
