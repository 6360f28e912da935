PYTHON ?= python3
BIN := .venv/bin
PINNED := --quiet --constraint constraints.txt

# `make serve` brings CuPy where there is an NVIDIA driver. Drivers before 580 need CUDA 12.
DRIVER := $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null \
	| sed -n '1s/^\([0-9]*\)\..*/\1/p')
EXTRA ?= $(if $(DRIVER),$(shell [ $(DRIVER) -ge 580 ] && echo cuda13 || echo cuda12),server)

.PHONY: serve quick test test-parts test-kernels test-importers test-service test-on-a-cluster \
	test-lowest lint compiled docs array-api-tests fuzz bench load check-image constraints gpu-check gpu-wheels

serve: .venv/.extra-$(EXTRA)
	$(BIN)/opwire serve $(ARGS)

# The tests start dozens of interpreters, each of which would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

# BLAS's threads must not spin on another worker's core.
PYTEST := env OPENBLAS_THREAD_TIMEOUT=20 $(BIN)/pytest -q

# Work stealing leaves a worker long runs of tests that share their fixtures, and unlike loadgroup
# it is not quadratic in their number.
ON_ALL_CORES := -n auto --maxprocesses 4 --dist worksteal

test: lint compiled
ifdef ARGS
	$(PYTEST) $(ON_ALL_CORES) $(ARGS)
else
	$(MAKE) --jobs --keep-going --output-sync --old-file=compiled test-parts test-lowest
endif

# Each part imports only what its own tests need. The service's tests often wait and some are timed,
# so the parts that only compute run at a lower priority, on whatever those leave of the cores.
KERNEL_TESTS := tests/ops tests/cuda
IMPORTER_TESTS := tests/importers
test-parts: test-kernels test-importers test-service test-on-a-cluster

test-kernels: compiled
	nice -n 6 $(PYTEST) $(ON_ALL_CORES) $(KERNEL_TESTS)

test-importers: compiled
	nice -n 6 $(PYTEST) $(IMPORTER_TESTS)

test-service: compiled
	$(PYTEST) -n 3 --dist loadfile $(addprefix --ignore=,$(KERNEL_TESTS) $(IMPORTER_TESTS))

test-on-a-cluster: compiled
	ON_A_CLUSTER=1 $(PYTEST) $(addprefix tests/,http graphs workspaces sdk scheduling serving) $(ARGS)

# The op table on the portable kernels, and the unit tests that need no server.
QUICK_FILES := $(addprefix tests/ops/test_,table bad_arguments catalogue nd4j_names sweep exactness \
		exact_gradients factorizations unchosen_branches) \
	$(addprefix tests/graphs/test_,building composites planning storage) \
	tests/http/test_json_reader tests/http/test_encodings tests/sdk/test_op_classes
quick: .venv/.group-test
	QUICK=1 $(PYTEST) -n 2 --dist worksteal $(QUICK_FILES:=.py) $(ARGS)

# Each extra is installed alone, because one may need newer versions than another allows.
# TensorFlow is a large download, so it is checked only on request: LOWEST="cluster onnx tensorflow".
LOWEST ?= cluster onnx
test-lowest: .venv/.group-test $(LOWEST:%=.venv/.lowest-%)
	LOWEST="$(LOWEST)" $(PYTEST) tests/lowest/checks.py

lint: .venv/.group-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

compiled: .venv/.group-test
	$(BIN)/python -m tests.support.compile_kernels

# The op reference, and the coverage of ND4J (given OPWIRE_REFERENCE_DATA) and of the importers.
docs: .venv/.group-test
	WRITE_DOCS=1 $(BIN)/pytest -k page_is_current

# The Array API standard's own tests. FROM= names a checkout of data-apis/array-api-tests.
array-api-tests: .venv/.group-test
	$(if $(FROM),,$(error name a checkout of data-apis/array-api-tests with FROM=))
	$(BIN)/uv pip install --python .venv $(PINNED) --requirement $(FROM)/requirements.txt
	$(BIN)/python -m tests.array.conformance $(FROM) $(ARGS)

# Atheris saves a finding in .fuzz/; give that file to tests.fuzz.run_atheris to run it again.
FUZZ_SECONDS ?= 600
fuzz: .venv/.group-test .venv/.group-fuzz
	$(BIN)/python -m tests.fuzz.run_atheris -max_total_time=$(FUZZ_SECONDS)
	$(BIN)/python -m tests.fuzz.run_schemathesis --max-time $(FUZZ_SECONDS)
	FUZZ_ROUNDS=$(FUZZ_SECONDS) $(BIN)/pytest tests/fuzz -k plausible

bench: .venv/.group-bench
	$(BIN)/python -m benchmarks $(ARGS)

load: .venv/.group-bench
	$(BIN)/python -m benchmarks.load $(ARGS)

# Runs on $(PYTHON)'s own packages and the wheels of gpu-wheels, and never uses the network.
gpu-check:
	$(PYTHON) -m tests.gpu_check $(PARTS) $(ARGS)

# The GPU's machine keeps its own numerical packages: they are large, and must suit its CuPy.
GPU_PYTHON ?= 3.12
gpu-wheels: .venv/.uv
	rm -rf .gpu-wheels && mkdir .gpu-wheels
	$(BIN)/uv pip compile $(PINNED) pyproject.toml --extra server --group gpu-check \
		--python-version $(GPU_PYTHON) --python-platform x86_64-manylinux_2_28 \
		$(addprefix --no-emit-package=,llvmlite ml-dtypes numba numpy scipy) \
		--no-header --no-annotate --output-file .gpu-wheels/requirements.txt
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --python-version $(GPU_PYTHON) \
		--platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
		--requirement .gpu-wheels/requirements.txt --dest .gpu-wheels

# Builds the CPU image with buildah, and calls an op in it. BASE= names another base image.
check-image:
	buildah build --format docker --file docker/Dockerfile --target cpu --tag opwire \
		$(if $(BASE),--build-arg BASE=$(BASE)) .
	container=$$(buildah from --pull-never opwire) && trap 'buildah rm $$container' EXIT && \
		buildah run --cap-drop all --mount type=tmpfs,tmpfs-mode=1777,destination=/tmp \
		--mount type=tmpfs,tmpfs-mode=1777,destination=/var/cache/opwire \
		$$container -- python3 - < docker/smoke.py

# Moves every pin to the newest version that resolves on Python 3.11.
constraints: .venv/.uv
	$(BIN)/uv pip compile --quiet --upgrade --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra cuda13 --group test --group bench --group fuzz \
		--output-file constraints.txt

.venv/.empty:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("opwire needs Python 3.11 or newer; name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.extra-%: .venv/.empty pyproject.toml constraints.txt
	$(BIN)/pip install $(PINNED) --editable ".[$*]"
	@touch $@

# The groups are large, and pip takes minutes over what uv installs in seconds.
.venv/.uv: .venv/.empty constraints.txt
	$(BIN)/pip install $(PINNED) uv
	@touch $@

# The cluster's environment runs the server, so it has the grpc extra too.
COMMA := ,
# Unlike uv, pip follows a machine's own configuration, which may offer a CPU build: it is 3 GB
# smaller. PyTorch's CUDA build pins other CUDA libraries than ours, so it comes before the groups.
.venv/.torch: .venv/.empty
	$(BIN)/pip install --quiet --no-compile torch==2.13.0
	@touch $@

.venv/.group-test .venv/.group-bench: .venv/.torch

.venv/.lowest-%: .venv/.uv pyproject.toml
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest/$*
	$(BIN)/uv pip install --quiet --python .venv/lowest/$* --resolution lowest-direct \
		--editable ".[$(subst cluster,cluster$(COMMA)grpc,$*)]"
	@touch $@

.venv/.group-%: .venv/.uv pyproject.toml
	$(BIN)/uv pip install --python .venv $(PINNED) --editable ".[server]" --group $*
	@touch $@
