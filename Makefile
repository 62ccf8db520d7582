PYTHON ?= python3
BIN := .venv/bin
SAMPLES := data_utils/samples
REQUIREMENTS := requirements.txt constraints.txt pyproject.toml
PIP_INSTALL := $(BIN)/python -m pip install --no-compile --constraint constraints.txt --editable

# Packages are compiled when first used, which is quicker than at install if the bytecode is kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install quickstart test test-all test-quick test-gpu race-gpu lint

# pairlab with its extras and the development tools. The quickstart needs neither.
install: .venv/installed

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pairlab needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed-core: $(REQUIREMENTS) | .venv/bin/python
	@echo "Installing pairlab into .venv. With PyTorch, that is up to several GB the first time."
	$(PIP_INSTALL) .
	@touch $@

.venv/installed: $(REQUIREMENTS) | .venv/bin/python
	@echo "Installing pairlab, its extras and the development tools into .venv. That is several GB the first time."
	$(PIP_INSTALL) '.[dev]'
	@touch .venv/installed-core $@

quickstart: .venv/installed-core
	$(BIN)/python run_glue_pairs.py --preset cpu \
		--train_file $(SAMPLES)/pairs_train.csv --validation_file $(SAMPLES)/pairs_validation.csv \
		--test_file $(SAMPLES)/pairs_test.csv --output_dir out/quickstart
	$(BIN)/python recipes/score_examples.py out/quickstart

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m 'not exhaustive'

test-all: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-quick: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m 'not slow and not network and not exhaustive'

test-gpu: install
	$(BIN)/python -m recipes.gpu.check out/gpu.json

race-gpu: install
	$(BIN)/python -m recipes.gpu.race out/gpu-race.json

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
