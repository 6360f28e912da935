"""The intermediate representation (IR): one node type, which every front end lowers to.

The names here are those with which ops are defined, along with `params` and `rules`.
"""

from opwire.core.spec import Shape, Spec, spec_of
from opwire.ir.definition import COMPLEX, Definition, by_name, composite, elementwise, primitive
from opwire.ir.node import Value, constant
from opwire.ir.opdef import KernelCall

__all__ = ["Definition", "KernelCall", "Shape", "Spec", "Value", "constant", "spec_of"]
__all__ += ["COMPLEX", "by_name", "composite", "elementwise", "primitive"]
