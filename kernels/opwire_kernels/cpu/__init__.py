"""CPU kernels. Each is serial and frees the GIL, and `threads` parallelizes it."""
