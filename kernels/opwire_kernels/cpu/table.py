"""The CPU's tuned kernels, by op name."""

from opwire_kernels.table import KernelTable

kernel = KernelTable()
