"""Elementwise maths as a scalar program, from which each backend makes one kernel."""
