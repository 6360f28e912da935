from opwire_kernels.table import KernelTable

kernel = KernelTable()
