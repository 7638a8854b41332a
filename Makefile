PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without the pin of torch, pip may fetch a newer CUDA build of several GB.
INSTALL := $(BIN)/pip install --quiet --constraint .ci/constraints.txt
# The tests of a file or class share their runs of tspec, so they stay in one worker.
PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadscope
QUICK ?= tests/spec tests/plan tests/data tests/diagnose tests/report/test_console.py

.PHONY: run test test-quick lint wheel-test

run: $(VENV)/.installed
	$(BIN)/tspec run specs/

test: $(VENV)/.installed-dev
	$(PYTEST) --durations 15

# For the edit loop. `make test-quick QUICK=tests/engine` names other tests.
test-quick: $(VENV)/.installed-dev
	$(PYTEST) --exitfirst --failed-first $(QUICK)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: $(VENV)/.installed-dev
	bash .ci/wheel-test $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[metrics]"
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@ $(VENV)/.installed
