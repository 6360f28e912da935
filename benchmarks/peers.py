"""The peers, each installed on first use into an environment of its own under `.peers/`."""

import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.processes import ROOT


class MissingPeerError(Exception):
    pass


@dataclass(frozen=True)
class Peer:
    key: str
    title: str
    pins: tuple[str, ...] = ()  # With none, it shares the harness's environment.

    @property
    def python(self) -> Path:
        return self._home / "bin/python" if self.pins else Path(sys.executable)

    @property
    def version(self) -> str:
        if self.pins:
            return self.pins[0].partition("==")[2]
        return "/".join(version(package.lower()) for package in self.title.split("/"))

    def install(self) -> None:
        receipt, wanted = self._home / "pins.txt", "\n".join(self.pins)
        if not self.pins or (receipt.exists() and receipt.read_text() == wanted):
            return
        print(f"Installing {self.title} into {self._home.relative_to(ROOT)}", file=sys.stderr)
        receipt.unlink(missing_ok=True)
        _run(sys.executable, "-m", "venv", self._home)
        _run(self.python, "-m", "pip", "install", "--disable-pip-version-check", *self.pins)
        receipt.write_text(wanted)

    @property
    def _home(self) -> Path:
        return ROOT / ".peers" / self.key


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise MissingPeerError(done.stdout.strip().rpartition("\n")[2])


# One NumPy for all, since each process draws its own inputs from the seed.
_NUMPY_PIN = "numpy==2.4.6"

OURS = Peer("opwire", "opwire")
NUMPY = Peer("numpy", "NumPy/SciPy")
TORCH = Peer("torch", "PyTorch", ("torch==2.13.0", _NUMPY_PIN))
TENSORFLOW = Peer("tensorflow", "TensorFlow", ("tensorflow-cpu==2.22.0", _NUMPY_PIN))
JAX = Peer("jax", "JAX", ("jax==0.10.2", "jaxlib==0.10.2", _NUMPY_PIN))
ONNXRUNTIME = Peer("onnxruntime", "onnxruntime", ("onnxruntime==1.32.0", _NUMPY_PIN))
MLSERVER = Peer(
    "mlserver", "MLServer", ("mlserver==1.7.1", "httptools==0.9.0", "orjson==3.13.0", _NUMPY_PIN)
)

PEERS = {peer.key: peer for peer in (NUMPY, TORCH, TENSORFLOW, JAX, ONNXRUNTIME, MLSERVER)}
