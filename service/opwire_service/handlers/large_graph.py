"""A graph that may be too large for the garbage collector to free without stalling the server."""

import threading
import weakref
from typing import Any

from opwire import Graph
from opwire_service.scheduling import garbage

BYTES_PER_VALUE = 4096
"""What a value takes, with its share of a program and a plan."""
_FREED_AT_ONCE = 4096


class LargeGraph(Graph):
    def free_with(self, owner: object) -> list[Any]:
        """Break the graph's cycles once its owner is gone. A program made from it can still run.

        Put whatever else refers to its values in the list that this gives.
        """
        leftovers: list[Any] = []
        garbage.expect(self, BYTES_PER_VALUE * self.next_index)
        weakref.finalize(owner, self._dismantle, leftovers).atexit = False
        return leftovers

    def _dismantle(self, leftovers: list[Any]) -> None:
        if len(self._members) <= _FREED_AT_ONCE:
            self._unlink()
        else:
            threading.Thread(target=self._free, args=[leftovers], daemon=True).start()

    def _free(self, leftovers: list[Any]) -> None:
        leftovers += self._unlink()
        garbage.free_in_steps(leftovers)

    def _unlink(self) -> list[Any]:
        state = list(vars(self).values())
        vars(self).clear()
        return state
