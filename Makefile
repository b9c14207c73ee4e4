PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
LOCK := requirements.lock
INSTALL := $(BIN)/pip install --quiet --constraint $(LOCK)
COMPILED := build/compiled
# Most of a test's time is spent waiting for a broker. Each worker starts its own.
SIDE_BY_SIDE := --numprocesses 4 --dist loadfile --no-loadscope-reorder
# Where this is set, each of the tests' hundreds of processes would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-live compiled test-compiled lint install bench faults pauses fuzz lock

demo: $(READY)
	$(BIN)/streamheal demo

test: $(READY) .venv/.dev
	$(BIN)/pytest $(SIDE_BY_SIDE)

# For the DataHub that STREAMHEAL_TEST_GMS, STREAMHEAL_TEST_GMS_TOKEN and STREAMHEAL_TEST_GMS_KAFKA name.
# ARGS="-k walkthrough" runs a part.
test-live: $(READY) .venv/.dev
	$(BIN)/pytest --timeout 1800 tests/contract tests/live $(ARGS)

# A wheel in dist/. It is built in a copy, since a compiled module in the checkout would hide its source.
compiled: $(READY) .venv/.dev
	rm -rf $(COMPILED) && mkdir -p $(COMPILED)
	tar -c --exclude=__pycache__ pyproject.toml README.md benchmarks docs examples schemas scripts streamheal tests \
		| tar -x -C $(COMPILED)
	cd $(COMPILED) && HATCH_BUILD_HOOK_ENABLE_MYPYC=1 $(abspath $(BIN))/hatchling build -t wheel -d $(abspath dist)

# ARGS=tests/faults runs other tests on it.
test-compiled: ARGS ?= tests/catalog tests/fuzz tests/heal tests/resolve tests/relay/test_proposals.py tests/wire/test_envelope.py
test-compiled: compiled
	cd $(COMPILED) && PYTHONPATH=$(abspath $(COMPILED)) STREAMHEAL_TEST_COMPILED=1 \
		$(abspath $(BIN))/pytest $(SIDE_BY_SIDE) tests/test_compiled.py $(ARGS)

lint: $(READY) .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ARGS="throughput --repeats 3", or ARGS="--folder DIR" for your own DataHub files.
bench: $(READY) .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

# MODE=at_least_once or MODE=exactly_once runs one mode.
RECORDS ?= 10000000
FAULTS ?= 100
faults: $(READY) .venv/.dev
	STREAMHEAL_TEST_RECORDS=$(RECORDS) STREAMHEAL_TEST_FAULTS=$(FAULTS) \
		$(BIN)/pytest -rP tests/faults -k 'three_brokers $(if $(MODE),and $(MODE))'

pauses: $(READY) .venv/.dev
	STREAMHEAL_TEST_PAUSES=50 $(BIN)/pytest -rP tests/faults -k 'no_pause $(if $(MODE),and $(MODE))'

fuzz: $(READY) .venv/.dev
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz envelope 600
	$(BIN)/python -m tests.fuzz urns 600

install: $(READY) .venv/.dev

# Keeps each locked version that still fits. ARGS="--upgrade-package NAME" or ARGS=--upgrade moves them.
# uv has a venv of its own, since .venv cannot be installed while the lock contradicts pyproject.toml.
lock: build/uv/bin/uv
	$< pip compile pyproject.toml --quiet --universal --all-extras --python-version 3.11 \
		--no-header --no-annotate --output-file $(LOCK) $(ARGS)

build/uv/bin/uv:
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet uv

$(READY): pyproject.toml $(LOCK)
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamheal needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.dev: $(READY)
	$(INSTALL) --editable '.[dev]'
	touch $@
