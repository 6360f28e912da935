"""Train a small network to read handwritten digits, with weights that stay on the server.

The data is Alpaydin and Kaynak's Optical Recognition of Handwritten Digits set (UCI, CC BY 4.0), as
scikit-learn bundles it. Start a server, and then run: python examples/digits.py [URL]
"""

import argparse
import os
import sys

import numpy as np
from matplotlib.figure import Figure
from rich.progress import track
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import opwire
from opwire import Variable, ops

PIXELS, HIDDEN, DIGITS = 64, 128, 10
BATCHES, LEARNING_RATE = 40, 0.3


def train(client: opwire.Client, epochs: int) -> tuple[list[float], list[float]]:
    """Each epoch's mean training loss, and the held-out accuracy after it."""
    rng = np.random.default_rng(0)
    images, labels = load_digits(return_X_y=True)
    images, held_images, labels, held_labels = train_test_split(
        np.float32(images / 16), labels, stratify=labels, random_state=0
    )

    graph = opwire.Graph()
    x = graph.placeholder("x", (None, PIXELS), "float32")
    y = graph.placeholder("y", (None,), "int64")

    def weight(name: str, *shape: int) -> Variable:
        return graph.variable(name, client.put(np.float32(rng.normal(0, 0.1, shape))))

    w1, b1 = weight("w1", PIXELS, HIDDEN), weight("b1", HIDDEN)
    w2, b2 = weight("w2", HIDDEN, DIGITS), weight("b2", DIGITS)
    logits = ops.RectifiedLinear(x @ w1 + b1).result @ w2 + b2
    guess = ops.ArgMax(logits, axis=1).result

    is_answer = y[:, None] == np.arange(DIGITS)
    loss = -(is_answer * ops.LogSoftMax(logits).result).sum(axis=1).mean()
    descend = graph.minimize(loss, opwire.optim.SGD(LEARNING_RATE))

    losses, accuracies = [], []
    for _ in track(range(epochs), "Training"):
        # Only a minibatch goes out, and only its loss comes back.
        batch_losses = [
            client.run(loss, feeds={x: images[rows], y: labels[rows]}, updates=descend)
            for rows in np.array_split(rng.permutation(len(images)), BATCHES)
        ]
        losses.append(np.mean(batch_losses))
        accuracies.append(np.mean(client.run(guess, feeds={x: held_images}) == held_labels))
    return losses, accuracies


def plot(losses: list[float], accuracies: list[float], path: str) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    epochs = range(1, len(losses) + 1)
    left.semilogy(epochs, losses, ".-")
    left.set(title="Training loss", xlabel="Epoch", ylabel="Cross-entropy")
    right.plot(epochs, 100 * np.array(accuracies), ".-")
    right.set(title="Held-out accuracy", xlabel="Epoch", ylabel="Percent")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--plot", default="digits.png", help="default: %(default)s")
    parser.add_argument("--short", action="store_true", help="train for 12 epochs, not 50")
    args = parser.parse_args()

    with opwire.Client(args.url, api_key=os.environ.get("OPWIRE_API_KEY") or None) as client:
        losses, accuracies = train(client, epochs=12 if args.short else 50)
    print(f"Held-out accuracy: {accuracies[-1]:.1%}")
    plot(losses, accuracies, args.plot)
    print(f"Drew {args.plot}")


if __name__ == "__main__":
    try:
        main()
    except opwire.OpwireError as error:
        sys.exit(f"opwire: {error}")
