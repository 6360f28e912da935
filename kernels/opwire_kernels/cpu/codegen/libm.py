"""Calls of the C library's mathematical functions."""

from opwire_kernels.cpu.codegen.control import loop
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.vector import FLOAT32, Vector, constant


def libm(name: str, *operands: Vector) -> Vector:
    """The function of this name, called on one lane at a time."""
    x, builder = operands[0], operands[0].builder
    if x.lanes == 1:
        name += "f" * (x.dtype == FLOAT32)
        types = ", ".join([x.type] * len(operands))
        builder.declarations[name] = f"declare {x.type} @{name}({types})"
        return x.assign(f"call {x.type} @{name}({', '.join(map(str, operands))})")
    size = x.dtype.itemsize
    slots = [Pointer.on_stack(builder, x.lanes * size) for _ in operands]
    for slot, operand in zip(slots, operands, strict=True):
        slot.store(operand)
    for at in loop(constant(builder, x.lanes * size), step=size):
        (slots[0] + at).store(libm(name, *[(slot + at).load(x.dtype) for slot in slots]))
    return slots[0].load(x.dtype, x.lanes)
