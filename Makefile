PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST = $(VENV)/lowest
# Tests that go through every dependency in about two minutes.
QUICK_TESTS = tests/autodiff tests/data tests/classifiers/test_base.py tests/cli/test_fit.py tests/cli/test_query.py \
	tests/cli/test_score.py tests/datafiles tests/discretizers tests/inference/test_batches.py tests/plot \
	tests/report/test_case.py tests/kernels tests/runtime tests/test_cluster.py

.PHONY: demo test test-bounds test-lowest lint docs bench-setup

demo: $(VENV)/.core
	$(BIN)/diffbayes query asia -e smoke=yes -e xray=yes

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto

# The kernels against enumeration, with every index checked. They compile once more for it.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n auto tests/contraction tests/inference

# uv installs no bytecode, and without it each subprocess is slow to start.
test-lowest: $(VENV)/.lowest
	PYTHONDONTWRITEBYTECODE= $(LOWEST)/bin/pytest -q -n auto $(QUICK_TESTS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.test
	$(BIN)/python docs/generate_api.py

bench-setup: $(VENV)/.bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

# The oldest versions that pyproject.toml allows, then today's test tools.
$(VENV)/.lowest: $(VENV)/.test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -e ".[jax,plot,dask]"
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis networkx openpyxl polars pytest pytest-xdist
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@
