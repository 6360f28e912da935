# mypy: ignore-errors
# ruff: noqa
"""The linear parts of a neural network's layers."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from opwire.legacy._adapter import ops
from opwire.legacy._adapter import Backward, Expansion
from opwire.legacy._fields import AlsoNamed, BArg, Flag, Floats, IArg, Indices, Many, Role
from opwire.legacy._adapter import Fused
from opwire.legacy._adapter import Op
from opwire.ir.rules import check_ndim, match_shape
from opwire.ir.node import Value as Variable, constant


def channel_axis(x: Variable, channels_first: bool) -> int:
    """Channels that come first still follow the batch, if there is one."""
    check_ndim("x", x, 1)
    return min(1, x.ndim - 1) if channels_first else x.ndim - 1


def per_channel(name: str, vector: Variable, x: Variable, axis: int) -> Variable:
    """A vector with an entry for each place along an axis of x, shaped to broadcast against it."""
    match_shape(name, vector, (x.shape[axis],), "the channels")
    after = x.ndim - 1 - axis
    return vector.reshape(-1, *[1] * after) if after else vector


class Biased(Op):
    x: Floats
    bias: Floats
    _: KW_ONLY
    nchw: Annotated[BArg[Flag], AlsoNamed("is_nchw")] = False


class BiasAdd(Biased, Expansion, name="biasadd"):
    """x plus a bias for each channel. Channels are the last axis, or with `nchw` axis 1."""

    aliases = ("bias_add",)
    tensorflow_names = ("BiasAdd", "BiasAddV1")
    widens = False
    example = {"tensors": [[[1, 2], [3, 4]], [10, 20]]}

    def expand(self, x: Variable, bias: Variable) -> Variable:
        return x + per_channel("bias", bias, x, channel_axis(x, self.nchw))


class BiasAddGrad(Biased, Backward, name="biasadd_bp"):
    """Gradients of BiasAdd."""

    gradient: Floats

    forward = BiasAdd
    aliases = ("BiasAddGrad",)
    example = {"tensors": [[[1, 2], [3, 4]], [10, 20], [[1, 1], [2, 3]]]}


class Affine(Op):
    x: Floats
    weights: Floats
    bias: Floats
    _: KW_ONLY
    transpose_weights: Annotated[IArg[Flag], AlsoNamed("b_transpose")] = False


class XwPlusB(Affine, Fused, name="xw_plus_b"):
    """The matrix product of x and the weights, plus the bias. x may have any leading axes."""

    example = {"tensors": [[[1, 2]], [[1, 0, 1], [0, 1, 1]], [10, 20, 30]]}

    def expand(self, x: Variable, weights: Variable, bias: Variable) -> Variable:
        check_ndim("x", x, 1)
        expected = (None, x.shape[-1]) if self.transpose_weights else (x.shape[-1], None)
        match_shape("weights", weights, expected, "a matrix for the features of x")
        product = ops.Mmul(x, weights, transpose_y=self.transpose_weights).result
        return product + per_channel("bias", bias, product, product.ndim - 1)


class XwPlusBBp(Affine, Backward, name="xw_plus_b_bp"):
    """Gradients of XwPlusB."""

    gradient: Floats

    forward = XwPlusB
    example = {"tensors": [[[1, 2]], [[1], [3]], [10], [[2]]]}


class EmbeddingLookup(Expansion, name="embedding_lookup"):
    """The rows of a table that the indices name.

    As in ND4J, several tables are the rows of one, which the flattened indices name, and
    `partition_mode` has no effect.
    """

    tables: Annotated[Many, Role.VALUES]
    indices: Indices
    _: KW_ONLY
    partition_mode: IArg[Literal["mod", "div"]] = "mod"

    widens = False
    example = {"tensors": [[[1, 2], [3, 4], [5, 6]], [2, 0]]}

    def expand(self, tables: tuple[Variable, ...], indices: Variable) -> Variable:
        first, *others = tables
        if not others:
            check_ndim("tables", first, 1)
            return first[indices]
        for place, table in enumerate(others, 1):
            match_shape(f"tables[{place}]", table, first.shape, "the first")
        return ops.Stack(tables).result[indices.reshape(-1)]
