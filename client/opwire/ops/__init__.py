"""The ops, under ND4J's class names."""

from opwire.ops.beta import BetaDensity, BetaIncDerivative
from opwire.ops.broadcast import Pow, PowBp
from opwire.ops.scalar import ScalarReverseSubtraction
from opwire.ops.scan import CumSum, CumSumBp
from opwire.ops.segment import UnsortedSegmentProd, UnsortedSegmentProdBp
from opwire.ops.special import BetaInc

__all__ = [
    "BetaDensity",
    "BetaInc",
    "BetaIncDerivative",
    "CumSum",
    "CumSumBp",
    "Pow",
    "PowBp",
    "ScalarReverseSubtraction",
    "UnsortedSegmentProd",
    "UnsortedSegmentProdBp",
]
