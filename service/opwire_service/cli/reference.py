"""The op reference, in Markdown."""

import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

from opwire.ops.api import registry
from opwire.ops.api.lacking import LACKING

Entry: TypeAlias = dict[str, Any]

_OPENING = """\
# Op reference

`opwire ops --markdown` writes this page from the declarations. `opwire ops NAME` gives an op's
types, its place in ND4J's lists and an example, and `opwire ops --search WORDS` finds one.

Each entry has the name that a request takes, and then the class in `opwire.ops`. Args after a `*`
must be given by keyword. `arrays...` is a list of tensors, an arg marked `^` may also come as a
tensor, and † marks an op that is [treated differently](#treated-differently) from ND4J's.
[Numerics](numerics.md) has the rules that hold for all ops, and [ND4J](nd4j.md) what to expect if
you come from there.
"""
_OTHER_NAMES = {"aliases": "also", "tensorflow_names": "TensorFlow", "onnx_names": "ONNX"}


def page(entries: Sequence[Entry]) -> str:
    sections: dict[str, str] = {}
    family = itemgetter("family")
    modules = {op.family.rpartition(".")[2]: op.family for op in registry.all_ops()}
    for name, members in groupby(sorted(entries, key=family), family):
        summary = (sys.modules[modules[name]].__doc__ or "").partition("\n")[0]
        sections[name] = f"{summary}\n\n" + "".join(map(_item, members))
    different = [(e["differs_from_nd4j"], e["name"]) for e in entries if e["differs_from_nd4j"]]
    sections["Treated differently"] = _by_reason("How, and why", different)
    lacking = [(why[0].upper() + why[1:] + ".", name) for name, why in LACKING.items()]
    sections["Not served"] = _by_reason("Why", lacking)
    contents = " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in sections)
    bodies = [f"## {title}\n\n{text}" for title, text in sections.items()]
    return "\n".join([_OPENING, f"{contents}\n", *bodies])


def _item(entry: Entry) -> str:
    name = f"**`{entry['name']}`**" + "†" * bool(entry["differs_from_nd4j"])
    meaning = _plain(" ".join(entry["description"].split()))
    meaning += " On a GPU, its data goes through the host." * entry["on_host"]
    others = [f"{label} {_code(entry[key])}" for key, label in _OTHER_NAMES.items() if entry[key]]
    meaning += f" ({'; '.join(others)})" if others else ""
    return f"- {name} `{constructor(entry)}`: {meaning}\n"


def constructor(entry: Entry) -> str:
    """How the op's class is called, with its parameters in Python's order."""
    marks = {field["name"]: "..." * ("many" in field) for field in entry["inputs"]}
    marks |= {arg["name"]: "^" * ("tensor_position" in arg) for arg in entry["args"]}
    defaults = {arg["name"]: arg["default"] for arg in entry["args"] if not arg["required"]}
    parts: list[str] = []
    for name, parameter in registry.lookup(entry["name"]).definition.signature.parameters.items():
        parts += ["*"] * (parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts)
        default = "" if parameter.default is parameter.empty else f"={defaults.get(name)!r}"
        parts.append(name + marks[name] + default)
    return f"{entry['class']}({', '.join(parts)})"


def _by_reason(heading: str, pairs: Iterable[tuple[str, str]]) -> str:
    names: dict[str, list[str]] = {}
    for reason, name in pairs:
        names.setdefault(reason, []).append(name)
    rows = [(_code(names[why]), _plain(why).replace("|", r"\|")) for why in names]
    return "".join(f"| {a} | {b} |\n" for a, b in [("Names", heading), ("---", "---"), *rows])


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _plain(text: str) -> str:
    """Outside code, a formula's signs must not be read as markup."""
    parts = text.split("`")
    parts[::2] = [part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)
