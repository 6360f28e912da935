"""The kernels: functions on arrays. Numba and CuPy are imported only with their backend."""
