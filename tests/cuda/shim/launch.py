"""One kernel of a built library, with its launches checked against its C++ signature."""

import ctypes
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tests.cuda.shim.build import build

_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_BLOCK_LIMITS = (1024, 1024, 64)


class KernelFaultError(Exception):
    """On a GPU, this launch would fail or give garbage."""


class Pointer(NamedTuple):
    """An argument that is passed by address. Anything else is passed by value."""

    array: np.ndarray


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("is_pointer", ctypes.c_bool),
        ("is_view", ctypes.c_bool),
        ("kind", ctypes.c_char),
        ("size", ctypes.c_int),
    )


class _Kernel(ctypes.Structure):
    _fields_ = (
        ("run_thread", ctypes.c_void_p),
        ("count", ctypes.c_int),
        ("parameters", ctypes.POINTER(_Parameter)),
    )


class Kernel:
    def __init__(self, source, name_expressions, name, optimizes=True):
        library = build(source, name_expressions, optimizes)
        self._name = name
        self._kernel = _Kernel.in_dll(library, f"kernel_{name_expressions.index(name)}")
        self._launch = library.launch
        self._launch.restype = ctypes.c_char_p

    def launch(self, grid, block, args, seed):
        """The seed decides the order in which blocks and threads take their turns."""
        grid, block = self._dim3(grid, _GRID_LIMITS), self._dim3(block, _BLOCK_LIMITS)
        self._require(math.prod(block) <= 1024, f"a block of {math.prod(block)} threads")
        parameters = self._kernel.parameters[: self._kernel.count]
        self._require(len(args) == len(parameters), f"{len(args)} args for {len(parameters)}")

        values = [self._value(*pair) for pair in zip(args, parameters, strict=True)]
        addresses = np.array([value.ctypes.data for value in values], np.uintp)
        reachable = [*(arg.array for arg in args if isinstance(arg, Pointer)), *values, addresses]
        spans = np.array(list(map(byte_bounds, reachable)), np.uintp)
        kernel = ctypes.byref(self._kernel)
        fault = self._launch(kernel, grid, block, addresses.ctypes, spans.ctypes, len(spans), seed)
        if fault:
            raise KernelFaultError(f"{self._name}: {fault.decode()}")

    def _dim3(self, sizes, limits):
        sizes = (*sizes, 1, 1)[:3]
        is_valid = all(0 < size <= limit for size, limit in zip(sizes, limits, strict=True))
        self._require(is_valid, f"a grid or block of {sizes}")
        return (ctypes.c_uint * 3)(*sizes)

    def _value(self, arg, parameter):
        """The bytes that the kernel receives."""
        if arg is None and parameter.is_pointer:
            return np.zeros(1, np.uintp)
        is_pointer = isinstance(arg, Pointer)
        array = arg.array if is_pointer else np.asarray(arg)
        given = f"{array.dtype.kind}{array.itemsize}{'*' * is_pointer}"
        wanted = f"{parameter.kind.decode()}{parameter.size}{'*' * parameter.is_pointer}"
        self._require(given == wanted, f"an arg of type {given} for {wanted}")
        is_readable = parameter.is_view or array.flags.c_contiguous
        self._require(is_readable, "an array that is not contiguous")
        self._require(is_pointer or array.size == 1, "a host array")
        return np.array(array.ctypes.data, np.uintp) if is_pointer else array

    def _require(self, condition, fault):
        if not condition:
            raise KernelFaultError(f"{self._name}: {fault}")
