"""Tracks the forked processes that still use a client, and keeps their tensors alive."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opwire.core.remote import RemoteTensor

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


class Forks:
    """Each fork holds the write end of a pipe, which closes when it exits or closes the client."""

    def __init__(self) -> None:
        self._kept: dict[Connection, Sequence[RemoteTensor]] = {}
        """The handles kept alive for each fork, by the read end of its pipe."""
        self._starting: dict[int, Connection] = {}
        """The write end for each thread that is in the middle of forking."""
        self._own_ends: list[Connection] = []
        """The write ends that this process holds because it is a fork itself."""

    def before_fork(self, kept: Sequence[RemoteTensor]) -> None:
        from multiprocessing import Pipe

        self.forget_ended()
        reading, self._starting[threading.get_ident()] = Pipe(duplex=False)
        self._kept[reading] = kept

    def after_fork_in_parent(self) -> None:
        if writing := self._starting.pop(threading.get_ident(), None):
            writing.close()

    def after_fork_in_child(self) -> None:
        if writing := self._starting.get(threading.get_ident()):
            self._own_ends.append(writing)
        self._kept, self._starting = {}, {}

    def forget_ended(self) -> None:
        for reading in self._kept.copy():
            if reading.poll():
                self._kept.pop(reading, None)

    @property
    def exist(self) -> bool:
        """Whether any fork still had the client open at the last `forget_ended`."""
        return bool(self._kept)

    def leave(self) -> list[RemoteTensor]:
        """Close this process's share of the client. Returns the tensors that forks may use."""
        for writing in self._own_ends:
            writing.close()
        self.forget_ended()
        kept = self._kept.copy()
        self._kept = dict.fromkeys(kept, ())
        return [tensor for tensors in kept.values() for tensor in tensors]
