"""From PyTorch to a model that another tenant calls after a restart, by examples/finetune.py."""

import json
import re
import runpy
import subprocess

import numpy as np
import pytest
import torch
import tritonclient.grpc as triton
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

import opwire
from examples.finetune import NEW_TICKETS, TEAMS, TICKETS
from tests.support.server import ROOT, serving


def save_a_tiny_model(folder):
    words = re.findall(r"\w+", " ".join(text for text, _ in TICKETS).lower())
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(words))]
    tokenizer = BertTokenizer({word: k for k, word in enumerate(vocabulary)})
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 16}
    config = BertConfig(
        vocab_size=len(vocabulary),
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
        **sizes,
    )
    torch.manual_seed(0)
    BertForSequenceClassification(config).save_pretrained(folder)
    return tokenizer


def by_sdk(server, feeds):
    with opwire.Client(server.url, api_key="bob-1") as client:
        return client.run("logits", feeds, graph="ada:tickets")


def by_curl(server, feeds):
    inputs = [
        {"name": name, "shape": x.shape, "datatype": "INT64", "data": x.tolist()}
        for name, x in feeds.items()
    ]
    words = ["curl", "-sS", "--oauth2-bearer", "bob-1", "-d", json.dumps({"inputs": inputs})]
    reply = subprocess.check_output([*words, f"{server.url}/v2/models/ada:tickets/infer"])
    (output,) = json.loads(reply)["outputs"]
    return np.reshape(output["data"], output["shape"])


def by_grpc(server, feeds):
    inputs = [
        triton.InferInput(n, x.shape, "INT64").set_data_from_numpy(x) for n, x in feeds.items()
    ]
    with triton.InferenceServerClient(server.grpc_address) as stock:
        reply = stock.infer("ada:tickets", inputs, headers={"authorization": "Bearer bob-1"})
    return reply.as_numpy("logits")


def test_a_model_is_trained_taken_back_shared_and_called(tmp_path, monkeypatch, capsys):
    tokenizer = save_a_tiny_model(tmp_path / "model")
    (keys := tmp_path / "keys").write_text("ada:ada-1\nbob:bob-1\n")
    flags = "--api-keys-file", keys, "--state-dir", tmp_path / "state", "--grpc-port", "0"
    with serving(*flags) as server:
        settings = "--model", str(tmp_path / "model"), "--steps", "40", "--lr", "0.01"
        monkeypatch.setattr("sys.argv", ["finetune.py", server.url, *settings])
        monkeypatch.setenv("OPWIRE_API_KEY", "ada-1")
        runpy.run_path(str(ROOT / "examples/finetune.py"), run_name="__main__")
    *steps, first, second = capsys.readouterr().out.splitlines()
    losses = [float(line.split()[-1]) for line in steps]
    assert np.median(losses[-5:]) < losses[0] / 3

    texts = [*NEW_TICKETS, *[text for text, _ in TICKETS]]
    feeds = dict(tokenizer(texts, padding=True, return_tensors="np", return_token_type_ids=False))
    with serving(*flags) as server:
        logits, *others = (call(server, feeds) for call in (by_sdk, by_curl, by_grpc))
    np.testing.assert_array_equal(np.float32(others), [logits] * 2)
    assert logits[2:].argmax(1).tolist() == [label for _, label in TICKETS]
    for line, scores in zip((first, second), torch.tensor(logits).softmax(1), strict=False):
        team, score = line.partition(":")[0].split()
        assert scores[TEAMS.index(team)] == pytest.approx(float(score), abs=1e-3)
