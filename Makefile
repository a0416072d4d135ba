PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/.installed

.PHONY: install demo test lint bench cluster-test

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: install
	$(BIN)/faultdx train
	@echo "To type faultdx commands, first run: source $(BIN)/activate"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests on real recordings run when FAULTDX_DATA names their folder.
test: lint
	$(BIN)/pytest -q -n auto --dist worksteal

bench: install
	$(BIN)/python -m scripts.bench_all

# Needs root, iproute2 and PostgreSQL: see docs/clusters.md.
cluster-test: install
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[ray]"
	$(BIN)/python -m scripts.cluster_test
