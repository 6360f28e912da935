"""Rank sentences by how close their meaning is to a query, with an ONNX model on the server.

The model is the sentence-transformers project's all-MiniLM-L6-v2 (Apache-2.0), in Xenova's ONNX
export, and the first run downloads its 90 MB. Start a server, and then run:
python examples/similar.py [URL]
"""

import argparse
import os
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import opwire
from opwire import ops

MODEL = "Xenova/all-MiniLM-L6-v2"
QUERY = "How do I speed up matrix maths?"
SENTENCES = [
    "The bread needs an hour to rise.",
    "Graphics cards multiply large arrays quickly.",
    "She caught the last train home.",
    "A faster linear algebra library can help.",
    "My laptop is slow to start.",
]


def similarities(client: opwire.Client, query: str, sentences: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch([query, *sentences])
    feeds = {
        "input_ids": np.array([encoding.ids for encoding in encodings]),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
    }

    # Our own ops go on top of the model's, so that only the scores come back.
    model = opwire.from_onnx(hf_hub_download(MODEL, "onnx/model.onnx"))
    meanings = (model["last_hidden_state"] * model["attention_mask"][..., None]).sum(axis=1)
    units = meanings / ops.Norm2(meanings, axis=1, keep_dims=True).result
    return client.run(units[1:] @ units[0], feeds, graph=model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--query", default=QUERY)
    parser.add_argument("--among", nargs="+", default=SENTENCES, metavar="SENTENCE")
    args = parser.parse_args()
    with opwire.Client(args.url, api_key=os.environ.get("OPWIRE_API_KEY")) as client:
        scores = similarities(client, args.query, args.among)
    print(args.query)
    for score, sentence in sorted(zip(scores, args.among, strict=True), reverse=True):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    try:
        main()
    except opwire.OpwireError as error:
        sys.exit(str(error))
