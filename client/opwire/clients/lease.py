"""The lease that keeps a client's scratch on the server, and the thread that renews it."""

import itertools
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from opwire.clients.forks import Forks
from opwire.clients.scratch import FREED_PER_REQUEST, Scratch
from opwire.clients.transport import Request, Route, Transport, run_to_end
from opwire.core.names import PRIVATE
from opwire.core.remote import RemoteTensor

# Used until the server reports its lease time: a third of the shortest possible, 1 second.
_SHORTEST_PAUSE = 1 / 3
# Renewals also free the names that an idle client has dropped, so they must not be too rare.
_LONGEST_PAUSE = 60.0

_leases = weakref.WeakValueDictionary[int, "Lease"]()
_serials = itertools.count()


class Lease:
    """Renews a client's lease on a background thread, which does not keep the client alive.

    `connect` makes a blocking transport for the renewals. It is None if leases never expire.
    `variables` is the client's method that lists the tensors that a fork could update.
    """

    def __init__(
        self,
        workspace: str,
        scratch: Scratch,
        connect: Callable[[], Transport] | None,
        variables: Callable[[], Sequence[RemoteTensor]],
    ) -> None:
        self.token = _new_token()
        self.is_held = False
        """Whether the server may be holding scratch for this client."""
        self.is_inherited = False
        """Whether this process is a fork of the one that opened the client."""
        self.is_needed: Callable[[], object] = lambda: True
        """The renewals end once this is false."""
        self._workspace, self._scratch, self._connect = workspace, scratch, connect
        self._borrowed: set[str] = set()
        """Tokens of other leases that hold some of this client's scratch. They are renewed too."""
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, safe in a finalizer.
        self.forks, self._variables = Forks(), weakref.WeakMethod(variables)
        if connect is not None:
            _leases[id(self)] = self

    def hold(self) -> None:
        """Start the renewals, unless they have been started."""
        if not self.is_held:
            self.is_held = True
            self._start()

    def borrow(self, token: str) -> None:
        self._borrowed.add(token)

    @property
    def is_lent(self) -> bool:
        """Whether another client in this process also renews this lease."""
        return any(self.token in lease._borrowed for lease in _live_leases())

    def renew_soon(self) -> None:
        self._wakeups.put(None)

    def stop(self) -> None:
        _leases.pop(id(self), None)
        self.is_needed = lambda: False
        self._wakeups.put(None)

    def before_fork(self) -> None:
        variables = self._variables()
        self.forks.before_fork(variables() if variables else ())

    def after_fork_in_parent(self) -> None:
        self.forks.after_fork_in_parent()
        if self._workspace.startswith(PRIVATE):  # The fork may store something in the workspace.
            self.hold()

    def after_fork_in_child(self) -> None:
        """A fork may outlive its parent and use its handles, so it renews both leases."""
        self.borrow(self.token)
        self.token, self.is_inherited, self._wakeups = _new_token(), True, SimpleQueue()
        self.forks.after_fork_in_child()
        if self.is_held:
            self._start()

    def _start(self) -> None:
        if self._connect is not None:
            threading.Thread(
                target=self._keep_renewing, args=[self._connect()], name="opwire-lease", daemon=True
            ).start()

    def _keep_renewing(self, transport: Transport) -> None:
        pause = _SHORTEST_PAUSE
        while self._wait(pause):
            with suppress(Exception):  # Whatever went wrong may be over by the next renewal.
                self.forks.forget_ended()
                seconds = self._renew(transport, self._scratch.pending())
                pause = min(seconds / 3 or _LONGEST_PAUSE, _LONGEST_PAUSE)
        run_to_end(transport.close())

    def _wait(self, pause: float) -> bool:
        """Sleep until the next renewal is due. Returns whether the lease is still needed."""
        with suppress(Empty):
            self._wakeups.get(timeout=pause)
            if self.is_needed():
                time.sleep(_SHORTEST_PAUSE)  # Let the server notice the cancelled request.
            while True:
                self._wakeups.get_nowait()
        return bool(self.is_needed())

    def _renew(self, transport: Transport, names: Sequence[str]) -> float:
        """Renew each lease and free `names`. Returns how many seconds a lease lasts."""

        def send(token: str, free: Sequence[str] = ()) -> float:
            request = Request(Route.RENEW_LEASE, workspace=self._workspace, lease=token, free=free)
            return float(run_to_end(transport.send(request)).document["seconds"])

        for token in self._borrowed.copy():
            send(token)
        for start in range(0, len(names) or 1, FREED_PER_REQUEST):
            seconds = send(self.token, free := names[start : start + FREED_PER_REQUEST])
            self._scratch.note_freed(free)
        return seconds


def _new_token() -> str:
    """Tokens sort by age, so a parent's token sorts before those of its forks."""
    return f"{PRIVATE}{next(_serials):08x}{secrets.token_hex(12)}"


def _live_leases() -> list[Lease]:
    return [lease for reference in _leases.valuerefs() if (lease := reference())]


def _on_every_lease(method: Callable[[Lease], None]) -> Callable[[], None]:
    def call() -> None:
        for lease in _live_leases():
            method(lease)

    return call


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_on_every_lease(Lease.before_fork),
        after_in_parent=_on_every_lease(Lease.after_fork_in_parent),
        after_in_child=_on_every_lease(Lease.after_fork_in_child),
    )
