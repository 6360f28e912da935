"""Arrays in, arrays out. Numba and CuPy are imported only when their backend is opened."""
