import ast
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from itertools import chain

import pytest

from tests.support.cluster import after
from tests.support.server import ROOT, environment

PACKAGES = {"opwire": "client", "opwire_kernels": "kernels", "opwire_service": "service"}
SERVER_ONLY = ["fastapi", "starlette", "uvicorn", "numba", "typer", "pydantic_settings", "scipy"]
# For each of these modules, the dependency that brings it.
COMES_WITH = {
    "dask": "distributed",
    "dotenv": "python_dotenv",
    "google": "onnx",
    "llvmlite": "numba",
    "sympy": "torch",
    "tornado": "distributed",
}


def without_the_server_extra(code, *words):
    hide = f"import sys; sys.modules.update(dict.fromkeys({SERVER_ONLY})); "
    words = [sys.executable, "-c", hide + code, *words]
    return subprocess.run(words, capture_output=True, text=True, env=environment())


def test_the_client_works_without_the_server_extra(server):
    code = "import opwire; print(opwire.Client(sys.argv[1]).execute(opwire.ops.Pow(2, 3)))"
    assert without_the_server_extra(code, server.url).stdout == "8.0\n"


@pytest.mark.parametrize(
    "code",
    [
        "from opwire_service.__main__ import main; main()",
        "import opwire_service; opwire_service.embedded()",
    ],
)
def test_what_needs_the_extra_says_how_to_install_it(code):
    assert 'pip install ".[server]"' in without_the_server_extra(code, "serve").stderr


@pytest.mark.parametrize("words", [["serve", "--cluster", "1"], ["worker", "localhost:1"]])
def test_a_cluster_says_how_to_install_its_extra(words):
    program = after("import sys; sys.modules['distributed'] = None")
    done = subprocess.run([*program, *words], capture_output=True, text=True, env=environment())
    assert 'pip install ".[cluster]"' in done.stderr


def test_grpc_says_how_to_install_its_extra():
    words = [*after("import sys; sys.modules['h2'] = None"), "serve", "--port=0", "--grpc-port=0"]
    done = subprocess.run(words, capture_output=True, text=True, env=environment())
    assert 'pip install ".[grpc]"' in done.stderr


def test_one_machines_executor_never_imports_dask():
    code = (
        "import sys, opwire, opwire_service.cli.app, opwire_service.transports.server; "
        "opwire_service.embedded('cpu').execute(opwire.ops.Abs(1)); "
        "print({'dask', 'distributed'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def imported_by(package):
    imported = set()
    for path in (ROOT / PACKAGES[package]).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module)
            elif isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
    return {name.partition(".")[0] for name in imported}


@pytest.mark.parametrize("package", ["opwire", "opwire_kernels"])
def test_the_sdk_and_the_kernels_import_no_other_part(package):
    assert imported_by(package) & PACKAGES.keys() == {package}


def test_every_package_that_is_imported_has_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = chain(project["dependencies"], *project["optional-dependencies"].values())
    bounded = {re.match(r"[\w-]+", text)[0].replace("-", "_") for text in listed if "=" in text}
    imported = set().union(*map(imported_by, PACKAGES)) - sys.stdlib_module_names - PACKAGES.keys()
    assert {COMES_WITH.get(name, name) for name in imported} <= bounded


def test_the_wheel_holds_every_source_and_runs_on_its_own(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
        wheel.extractall(tmp_path)
    for folder in (ROOT / name for name in PACKAGES.values()):
        for pattern in ("*.py", "*.cu", "*.cuh", "py.typed"):
            assert {str(path.relative_to(folder)) for path in folder.rglob(pattern)} <= shipped
    # `-m` puts the unpacked wheel ahead of the checkout.
    words = [sys.executable, "-m", "opwire_service", "run", "cumsum", "[1, 2]"]
    reply = subprocess.check_output(words, cwd=tmp_path, env=environment())
    assert json.loads(reply)["outputs"][0]["data"] == [1, 3]
