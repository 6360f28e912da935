from opwire_kernels.table import KernelTable

# Scratch figures take inputs to be contiguous, as uploads are. Any other costs one more copy.
kernel = KernelTable()
