"""Reductions over rows that share an id, and their gradients."""

from pydantic.alias_generators import to_pascal

from opwire.composites import segment as formulas
from opwire.ir import Definition, Value, composite
from opwire.ir.params import Floats, Indices
from opwire.ir.rules import check_ndim
from opwire.ops.api import declare
from opwire.primitives import segment
from opwire.primitives.indexing import row_count

_NEVER_DIVIDES = "ND4J divides the product by each element, which gives NaN at zeros."
_EXACT_TIES = "ND4J also credits elements that come within about 1e-5 of the extreme."
_EVERY_SEGMENT = "On a vector, ND4J never writes a first segment that has one element."


def _declare_sorted(
    forward: Definition, unsorted_bp: Definition, differs: str = "", in_bp: str = ""
) -> None:
    """An op on sorted ids, and its gradient. `in_bp` is how the gradient differs from ND4J's."""
    title = to_pascal(forward.name)

    @composite(
        name=f"{forward.name}_bp",
        doc=f"Gradient of {title} with respect to its data.",
        widens=False,
        example={"tensors": [[2, 3, 4], [0, 0, 2], [1, 1, 1]]},
    )
    def backward(data: Floats, segment_ids: Indices, gradient: Floats) -> Value:
        check_ndim("gradient", gradient, 1)
        count = row_count(gradient)  # So the ids need not be sorted here.
        segment.check_gradient(data, segment_ids, gradient, count)
        return unsorted_bp(data, segment_ids, gradient, count)

    declare(title, forward, tensorflow=title, differs=differs)
    declare(f"{title}Bp", backward, differs=in_bp)


declare("UnsortedSegmentSum", segment.unsorted_segment_sum, tensorflow="UnsortedSegmentSum")
declare("UnsortedSegmentProd", segment.unsorted_segment_prod, tensorflow="UnsortedSegmentProd")
declare("UnsortedSegmentProdBp", segment.unsorted_segment_prod_bp, differs=_NEVER_DIVIDES)
declare("UnsortedSegmentMax", segment.unsorted_segment_max, tensorflow="UnsortedSegmentMax")
declare("UnsortedSegmentMaxBp", segment.unsorted_segment_max_bp, differs=_EXACT_TIES)
declare("UnsortedSegmentMin", segment.unsorted_segment_min, tensorflow="UnsortedSegmentMin")
declare("UnsortedSegmentMinBp", segment.unsorted_segment_min_bp, differs=_EXACT_TIES)
_declare_sorted(formulas.segment_sum, segment.unsorted_segment_sum_bp)
_declare_sorted(formulas.segment_mean, segment.unsorted_segment_mean_bp)
_declare_sorted(
    formulas.segment_prod, segment.unsorted_segment_prod_bp, _EVERY_SEGMENT, _NEVER_DIVIDES
)
_declare_sorted(formulas.segment_max, segment.unsorted_segment_max_bp, _EVERY_SEGMENT, _EXACT_TIES)
_declare_sorted(formulas.segment_min, segment.unsorted_segment_min_bp, _EVERY_SEGMENT, _EXACT_TIES)
