"""Finds the device that a call means: the one that it names, or the default."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opwire.array._device import Device, latest_device
from opwire.clients.async_client import AsyncClient
from opwire.clients.client import Client
from opwire.clients.workspace import Workspace, open_workspaces
from opwire.core.errors import InvalidArgumentError, mismatch

_NOT_ASYNC = (
    "arrays block when they are read, so their device must be an opwire.Client and not an "
    "AsyncClient; from a coroutine, run the array code with asyncio.to_thread"
)
_AMBIGUOUS = (
    "several clients are open, and nothing says which one this new array is for: "
    "pass device=client, or use `with xp.default_device(client):` in this thread"
)

_default: ContextVar[Device | None] = ContextVar("default_device", default=None)
_open_defaults: list[Device] = []
"""A thread starts with an empty context. It then takes the default that the others agree on."""
_by_settings: dict[tuple[str, str | None], Client] = {}


@contextmanager
def default_device(client: Client) -> Iterator[Client]:
    """In this block, new arrays go to this client's server."""
    token = _default.set(device := device_of(client))
    _open_defaults.append(device)
    try:
        yield client
    finally:
        _open_defaults.remove(device)
        _default.reset(token)


def device_of(given: object) -> Device:
    if given is None:
        return _default.get() or _of_other_threads() or _without_a_block()
    if isinstance(given, Client):
        return device_at(given._session._workspace)
    if isinstance(given, Device):
        return given
    if isinstance(given, AsyncClient):
        raise InvalidArgumentError(_NOT_ASYNC)
    advice = "np.asarray(x) brings an array to this machine"
    error = mismatch("an opwire.Client as the device", given)
    raise error.with_message(f"{error}; {advice}")


def default_if_any() -> Device | None:
    """The device that a block or the environment names."""
    is_named = _open_defaults or _default.get() or os.environ.get("OPWIRE_URL")
    return device_of(None) if is_named else None


def device_at(workspace: Workspace) -> Device:
    if not workspace.may_block:
        raise InvalidArgumentError(_NOT_ASYNC)
    found = workspace.extensions  # Threads that race here must all get the same device.
    device: Device = found.get(Device) or found.setdefault(Device, Device(workspace))
    return device


def only_device() -> Device | None:
    """The device that was used last, unless another client is open that could have been meant."""
    device = latest_device()
    return device if device and _clients() == [device.workspace] else None


def _clients() -> list[Workspace]:
    return [own for own in open_workspaces() if own.may_block and own.client() is not None]


def _of_other_threads() -> Device | None:
    if len(devices := set(_open_defaults)) > 1:
        raise InvalidArgumentError(_AMBIGUOUS)
    return next(iter(devices), None)


def _without_a_block() -> Device:
    if not (url := os.environ.get("OPWIRE_URL")):
        # scikit-learn and SciPy make some small arrays without passing their inputs' device on.
        if device := only_device():
            return device
        if len(_clients()) > 1 and latest_device():
            raise InvalidArgumentError(_AMBIGUOUS)
        raise InvalidArgumentError(
            "an array needs a server: pass device=client, use `with xp.default_device(client):`, "
            "or set OPWIRE_URL"
        )
    if (settings := (url, os.environ.get("OPWIRE_API_KEY") or None)) not in _by_settings:
        client = Client(url, api_key=settings[1])
        if _by_settings.setdefault(settings, client) is client:
            atexit.register(client.close)
    return device_of(_by_settings[settings])
