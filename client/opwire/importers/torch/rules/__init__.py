"""The rules for PyTorch's ops. PyTorch decomposes most other ops into these."""

from opwire.importers.torch.rules import (  # noqa: F401 - Importing them registers their rules.
    convolution,
    elementwise,
    indexing,
    layers,
    numbers,
    random,
    recurrent,
    reduction,
    shape,
)
from opwire.importers.torch.rules.table import Rule as Rule
from opwire.importers.torch.rules.table import find_rule as find_rule
