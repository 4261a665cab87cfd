PYTHON ?= python3
BIN := .venv/bin

# The tests start many servers, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: fuzz kept-store try test lint format generate migration pins released

try: .venv/installed-server
	$(BIN)/evalkit try $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/buf lint
	$(BIN)/buf breaking --against proto/released.binpb
	$(BIN)/buf format --diff --exit-code
	$(BIN)/python tools/generate.py --check

# About half an hour. Needs uv.
fuzz: .venv/installed-dev
	uv pip install --quiet --python $(BIN)/python --constraint requirements/dev.txt --group fuzz
	$(BIN)/python -m fuzz.parsers
	$(BIN)/python -m fuzz.routes
	$(BIN)/python -m fuzz.routes --postgresql

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/buf format --write

generate: .venv/installed-dev
	$(BIN)/python tools/generate.py

# After changing evalkit/storage/tables: make migration NAME="what it adds"
migration: .venv/installed-dev
	$(BIN)/python tools/new_migration.py "$(NAME)"

# Before a release, and whenever an unreleased migration is edited.
kept-store: .venv/installed-dev
	$(BIN)/python -m tests.support.keep_store

# After changing the dependencies in pyproject.toml. Needs uv.
EXPORT := uv export --quiet --no-hashes --no-header --no-annotate --no-emit-project --all-extras
pins:
	$(EXPORT) --no-dev --output-file requirements/server.txt
	$(EXPORT) --output-file requirements/dev.txt

# Replicas of two releases call each other during an upgrade, so `make lint` holds proto/ to this.
released: .venv/installed-dev
	$(BIN)/buf build --exclude-source-info --output proto/released.binpb

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("evalkit needs Python 3.11 or later; run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed-%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $< -e .
	@touch $@
