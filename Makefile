PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint debian conda-forge models benchmark install-check schemas protos

setup: .venv/demo.installed

demo: setup
	$(BIN)/geotag demo $(if $(PHOTOS),--photos "$(PHOTOS)")

# Downloads overlap with lint. Many tests wait on a broker, so two cores serve three at a time.
test:
	$(MAKE) --jobs --output-sync lint debian conda-forge models
	$(BIN)/pytest -n 3 --dist loadgroup

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

debian:
	$(PYTHON) tests/support/install_tools.py $@

conda-forge: .venv/test.installed
	$(BIN)/python tests/support/install_tools.py $@

# Once, rather than by every test that starts before they are there.
models: .venv/test.installed
	$(BIN)/python -c "from geotag.features.extractor import Extractor; Extractor().witness.load()"

benchmark: debian conda-forge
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

.venv/demo.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[demo]'
	$(BIN)/python -m compileall -q shared workers
	touch $@

# pip takes minutes to resolve these. uv does not read pip's variables.
.venv/test.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[test]' \
	  $(addprefix --find-links ,$(PIP_FIND_LINKS)) $(addprefix --default-index ,$(PIP_INDEX_URL))
	$(BIN)/python -m compileall -q shared workers tests/support
	touch $@
