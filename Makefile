ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
VENV ?= .venv
BIN := $(VENV)/$(SCRIPTS)
PIP := $(BIN)/python -m pip install --quiet $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS))
REQUIREMENTS := requirements.txt requirements-experiments.txt
TESTS ?= --numprocesses=2 --dist=loadfile

.PHONY: install quickstart test test-oldest lint

install: $(VENV)/installed

# neural-tangents goes in without its dependencies, which keeps TensorFlow out.
$(VENV)/installed: $(REQUIREMENTS) requirements-no-deps.txt pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(PIP) $(addprefix -r ,$(REQUIREMENTS))
	$(PIP) --no-deps -r requirements-no-deps.txt --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	touch $@

quickstart: install
	$(BIN)/python -m experiments.run --flagfile=quickstart.flags

test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q $(TESTS)

# The tests with every requirement at its lower bound. The oldest releases have wheels for Python 3.11 only.
test-oldest:
	mkdir -p .venv-oldest
	sed -e 's/>=/==/' -e 's/,<.*//' $(REQUIREMENTS) > .venv-oldest/bounds.txt
	$(MAKE) test VENV=.venv-oldest CONSTRAINTS=.venv-oldest/bounds.txt

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
