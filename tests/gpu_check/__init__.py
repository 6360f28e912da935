"""`make gpu-check`: everything that needs a GPU, on a machine that may have no network.

This package imports only the standard library, so that it can report whatever else is missing.
"""
