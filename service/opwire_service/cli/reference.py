"""The op reference, in Markdown."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

from opwire.declare.lacking import LACKING

Entry: TypeAlias = dict[str, Any]

_OPENING = """\
# Op reference

`opwire ops --markdown` writes this page from the declarations. `opwire ops NAME` gives an op's
types, its place in ND4J's lists and an example, and `opwire ops --search WORDS` finds one.

A request takes the name in the first column, and Python the class in `opwire.ops`. `arrays...` is a
list of tensors, and an arg marked `^` may also come as a tensor. [Numerics](numerics.md) has the
rules that hold for all ops, and [ND4J](nd4j.md) what to expect if you come from there.
"""


def page(entries: Sequence[Entry]) -> str:
    family = itemgetter("family")
    families = {name: list(found) for name, found in groupby(sorted(entries, key=family), family)}
    titles = [*families, "Treated differently", "Not served"]
    contents = ", ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in titles)
    parts = [_OPENING, f"{contents}\n"]
    for name, members in families.items():
        summary = sys.modules[f"opwire.ops.{name}"].__doc__ or ""
        columns = "Name", "Class", "Meaning", "Other names"
        parts += f"## {name}\n", summary.partition("\n")[0] + "\n"
        parts.append(_table(columns, map(_row, members)))
    different = [(e["differs_from_nd4j"], e["name"]) for e in entries if e["differs_from_nd4j"]]
    parts += "## Treated differently\n", _by_reason("How, and why", different)
    lacking = [(why[0].upper() + why[1:] + ".", name) for name, why in LACKING.items()]
    parts += "## Not served\n", _by_reason("Why", lacking)
    return "\n".join(parts)


def _row(entry: Entry) -> tuple[str, ...]:
    meaning = " ".join(entry["description"].split())
    meaning += " On a card, its data goes through the host." * entry["on_host"]
    others = [
        prefix + _code(entry[key])
        for key, prefix in (("aliases", ""), ("tensorflow_names", "TF "), ("onnx_names", "ONNX "))
        if entry[key]
    ]
    call = f"`{entry['class']}({', '.join(_parameters(entry))})`"
    return _code([entry["name"]]), call, _plain(meaning), "; ".join(others)


def _parameters(entry: Entry) -> Iterator[str]:
    for field in entry["inputs"]:
        yield field["name"] + "..." * ("many" in field) + "=None" * ("optional" in field)
    for arg in sorted(entry["args"], key=lambda arg: not arg["required"]):
        default = "" if arg["required"] else f"={arg['default']!r}"
        yield arg["name"] + "^" * ("tensor_position" in arg) + default


def _by_reason(heading: str, pairs: Iterable[tuple[str, str]]) -> str:
    names: dict[str, list[str]] = {}
    for reason, name in pairs:
        names.setdefault(reason, []).append(name)
    return _table(("Names", heading), [(_code(names[why]), _plain(why)) for why in names])


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _plain(text: str) -> str:
    """Outside code, a formula's signs must not be read as markup."""
    parts = text.split("`")
    parts[::2] = [part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)
