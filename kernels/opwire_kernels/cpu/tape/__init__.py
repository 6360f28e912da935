"""Runs a loop with a small body as native code, where Python's cost for each op would dominate.

A tape lists one step's calls of generated kernels, with each operand as an offset into a region of
memory. One driver replays any tape, and between steps it only has to move the regions.
"""
