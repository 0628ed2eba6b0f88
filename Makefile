PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev,postgres
PYTEST_ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
comma := ,
WITH_EXTRAS := $(VENV)/.installed-$(subst $(comma),-,$(EXTRAS))

.PHONY: demo test lint bench schemas

demo: $(VENV)/.installed
	$(BIN)/python -m examples.demo

test: $(WITH_EXTRAS)
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal $(PYTEST_ARGS)

lint: $(WITH_EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(WITH_EXTRAS)
	$(BIN)/python -m benchmarks.run

schemas: $(VENV)/.installed
	$(BIN)/spangate schema suite > docs/schemas/suite.json
	$(BIN)/spangate schema session > docs/schemas/session.json

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The demo's agent exports through the real gRPC exporter.
$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e . opentelemetry-exporter-otlp-proto-grpc
	@touch $@

$(WITH_EXTRAS): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$(EXTRAS)]'
	@touch $@ $(VENV)/.installed
