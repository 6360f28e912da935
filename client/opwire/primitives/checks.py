"""Ops that make a run fail, and that tie those checks to the values that they protect."""

from collections.abc import Sequence
from typing import Annotated, Literal, NoReturn

from pydantic import Field

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import is_inexact
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import COMPLEX, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Anything, Condition, Ints, Numbers, Values
from opwire.ir.rules import is_known, match_shape
from opwire.primitives.comparison import isfinite

LONGEST_MESSAGE = 500


@primitive(internal=True, **COMPLEX)
def require(x: Anything, holds: Condition, message: str, *, of_matrix: bool = False) -> Spec:
    """x itself, or an error if `holds` is false anywhere. x broadcasts to the shape of `holds`.

    The message is a format string. `{index}` is the first such place, and `{value}` is x there.
    With `of_matrix` the error is a `LinAlgError`.
    """
    return x.spec


def checked_divisor(name: str, divisor: Value) -> Value:
    """The divisor, or an error that names it if it holds an integer 0."""
    if is_inexact(divisor.dtype):
        return divisor
    message = f"{name}: expected no integer division by zero; cast to a float dtype"
    return require(divisor, divisor != 0, message)


@composite(example={"tensors": [[True, True]]})
def check_true(
    condition: Condition, *, message: Annotated[str, Field(max_length=LONGEST_MESSAGE)] = ""
) -> Value:
    """True, or an error with the message if any element of the condition is false."""
    reason = f": {message!r}".replace("{", "{{").replace("}", "}}") if message else ""
    return require(True, condition, f"condition: expected it to be true, got false{reason}")


@composite(example={"tensors": [[True, True]]})
def check_matrices(
    condition: Condition,
    *,
    quality: Literal["invertible", "positive_definite", "finite"] = "invertible",
) -> Value:
    """True, or a LinAlgError if the condition, which says which matrices have a quality, fails."""
    got = "a singular one" if quality == "invertible" else "one that is not"
    place = " at flat index {index} of the stack" if condition.ndim else ""
    message = f"expected a matrix that is {quality.replace('_', ' ')}, got {got}{place}"
    return require(True, condition, message, of_matrix=True)


@composite(widens=False, **COMPLEX)
def check_numerics(x: Numbers) -> Value:
    """x itself, or an error if it holds a NaN or an infinity."""
    message = "x: expected finite values, got {value} at flat index {index}"
    return require(x, isfinite(x), message) if is_inexact(x.dtype) else x


check_numerics.defvjp(lambda g, out, x: g)


@composite(
    pointwise=True, widens=False, **COMPLEX, example={"args": {"shape": [-1]}, "tensors": [[1, 2]]}
)
def ensure_shape(x: Values, shape: Ints = ()) -> Value | Spec:
    """x itself, or an error if it has another shape. A size of -1 stands for any."""
    sizes = tuple([None if n == -1 else n for n in shape])
    if min(shape, default=0) < -1:
        raise mismatch("sizes of -1 or more", list(sizes)).within("shape")
    matched = match_shape("x", x, sizes, "its arg")
    return x if is_known(x.shape) else spec_of(matched, x.dtype)


@ensure_shape.defvjp
def _(g: Value, out: Value, x: Value, shape: Ints) -> Value:
    return after(g, [out])


@primitive(widens=False, **COMPLEX, example={"tensors": [[1, 2], True]})
def after(x: Values, others: Sequence[Anything]) -> Spec:
    """x itself, once the others have been computed. Its gradient waits for them too.

    A run computes only what its targets need, so this is how a target comes to need a check.
    """
    return x.spec


@after.defvjp
def _(g: Value, out: Value, x: Value, others: Sequence[Value]) -> Grads:
    zeros: Grads = [0 for _ in others]
    return [after(g, others), *zeros]


@composite(widens=False, **COMPLEX, example=after.example)
def prevent_gradient(x: Values, others: Sequence[Anything]) -> Value:
    """x itself. Differentiating it, through x or any of the others, is an error."""
    return after(x, others)


@prevent_gradient.defvjp
def _(*_: object) -> NoReturn:
    raise InvalidArgumentError(
        "prevent_gradient: the model gives this value a gradient of its own, such as a "
        "tf.custom_gradient, a torch.autograd.Function or a backward hook, or none; from "
        "TensorFlow, import a function that takes the gradient itself"
    )
