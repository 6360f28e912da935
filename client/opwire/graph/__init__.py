"""Graphs of ops: building them, differentiating them, and writing them down."""
