PYTHON ?= python3
BIN := .venv/bin
RECIPE := recipes/synchronous_sgd

.PHONY: demo test test-all lint bench

$(BIN)/tfmigrate: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(BIN)/tfmigrate
	rm -rf build/demo
	mkdir -p build/demo
	cp $(RECIPE)/train.py build/demo
	cd build/demo && ../../$(BIN)/tfmigrate run
	cd build/demo && ../../$(BIN)/tfmigrate convert train.py
	cd build/demo && ../../$(BIN)/tfmigrate verify train.py train_tf2/train.py

test: $(BIN)/tfmigrate
	$(BIN)/pytest --quiet --numprocesses 2 -m "not slow"

test-all: $(BIN)/tfmigrate
	$(BIN)/pytest --quiet --numprocesses 2

lint: $(BIN)/tfmigrate
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# For example: make bench TF115_PYTHON=../old/bin/python BENCH="--only training --workers 2 8"
bench: $(BIN)/tfmigrate
	@$(BIN)/python -m bench $(BENCH)
