"""NVRTC builds every kernel that the product can launch."""

from importlib.resources import files

import pytest
from cupy.cuda.compiler import CompileException

from opwire_kernels.cuda import MODULES
from tests.cuda.nvrtc import compile_for

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.filename)
def test_every_instance_compiles_without_a_warning(module, architecture):
    cubin, symbols, log = compile_for(architecture, module.source, module.name_expressions)
    assert "warning" not in log
    assert all(symbols[name].encode() in cubin for name in module.name_expressions)


def test_every_source_file_is_in_the_list():
    shipped = {path.name for path in files("opwire_kernels.cuda").iterdir()}
    assert {module.filename for module in MODULES} == {n for n in shipped if n.endswith(".cu")}


def test_an_error_in_one_instance_fails_the_build():
    source = "template <typename T> __global__ void halve(T* x) { *x >>= 1; }"
    compile_for("sm_80", source, ["halve<int>"])
    with pytest.raises(CompileException, match="integral"):
        compile_for("sm_80", source, ["halve<int>", "halve<float>"])
