"""NVRTC builds every kernel that the product can launch."""

from importlib.resources import files

import pytest
from cupy.cuda.compiler import CompileException

from opwire_kernels.cuda import MODULES
from tests.cuda.nvrtc import UNOPTIMIZED, compile_for

pytestmark = pytest.mark.cuda


def assert_compiles(architecture, module, names, options=()):
    cubin, symbols, log = compile_for(architecture, module.source, names, module.options + options)
    assert "warning" not in log
    assert all(symbols[name].encode() in cubin for name in names)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.filename)
def test_every_instance_compiles_without_a_warning(module):
    assert_compiles("sm_80", module, module.name_expressions, UNOPTIMIZED)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.filename)
def test_an_instance_of_every_template_compiles_with_full_optimization(module):
    by_template = {name.partition("<")[0]: name for name in reversed(module.name_expressions)}
    assert_compiles("sm_90", module, list(by_template.values()))


def test_every_source_file_is_in_the_list():
    shipped = {path.name for path in files("opwire_kernels.cuda").iterdir()}
    assert {module.filename for module in MODULES} == {n for n in shipped if n.endswith(".cu")}


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("*x >>= 1;", "integral"),
        ("__shared__ T s[20000]; s[*(int*)x] = 1; __syncthreads(); *x = s[0];", "shared data"),
    ],
)
def test_an_error_in_one_instance_fails_the_build(body, error):
    source = f"template <typename T> __global__ void faulty(T* x) {{ {body} }}"
    compile_for("sm_80", source, ["faulty<short>"], UNOPTIMIZED)
    with pytest.raises(CompileException, match=error):
        compile_for("sm_80", source, ["faulty<short>", "faulty<float>"], UNOPTIMIZED)
