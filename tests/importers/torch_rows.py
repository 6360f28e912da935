"""Small uses of PyTorch's functions, by family. Each takes inputs as `INPUTS` names them."""

import math

import torch
import torch.nn.functional as F  # noqa: N812

_random = torch.Generator().manual_seed(0)


def _normal(*shape):
    return torch.randn(shape, generator=_random)


def inputs(batch):
    """The first axis of each is the batch, except for those of the weights: w, k and b."""
    return {
        "x": _normal(batch, 4),
        "y": _normal(batch, 4),
        "u": torch.rand((batch, 4), generator=_random) * 0.8 + 0.1,
        "ties": torch.tensor([0.0, 1, 1, -3]).expand(batch, 4).clone(),
        "i": torch.randint(4, (batch, 4), generator=_random),
        "mask": torch.tensor([True, False, True, True]).expand(batch, 4).clone(),
        "s": _normal(batch, 4, 6),
        "image": _normal(batch, 4, 7, 6),
        "w": _normal(4, 4),
        "k": _normal(4, 2, 3, 2),
        "b": _normal(4),
    }


def _each(names, module=torch, of="x"):
    def row(function):
        return lambda t: function(getattr(t, of))

    return [row(getattr(module, name)) for name in names.split()]


def _written(t):
    y = t.s * 2
    y[:, 1] = t.s[:, 0] ** 2
    y[..., 1::2] += 1
    y[:, 2, :2].zero_()
    F.dropout(y, training=False).mul_(3)
    return y.relu_()


def _put(x, index, values):
    x = x.clone()
    x[index] = values
    return x


def _without_grad(t):
    with torch.no_grad():
        scale = t.x.exp()
        with torch.enable_grad():
            shift = t.y.sin()
    with torch.autocast("cpu", enabled=False), torch.no_grad():
        factor = t.x.cos()
    return t.x * scale * factor + shift * t.y.data


FAMILIES = {
    "elementwise": [
        *_each("abs neg sign ceil floor round trunc erf erfc exp exp2 expm1 sigmoid square"),
        *_each("sin cos tan sinh cosh tanh atan asinh isnan isinf isfinite"),
        *_each("log log2 log10 log1p sqrt rsqrt reciprocal asin acos atanh lgamma digamma", of="u"),
        *_each("relu relu6 leaky_relu elu selu celu gelu silu mish softplus", F, of="ties"),
        *_each("hardtanh hardsigmoid hardswish logsigmoid softsign glu", F, of="ties"),
        lambda t: F.gelu(t.x, approximate="tanh") + F.softplus(t.x, 2, 1) + F.prelu(t.x, t.b),
        lambda t: torch.add(t.x, t.y, alpha=2) - (1 - t.x) * t.y / t.u + (t.u + 1).acosh(),
        lambda t: t.u**t.x + t.x**2 + 2**t.x + t.x**3 + t.x.atan2(t.y),
        lambda t: (t.x % t.u + t.x.fmod(t.u), (t.i - 2) // 2, (t.i - 2) % 3, t.i / 2),
        lambda t: (t.i - 2).div(2, rounding_mode="trunc") + t.x.div(0.3, rounding_mode="floor"),
        lambda t: torch.maximum(t.ties, t.i) + torch.min(t.ties, t.ties.flip(1)),
        lambda t: t.ties.clamp(0, 1) + t.x.clamp(min=t.y) + t.ties.clamp_min(0) + t.x.clamp_max(0),
        lambda t: (t.i > 1.5, t.x <= t.y, t.i == 2, t.i != t.ties, t.x >= 0, t.x < 0),
        lambda t: (~t.mask | (t.i > 1) & t.mask ^ True, ~t.i & 5 | t.i << 2 ^ t.i >> 1),
        lambda t: (t.x.logical_and(t.i), t.i.logical_not(), t.mask + t.mask, t.mask * t.mask),
        lambda t: torch.where(t.mask, t.x, 0.0) + t.y.masked_fill(t.mask, 2) + t.mask * 0.5,
        lambda t: (t.x.double() * t.y, t.x.long(), t.i.to(torch.uint8) - 1, t.i.type_as(t.x)),
        lambda t: torch.lerp(t.x, t.y, t.u) + torch.addcmul(t.x, t.y, t.u) + t.x.nan_to_num(),
        lambda t: (t.mask.maximum(t.i > 1), t.mask.minimum(t.i > 1), (t.i - 1).digamma().isnan()),
        lambda t: (t.x * t.x.detach(), (t.i - 1).digamma() < 0),
        _without_grad,
    ],
    "shape": [
        lambda t: (t.s.view(-1, 6), t.s.flatten(), t.s.flatten(1).unflatten(1, (2, -1))),
        lambda t: (t.s.transpose(0, 2).reshape(3, 8, -1), t.s.permute(2, 0, 1), t.x.t(), t.s.mT),
        lambda t: (t.s[:, None, 1:3, ::2], t.s[-1], t.s[1:], t.s[:, :1].squeeze(1)),
        lambda t: (t.b.expand(t.x.shape[0], -1), t.b.expand_as(t.x), t.x.repeat(2, 1, 2)),
        lambda t: (torch.cat([t.x, t.i, torch.empty(0)], 1), torch.stack([t.x, t.y], -1)),
        lambda t: (*t.s.split(4, 2), *t.s.split([1, 3], 1), *t.x.chunk(2, 1), *t.x.unbind(1)),
        lambda t: (t.s.roll((1, -2), (0, 2)), t.s.flip(0, 2), t.s.tril(1), t.s.triu()),
        lambda t: (F.pad(t.s, (1, -2, 0, 1), value=3), F.pad(t.s, (2, 1), "reflect")),
        lambda t: (F.pad(t.s, (2, 1), "replicate"), F.pad(t.s, (2, 1), "circular")),
        lambda t: (torch.arange(t.x.shape[0]) * 2, torch.arange(1, 2, 0.25), torch.eye(3)),
        lambda t: (t.x.new_ones(t.x.shape[0], 2), torch.zeros_like(t.i), torch.full((2,), 1.5)),
        lambda t: t.x / t.x.shape[0] ** 0.5 + t.x.numel() // 3,
        lambda t: (F.pixel_shuffle(t.image, 2), t.x.repeat_interleave(2, 1), t.s.movedim(0, 2)),
        _written,
    ],
    "indexing": [
        lambda t: (t.w[t.i], t.s[:, t.i[0]], t.s[:, t.i[0], t.i[1]], t.image[:, t.i[0], :, t.i[1]]),
        lambda t: (t.x.gather(1, t.i[:, :2]), t.s.index_select(2, t.i[0]), F.one_hot(t.i, 4)),
        lambda t: (t.x.scatter(1, t.i[:, :1], t.y[:, :1]), t.x.scatter(1, t.i, 2.0)),
        lambda t: (t.x.scatter_add(1, t.i, t.y), t.x.index_add(1, t.i[0], t.y, alpha=2)),
        lambda t: (_put(t.x, t.mask, 3), _put(t.s, (slice(None), t.i[0, :1]), t.s[:, :1] * 2)),
        lambda t: (t.x[t.x > 0].sum(), t.x.masked_select(t.mask), t.mask.nonzero()),
        lambda t: (t.s.unfold(2, 3, 2), t.s.diagonal(1, 1, 2), t.s.diagonal(-1, 2, 1)),
        lambda t: (F.embedding(t.i, t.w), F.embedding(t.i, t.w, padding_idx=1)),
    ],
    "reduction": [
        lambda t: (t.s.sum(), t.s.sum((0, 2), True), t.mask.sum(1), t.s.mean(-1), t.u.prod(1)),
        lambda t: (t.ties.amax(1), t.ties.max(), t.i.amin(0), *t.ties.max(1), *t.x.min(0, True)),
        lambda t: (t.s.argmax(), t.s.argmin(1), t.mask.all(1), t.i.any(), t.s.logsumexp(1)),
        lambda t: (t.s.var(1), t.s.std((0, 1), correction=0), t.s.var(2, correction=2)),
        lambda t: torch.var_mean(t.s, 1),
        lambda t: (t.s.norm(dim=1), t.s.norm(1, 2), t.s.norm(math.inf, 2), F.normalize(t.x)),
        lambda t: (t.s.softmax(1), t.s.log_softmax(-1), t.s.cumsum(1), t.u.cumprod(0)),
        lambda t: (*t.s.topk(2, 1), *t.x.sort(descending=True), *t.ties.sort(stable=True, dim=1)),
    ],
    "layers": [
        lambda t: (F.linear(t.x, t.w, t.b), F.linear(t.s.mT, t.w), t.s @ t.s.mT, t.x @ t.b),
        lambda t: (torch.addmm(t.b, t.x, t.w), torch.addmm(t.y, t.x, t.w, beta=2, alpha=3)),
        lambda t: torch.einsum("bij,ik->bkj", t.s, t.w),
        lambda t: (F.layer_norm(t.x, [4], t.b, t.w[0]), F.layer_norm(t.s, [4, 6])),
        lambda t: (F.rms_norm(t.x, [4], t.b), F.group_norm(t.image, 2, t.b, t.w[0])),
        lambda t: F.batch_norm(t.s, t.b.detach(), t.b.detach() ** 2, t.w[0], t.w[1]),
        lambda t: (F.batch_norm(t.s, None, None, t.b, training=True), F.instance_norm(t.image)),
        lambda t: F.scaled_dot_product_attention(t.s, t.s * 2, t.s.cos(), is_causal=True),
        lambda t: F.scaled_dot_product_attention(
            t.s, t.s, t.s, t.mask[:, None] & t.mask[..., None]
        ),
        lambda t: F.scaled_dot_product_attention(t.s, t.s, t.s, t.w, scale=0.3),
        lambda t: F.scaled_dot_product_attention(t.image, *[t.image[:, :2]] * 2, enable_gqa=True),
        lambda t: (F.cross_entropy(t.x, t.i[:, 0]), F.cross_entropy(t.x, t.u, t.b.detach())),
        lambda t: F.cross_entropy(t.s.mT, t.i, ignore_index=1, reduction="none"),
        lambda t: F.cross_entropy(t.s[..., :4], t.i, t.u[0].detach(), None, 2, label_smoothing=0.1),
        lambda t: (F.nll_loss(t.x, t.i[:, 0]), F.mse_loss(t.x, t.y), F.smooth_l1_loss(t.x, t.y)),
        lambda t: (F.binary_cross_entropy_with_logits(t.x, t.u), F.cosine_similarity(t.x, t.y)),
    ],
    "convolution": [
        lambda t: F.conv2d(t.image, t.k, t.b, (2, 1), (1, 0), (1, 2), groups=2),
        lambda t: F.conv2d(t.image[0, :2], t.k[..., :1], padding="same"),
        lambda t: F.conv1d(t.s, t.k[..., 0], padding=1, groups=2),
        lambda t: F.conv3d(t.image[:, None], t.k[:, None]),
        lambda t: F.conv_transpose2d(t.image, t.k, t.b, 2, (1, 0), 1, groups=2),
        lambda t: (F.max_pool2d(t.image, 3, 2, 1, ceil_mode=True), F.max_pool1d(t.s, 2)),
        lambda t: (F.avg_pool2d(t.image, 3, 2, 1), F.avg_pool1d(t.s, 3, 2, 1, True, False)),
        lambda t: (F.adaptive_avg_pool2d(t.image, 1), F.adaptive_avg_pool2d(t.image, (3, 4))),
        lambda t: (F.adaptive_avg_pool1d(t.s, 3), F.adaptive_max_pool2d(t.image, (3, 4))),
        lambda t: (F.interpolate(t.image, scale_factor=1.5), F.interpolate(t.s, 4)),
        lambda t: F.interpolate(t.image, scale_factor=1.7, mode="bilinear"),
        lambda t: F.interpolate(t.image, scale_factor=(1.13, 2.15)),
        lambda t: F.interpolate(t.x.T[None], scale_factor=1.15, mode="linear"),
        lambda t: F.grid_sample(t.image, t.s.view(-1, 3, 4, 2), align_corners=False),
        lambda t: F.max_pool2d(t.image, 2, return_indices=True)[0],
        lambda t: F.interpolate(t.image, (9, 4), mode="bicubic", align_corners=True),
    ],
}
