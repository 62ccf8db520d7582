PYTHON ?= python3
BIN := .venv/bin
SAMPLES := data_utils/samples

# Packages are compiled when first used, which is quicker than at install if the bytecode is kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install quickstart test test-all test-quick test-gpu lint

install: .venv/installed

.venv/installed: requirements.txt constraints.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pairlab needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: install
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

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
