"""Ops that are written in terms of other ops, which gives them shapes, gradients and kernels."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

import opwire
from opwire import ops
from opwire.core.cache import LruCache
from opwire.core.dtypes import FLOAT32, is_float
from opwire.core.spec import spec_like
from opwire.declare.op import Op
from opwire.declare.rules import agree_loosely, broadcast, check_stretches
from opwire.declare.signature import field_of, signature_of
from opwire.graph import gradients
from opwire.graph.variable import Kind, Variable

Results: TypeAlias = Variable | Sequence[Variable]


class Trace(NamedTuple):
    """An expansion in a graph of its own, with a placeholder for each of the op's tensors."""

    placeholders: list[Variable]
    results: list[Variable]


_traces: LruCache[Trace] = LruCache(capacity=16_384)


class Expansion(Op):
    """It has no kernel. In a graph, the ops that `expand` builds take its place."""

    is_expansion = True
    widens: ClassVar[bool] = True
    """Half types compute in float32. An op that only moves or compares elements need not."""

    def expand(self, *inputs: Any, **_: Any) -> Results:
        """Check how the inputs and args fit together, and build the outputs from other ops.

        It is given the input fields in order, as variables, with the operands in one dtype. Any
        dimension may be None, and an arg that came as a tensor is a variable too.
        """
        raise NotImplementedError

    def infer(self) -> Any:  # So that it can stand in front of any family's base.
        return list(map(spec_like, self.trace().results))

    def trace(self) -> Trace:
        key = self.likeness()
        if (trace := _traces.get(key)) is None:
            graph = opwire.Graph()
            placeholders = {
                name: graph.declare(Kind.PLACEHOLDER, spec_like(tensor))
                for name, tensor in self.tensors.items()
            }
            trace = Trace([*placeholders.values()], self.with_tensors(placeholders).expanded())
            _traces.put(key, trace, size=graph.next_index)
        return trace

    def expanded(self) -> list[Variable]:
        """The outputs of an op on variables: each a new one, as a kernel's would be."""
        signature, dtype = signature_of(type(self)), self.operand_dtype
        is_widened = self.widens and is_float(dtype) and dtype.itemsize == 2
        working = FLOAT32 if is_widened else self.working_dtype
        given: dict[str, Any] = self.tensors
        taken = set(given.values())
        since = next(iter(taken)).graph.next_index
        for key, variable in given.items():
            if field_of(key) in signature.operands:
                given[key] = variable.astype(working)
        ready = self.with_tensors(given)
        built = ready.expand(*[getattr(ready, name) for name in signature.inputs])

        results: list[Variable] = []
        for result in [built] if isinstance(built, Variable) else built:
            result = result.astype(dtype) if result.dtype == working else result
            if result.op is None or result.index < since or result in taken:
                result = ops.Identity(result).result
            taken.add(result)
            results.append(result)
        return results


class Swapped(Expansion):
    """Another op, with its two operands the other way round."""

    unswapped: ClassVar[type[Op]]
    widens = False

    def expand(self, x: Variable, y: Variable) -> Results:
        broadcast(x=x, y=y)  # The other op's error would have their names the wrong way round.
        construct: Any = self.unswapped
        op: Op = construct(y, x, **self.args)
        return op.results


class Backward(Expansion):
    """The gradients of another op's inputs, by that op's own rule.

    Inputs and args that the forward op has too go to it, by name. Any other inputs are the
    gradients of its outputs, in order, and with none the first output's is all ones. There is an
    output for each of the forward op's operands, in its shape.
    """

    forward: ClassVar[type[Op]]
    constants: ClassVar[tuple[str, ...]] = ()
    """Operands that have no output."""

    def expand(self, *_: Any) -> Results:
        own, theirs = signature_of(type(self)), signature_of(self.forward)
        shared: dict[str, Any] = {}
        seeds: dict[str, Variable] = {}
        wrt = []
        variable: Any
        for key, variable in self.keyed_inputs.items():
            name = field_of(key)
            if name not in theirs.inputs:
                seeds[key] = variable
            elif name in own.operands and name not in self.constants:
                # A copy, so that the gradient is a partial one even if inputs depend on each other.
                wrt.append(shared.setdefault(key, ops.Identity(variable).result))
            else:
                shared[key] = variable
        args = {name: value for name, value in self.args.items() if name in theirs.args}
        outputs = self.forward(**theirs.by_field(shared.items()), **args).results
        if not seeds:
            return gradients.backward({outputs[0]: _ones_like(outputs[0])}, wrt)
        if len(seeds) > len(outputs):
            raise opwire.InvalidArgumentError(
                f"expected gradients for {len(outputs)} output(s), got {len(seeds)}"
            )
        pairs = zip(outputs, seeds.items(), strict=False)
        return gradients.backward({output: fitted(*seed, output) for output, seed in pairs}, wrt)


def fitted(name: str, gradient: Variable, output: Variable) -> Variable:
    """The gradient of one of the forward op's outputs, in that output's shape."""
    given, shape = gradient.shape, output.shape
    if given != shape and None not in (*given, *shape) and agree_loosely(given, shape):
        return ops.Reshapeas(gradient, output).result
    if len(given) > len(shape) and set(given) == {1}:
        gradient = gradient.reshape(())
    check_stretches(name, gradient.shape, shape)
    return gradients.stretched(gradient, output)


def _ones_like(variable: Variable) -> Variable:
    return ops.BroadcastAs(np.ones((), variable.dtype), variable).result
