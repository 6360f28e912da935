from opwire_kernels.cpu.segment.fold import run_fold
from opwire_kernels.cpu.segment.gradient import unsorted_segment_prod_bp

__all__ = ["run_fold", "unsorted_segment_prod_bp"]
