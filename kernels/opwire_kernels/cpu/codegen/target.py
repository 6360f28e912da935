"""The CPU that code is generated for: this one, unless Numba's settings name another."""

from llvmlite import binding as llvm
from numba import config

TRIPLE: str = llvm.get_process_triple()
IS_X86 = TRIPLE.startswith("x86_64")
CPU: str = config.CPU_NAME or llvm.get_host_cpu_name()
FEATURES: str = config.CPU_FEATURES
if FEATURES is None:
    FEATURES = llvm.get_host_cpu_features().flatten() if IS_X86 else ""


def has(feature: str) -> bool:
    return f"+{feature}" in FEATURES.split(",")


IS_SUPPORTED = TRIPLE.startswith(("aarch64", "arm64")) or all(map(has, ("avx2", "fma", "f16c")))
"""Whether the CPU has the fused multiply-add and the float16 conversions that the kernels use."""
REGISTER_BYTES = 64 if has("avx512f") else 32 if has("avx2") else 16
MASKED_FROM = 1 if has("avx512bw") else 4 if has("avx2") else 16
"""The smallest item size for which the CPU can load and store part of a register."""
