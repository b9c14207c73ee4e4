PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test lint install bench faults fuzz

demo: $(READY)
	$(BIN)/streamheal demo

test: $(READY) .venv/.dev
	$(BIN)/pytest

lint: $(READY) .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ARGS="throughput --repeats 3", or ARGS="--folder DIR" for your own DataHub files.
bench: $(READY) .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

faults: $(READY) .venv/.dev
	STREAMHEAL_TEST_RECORDS=1000000 STREAMHEAL_TEST_FAULTS=20 $(BIN)/pytest -rP tests/faults -k no_fault

fuzz: $(READY) .venv/.dev
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz envelope 600
	$(BIN)/python -m tests.fuzz urns 600

install: $(READY) .venv/.dev

$(READY): pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamheal needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: $(READY)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
