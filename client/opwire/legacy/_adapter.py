# mypy: ignore-errors
# ruff: noqa
"""Temporary: runs an old-style class's methods as the rules of a definition."""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, get_type_hints

import numpy as np

from opwire.autodiff.backward import Grads, as_gradient_of, backward
from opwire.autodiff.masked import MaskedGradient
from opwire.core.dtypes import as_dtype
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Opaque, Spec, spec_of
from opwire.ir import params
from opwire.ir.attr import Mark
from opwire.ir.definition import composite, primitive
from opwire.ir.node import Value
from opwire.ir.opdef import KernelCall
from opwire.ir.registry import DEFINITIONS
from opwire.ir.definition import by_name
from opwire.ir.rules import agree_loosely, broadcast, check_broadcasts
from opwire.ir.signature import SHAPE_ONLY, Role, field_of
from opwire.legacy._fields import AlsoNamed, AlsoTensor, ArgList, Arity, NamedOnly, ShapeOnly
from opwire.ops.api import registry
from opwire.ops.api.declare import declare
from opwire.ops.api.op_type import OpType

Results = Any
CLASSES = {}
_OF_ONE_NAME = {"aliases", "shared_name", "tensorflow_names", "onnx_names", "op_num", "op_type"}


class _Ops:
    def __getattr__(self, name):
        return next(c for c in CLASSES.values() if c.__name__ == name)


ops = _Ops()


class _Signature:
    def __init__(self, cls):
        self.convention = registry.lookup(cls.op_name).convention
        self.args = {n: _Arg(self.convention.list_of(n)) for n in DEFINITIONS[cls.op_name].signature.attrs}


@dataclasses.dataclass
class _Arg:
    arg_list: Any


signature_of = _Signature


class Op:
    op_num = shared_name = None
    op_type = OpType.CUSTOM
    aliases = tensorflow_names = onnx_names = ()
    differs = ""
    on_host = is_expansion = is_pointwise = is_linear = keeps_wide_integers = False

    def __init_subclass__(cls, name=None):
        if inspect.get_annotations(cls) or len(cls.__bases__) > 1:
            cls.__doc__ = cls.__doc__ or cls.__name__
            dataclasses.dataclass(init=False, eq=False, repr=False)(cls)
        if name is not None:
            if not hasattr(cls, "op_name"):
                cls.kernel_name = name
            for attribute in _OF_ONE_NAME - vars(cls).keys() if hasattr(cls, "op_name") else ():
                setattr(cls, attribute, getattr(Op, attribute))
            cls.op_name = name
            CLASSES[name] = cls

    def __new__(cls, *args, **named):
        return registry.lookup(cls.op_name)(*args, **named)

    @classmethod
    def bare(cls, fields, results=None):
        self = object.__new__(cls)
        self.__dict__.update(fields)
        if results is not None:
            self.results = results if type(results) is tuple else (results,)
            self.specs = tuple(y.spec for y in self.results)
        return self

    def __post_init__(self): ...

    @property
    def _signature(self):
        return DEFINITIONS[self.op_name].signature

    @property
    def operand_dtype(self):
        return self._signature.operand_dtype(self.keyed_inputs)

    @property
    def keyed_inputs(self):
        return self._signature.by_key(self.__dict__)

    @property
    def inputs(self):
        return tuple(self.keyed_inputs.values())

    @property
    def operands(self):
        return [t for k, t in self.keyed_inputs.items() if field_of(k) in self._signature.operands]

    @property
    def args(self):
        return {n: self.__dict__[n] for n in self._signature.attrs}

    @property
    def tensors(self):
        return self.keyed_inputs | {n: v for n, v in self.args.items() if isinstance(v, Opaque)}

    @property
    def result(self):
        return self.results[0]

    @property
    def num_outputs(self):
        return len(self.specs)

    def _written(self, which):
        return registry.lookup(self.op_name).convention.write_regular(self.args)[which]

    i_args = property(lambda self: [int(v) for v in self._written(ArgList.I_ARGS)])
    t_args = property(lambda self: self._written(ArgList.T_ARGS))

    @classmethod
    def read_lists(cls, lists):
        return registry.lookup(cls.op_name).convention.read_regular(lists)

    @classmethod
    def read_lists_beside(cls, count, lists):
        return cls.read_lists(lists)

    @classmethod
    def tensor_fields(cls, count, args):
        return registry.lookup(cls.op_name).convention.regular_fields(count)

    def largest(self):
        return None

    def kernel_args(self):
        return self.args

    def extent(self):
        return max([tensor.size for tensor in (*self.inputs, *(self.largest() or self.specs))])


class Expansion(Op):
    is_expansion = widens = True

    def expanded(self):
        return self.expand(*[getattr(self, name) for name in self._signature.inputs])

    def infer(self):
        built = self.expanded()
        return [y.spec for y in ([built] if isinstance(built, Value) else built)]


class Fused(Expansion):
    is_expansion = False


class Swapped(Expansion):
    widens = False

    def expand(self, x, y):
        broadcast(x=x, y=y)
        return self.unswapped(y, x, **self.args).results


class Backward(Expansion):
    constants = ()

    def expand(self, *_):
        own, theirs = self._signature, DEFINITIONS[self.forward.op_name].signature
        shared, seeds, wrt = {}, {}, []
        for key, value in self.keyed_inputs.items():
            if (name := field_of(key)) not in theirs.inputs:
                seeds[key] = value
                continue
            shared[key] = value
            wrt += [value] * (name in own.operands and name not in self.constants)
        args = {name: value for name, value in self.args.items() if name in theirs.attrs}
        outputs = self.forward(**theirs.by_field(shared.items()), **args).results
        if not seeds:
            return backward({outputs[0]: by_name("broadcast_as")(np.ones((), outputs[0].dtype), outputs[0])}, wrt)
        pairs = zip(outputs, seeds.items(), strict=False)
        return backward({output: fitted(*seed, output) for output, seed in pairs}, wrt)


def stretched(gradient, output):
    return as_gradient_of(output, gradient)


def fitted(name, gradient, output):
    given, shape = gradient.shape, output.shape
    if given != shape and None not in (*given, *shape) and agree_loosely(given, shape):
        return by_name("reshapeas")(gradient, output)
    if len(given) > len(shape) and set(given) == {1}:
        gradient = gradient.reshape(())
    check_broadcasts(name, gradient.shape, shape)
    return stretched(gradient, output)


def _define(cls):
    hints, parameters = get_type_hints(cls, include_extras=True), []
    lists, also_named, order, extras, inputs = {}, {}, [], [], []
    for field in dataclasses.fields(cls):
        name, hint, default = field.name, hints[field.name], field.default
        marks = {type(mark): mark for mark in getattr(hint, "__metadata__", ())}
        if Role in marks:
            hint = Annotated[(Value, marks[Role], *[SHAPE_ONLY] * (ShapeOnly in marks))]
            if marks.get(Arity) is Arity.OPTIONAL:
                hint = hint | None
                extras.append((marks.get(AlsoTensor, AlsoTensor(len(inputs))).position, name))
            else:
                hint = Sequence[hint] if Arity in marks else hint
                order.append(name)
            inputs.append(name)
        else:
            if ArgList in marks:
                lists.setdefault(marks[ArgList].value, []).append(name)
            if AlsoNamed in marks:
                also_named[name] = marks[AlsoNamed].name
            if AlsoTensor in marks:
                hint = Annotated[hint, Mark.DYNAMIC]
                extras.append((marks[AlsoTensor].position, name))
            if isinstance(default, str) and name in ("dtype", "data_type", "index_type"):
                default = as_dtype(default)
        kind = inspect.Parameter.KEYWORD_ONLY if field.kw_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
        default = inspect.Parameter.empty if default is dataclasses.MISSING else default
        parameters.append(inspect.Parameter(name, kind, default=default, annotation=hint))
    for position, name in sorted(extras):
        order.insert(position, name)

    def expansion(**fields):
        built = cls.bare(fields).expanded()
        return built

    def rule(**fields):
        self = cls.bare(fields)
        specs = self.infer()
        self.specs = (specs,) if isinstance(specs, Spec) else tuple(specs)
        call = KernelCall(self.specs, at_most=self.largest() or ())
        if len(self.tensors) == len(self.inputs) and all(None not in x.shape for x in self.inputs):
            call.attrs, call.extent = self.kernel_args(), self.extent()
        return call

    function = expansion if cls.is_expansion else rule
    function.__signature__ = inspect.Signature(sorted(parameters, key=lambda p: p.kind))
    traits = dict(
        name=cls.op_name, kernel=cls.kernel_name, doc=inspect.getdoc(cls), example=cls.example,
        on_host=cls.on_host, exact_integers=4 if cls.op_name == "dot" else 8 * cls.keeps_wide_integers,
        sized_by_values=cls.largest is not Op.largest,
    )
    if cls.is_expansion:
        definition = composite(function, widens=cls.widens, **traits)
    else:
        definition = primitive(function, widens=False, pointwise=cls.is_pointwise, elementwise=cls.kernel_name in ELEMENTWISE, linear=cls.is_linear, **traits)
        for method, kind in ("vjp", "vjp"), ("masked_vjp", "masked"), ("scalar_vjp", "attrs"):
            if hasattr(cls, method):
                def adapted(g, out, *tensors, _method=method, **attrs):
                    self = cls.bare(dict(zip(inputs, tensors)) | attrs, out)
                    return getattr(self, _method)(*(g if type(g) is tuple else [g]))
                definition.rules[kind] = adapted
        if issubclass(cls, Fused) and "vjp" not in definition.rules:
            def formula(**fields):
                self = cls.bare(fields)
                if self.operand_dtype.itemsize == 2:
                    fields |= self._signature.by_field((k, v.astype("float32")) for k, v in self.keyed_inputs.items() if field_of(k) in self._signature.operands)
                return expansion(**fields)
            definition.rules["formula"] = formula
    definition.legacy = cls.__module__.rpartition(".")[2]

    def prepare(fields):
        self = object.__new__(cls)
        self.__dict__ = fields
        self.__post_init__()

    def write_lists(convention, args):
        self, regular = cls.bare(args), convention.write_regular(args)
        return regular | {ArgList.I_ARGS: self.i_args, ArgList.T_ARGS: self.t_args}

    declare(
        cls.__name__, definition, cls.op_type, cls.op_num, aliases=" ".join(cls.aliases),
        shared_name=cls.shared_name, tensorflow=" ".join(cls.tensorflow_names),
        onnx=" ".join(cls.onnx_names), differs=cls.differs, family=cls.__module__,
        tensors=" ".join(order), also_named=also_named, write_lists=write_lists,
        read_lists=lambda convention, lists, count: cls.read_lists_beside(count, lists),
        tensor_fields=lambda convention, count, args: cls.tensor_fields(count, args),
        prepare=prepare if cls.__post_init__ is not Op.__post_init__ else None,
        **{which: " ".join(names) for which, names in lists.items()},
    )


def define_all():
    for name, cls in CLASSES.items():
        if name not in DEFINITIONS:
            _define(cls)
ELEMENTWISE = ['Pow', 'Reciprocal', 'RelativeError', '_geluderivative', '_mishderivative', '_precise_geluderivative', '_swishderivative', 'abs', 'acos', 'acosh', 'add', 'add_scalar', 'affine_map', 'amax_pairwise', 'amin_pairwise', 'asin', 'asin_bp', 'asinh', 'atan', 'atan_bp', 'atanh', 'atanh_bp', 'beta_density', 'betainc', 'betainc_derivative', 'bitwise_and', 'bitwise_or', 'bitwise_xor', 'boolean_and', 'boolean_not', 'boolean_or', 'boolean_xor', 'cast', 'ceil', 'clipbyvalue', 'cos', 'cosh', 'cube', 'cyclic_rshift_bits', 'cyclic_shift_bits', 'digamma', 'divide', 'divide_no_nan', 'elu', 'elu_bp', 'equals', 'erf', 'erfc', 'exp', 'exp_bp', 'expm1', 'floor', 'floordiv', 'floormod', 'fma', 'fmod', 'gamma_density', 'gelu', 'greater', 'greater_equal', 'hard_sigmoid', 'hardsigmoid_bp', 'hardtanh', 'hardtanh_bp', 'igamma', 'igamma_derivative', 'igammac', 'integer_distance', 'isfinite', 'isinf', 'isnan', 'leakyrelu', 'less', 'less_equal', 'lgamma', 'log', 'log1p', 'logsigmoid', 'lrelu_bp', 'match_condition_transform', 'maximum', 'mergeadd', 'mergeavg', 'minimum', 'mish', 'multiply', 'neg', 'not_equals', 'polygamma', 'power_product', 'precise_gelu', 'rational_tanh', 'rationaltanh_bp', 'rectified_tanh', 'rectifiedtanh_bp', 'relu', 'relu6', 'relu6_bp', 'relu_bp', 'remainder', 'reversedivide', 'reversemod', 'rint', 'round', 'rshift_bits', 'rsqrt', 'rsub_scalar', 'select', 'selu', 'selu_bp', 'shift_bits', 'sigmoid', 'sigmoid_bp', 'sign', 'sin', 'sinh', 'softplus', 'softplus_bp', 'softsign', 'softsign_bp', 'sqrt', 'sqrt_fma', 'square', 'squaredsubtract', 'sub_scalar', 'subtract', 'swish', 'tan', 'tanh', 'tanh_bp', 'tf_atan2', 'thresholdedrelu', 'thresholdedrelu_bp', 'truncatediv', 'weigh', 'zeta', 'zeta_derivative']
