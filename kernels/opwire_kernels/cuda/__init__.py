"""Kernels for NVIDIA cards, launched through CuPy. Importing this needs no CuPy."""
