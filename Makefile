PYTHON ?= python3
BIN := .venv/bin

.PHONY: venv demo test test-peers lint soak docs bench constraints

venv: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Shipyard needs Python 3.11 or later; try make PYTHON=python3.11")'
	@echo "Installing into .venv; the first time takes a minute or two."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q dags deployment_strategies operators shipyard_*
	touch $@

demo: venv
	$(BIN)/shipyard deploy examples/site --simulate --scenario examples/scenario.yaml --speed 500

test: venv
	$(BIN)/pytest --ignore tests/peers --numprocesses 2 --dist loadfile

test-peers: venv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[celery]'
	tests/peers/install.sh
	$(BIN)/pytest tests/peers --numprocesses 2 --dist loadfile

lint: venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

soak: venv
	SHIPYARD_SOAK_SITES=100 $(BIN)/pytest tests/runtime/test_soak.py --numprocesses 2

docs: venv
	$(BIN)/python -m tests.cli.reference

bench: venv
	$(BIN)/python -m benchmarks

constraints: venv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --python-version 3.11 --no-header --no-annotate -o constraints.txt
