PYTHON ?= python3
VENV ?= .venv
PINS ?= --constraint constraints.txt
BIN = $(VENV)/bin

.PHONY: demo test lint check-wheel test-oldest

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

# The tests again, with every lower bound that setup.cfg declares.
test-oldest:
	$(MAKE) test VENV=.venv-oldest PINS="$$(sed -n 's/^ *\([a-z-]*\)>=\([0-9.]*\).*/\1==\2/p' setup.cfg | xargs)"

$(VENV)/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(PINS) --editable ".[dev,onnx]"
	touch $@
