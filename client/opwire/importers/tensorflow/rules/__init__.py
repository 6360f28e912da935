"""The catalogue's `tensorflow_names`, and rules for where TensorFlow means something else."""

from opwire.importers.tensorflow.rules import (
    elementwise,
    indexing,
    layers,
    linalg,
    reduce,
    shape,
    special,
)
from opwire.importers.tensorflow.rules.table import RULES

HINTS = frozenset(
    {"grad_a", "grad_b", "grad_x", "grad_y", "message", "use_locking", "validate_indices"}
)
"""Attributes that change no value."""

SIZED_BY_VALUES = frozenset({"BroadcastGradientArgs", "ListDiff", "Unique", "Where"})
"""Of constants, only evaluating these tells their shapes, and later ranks may hang on those."""

__all__ = [
    "HINTS",
    "RULES",
    "SIZED_BY_VALUES",
    "elementwise",
    "indexing",
    "layers",
    "linalg",
    "reduce",
    "shape",
    "special",
]
