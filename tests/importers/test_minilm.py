"""A real model, Xenova/all-MiniLM-L6-v2, through a real server and beside onnxruntime."""

import secrets

import numpy as np
import onnxruntime
import pytest
import tritonclient.http as triton
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from scipy.spatial import distance
from tokenizers import Tokenizer

import opwire
from tests.project.test_examples import printed
from tests.support.case import assert_close
from tests.support.server import command

MODEL = "Xenova/all-MiniLM-L6-v2"
SIZES = [(1, 1), (1, 7), (3, 33), (8, 128), (2, 512)]


@pytest.fixture(scope="module")
def path():
    try:
        return hf_hub_download(MODEL, "onnx/model.onnx")
    except LocalEntryNotFoundError:
        pytest.skip("Hugging Face cannot be reached")


@pytest.fixture(scope="module")
def examples(path):
    """Rows of different lengths, padded, with onnxruntime's output."""
    session, rng, found = onnxruntime.InferenceSession(path), np.random.default_rng(0), []
    for batch, length in SIZES:
        mask = np.arange(length) < np.linspace(length, 1, batch)[:, None]
        feeds = {
            "input_ids": rng.integers(1000, 30000, mask.shape) * mask,
            "attention_mask": mask.astype("int64"),
            "token_type_ids": np.zeros(mask.shape, "int64"),
        }
        found.append((feeds, *session.run(None, feeds)))
    return found


def test_by_the_sdk(server, path, examples):
    graph = opwire.from_onnx(path)
    with opwire.Client(server.url) as client:
        for feeds, expected in examples:
            assert_close(client.run("last_hidden_state", feeds, graph=graph), expected, 0, 1e-4)


def test_by_the_triton_client(server, path, examples):
    headers = {"Opwire-Workspace": (workspace := secrets.token_hex(8))}
    done = command(
        "import", path, "--name", "minilm", "--url", server.url, "--workspace", workspace
    )
    assert done.returncode == 0, done.stderr
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as stock:
        for binary, (feeds, expected) in zip(
            [False, False, True, True, True], examples, strict=True
        ):
            inputs = [
                triton.InferInput(name, list(x.shape), "INT64").set_data_from_numpy(x, binary)
                for name, x in feeds.items()
            ]
            outputs = [triton.InferRequestedOutput("last_hidden_state", binary)]
            reply = stock.infer("minilm", inputs, outputs=outputs, headers=headers.copy())
            assert_close(reply.as_numpy("last_hidden_state"), expected, 0, 1e-4)
    server.http.delete("/v1/workspace", headers=headers)


def test_its_gradient_agrees_with_differences(client, path, examples):
    graph, (feeds, _) = opwire.from_onnx(path), examples[1]
    scale = graph["embeddings.LayerNorm.bias"]
    graph = opwire.from_onnx(path, trainable=[scale.name])
    bias = graph[scale.name]
    loss = graph["last_hidden_state"][..., 0].sum()
    (slope,) = client.run(graph.gradients(loss, [bias]), feeds, graph=graph)
    step = 0.01 * slope / np.linalg.norm(slope)
    sides = []
    for value in (scale.value + step, scale.value - step):
        client.run([], updates={bias: value})
        sides.append(client.run(loss, feeds, graph=graph))
    assert sides[0] - sides[1] == pytest.approx(2 * slope @ step, rel=0.01)


def test_the_example_ranks_sentences_by_meaning(server, path):
    query, essay = "The cat is asleep.", "Interest rates rose again." + " And again." * 300
    sentences = ["A kitten naps on the sofa.", "A dog barks.", essay]
    lines = printed("similar.py", server.url, "--query", query, "--among", *sentences[::-1])
    scores, ranked = zip(*[line.split(maxsplit=1) for line in lines.splitlines()[1:]], strict=True)
    assert list(ranked) == sentences

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    session = onnxruntime.InferenceSession(path)

    def meaning(text):
        """Alone, so with no padding to mask."""
        ids = np.array([tokenizer.encode(text).ids])
        feeds = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        return session.run(None, feeds)[0][0].mean(0)

    want = [1 - distance.cosine(meaning(query), meaning(text)) for text in sentences]
    assert [*map(float, scores)] == pytest.approx(want, abs=6e-4)
