"""Tables whose rows pass or fail."""

import os

from benchmarks.report import Table, verdict


class Checks:
    def __init__(self, title: str, *columns: str) -> None:
        self._table, self.all_met = Table(title, *columns, "Met"), True

    def add(self, is_met: bool | None, *cells: object) -> None:
        """None is for a figure that has no target."""
        self.all_met &= is_met is None or is_met
        self._table.add(*map(str, cells), "" if is_met is None else verdict(is_met))


def load_average() -> str:
    return f"{os.getloadavg()[0]:.1f}"
