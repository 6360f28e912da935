"""A suite is a function of the `Options` that prints its tables, and returns scores to chart."""

import re
from dataclasses import dataclass

from benchmarks.peers import Peer


@dataclass(frozen=True)
class Options:
    peers: list[Peer]  # Those that were asked for and are installed.
    rounds: int
    only: re.Pattern[str]

    def wants(self, row: str) -> bool:
        return bool(self.only.search(row))
