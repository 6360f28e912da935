"""Faults planted in kernels and launches, to show that the shim catches them."""

import numpy as np
import pytest

from opwire_kernels.cuda import scan
from opwire_kernels.cuda.launch import struct
from tests.cuda.shim.launch import Kernel, KernelFaultError, Pointer
from tests.cuda.stand_in import StandIn

pytestmark = pytest.mark.cuda

# Each takes `int* x`, of four elements, and is launched with four threads.
FAULTS = {
    "x[threadIdx.x + 1] = 0;": "outside the kernel's arrays",
    "x[0] = x[int(threadIdx.x) - 1];": "outside the kernel's arrays",
    "__shared__ int s[3]; s[threadIdx.x] = 1; x[0] = s[0];": "past a fixed-size array",
    "*(long long*)(x + 1) = 0;": "misaligned",
    "if (threadIdx.x) __syncthreads();": "barrier that not every thread reaches",
    "if (threadIdx.x) __syncthreads();\nelse __syncthreads();": "barrier that not every thread",
    "x[0] = int(threadIdx.x) * 0x40000000;": "signed overflow",
    "x[0] = 1u << (threadIdx.x + 29);": "shift out of range",
    "x[0] = 7 / int(threadIdx.x);": "division by zero",
    "x[0] = int(threadIdx.x * 1e9f);": "integer type cannot hold",
}
NAMES = (*(f"faulty_{number}" for number in range(len(FAULTS))), "fill", "race")
SOURCE = "\n".join(
    [
        *(f"__global__ void faulty_{n}(int* x) {{ {body} }}" for n, body in enumerate(FAULTS)),
        "__global__ void fill(float* x, float value) { x[threadIdx.x] = value; }",
        "__global__ void race(int* x) { x[0] = blockIdx.x; }",
    ]
)
FOUR = np.zeros(4, np.float32)
ONE = np.float32(1)


@pytest.mark.parametrize(("number", "fault"), list(enumerate(FAULTS.values())), ids=list(FAULTS))
def test_a_fault_in_a_kernel(number, fault):
    kernel = Kernel(SOURCE, NAMES, NAMES[number])
    with pytest.raises(KernelFaultError, match=fault):
        kernel.launch((1,), (4,), [Pointer(np.zeros(4, np.int32))], seed=0)


@pytest.mark.parametrize(
    ("grid", "block", "args", "fault"),
    [
        ((1,), (4,), [Pointer(FOUR)], "1 args for 2"),
        ((1,), (4,), [Pointer(FOUR), 1.0], "type f8 for f4"),
        ((1,), (4,), [Pointer(FOUR), struct([1, 2])], "type V16 for f4"),
        ((1,), (4,), [Pointer(FOUR), FOUR], "a host array"),
        ((1,), (4,), [Pointer(np.zeros(4)), ONE], r"type f8\* for f4\*"),
        ((1,), (4,), [FOUR, ONE], r"type f4 for f4\*"),
        ((1,), (4,), [None, ONE], "misaligned|outside"),
        ((1,), (2,), [Pointer(FOUR[::2]), ONE], "not contiguous"),
        ((0,), (4,), [Pointer(FOUR), ONE], "grid or block"),
        ((1, 2**16), (4,), [Pointer(FOUR), ONE], "grid or block"),
        ((1,), (4, 257), [Pointer(FOUR), ONE], "1028 threads"),
    ],
)
def test_a_fault_in_a_launch_and_then_a_sound_one(grid, block, args, fault):
    fill, x = Kernel(SOURCE, NAMES, "fill"), np.zeros(4, np.float32)
    with pytest.raises(KernelFaultError, match=fault):
        fill.launch(grid, block, args, seed=0)
    fill.launch((1,), (3,), [Pointer(x), ONE], seed=0)
    assert x.tolist() == [1, 1, 1, 0]


def test_blocks_that_race_give_different_results():
    race, x = Kernel(SOURCE, NAMES, "race"), np.zeros(1, np.int32)

    def winner(seed):
        race.launch((50,), (1,), [Pointer(x)], seed)
        return x[0]

    assert len(set(map(winner, range(5)))) > 1


@pytest.mark.parametrize("barrier", range(scan.MODULE.source.count("__syncthreads();")))
def test_the_scan_goes_wrong_without_any_one_of_its_barriers(monkeypatch, barrier):
    def is_right(seed):
        xp, x = StandIn(seed), np.random.default_rng(seed).integers(1000, size=5000)
        sums = scan.cumsum(xp, xp.asarray(x), exclusive=False, reverse=False, axis=())
        return np.array_equal(sums.get(), x.cumsum())

    assert all(map(is_right, range(3)))
    parts = scan.MODULE.source.split("__syncthreads();")
    parts[barrier : barrier + 2] = [parts[barrier] + parts[barrier + 1]]
    used = [name for name in scan.MODULE.name_expressions if "long long" in name]
    monkeypatch.setattr(scan.MODULE, "name_expressions", tuple(used))  # Fewer are quicker to build.
    monkeypatch.setattr(scan.MODULE, "source", "__syncthreads();".join(parts))
    assert not any(map(is_right, range(3)))
