PYTHON ?= python3
MODEL ?= wav2vec2
SUITE ?= cost
TEST_JOBS ?= 2
DEVICE ?= cuda

UV := .venv/bin/uv
TOOLS := .venv-test/bin

.PHONY: install bench test lint perf gpu-check lock

install: .venv/installed

bench: install
	.venv/bin/harness run "$(firstword $(wildcard manifests/$(MODEL).yaml) $(MODEL))" --suite "$(SUITE)" $(ARGS)

test: lint
	$(TOOLS)/pytest --numprocesses $(TEST_JOBS) --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv-test/installed
	$(TOOLS)/ruff check .
	$(TOOLS)/ruff format --check .
	$(TOOLS)/mypy
	$(TOOLS)/lint-imports --no-cache

perf: .venv-test/installed
	$(TOOLS)/python -m tests.benchmarks $(ARGS)

# In the caller's own Python, with nothing to install or download.
gpu-check:
	$(PYTHON) -c 'import sys, torch; "$(DEVICE)" == "cpu" or torch.cuda.is_available() or sys.exit("This torch sees no GPU. DEVICE=cpu rehearses the check.")'
	HARNESS_TEST_DEVICE=$(DEVICE) $(PYTHON) -m pytest --quiet --confcutdir=tests/gpu tests/gpu $(ARGS)

lock: install
	.venv/bin/python -m harness.environments.pins $(ARGS)

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(UV) || { $(PYTHON) -m venv .venv && .venv/bin/pip install --quiet --require-hashes -r images/installer.lock; }
	$(UV) pip sync --quiet --python .venv --require-hashes --compile-bytecode requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	.venv/bin/python -m compileall -q harness
	touch $@

# The tools, with torch: the worker is type-checked and unit-tested here.
.venv-test/installed: tests/requirements.lock .venv/installed
	$(UV) venv --quiet --no-project --allow-existing --python 3.11 .venv-test
	$(UV) pip sync --quiet --python .venv-test --require-hashes --compile-bytecode --build-constraints images/build.lock tests/requirements.lock
	$(UV) pip install --quiet --python .venv-test --no-deps --editable .
	touch $@
