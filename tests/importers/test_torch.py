"""What `from_torch` does with a module's weights, inputs and outputs, and what it refuses."""

from collections import namedtuple

import ml_dtypes
import numpy as np
import pytest
import torch
from torch import nn

import opwire
from opwire import InvalidArgumentError, UnsupportedModelError, ops

X = torch.tensor([[1.0, -2, 3], [4, 5, -6]])
Pair = namedtuple("Pair", "low high")


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def imported(function, x=X, **settings):
    return opwire.from_torch(Calling(function), (x,), **settings)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.unused = (nn.Linear(3, 3) for _ in range(3))
        self.second.weight, self.second.bias.requires_grad = self.first.weight, False
        self.register_buffer("scale", torch.full((3,), 2.0))
        self.register_buffer("calls", torch.zeros(()), persistent=False)
        self.shift = torch.ones(3)

    def forward(self, x):
        with torch.no_grad():
            self.calls += 1
        return (self.second(self.first(x)) * self.scale + self.shift).square().sum() * self.calls


def test_only_parameters_that_require_a_gradient_are_trained(portable):
    module = Stateful()
    before = opwire.to_torch(module.state_dict())
    with torch.no_grad():  # This is the caller's, so it stops no gradient.
        model = opwire.from_torch(module, (X,), trainable=True)
    assert model.state["second.weight"] is model.state["first.weight"]
    step = model.minimize("output", opwire.optim.SGD(1e-3))
    portable.run((), {"x": X}, step)
    assert portable.run(model["calls"]) == 1
    assert module.calls == 0

    module.load_state_dict(opwire.to_torch(model.state_dict()))
    changed = {name for name, x in module.state_dict().items() if not x.equal(before[name])}
    assert changed == {"first.weight", "first.bias", "second.weight"}
    assert portable.run(model["output"], {"x": X}) == pytest.approx(2 * module(X).item(), 1e-5)


def test_trainable_takes_names():
    model = opwire.from_torch(nn.Linear(3, 2), (X.numpy(),), trainable=["bias"])
    assert [v.name for v in model if v.trainable] == ["bias"]
    with pytest.raises(InvalidArgumentError, match=r"trainable: .* none named 'bais'"):
        opwire.from_torch(nn.Linear(3, 2), (X,), trainable=["bais"])


def test_parameters_that_only_share_memory_are_not_trained_apart():
    module = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 3))
    module[1].weight = nn.Parameter(module[0].weight.T)
    with pytest.raises(UnsupportedModelError, match=r"'0\.weight' and '1\.weight' share memory"):
        opwire.from_torch(module, (X,), trainable=True)


class Renaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.x = nn.Parameter(torch.ones(3)), nn.Buffer(torch.ones(3))
        self.register_state_dict_post_hook(lambda _, s, *rest: s.update(gamma=s.pop("scale")))

    def forward(self, x):
        return x * self.scale + self.x


def test_a_weight_keeps_its_name_in_the_state_even_if_an_input_has_it(portable):
    model = opwire.from_torch(Renaming(), (X,), trainable=True)
    portable.run((), {"input.x": X}, model.minimize(model["output"].sum(), opwire.optim.SGD(1)))
    state = {name: x.tolist() for name, x in model.state_dict().items()}
    assert state == {"x": [1, 1, 1], "gamma": [-4, -2, 4]}


def test_outputs_are_named_by_their_place():
    model = imported(lambda x: {"x": x, "ends": Pair(x.min(), x.max()), "rest": [None, -x]})
    names = ["output.x", "ends.low", "ends.high", "rest.1"]
    assert [y.name for y in model.outputs] == names


def test_layers_stay_whole_and_are_named_after_their_module():
    model = opwire.from_torch(nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4)), (X,))
    made = [v.name.rpartition("_")[0] for v in model if v.op is not None][:2]
    assert made == ["0/xw_plus_b", "1/layer_norm"]


def test_dropout_draws_afresh_and_its_gradient_uses_the_same_draw(portable):
    def dropped(x):
        heads = x[None, :, None]
        attended = nn.functional.scaled_dot_product_attention(heads, heads, heads, dropout_p=0.25)
        return torch.stack([nn.functional.dropout(x, 0.25), attended[0, :, 0]])

    ones = torch.ones(1000, 1)
    model = imported(dropped, ones)
    (slope,) = model.gradients(model["output"][0].sum(), ["x"])
    (first, dx), (second, _) = (portable.run([model["output"], slope], {"x": ones}) for _ in "12")
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    np.testing.assert_allclose((first == 0).mean((1, 2)), 0.25, atol=0.09)
    np.testing.assert_array_equal(dx, first[0])
    assert (first != second).any((1, 2)).all()


def test_attention_with_dropout_has_the_gradient_of_its_kept_weights(portable):
    """At this rate nothing is dropped. One query sees no key at all."""
    mask = torch.tensor([[True, False], [False, False]])

    def attention(x, rate=1e-12):
        return nn.functional.scaled_dot_product_attention(x / 9, x, x, mask, rate).square().sum()

    model, x = imported(attention), X.clone().requires_grad_()
    attention(x, 0).backward()
    (slope,) = portable.run(model.gradients("output", ["x"]), {"x": X})
    np.testing.assert_allclose(slope, x.grad, atol=1e-6)
    assert np.isnan(portable.run(model["output"], {"x": X * torch.nan}))


def test_random_ops_have_their_distributions(portable):
    def draws(x):
        filled = torch.empty_like(x).uniform_(2, 4), torch.empty_like(x).normal_(1, 2)
        others = torch.rand_like(x), torch.randn(x.shape), torch.randint(2, 5, x.shape)
        return torch.stack([*filled, *others, torch.bernoulli(x)])

    x = torch.full((20_000,), 0.2)
    samples = portable.run(imported(draws, x)["output"], {"x": x})
    np.testing.assert_allclose(samples.mean(1), [3, 1, 0.5, 0, 3, 0.2], atol=0.1)
    np.testing.assert_allclose(samples.var(1), [1 / 3, 4, 1 / 12, 1, 2 / 3, 0.16], rtol=0.1)


@pytest.mark.parametrize(
    ("condition", "good", "bad"),
    [
        (lambda n: n < 5, 1, 5),
        (lambda n: n % 2 == 0, 4, 3),
        (lambda n: n != 1, 0, 1),
        (lambda n: n * 3, 1, 0),
        (lambda n: int(n * 0.7) == 1, 2, 3),
    ],
)
def test_a_size_that_would_take_another_branch_is_refused(condition, good, bad, portable):
    model = imported(lambda x: x * 2 if condition(x.shape[0]) else x, dynamic_shapes=True)
    assert portable.run(model["output"], {"x": torch.ones(good, 3)}).sum() == 6 * good
    with pytest.raises(InvalidArgumentError, match="expected it to be true"):
        portable.run(model["output"], {"x": torch.ones(bad, 3)})


def test_sizes_keep_to_their_dims(portable):
    """With `min=1`, the caller vouches that the traced branch suits a size of 1."""
    n, given = torch.export.Dim("n", min=1), [torch.ones(size) for size in (5, 2, 2)]
    model = imported(
        lambda x: x[2].sum() / x[2].shape[0] if x[1].shape[0] > 1 else None,
        given,
        dynamic_shapes=([{0: 2 * n + 1}, {0: n}, {0: n}],),
    )

    def run(*sizes):
        return portable.run(model["output"], {f"x_{k}": torch.ones(n) for k, n in enumerate(sizes)})

    assert run(3, 1, 1) == 1
    for sizes in (6, 3, 3), (7, 3, 4):
        with pytest.raises(InvalidArgumentError, match=r"equal to .*axis 0 of 'x_1'"):
            run(*sizes)


def test_a_batch_norm_does_not_train_on_one_value(portable):
    model = opwire.from_torch(nn.BatchNorm1d(3), (X,), dynamic_shapes=True)
    with pytest.raises(InvalidArgumentError, match="more than one value for each channel"):
        portable.run((), {"input": X[:1]}, model.updates)


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x * 2)
    backward = staticmethod(lambda _, g: -g)


def doubled_unseen(x):
    y = x + 0
    with torch.no_grad():
        y *= 2
    return y


def hooked_inside(x):
    (y := (x * 2).detach().requires_grad_()).register_hook(torch.neg)
    return y


def hooked(register):
    module = nn.PReLU(init=1)
    register(module)
    return nn.Sequential(module, Calling(lambda x: x * 2))


@pytest.mark.parametrize(
    "function",
    [
        Reversed.apply,
        doubled_unseen,
        lambda x: x + (x + 0).detach_(),
        hooked_inside,
        hooked(lambda module: module.weight.register_hook(torch.neg)),
        hooked(lambda module: module.register_full_backward_pre_hook(print)),
    ],
)
def test_a_gradient_that_the_trace_does_not_show_is_refused(function, portable):
    model = imported(function)
    np.testing.assert_array_equal(portable.run(model["output"], {"x": X}), X * 2)
    with pytest.raises(InvalidArgumentError, match="a gradient of its own"):
        model.gradients(model["output"].sum(), ["x"])


def test_every_missing_op_is_listed():
    with pytest.raises(UnsupportedModelError) as caught:
        imported(lambda x: torch.special.bessel_j0(x).cummax(0)[0])
    assert caught.value.unsupported == ["aten.cummax", "aten.special_bessel_j0"]
    with pytest.raises(UnsupportedModelError, match=r"aten\.abs \(complex numbers\)"):
        imported(abs, X * 1j)
    with pytest.raises(UnsupportedModelError, match=r"bilinear2d\.vec \(integers"):
        imported(lambda x: nn.functional.interpolate(x, 5, mode="bilinear"), X[None, None].byte())


def test_a_module_that_cannot_be_traced_is_refused():
    with pytest.raises(UnsupportedModelError, match=r"torch\.export could not trace the module"):
        imported(lambda x: x @ x)
    with pytest.raises(UnsupportedModelError, match=r"an assignment to a tensor's \.data"):
        imported(lambda x: setattr(x, "data", -x))
    with pytest.raises(InvalidArgumentError, match="args: expected a tuple"):
        opwire.from_torch(nn.ReLU(), X)


def test_bfloat16_goes_both_ways(portable):
    module, x = nn.Linear(3, 2).bfloat16(), X.bfloat16()
    model = opwire.from_torch(module, (x,))
    y = opwire.to_torch(portable.run(model["output"], {model.inputs[0]: x}))
    torch.testing.assert_close(y, module(x))
    torch.testing.assert_close(opwire.to_torch(model.state_dict()), dict(module.state_dict()))


def test_cpu_tensors_are_taken_wherever_arrays_are(portable):
    x = X.bfloat16().requires_grad_().T
    y = portable.execute(ops.Negative(x))
    np.testing.assert_array_equal(y, -X.numpy().T.astype(ml_dtypes.bfloat16), strict=True)
    with pytest.raises(InvalidArgumentError, match=r"got one on meta; use its \.cpu\(\)"):
        ops.Negative(X.to("meta"))
