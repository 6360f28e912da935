"""Proves that each row of a program's outputs follows from the same row of its feeds alone."""
