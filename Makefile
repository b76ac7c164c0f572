PYTHON ?= python3
BIN := .venv/bin
SUITES := $(basename $(notdir $(wildcard suites/*.toml)))

.PHONY: bench install test lint speed reference

# Options pass through, as in: make bench ARGS="--models appnp,gcn"
bench: install
	$(BIN)/python -m bench.depth $(ARGS)

install: .venv/runtime

test: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

speed: install
	$(BIN)/python -m tests.speed $(ARGS)

# Runs what is missing of every suite, then copies the part that we commit.
reference: $(SUITES:%=reference-%)
	$(BIN)/python tools/draw_keeps_and_gains.py
	$(BIN)/python tools/check_diagnosis.py cora citeseer pubmed photo actor blocks > results/reference/planted.csv

reference-depth: ARGS += --seeds 10
reference-%: install
	$(BIN)/python -m bench.depth --suite $* $(ARGS)
	$(BIN)/python tools/keep_reference.py $*

.venv/runtime: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev: .venv/runtime
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
