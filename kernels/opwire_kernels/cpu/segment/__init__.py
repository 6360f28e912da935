"""The CPU's folds, for segment and scatter ops, and the gradients of a segment product."""

from opwire_kernels.cpu.segment.fold import run_fold
from opwire_kernels.cpu.segment.gradient import unsorted_segment_prod_bp, unsorted_segment_prod_hvp

__all__ = ["run_fold", "unsorted_segment_prod_bp", "unsorted_segment_prod_hvp"]
