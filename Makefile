PYTHON ?= python3
VENV = .venv
BIN = $(VENV)/bin

.PHONY: demo test lint check-wheel

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the built wheel alone in a new environment, and uses it outside the checkout.
check-wheel: $(VENV)/installed
	bash scripts/check_wheel.sh $(BIN)/python

$(VENV)/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,onnx]"
	touch $@
