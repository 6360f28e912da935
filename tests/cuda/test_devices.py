"""`auto` says why it took the CPU, and `cuda` says why it cannot start."""

import logging
import os
import subprocess
import sys

import pytest

from opwire import UnavailableError
from opwire_kernels.devices import open_backend
from opwire_kernels.errors import NoDeviceError
from opwire_service import embedded
from tests.cuda.shim.launch import Kernel
from tests.cuda.stand_in import StandIn

pytestmark = pytest.mark.cuda


@pytest.fixture
def xp(monkeypatch):
    stand_in = StandIn(gpus=2)
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    return stand_in


def failure_with_real_cupy(**variables):
    code = "from opwire_kernels.devices import open_backend; open_backend('cuda')"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | variables
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    return done.stderr.decode().splitlines()[-1]


@pytest.mark.parametrize(("device", "name"), [("auto", "cuda:0"), ("cuda:1", "cuda:1")])
def test_a_gpu_is_taken_once_it_has_run_the_probe(xp, device, name):
    assert open_backend(device).name == name
    assert [kernel for kernel, _ in xp.launches] == ["rsub<double>"]


def test_a_gpu_that_is_not_there(xp):
    with pytest.raises(NoDeviceError, match=r"there is no cuda:2; the driver reports 2 GPU"):
        open_backend("cuda:2")


def test_a_probe_that_fails_is_told_in_one_line(xp):
    def fail(**source):
        raise RuntimeError("=====\nlibnvrtc.so\n  is missing\n=====" + " and so on" * 1000)

    xp.RawModule = fail
    with pytest.raises(NoDeviceError, match=r"failed on cuda:0 \(.*libnvrtc.so is missing") as info:
        open_backend("cuda")
    assert len(str(info.value)) < 400


def test_a_probe_that_answers_wrongly(xp, monkeypatch):
    monkeypatch.setattr(Kernel, "launch", lambda *args: None)
    with pytest.raises(NoDeviceError, match=r"gave \[nan, nan\] for 3 - \[1, 2\]"):
        open_backend("cuda")


def test_without_cupy_auto_logs_how_to_install_it(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with caplog.at_level(logging.INFO, "opwire"):
        assert open_backend("auto").name == "cpu"
    assert "Using the CPU: CuPy is not installed" in caplog.text
    assert 'pip install ".[cuda13]"' in caplog.text


def test_without_cupy_asking_for_cuda_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(UnavailableError, match="cannot use device cuda: CuPy is not installed"):
        embedded("cuda")


def test_no_driver_or_no_gpu():
    assert "NoDeviceError: found no NVIDIA driver with a GPU (CUDA" in failure_with_real_cupy()


def test_a_cache_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    failure = failure_with_real_cupy(CUPY_CACHE_DIR=str(tmp_path / "file/cache"))
    assert "point CUPY_CACHE_DIR at a writable folder" in failure
