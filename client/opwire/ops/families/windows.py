"""Convolution and pooling over any number of axes. ND4J has only an op for each number."""

from functools import partial
from itertools import islice

from opwire.composites.patches import unfold, unfold_bp
from opwire.core.errors import mismatch
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, declare
from opwire.primitives import convolution, pooling


def _read_counted(convention: Convention, lists: Lists, count: int) -> Fields:
    """In iArgs, each arg that is a list comes after its length."""
    attrs, given = convention.definition.signature.attrs, lists.get(I_ARGS, ())
    fields, entries = convention.read_regular({**lists, I_ARGS: ()}), iter(given)
    for name, entry in zip(convention.lists[I_ARGS], entries, strict=False):
        if attrs[name].holds is tuple:
            if type(entry) is not int or not 0 <= entry < len(given):
                raise mismatch(f"the length of {name}", entry).within("i_args")
            entry = list(islice(entries, entry))
        fields[name] = entry
    return fields


def _write_counted(convention: Convention, args: Fields) -> Lists:
    attrs = convention.definition.signature.attrs
    lists = {name: args[name] for name in attrs if attrs[name].holds is tuple}
    counted = {name: (len(entries), *entries) for name, entries in lists.items()}
    return convention.write_regular(args | counted)


declare_counted = partial(declare, read_lists=_read_counted, write_lists=_write_counted)

declare_counted("Convolution", convolution.convolution)
declare_counted("ConvolutionTranspose", convolution.convolution_transpose)
declare_counted("ConvolutionInputBp", convolution.convolution_input_bp)
declare_counted("ConvolutionWeightsBp", convolution.convolution_weights_bp)
declare_counted("WindowMax", pooling.window_max)
declare_counted("WindowArgmax", pooling.window_argmax)
declare_counted("WindowMean", pooling.window_mean)
declare_counted("WindowMeanBp", pooling.window_mean_bp)
declare_counted("Unfold", unfold)
declare_counted("UnfoldBp", unfold_bp)
