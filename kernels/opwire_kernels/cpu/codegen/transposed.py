"""Transposes a kernel's small inputs, so that each lane can reduce a short row of its own.

Distances from many points to a few centres are the usual case. Combining the lanes of each short
row would take longer than computing its terms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from opwire_kernels.codegen.program import Domain, ScalarProgram
from opwire_kernels.table import Array

_MAX_ROW, _MIN_COLUMNS = 128, 16
# An input is worth copying if it stays in the cache, and each element is read this many times.
_MAX_ELEMENTS, _MIN_READS = 1 << 16, 32


@dataclass(frozen=True)
class Transposed:
    launch: Any
    domain: Domain
    axis: int
    """The last that is not reduced. The copies are contiguous along it."""
    copied: list[int]
    scratch_bytes: int

    @classmethod
    def if_quicker(cls, launch: Any, program: ScalarProgram, domain: Domain) -> Self | None:
        axis = len(domain.shape) - len(domain.reduced) - 1
        if not domain.reduced or axis < 0 or domain.reduced[0] != axis + 1:
            return None
        if domain.row_length > _MAX_ROW or domain.shape[axis] < _MIN_COLUMNS:
            return None
        if any(map(domain.varies_in_rows, domain.outputs)):
            return None
        inputs = enumerate(domain.inputs)
        sizes = {k: math.prod(x) for k, x in inputs if x[axis] > 1 and domain.varies_in_rows(x)}
        if not sizes or max(sizes.values()) > min(_MAX_ELEMENTS, domain.size // _MIN_READS):
            return None
        copies = sum([size * program.inputs[k].itemsize for k, size in sizes.items()])
        return cls(launch, domain, axis, list(sizes), launch.scratch_bytes + copies)

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> Any:
        inputs = list(inputs)
        for k in self.copied:
            swapped = inputs[k].reshape(self.domain.inputs[k]).swapaxes(self.axis, -1)
            inputs[k] = np.ascontiguousarray(swapped).swapaxes(self.axis, -1)
        return self.launch(inputs, outputs)
