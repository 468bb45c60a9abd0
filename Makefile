PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint benchmark install-check schemas protos

setup: .venv/demo.installed

demo: setup
	$(BIN)/geotag demo $(if $(PHOTOS),--photos "$(PHOTOS)")

test: lint
	$(BIN)/python tests/support/install_tools.py
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmark: .venv/test.installed
	$(BIN)/python tests/support/install_tools.py
	$(BIN)/python -m tests.benchmarks $(ONLY)

install-check: .venv/test.installed
	$(BIN)/python tests/support/install_check.py

schemas: setup
	for message in upload labeled forget result dead-letter; do $(BIN)/geotag schema $$message > docs/schemas/$$message.json; done

protos: .venv/test.installed
	PATH=$(BIN):$$PATH python -m grpc_tools.protoc -I workers --python_out workers --mypy_out workers \
	  --grpc_python_out workers --mypy_grpc_out workers geotag_workers/shards/shard.proto

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	$(BIN)/python -m compileall -q shared workers
	touch $@
