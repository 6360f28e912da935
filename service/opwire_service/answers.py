"""An answer is a reply's JSON before it has a form: its tensors and errors are still objects."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from opwire import OpwireError
from opwire.core.spec import Array, Tensor
from opwire.wire.tensors import Node, write_spec

Encoding: TypeAlias = Literal["json", "base64"]


class Output:
    __slots__ = ("array", "encoding")

    def __init__(self, array: Array, encoding: Encoding) -> None:
        self.array, self.encoding = array, encoding


def ref_to(name: str, tensor: Tensor) -> Node:
    return {"ref": name} | write_spec(tensor)


def render(
    answer: Any, output: Callable[[Output], Any], error: Callable[[OpwireError], Any]
) -> Any:
    kind = type(answer)
    if kind is Output:
        return output(answer)
    if kind is dict:
        rendered = answer.copy()
        for key, value in answer.items():
            if type(value) is not str:
                rendered[key] = render(value, output, error)
        return rendered
    if kind is list:
        return [render(value, output, error) for value in answer]
    return error(answer) if isinstance(answer, OpwireError) else answer


def weight(answer: Any) -> int:
    """Roughly its bytes in memory."""
    kind = type(answer)
    if kind is dict or kind is list:
        return 200 + sum(map(weight, answer.values() if kind is dict else answer))
    return 200 + answer.array.nbytes if kind is Output else 50
