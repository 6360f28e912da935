"""Elementwise maths and reductions as a scalar program, from which each backend makes a kernel."""
