"""The circular and hyperbolic functions, and their inverses."""

from opwire.primitives.scalar import float_unary, scalar_op

sin = scalar_op("sin", float_unary, "The sine.", lambda g, out, x: g * cos(x))
cos = scalar_op("cos", float_unary, "The cosine.", lambda g, out, x: -g * sin(x))
tan = scalar_op("tan", float_unary, "The tangent.", lambda g, out, x: g * (1 + out**2))
