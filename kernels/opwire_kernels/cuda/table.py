"""The GPU's tuned kernels, by op name."""

from opwire_kernels.table import KernelTable

# Declared scratch assumes contiguous inputs, as uploads are. Any other input costs one more copy.
kernel = KernelTable()
