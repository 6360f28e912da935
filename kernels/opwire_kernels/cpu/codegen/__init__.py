"""Compiles a scalar program into one vectorized loop, and runs it over arrays of any layout."""
