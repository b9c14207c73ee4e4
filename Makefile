PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test lint install

demo: $(READY)
	$(BIN)/streamheal demo

test: $(READY) .venv/.dev
	$(BIN)/pytest

lint: $(READY) .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY) .venv/.dev

$(READY): pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamheal needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: $(READY)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
