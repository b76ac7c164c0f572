ifeq ($(OS),Windows_NT)
PYTHON ?= py -3.14
gpu: PYTHON = python
BIN := .venv/Scripts
else
PYTHON ?= python3.14
gpu: PYTHON = python3
BIN := .venv/bin
endif
SUITES := $(basename $(notdir $(wildcard suites/*.toml)))

.PHONY: bench install test lint speed gpu reference

# Options pass through, as in: make bench ARGS="--models appnp,gcn"
bench: install
	$(BIN)/python -m bench.depth $(ARGS)

install: .venv/runtime

# The tests start hundreds of processes, and without bytecode each would compile the package again.
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

speed: .venv/speed
	$(BIN)/python -m tests.speed $(ARGS)

# Installs and downloads nothing: it uses $(PYTHON) as it is, with the torch that it has.
gpu:
	$(PYTHON) -m tests.speed.gpu

# Runs what is missing of every suite, then copies the part that we commit.
reference: $(SUITES:%=reference-%)
	$(BIN)/python tools/draw_keeps_and_gains.py
	$(BIN)/python -m bench.draw plots/reference/karate.gif
	$(BIN)/python tools/check_diagnosis.py cora citeseer pubmed photo actor blocks > results/reference/planted.csv

reference-depth: ARGS += --seeds 10
reference-%: install
	$(BIN)/python -m bench.depth --suite $* $(ARGS)
	$(BIN)/python tools/keep_reference.py $*

.venv/runtime: pyproject.toml constraints.txt tools/pins.py
	$(BIN)/python -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv .venv
	$(BIN)/python tools/pins.py .venv/pins.txt
	$(BIN)/python -m pip install --quiet --constraint .venv/pins.txt --editable .
	touch $@

.venv/dev .venv/speed: .venv/runtime
	$(BIN)/python -m pip install --quiet --constraint .venv/pins.txt --editable '.[$(@F)]'
	touch $@
