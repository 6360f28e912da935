"""Reverse-mode differentiation, as one pass over the IR."""
