"""The table of portable kernels. Calling it gives a decorator that registers one."""

from opwire_kernels.table import KernelTable

kernel = KernelTable()
