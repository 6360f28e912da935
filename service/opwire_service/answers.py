"""An answer is a reply before it is encoded: JSON in which tensors and errors are still objects."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from opwire import OpwireError
from opwire.core.spec import Array, Tensor
from opwire.wire.tensors import Node, write_spec

Encoding: TypeAlias = Literal["json", "base64"]


class Output:
    """An output array in an answer, and how to write it if the reply is JSON."""

    __slots__ = ("array", "encoding")

    def __init__(self, array: Array, encoding: Encoding) -> None:
        self.array, self.encoding = array, encoding


def ref_to(name: str, tensor: Tensor) -> Node:
    return {"ref": name} | write_spec(tensor)


def render(
    answer: Any, output: Callable[[Output], Any], error: Callable[[OpwireError], Any]
) -> Any:
    """A copy of the answer, with `output` applied to each Output and `error` to each error."""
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


def estimate_bytes(answer: Any) -> int:
    """Roughly how many bytes of memory an answer takes."""
    kind = type(answer)
    if kind is dict or kind is list:
        return 200 + sum(map(estimate_bytes, answer.values() if kind is dict else answer))
    return 200 + answer.array.nbytes if kind is Output else 50
