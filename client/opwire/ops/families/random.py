"""Random numbers, and dropout. With no `seed`, each run draws afresh."""

from functools import partial
from typing import Any

from opwire.composites import distributions, dropout
from opwire.core.dtypes import FLOAT32, INT64
from opwire.core.errors import mismatch
from opwire.ir import Definition, Spec, Value, composite, constant
from opwire.ir.params import Count, DTypeName, Dynamic, Int, Scalar
from opwire.ops.api import D_ARGS, I_ARGS, Convention, Fields, Lists, OpType, declare
from opwire.ops.api.convention import form_for
from opwire.ops.api.gradients import gradient_op
from opwire.primitives import creation, random

_DATA_TYPE = {"dtype": "data_type"}


@composite(example={"args": {"seed": 7}, "tensors": []})
def set_seed(seed: Dynamic[Int]) -> Value:
    """The seed as a tensor, to give to random ops."""
    return seed.reshape(()).astype(INT64) if isinstance(seed, Value) else constant(seed, INT64)


@composite(example={"args": {"start": 0, "stop": 1, "length": 5}, "tensors": []})
def linspace_random(
    start: Dynamic[Scalar],
    stop: Dynamic[Scalar],
    length: Dynamic[Count],
    *,
    step: Scalar = 0,
    dtype: DTypeName = FLOAT32,
) -> Value | Spec:
    """Linspace, or with a `step`, that many numbers from start on. Nothing in it is random."""
    if not step:
        return creation.linspace(start, stop, length, dtype=dtype)
    return (creation.arange(0, length, dtype="float64") * step + start).astype(dtype)


def _read_dtype(convention: Convention, lists: Lists, count: int) -> Fields:
    """The dtype may be in dArgs, where ND4J has it in iArgs."""
    codes = lists.get(D_ARGS)
    return convention.read_regular(lists) | ({"dtype": codes[0]} if codes else {})


def _read_shape(convention: Convention, lists: Lists, count: int) -> Fields:
    """With no tensor for it, the shape is what is left of iArgs, even if that is nothing."""
    signature = convention.definition.signature
    has_tensor = count > len(signature.inputs.keys() - signature.optional)
    is_listed = I_ARGS in lists and "shape" in signature.attrs and not has_tensor
    return ({"shape": ()} if is_listed else {}) | convention.read_regular(lists)


def _legacy(class_name: str, definition: Definition, op_num: int, **others: Any) -> None:
    """In ND4J these fill their output array. Here its shape is an arg, or the first tensor."""
    others |= {"family": __name__, "unlisted": "seed", "read_lists": _read_shape}
    declare(class_name, definition, OpType.RANDOM, op_num, **others)


def _renamed(definition: Definition, name: str, class_name: str) -> Definition:
    return definition.renamed(name, f"{class_name}, as one of ND4J's legacy ops.")


def _needs_its_seed(fields: Fields) -> None:
    if fields["seed"] is None:
        raise mismatch("the seed that the forward op was given", None).within("seed")


def _parameters(convention: Convention, count: int, args: Fields) -> list[str]:
    """The shape comes first, unless the args have it."""
    names = [*["shape"] * ("shape" not in args), *convention.definition.signature.inputs]
    least = len(names) - len(convention.definition.signature.optional)
    return [*form_for(count, *[tuple(names[:n]) for n in range(least, len(names) + 1)])]


_normal: dict[str, Any] = {"also_named": _DATA_TYPE | {"stddev": "stdev"}}
_normal |= {"tensors": "shape means", "tensor_fields": _parameters}
_chance: dict[str, Any] = {"also_named": _DATA_TYPE | {"p": "prob"}}
_chance |= {"tensors": "shape probabilities", "tensor_fields": _parameters}
_custom = partial(declare, family=__name__, unlisted="shape")

declare(
    "GetSeed",
    random.get_seed,
    differs="There is no global generator, so it gives a new seed for each run.",
)
declare(
    "SetSeed", set_seed, differs="There is no global generator to set. Pass its result as `seed`."
)
_custom(
    "DistributionUniform",
    distributions.randomuniform,
    differs="`max` is 1 by default, where ND4J takes the dtype's largest number.",
    i_args="dtype seed",
    also_named=_DATA_TYPE,
    read_lists=_read_dtype,
)
_custom("RandomStandardNormal", distributions.random_normal, **_normal)
_custom(
    "RandomNormal",
    distributions.random_normal.renamed("randomnormal", "RandomStandardNormal, by another name."),
    **_normal,
)
_custom("RandomBernoulli", distributions.random_bernoulli, **_chance)
_custom("RandomExponential", distributions.random_exponential, also_named={"rate": "lambda"})
_custom(
    "RandomGamma", distributions.random_gamma, tensors="shape alpha beta", tensor_fields=_parameters
)
_custom(
    "RandomPoisson",
    distributions.random_poisson,
    tensors="shape rate",
    tensor_fields=_parameters,
)
declare(
    "RandomMultinomial",
    distributions.random_multinomial,
    differs="`batch_axis` is 0 by default, where ND4J takes 1.",
    i_args="batch_axis dtype seed",
    unlisted="num_samples",
    also_named={"batch_axis": "dim_c"},
    read_lists=_read_dtype,
)
declare("RandomShuffle", dropout.random_shuffle)
_custom(
    "RandomCrop",
    dropout.random_crop,
    differs="It crops every axis at random, as TensorFlow does, where ND4J crops only the last.",
)

_legacy(
    "UniformDistribution",
    _renamed(distributions.randomuniform, "distribution_uniform", "DistributionUniform"),
    0,
    also_named={"min": "from", "max": "to", **_DATA_TYPE},
)
_legacy(
    "GaussianDistribution",
    _renamed(distributions.random_normal, "distribution_gaussian", "RandomNormal"),
    6,
    **_normal,
)
_legacy(
    "BernoulliDistribution",
    _renamed(distributions.random_bernoulli, "distribution_bernoulli", "RandomBernoulli"),
    7,
    **_chance,
)
_legacy("BinomialDistribution", distributions.distribution_binomial, 8, i_args="trials", **_chance)
_legacy(
    "BinomialDistributionEx", distributions.distribution_binomial_ex, 9, i_args="trials", **_chance
)
_legacy("LogNormalDistribution", distributions.distribution_lognormal, 10, **_normal)
_legacy("TruncatedNormalDistribution", distributions.distribution_truncated, 11, **_normal)
_legacy("Choice", distributions.choice, 5, differs="The probabilities need not add up to 1.")
_legacy("ProbablisticMerge", dropout.probabilistic_merge, 3, also_named={"p": "probability"})
declare(
    "LinspaceRandom",
    linspace_random,
    OpType.RANDOM,
    4,
    shared_name="Linspace",
    also_named={"start": "from", "stop": "to", **_DATA_TYPE},
)

_dropout: dict[str, Any] = {
    "unlisted": "noise_shape",
    "also_named": {"noise_shape": "reduce_shape"},
}
_alpha = _dropout | {"t_args": "p alpha beta alpha_prime"}
declare(
    "DropOut",
    dropout.dropout,
    OpType.RANDOM,
    1,
    differs="It divides by p, as the C++ op does and the Java class does not. With `noise_shape`, "
    "ND4J adds 1 to the mask.",
    **_dropout,
)
declare(
    "DropOutInverted",
    _renamed(dropout.dropout, "dropout_inverted", "DropOut"),
    OpType.RANDOM,
    2,
    **_dropout,
)
declare("AlphaDropOut", dropout.alpha_dropout, OpType.RANDOM, 12, **_alpha)
for _name, _forward, _convention, _differs in [
    ("DropOut", dropout.dropout, _dropout, "ND4J gives 0 where x is 0, and everywhere if p is 1."),
    ("AlphaDropOut", dropout.alpha_dropout, _alpha, "ND4J multiplies it by the op's output."),
]:
    _example = dict(_forward.example or {})
    _example["tensors"] = _example["tensors"] * 2
    declare(
        f"{_name}Bp",
        gradient_op(
            _forward, "x gradient", f"Gradient of {_name} with the same seed.", example=_example
        ),
        differs=f"It is the gradient. {_differs}",
        prepare=_needs_its_seed,
        **_convention,
    )
