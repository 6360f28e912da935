"""What the machine has, and what it lacks: packages, and a GPU."""

import os
import re
import subprocess
import sys
import tomllib
from importlib import metadata

from tests.gpu_check.parts import ROOT

_PROBE = """
from opwire_kernels.devices import open_backend
backend = open_backend("cuda")
driver = backend.xp.cuda.runtime.driverGetVersion()
print(f"{backend.description}, {backend.gpu_bytes >> 30} GiB, driver for CUDA {driver}")
"""
_PROBE_SECONDS = 60


class NotReadyError(Exception):
    """No part can run on this machine. The message says why."""


def environment(site):
    """The parts import this checkout, then the folder `site`, and then the machine's packages."""
    folders = [ROOT / "client", ROOT / "kernels", ROOT / "service", site]
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([*map(str, folders), os.environ.get("PYTHONPATH", "")]),
        "PATH": os.pathsep.join([os.environ["PATH"], f"{toolkit}/bin"]),
        "PYTHONUNBUFFERED": "1",
    }


def install(wheels, site):
    """Unpack the wheels into `site`, with no network and no change to the machine's packages."""
    if wheels and not site.exists():
        options = ["--quiet", "--isolated", "--no-index", "--no-deps", "--no-compile"]
        command = [sys.executable, "-m", "pip", "install", *options, "--target", site, *wheels]
        _last_line(command, "the wheels do not install", os.environ)


def describe_gpu(environment):
    return _last_line([sys.executable, "-c", _PROBE], "no usable GPU", environment)


def _last_line(command, failure, environment):
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise NotReadyError(f"{failure}: no answer in {_PROBE_SECONDS} s") from None
    line = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    if done.returncode:
        raise NotReadyError(f"{failure}: {line.rpartition('NoDeviceError: ')[2]}")
    return line


def package_versions(site):
    """The version of each package that the check asks for, or None where it is missing."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    requirements = [
        *settings["project"]["dependencies"],
        *settings["project"]["optional-dependencies"]["server"],
        *settings["dependency-groups"]["gpu-check"],
    ]
    versions = {}
    for name in sorted({re.match(r"[\w-]+", requirement)[0] for requirement in requirements}):
        found = metadata.distributions(name=name, path=[str(site), *sys.path])
        versions[name] = next((package.version for package in found), None)
    return versions
