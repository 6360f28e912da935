"""The gamma, beta and zeta functions, and their derivatives."""

from opwire.ops.api import declare
from opwire.primitives import beta, gamma

declare("Lgamma", gamma.lgamma, tensorflow="Lgamma")
declare("Digamma", gamma.digamma, tensorflow="Digamma")
declare(
    "Polygamma",
    gamma.polygamma,
    aliases="PolyGamma polyGamma",
    tensorflow="Polygamma",
    differs="x may be negative too, since the function is defined there.",
)
declare("Zeta", gamma.zeta, aliases="Zeta", tensorflow="Zeta")
declare("Igamma", gamma.igamma, tensorflow="Igamma")
declare("Igammac", gamma.igammac, tensorflow="Igammac")
declare("IgammaDerivative", gamma.igamma_derivative, tensorflow="IgammaGradA")
declare(
    "BetaInc",
    beta.betainc,
    aliases="BetaInc betaInc",
    tensorflow="Betainc",
    differs="Inputs broadcast and values outside the domain give NaN, where ND4J refuses both. It "
    "answers for any a and b, where ND4J gives infinity if its fraction does not converge.",
)
declare("BetaIncComplement", beta.betaincc)
declare("BetaIncDerivative", beta.betainc_derivative)
declare("BetaDensity", beta.beta_density)
