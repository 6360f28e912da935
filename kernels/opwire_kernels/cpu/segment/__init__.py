from opwire_kernels.cpu.segment.gradient import unsorted_segment_prod_bp
from opwire_kernels.cpu.segment.product import unsorted_segment_prod

__all__ = ["unsorted_segment_prod", "unsorted_segment_prod_bp"]
