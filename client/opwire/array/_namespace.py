"""The namespace's functions: those on `Value`s, wrapped, and the few that know about devices."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import numpy.typing as npt

from opwire.array import _arguments
from opwire.array._array import Array, apply
from opwire.array._cell import computed
from opwire.array._device import Device, is_tracing
from opwire.array._devices import device_of
from opwire.array._families import functions
from opwire.array._sources import calling_line
from opwire.core.errors import mismatch
from opwire.core.remote import RemoteTensor
from opwire.functions.promotion import dtype_of

_DEVICE = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Any)


def wrapped(extension: str = "") -> dict[str, Any]:
    """By name, an extension's functions on arrays, or the main namespace's."""
    module = f"opwire.array.{extension}".rstrip(".")
    return {
        name: _on_arrays(name, given, module) if inspect.isfunction(given) else given
        for name, given in functions(extension).items()
    }


def _on_arrays(name: str, function: Callable[..., Any], module: str) -> Callable[..., Any]:
    @wraps(function)
    def on_arrays(*args: Any, **named: Any) -> Any:
        return apply(name, function, args, named)

    on_arrays.__module__, on_arrays.__name__, on_arrays.__qualname__ = module, name, name
    signature = inspect.signature(function)
    parameters = [*signature.parameters.values()]
    if _takes_device(name, signature):
        parameters = sorted([*parameters, _DEVICE], key=lambda parameter: parameter.kind)
    on_arrays.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return on_arrays


def _takes_device(name: str, signature: inspect.Signature) -> bool:
    """Whether it makes an array from none, or the standard lets it make one elsewhere."""
    reads = any("Value" in repr(x.annotation) for x in signature.parameters.values())
    makes = "Value" in repr(signature.return_annotation)
    return (makes and not reads) or name in ("astype", "full", "linspace") or name.endswith("_like")


def asarray(
    obj: Any, /, dtype: npt.DTypeLike | None = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    """An array on a server. Data from this machine is uploaded as it is now."""
    wanted = None if dtype is None else dtype_of(dtype)
    own = _arguments.device_among([obj])
    target = own if device is None and own else device_of(device)
    if isinstance(obj, Array) and target is own and (wanted is None or wanted == obj.dtype):
        return obj.copy() if copy else obj
    if copy is False:
        raise ValueError("asarray: this needs a copy, and copy is False")
    if own is None:
        target.before_building(calling_line())
        return Array._of(target.upload(_arguments.on_host(obj, wanted)), target)
    x = obj if isinstance(obj, Array) else Array._of(_arguments.tensor(obj, own), own)
    return (x if wanted is None else x.astype(wanted)).to_device(target)


def array(
    obj: Any,
    /,
    dtype: npt.DTypeLike | None = None,
    *,
    device: Any = None,
    copy: bool | None = True,
    ndmin: int = 0,
) -> Array:
    """`asarray`, which by default makes a copy. It has at least `ndmin` axes."""
    x = asarray(obj, dtype=dtype, device=device, copy=copy)
    return x[(None,) * (ndmin - x.ndim)] if ndmin > x.ndim else x


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """Upload any library's array, by the DLPack protocol."""
    if not isinstance(x, Array):
        if copy is False:
            raise BufferError("from_dlpack: an array can reach a server only as a copy")
        x = np.from_dlpack(x, device=None if x.__dlpack_device__()[0] == 1 else "cpu")
    return asarray(x, device=device, copy=copy)


def eval(*arrays: Any) -> None:
    """Compute arrays now, with all other pending work, and keep the results on their server.

    They may be inside tuples, lists and dicts. An error in any of them is raised.
    """
    by_device: dict[Device, list[Array]] = {}
    waiting = list(arrays)
    for x in waiting:
        if isinstance(x, Array):
            by_device.setdefault(x._device, []).append(x)
        elif isinstance(x, tuple | list | dict):
            waiting += x.values() if isinstance(x, dict) else x
        elif not (x is None or isinstance(x, int | float | complex | np.ndarray | RemoteTensor)):
            raise mismatch("arrays", x).within("eval")
    if is_tracing():
        return
    if not arrays:
        device_of(None).compute([])
    for device, group in by_device.items():
        for source, _ in computed(group):
            device.elements(source)
