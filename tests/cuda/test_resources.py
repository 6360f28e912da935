"""What the launch code asks of a GPU: enough blocks to fill it, and no undeclared memory."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from opwire_kernels.cuda import TUNED
from tests.cuda.shim.launch import Kernel
from tests.cuda.stand_in import StandIn

pytestmark = pytest.mark.cuda

SIZE = 2**22
SCAN = {"exclusive": False, "reverse": False}

# The op, its inputs' shapes, and its args. Segment ids are all 0.
LAYOUTS = [
    ("rsub_scalar", [(SIZE,)], {"num": 1}),
    ("cumsum", [(SIZE,)], SCAN | {"axis": ()}),
    ("cumsum", [(2048, 2048)], SCAN | {"axis": (0,)}),
    ("cumsum", [(2048, 2048)], SCAN | {"axis": (1,)}),
    ("cumsum", [(SIZE // 2, 2)], SCAN | {"axis": (0,)}),
    ("cumsum", [(SIZE // 2, 2)], SCAN | {"axis": (1,)}),
    ("cumsum", [(2, SIZE // 2)], SCAN | {"axis": (0,)}),
    ("cumsum", [(2, SIZE // 2)], SCAN | {"axis": (1,)}),
    ("cumsum", [(128, 128, 256)], SCAN | {"axis": (0, 2)}),
    ("Pow_bp", [(SIZE,), (), (SIZE,)], {}),
    ("Pow_bp", [(SIZE // 2, 1), (SIZE // 2, 1), (2,)], {}),
    ("Pow_bp", [(), (), (2,) * 22], {}),
    ("betainc", [(), (), (SIZE,)], {}),
    ("segment_reduce", [(SIZE,), (SIZE,)], {"combine": "multiply", "num_segments": 2**16}),
    (
        "segment_reduce",
        [(SIZE // 64, 64), (SIZE // 64,)],
        {"combine": "multiply", "num_segments": 1},
    ),
]


@pytest.fixture
def xp(monkeypatch):
    """Launches are noted, but not run."""
    monkeypatch.setattr(Kernel, "launch", lambda *args: None)
    return StandIn()


@pytest.mark.parametrize(("op_name", "shapes", "args"), LAYOUTS, ids=str)
def test_the_pass_over_the_input_has_a_block_for_each_multiprocessor(xp, op_name, shapes, args):
    TUNED[op_name].run(xp, *map(xp.zeros, shapes), **args)
    _, (blocks,) = xp.launches[0]
    assert blocks >= 132  # An H100 has this many.


@pytest.mark.parametrize(("op_name", "shapes", "args"), LAYOUTS, ids=str)
def test_scratch_memory_is_within_what_the_kernel_declares(xp, op_name, shapes, args):
    kernel, inputs = TUNED[op_name], [xp.zeros(shape, np.float64) for shape in shapes]
    kernel.run(xp, *inputs, **args)  # Building the module is not scratch.
    tracemalloc.start()
    try:
        outputs = kernel.run(xp, *inputs, **args)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    kept = sum(output.nbytes for output in (outputs if isinstance(outputs, tuple) else [outputs]))
    python_objects = 2**16
    assert kept <= peak <= kept + kernel.scratch_bytes(SIZE, inputs, args) + python_objects


def test_real_cupy_with_no_driver_uses_only_the_memory_and_the_gpu_that_it_should(pytestconfig):
    command = [sys.executable, "-m", "tests.cuda.dry_run"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
