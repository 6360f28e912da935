"""Fine-tune a Hugging Face classifier on the server, take its weights back, and share it.

The model is the sentence-transformers project's all-MiniLM-L6-v2 (Apache-2.0), and the first run
downloads its 90 MB. Start a server, and then run: python examples/finetune.py [URL]
"""

import argparse
import os
import sys

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import opwire

TEAMS = ["billing", "engineering"]
TICKETS = [
    ("I was charged twice this month.", 0),
    ("The app crashes when I open it.", 1),
    ("Please send me a copy of my invoice.", 0),
    ("Uploads fail with a timeout.", 1),
    ("Can I pay by bank transfer?", 0),
    ("The page stays blank after I log in.", 1),
    ("My refund has not arrived.", 0),
    ("Search is broken since the update.", 1),
]
NEW_TICKETS = ["Why did the price go up?", "I get an error when I save a file."]


def finetune(client: opwire.Client, pretrained: str, steps: int, lr: float) -> None:
    tokenizer = AutoTokenizer.from_pretrained(pretrained)
    module = AutoModelForSequenceClassification.from_pretrained(pretrained, num_labels=len(TEAMS))

    def encoded(texts: list[str]) -> dict[str, torch.Tensor]:
        return dict(
            tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
        )

    texts, labels = zip(*TICKETS, strict=True)
    batch = encoded(list(texts)) | {"labels": torch.tensor(labels)}
    model = opwire.from_torch(module.train(), kwargs=batch, trainable=True, dynamic_shapes=True)
    step = model.minimize("loss", opwire.optim.AdamW(lr, clip_norm=1))
    for number in range(steps):
        print(f"step {number}: loss {client.run(model['loss'], batch, step):.4f}")
    module.load_state_dict(opwire.to_torch(model.state_dict()))

    # Callers get the model without its dropout, and need no labels.
    new = encoded(NEW_TICKETS)
    served = opwire.from_torch(module.eval(), kwargs=new, dynamic_shapes=True)
    client.register(served, "tickets", shared=True, max_batch=32)
    logits = opwire.to_torch(client.run("logits", new, graph="tickets"))
    torch.testing.assert_close(logits, module(**new).logits, rtol=1e-4, atol=1e-4)
    for text, scores in zip(NEW_TICKETS, logits.softmax(1), strict=True):
        print(f"{TEAMS[scores.argmax()]} {scores.max():.4f}: {text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--lr", type=float, default=1e-4)
    args = parser.parse_args()
    with opwire.Client(args.url, api_key=os.environ.get("OPWIRE_API_KEY")) as client:
        finetune(client, args.model, args.steps, args.lr)


if __name__ == "__main__":
    try:
        main()
    except opwire.OpwireError as error:
        sys.exit(str(error))
