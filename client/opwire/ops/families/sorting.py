"""Ops that pick elements by their place in sorted order."""

from opwire.composites.sorting import percentile
from opwire.ops.api import declare
from opwire.primitives.sorting import bottom_k, in_top_k, nth_element, top_k

_NAN_WINS = "A row that holds NaN gives NaN; ND4J's answer depends on where the NaN is."

declare(
    "TopK",
    top_k,
    tensorflow="TopKV2",
    onnx="TopK",
    differs="Equal values each count, and keep their own indices; ND4J skips or repeats some.",
    also_named={"sorted": "need_sort"},
)
declare("BottomK", bottom_k, also_named={"sorted": "need_sort"})
declare(
    "InTopK",
    in_top_k,
    tensorflow="InTopK InTopKV2",
    differs="As in TensorFlow, all of a tie for the last place are in, so that the classes' order "
    "does not matter; and a target that is no class is an error.",
)
# ND4J has n only as a tensor, so in the list it follows `reverse`.
declare("NthElement", nth_element, tensorflow="NthElement", differs=_NAN_WINS, i_args="reverse n")
declare("Percentile", percentile, differs=_NAN_WINS, t_args="q interpolation keep_dims")
