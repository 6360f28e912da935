"""Say what an image shows, with a pretrained ResNet that is built from opwire's ops.

The model is Microsoft's ResNet-50 (Apache-2.0), and the first run downloads its 100 MB. Start a
server, and then run: python examples/classify.py [URL] [--image FILE]
"""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from matplotlib.cbook import get_sample_data
from PIL import Image

import opwire
from opwire import Variable, ops

SIDE, MARGIN = 224, 16
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """A safetensors file is the length of a JSON header, that header, and the tensors' bytes."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.ndarray(entry["shape"], "<f4", content, start + entry["data_offsets"][0])
        for name, entry in json.loads(content[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def prepared(pixels: Variable) -> Variable:
    """The middle of an image, [height, width, 3], at the size and scale that the model learned."""
    scale = (SIDE + 2 * MARGIN) / min(pixels.shape[:2])
    height, width = (round(size * scale) for size in pixels.shape[:2])
    x = ops.ImageResize(pixels, (height, width), method="bicubic", antialias=True).result
    top, left = (height - SIDE) // 2, (width - SIDE) // 2
    return (x[None, top : top + SIDE, left : left + SIDE] / 255 - MEAN) / DEVIATION


def resnet(x: Variable, weights: dict[str, np.ndarray], depths: list[int]) -> Variable:
    def layer(x: Variable, name: str, stride: int = 1, relu: bool = True) -> Variable:
        filters = weights[f"{name}.convolution.weight"]
        padding = [filters.shape[-1] // 2] * 4
        x = ops.Convolution(x, filters, strides=(stride, stride), padding=padding).result
        parts = ("running_mean", "running_var", "weight", "bias")
        x = ops.BatchNorm(x, *[weights[f"{name}.normalization.{part}"] for part in parts]).result
        return ops.RectifiedLinear(x).result if relu else x

    x = layer(x, "resnet.embedder.embedder", stride=2)
    x = ops.WindowMax(x, (3, 3), strides=(2, 2), padding=[1] * 4).result
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            stride = 2 if stage and not block else 1
            y = layer(layer(x, f"{name}.layer.0"), f"{name}.layer.1", stride)
            shortcut = x if block else layer(x, f"{name}.shortcut", stride, relu=False)
            x = ops.RectifiedLinear(layer(y, f"{name}.layer.2", relu=False) + shortcut).result
    return x.mean((0, 1, 2)) @ weights["classifier.1.weight"].T + weights["classifier.1.bias"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--image", help="by default, a portrait of Grace Hopper")
    parser.add_argument("--model", default="microsoft/resnet-50", help="a name, or a folder")
    args = parser.parse_args()
    folder = Path(args.model)
    if not folder.is_dir():
        files = ["config.json", "model.safetensors"]
        folder = Path(snapshot_download(args.model, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    image = Image.open(args.image or get_sample_data("grace_hopper.jpg")).convert("RGB")

    pixels = opwire.Graph().placeholder("pixels", np.shape(image), "uint8")
    logits = resnet(prepared(pixels), read_weights(folder / "model.safetensors"), config["depths"])
    best = ops.TopK(ops.SoftMax(logits).result, min(5, len(logits))).results
    with opwire.Client(args.url, api_key=os.environ.get("OPWIRE_API_KEY")) as client:
        for chance, label in zip(*client.run(best, {pixels: np.asarray(image)}), strict=True):
            print(f"{chance:8.3%}  {config['id2label'][str(label)]}")


if __name__ == "__main__":
    try:
        main()
    except opwire.OpwireError as error:
        sys.exit(str(error))
