PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs lint test test-spark

demo: .venv/installed
	$(BIN)/baserate demo -o demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

test-spark: .venv/installed-dev .venv/installed-spark
	$(BIN)/pytest -q tests/spark --durations=5

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict --quiet

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

.PRECIOUS: .venv/installed-%
