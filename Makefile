# Each target first installs what it needs in .venv, from Python and make alone.
PYTHON ?= $(if $(shell command -v python3.15),python3.15,python3)
EXTRAS ?= test
VENV ?= .venv
BIN := $(VENV)/bin
CHECK_VERSION := -c "import sys; sys.exit(sys.version_info < (3, 15) and 'qlsets needs Python 3.15 or later: make PYTHON=/path/to/python3.15')"

.PHONY: tour repl test lint venv

tour: $(VENV)/has-core
	$(BIN)/qlsets examples/tour.qls

repl: $(VENV)/has-core
	$(BIN)/qlsets

test: $(VENV)/has-$(EXTRAS)
	$(BIN)/python -m pytest

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

venv: $(VENV)/pyvenv.cfg

# An environment whose interpreter is too old, or is gone, is created again.
ifneq ($(shell $(BIN)/python $(CHECK_VERSION) 2>/dev/null && echo current),current)
.PHONY: $(VENV)/pyvenv.cfg
endif

$(VENV)/pyvenv.cfg:
	@$(PYTHON) $(CHECK_VERSION)
	$(PYTHON) -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/has-core: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
