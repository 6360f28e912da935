"""`import opwire` beside importing its dependencies alone, each time in a fresh process."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.report import Score, Table, ms
from benchmarks.suites import Options
from benchmarks.timing import interleave

ROW, LIMIT = "import opwire", 2
DEPENDENCIES = "numpy, ml_dtypes, pydantic, httpx, orjson"
_PROGRAM = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"


def startup(options: Options) -> list[Score]:
    if not options.wants(ROW):
        return []
    with TemporaryDirectory() as cache:
        # Both get their bytecode from a cache, as installed packages do.
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        turns = {modules: partial(_seconds, modules, env) for modules in ("opwire", DEPENDENCIES)}
        for fill_the_cache in turns.values():
            fill_the_cache()
        ours, theirs = interleave(turns, options.rounds).values()
    score = Score(ROW, "its dependencies", ours / theirs, LIMIT, is_cost=True)
    table = Table("Import", "Work", "opwire", DEPENDENCIES, "Ratio", "Target", "Met")
    table.add(ROW, ms(ours), ms(theirs), *score.cells())
    return [score]


def _seconds(modules: str, env: dict[str, str]) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _PROGRAM.format(modules)], env=env))
