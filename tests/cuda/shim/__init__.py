"""Runs CUDA source on the CPU, and refuses the launches that CuPy would let go wrong."""
