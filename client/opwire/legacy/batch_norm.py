# mypy: ignore-errors
# ruff: noqa
"""Normalization by statistics of a batch."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from opwire.legacy._adapter import ops
from opwire.core.errors import InvalidArgumentError
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    ABSENT,
    AlsoNamed,
    Axes,
    Codes,
    Flag,
    Floats,
    IArg,
    Maybe,
    OptionalNumber,
    Role,
    TArg,
)
from opwire.legacy._adapter import Op
from opwire.ir.rules import check_ndim, match_shape
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.layer import channel_axis, per_channel
from opwire.legacy.normalization import padded, statistics_of
from opwire.legacy.reduce import reduced_axes, reduced_count
from opwire.legacy.scaling import affine, product
from opwire.legacy.shape import matched

_LEAST_FUSED_EPSILON = 1.001e-5


class Batchwise(Op):
    x: Floats
    mean: Floats
    variance: Floats
    _: KW_ONLY
    apply_gamma: Annotated[IArg[Flag | None], AlsoNamed("apply_scale")] = None
    apply_beta: Annotated[IArg[Flag | None], AlsoNamed("apply_offset")] = None
    axis: IArg[Axes] = ()
    epsilon: TArg[OptionalNumber] = 1e-5

    def __post_init__(self) -> None:
        for name in ("gamma", "beta"):
            if getattr(self, f"apply_{name}") is None:
                self.__dict__[f"apply_{name}"] = getattr(self, name) is not None
        super().__post_init__()

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        """beta may come without gamma."""
        fields = list(super().tensor_fields(count, args))
        if "beta" not in fields and args.get("apply_gamma") in (False,):
            return ["beta" if field == "gamma" else field for field in fields]
        return fields

    def _axes(self) -> tuple[int, ...]:
        check_ndim("x", self.x, 1)
        return reduced_axes(self.axis or (-1,), self.x.shape) or ()

    def _parameters(self) -> list[Any]:
        """The mean, variance, gamma and beta, or None, shaped to broadcast against x."""
        for name in ("gamma", "beta"):
            if (flag := self.args[f"apply_{name}"]) != (getattr(self, name) is not None):
                got = "none" if flag else "a tensor"
                raise InvalidArgumentError(f"{name}: apply_{name} is {flag}, but got {got}")
        return [self._spread(name) for name in ("mean", "variance", "gamma", "beta")]

    def _deviation(self, variance: Variable) -> Variable:
        """The root of variance + epsilon. Only a large epsilon can make that sum overflow."""
        if self.epsilon <= 1:
            return ops.Sqrt(variance + self.epsilon).result
        root = math.sqrt(self.epsilon)
        return ops.SqrtFma(root, root, variance).result

    def _spread(self, name: str) -> Variable | None:
        (x, *_), axes = self.operands, self._axes()
        parameter: Variable | None = getattr(self, name)
        if parameter is None:
            return None
        if parameter.ndim == len(axes) == 1:
            return per_channel(name, parameter, x, axes[0])
        shape = tuple([size if axis in axes else 1 for axis, size in enumerate(x.shape)])
        match_shape(name, parameter, shape, "x along the axes")
        return parameter


class BatchNorm(Batchwise, Expansion, name="batchnorm"):
    """gamma (x - mean) / sqrt(variance + epsilon) + beta, where gamma and beta are optional.

    The parameters vary along the axes, by default the last. Each is a vector for one axis, or has
    the shape of x with a size of 1 along the other axes.
    """

    gamma: Annotated[Maybe, Role.FLOATS] = ABSENT
    beta: Annotated[Maybe, Role.FLOATS] = ABSENT

    onnx_names = ("BatchNormalization",)
    example = {"tensors": [[[1, 2], [3, 6]], [2, 4], [1, 4]]}

    def expand(self, x: Variable, *_: Variable | None) -> Variable:
        mean, variance, gamma, beta = self._parameters()
        return affine(
            x,
            origin=mean,
            gain=1 if gamma is None else gamma,
            divisor=self._deviation(variance),
            offset=-0.0 if beta is None else beta,
        )


class BatchNormDerivative(Batchwise, Expansion, name="batchnorm_bp"):
    """Gradients of BatchNorm in training, when the mean and variance are those of x.

    What passes through those two goes into the gradient of x, and their own are 0. In a graph,
    BatchNorm's gradients take its inputs to be independent, as any op's do.
    """

    gamma: Annotated[Maybe, Role.FLOATS]
    beta: Annotated[Maybe, Role.FLOATS]
    gradient: Floats

    example = {"tensors": [[[1], [2], [6]], [3], [4.67], [[1], [0], [0]]]}

    def expand(self, x: Variable, *inputs: Variable) -> Results:
        mean, variance, gamma, _ = self._parameters()
        g = matched("gradient", inputs[-1], x, "x")
        deviation = self._deviation(variance)
        standard = affine(x, origin=mean, divisor=deviation)
        others = [axis for axis in range(x.ndim) if axis not in self._axes()]
        count = reduced_count(x, ()) / reduced_count(mean, ())

        def total_and_mean(terms: Variable) -> tuple[Variable, Variable]:
            if not others:
                return terms, terms
            value, scale = ops.ScaledSum(terms, axis=others, keep_dims=True).results
            return value * scale, value / count * scale

        by_beta, mean_g = total_and_mean(g)
        by_gamma, correlation = total_and_mean(g * standard)
        by_variance = (standard - total_and_mean(standard)[1]) * correlation
        gains = [] if gamma is None else [gamma]
        dx = product(g - mean_g - by_variance, *gains, over=[deviation])
        zeros = [ops.ZerosLike(statistic).result for statistic in (self.mean, self.variance)]
        learned = [
            ops.Reshapeas(gradient, parameter).result
            for gradient, parameter in [(by_gamma, self.gamma), (by_beta, self.beta)]
            if parameter is not None
        ]
        return [dx, *zeros, *learned]


class FusedBatchNorm(Expansion, name="fused_batch_norm"):
    """BatchNorm over the channels, and then the batch's mean and unbiased variance.

    In training it normalizes by the batch's own statistics. Otherwise it needs a mean and a
    variance, and gives zeros for the batch's. As in ND4J, `epsilon` is raised to 1.001e-5.
    """

    x: Floats
    scale: Floats
    offset: Floats
    mean: Annotated[Maybe, Role.FLOATS] = ABSENT
    variance: Annotated[Maybe, Role.FLOATS] = ABSENT
    _: KW_ONLY
    data_format: Annotated[IArg[Literal["nchw", "nhwc"]], Codes((1, 0))] = "nhwc"
    is_training: IArg[Flag] = True
    epsilon: TArg[OptionalNumber] = 1e-3

    tensorflow_names = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
    example = {"tensors": [[[[[1, 2], [3, 6]]]], [1, 1], [0, 10]]}

    def expand(
        self, x: Variable, scale: Variable, offset: Variable, *statistics: Variable | None
    ) -> Results:
        check_ndim("x", x, 2)
        channels = channel_axis(x, self.data_format == "nchw")
        gamma, beta = (
            per_channel(name, vector, x, channels)
            for name, vector in [("scale", scale), ("offset", offset)]
        )
        epsilon = max(self.epsilon, _LEAST_FUSED_EPSILON)
        if not self.is_training:
            mean, variance = statistics
            if mean is None or variance is None:
                raise InvalidArgumentError("mean and variance: expected both outside training")
            y = BatchNorm(x, mean, variance, scale, offset, axis=channels, epsilon=epsilon).result
            return [y, *[ops.ZerosLike(scale).result] * 2]
        others = tuple([axis for axis in range(x.ndim) if axis != channels])
        mean, centered, deviation, unit = statistics_of(x, others)
        y = affine(centered, gain=gamma, divisor=padded(deviation, unit, epsilon), offset=beta)
        count = reduced_count(x, others)
        unbiased = (deviation * unit) ** 2 * (count / ops.Maximum(count - 1, 1).result)
        return [y, mean.reshape(-1), unbiased.reshape(-1)]
