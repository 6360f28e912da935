"""Numba kernels. Each is serial and releases the GIL, and `threads` spreads it over the cores."""
