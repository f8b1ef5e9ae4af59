PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST = $(VENV)/lowest
KATEX = docs/theme/katex
# Tests that go through every dependency in about two minutes.
QUICK_TESTS = tests/autodiff tests/data tests/classifiers/test_base.py tests/cli/test_fit.py tests/cli/test_query.py \
	tests/cli/test_score.py tests/datafiles tests/discretizers tests/inference/test_batches.py tests/plot \
	tests/report/test_case.py tests/kernels tests/runtime tests/test_cluster.py \
	tests/explorer/test_server.py

# uv installs no bytecode, and without it each process is slow to start.
unexport PYTHONDONTWRITEBYTECODE
# Each test worker has a core, so threads of BLAS's own would only wait for each other.
test test-bounds test-lowest: export OPENBLAS_NUM_THREADS = 1

.PHONY: demo compile test test-bounds test-lowest lint web docs docs-serve bench-setup

demo: $(VENV)/.core
	$(BIN)/diffbayes query asia -e smoke=yes -e xray=yes

# Before the test workers start, or each of them would compile the same kernels.
compile: $(VENV)/.test
	$(BIN)/diffbayes compile

test: compile
	$(BIN)/pytest -q -n auto

# The kernels against enumeration, with every index checked. They compile once more for it.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n auto tests/contraction tests/inference

# In one process, which compiles with the oldest Numba what these tests need, once.
test-lowest: $(VENV)/.lowest
	$(LOWEST)/bin/pytest -q $(QUICK_TESTS)

lint: $(VENV)/.test web/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix web run --silent lint

# The explorer's page, from web/ into the package. Installing diffbayes needs no Node.
web: web/node_modules/.installed
	npm --prefix web run --silent build

web/node_modules/.installed: web/package.json
	cd web && npm install --silent --ignore-scripts --no-audit --no-fund
	touch $@

# The manual, into site/. A broken link fails it. With -m, docs/theme/examples.py can be imported.
docs: $(VENV)/.docs $(KATEX)
	$(BIN)/python -m zensical build --clean

docs-serve: $(VENV)/.docs $(KATEX)
	$(BIN)/python -m zensical serve

# The site has its own copy of what draws its formulas, so that it fetches nothing.
$(KATEX): web/node_modules/.installed
	rm -rf $@
	mkdir -p $@/fonts
	cp web/node_modules/katex/LICENSE web/node_modules/katex/dist/katex.min.* $@
	cp web/node_modules/katex/dist/fonts/*.woff2 $@/fonts

bench-setup: $(VENV)/.bench

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) -e .
	touch $@

# The oldest versions that pyproject.toml allows, then today's test tools.
$(VENV)/.lowest: $(VENV)/.test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -e ".[jax,plot,dask,serve]"
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis networkx openpyxl polars pytest pytest-xdist
	touch $@

$(VENV)/.test $(VENV)/.docs $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) -e ".[$*]"
	touch $@
