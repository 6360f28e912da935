"""Whole PyTorch models: their outputs, their gradients and their training, against PyTorch's."""

import copy

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import opwire

SMALL = {
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 12,
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_close(ours, theirs, tolerance=1e-5):
    assert ours.keys() == theirs.keys()
    for name, x in theirs.items():
        want = x.detach().numpy()
        np.testing.assert_allclose(
            ours[name], want, tolerance, tolerance, err_msg=name, strict=True
        )


def text(batch, steps):
    """The first row ends in padding, which is token 0 for some models and 1 for others."""
    ids, mask = torch.randint(2, 20, (batch, steps)), torch.ones(batch, steps, dtype=torch.int64)
    ids[0, -2:], mask[0, -1] = torch.tensor([0, 1]), 0
    return {"input_ids": ids, "attention_mask": mask, "labels": torch.arange(batch) % 2}


def next_tokens(batch, steps):
    ids = text(batch, steps)["input_ids"]
    return {"input_ids": ids, "labels": ids}


def images(batch, _):
    return {"pixel_values": torch.randn(batch, 3, 8, 8), "labels": torch.arange(batch) % 2}


HUGGING_FACE = {
    "RobertaForSequenceClassification": (text, SMALL | {"vocab_size": 20}),
    "GPT2LMHeadModel": (
        next_tokens,
        {"vocab_size": 20, "n_embd": 8, "n_layer": 1, "n_head": 2, "use_cache": False},
    ),
    "ViTForImageClassification": (images, SMALL | {"image_size": 8, "patch_size": 4}),
    "ResNetForImageClassification": (
        images,
        {"embedding_size": 4, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"},
    ),
}


@pytest.mark.parametrize("name", HUGGING_FACE)
def test_a_hugging_face_model_has_the_same_outputs_and_gradients_at_other_sizes(name, portable):
    (make, settings), kind = HUGGING_FACE[name], getattr(transformers, name)
    module = kind(kind.config_class(**settings, initializer_range=0.3)).eval()
    model = opwire.from_torch(module, (), make(2, 5), trainable=True, dynamic_shapes=True)
    assert model.state.keys() == module.state_dict().keys()
    weights = dict(module.named_parameters())
    assert {v.name for v in model if v.trainable} == weights.keys()

    feeds = make(3, 7)
    theirs = module(**feeds)
    theirs.loss.backward()
    wanted = {"loss": theirs.loss, "logits": theirs.logits} | {
        n: w.grad for n, w in weights.items()
    }
    ours = portable.run([*model.outputs, *model.gradients("loss", weights)], feeds)
    assert_close(dict(zip(wanted, ours, strict=True)), wanted, 1e-4)

    alone = {key: x[1:2] for key, x in feeds.items()}
    assert_close({"": portable.run(model["logits"], alone)}, {"": theirs.logits[1:2]})


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, 2, bidirectional=True, batch_first=True, proj_size=2)
        self.gru, self.rnn = nn.GRU(4, 3), nn.RNN(3, 2, nonlinearity="relu", bias=False)

    def forward(self, x):
        y, (h, c) = self.lstm(x)
        y, last = self.gru(y)
        return self.rnn(y)[0].sum() + h.sum() + c.square().sum() + last.sum()


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_recurrent_layers_take_any_number_of_steps(portable):
    module, x = Recurrent(), torch.randn(3, 6, 3)
    model = opwire.from_torch(module, (torch.randn(2, 4, 3),), trainable=True, dynamic_shapes=True)
    (total := module(x)).backward()
    weights = dict(module.named_parameters())
    wanted = {"output": total} | {name: w.grad for name, w in weights.items()}
    ours = portable.run([model["output"], *model.gradients("output", weights)], {"x": x})
    assert_close(dict(zip(wanted, ours, strict=True)), wanted)


class ConvNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, bias=False),
            nn.BatchNorm2d(4),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Conv2d(4, 4, 2),
            nn.Flatten(),
            nn.Linear(16, 3),
        )
        self.layers[4].bias.requires_grad = False

    def forward(self, x, labels):
        return nn.functional.cross_entropy(self.layers(x), labels)

    @staticmethod
    def batch():
        return {"x": torch.randn(4, 2, 6, 6), "labels": torch.randint(3, (4,))}


class Translator(nn.Module):
    """It has no biases: the gradient of a key's is only rounding noise, which Adam amplifies."""

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 8, padding_idx=0), nn.Linear(8, 9)
        self.head.weight = self.embed.weight
        self.transformer = nn.Transformer(8, 2, 1, 1, 12, 0, "gelu", batch_first=True, bias=False)

    def forward(self, x, labels):
        causal = nn.Transformer.generate_square_subsequent_mask(4)
        hidden = self.transformer(
            self.embed(x),
            self.embed(labels[:, :-1]),
            tgt_mask=causal,
            tgt_is_causal=True,
            src_key_padding_mask=x == 0,
        )
        return nn.functional.cross_entropy(self.head(hidden).mT, labels[:, 1:])

    @staticmethod
    def batch():
        x = torch.randint(1, 9, (3, 6))
        x[0, 4:] = 0
        return {"x": x, "labels": torch.randint(9, (3, 5))}


OPTIMIZERS = {
    "SGD": {"lr": 0.05, "momentum": 0.9},
    "Adam": {"lr": 0.01},
    "AdamW": {"lr": 0.01, "weight_decay": 0.1},
}


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("kind", [ConvNet, Translator])
def test_five_steps_of_each_optimizer_match(kind, portable):
    first, batches = kind(), [kind.batch() for _ in range(5)]
    model = opwire.from_torch(first, (), batches[0], trainable=True)
    for name, settings in OPTIMIZERS.items():
        module = copy.deepcopy(first)
        model.load_state_dict(module.state_dict())
        optimizer = getattr(torch.optim, name)(module.parameters(), **settings)
        step = model.minimize("output", getattr(opwire.optim, name)(**settings))
        for feeds in batches:
            optimizer.zero_grad()
            (loss := module(**feeds)).backward()
            optimizer.step()
            assert portable.run(model["output"], feeds, step) == pytest.approx(loss.item(), 1e-4)
        assert_close(model.state_dict(), module.state_dict(), 1e-4)
