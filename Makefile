PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tested torch. Without the pin, pip may fetch a newer CUDA build of several GB.
INSTALL := $(BIN)/pip install --quiet --constraint .ci/constraints.txt
PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

.PHONY: run test test-all lint wheel-test

run: $(VENV)/.installed
	$(BIN)/tspec run specs/

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not thorough"

test-all: $(VENV)/.installed-dev
	$(PYTEST)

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
