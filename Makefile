PYTHON ?= python3
EXTRAS ?= dev
MARKS ?= not slow

BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Or, where PYTHONDONTWRITEBYTECODE is set, every process would spend half a second on compiling the source.
COMPILE := $(BIN)/python -m compileall -q agents search_spaces sweep

.PHONY: install demo docs reference kernels lint test

install: .venv/.installed
	$(COMPILE)

demo: .venv/.installed
	$(COMPILE)
	$(BIN)/sweep run grid.yaml

docs: .venv/.installed-$(EXTRAS)
	$(BIN)/mkdocs build

reference: .venv/.installed-$(EXTRAS)
	$(BIN)/python -m sweep.search_spaces.schema
	$(BIN)/python -m sweep.agents.reference docs/agents.md
	$(BIN)/python docs/tools/reference.py

lint: .venv/.installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Numba compiles a kernel as its module is imported. Otherwise every worker of pytest would compile them all.
kernels: .venv/.installed-$(EXTRAS)
	$(COMPILE)
	$(BIN)/python -c "import $$(grep -rl --include='*.py' '^@kernel' sweep/agents/ | sed 's/\.py$$//' | tr / . | paste -sd, -)"

test: .venv/.installed-$(EXTRAS)
	$(MAKE) --no-print-directory --jobs=2 kernels lint
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --dist worksteal -m "$(MARKS)"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@ .venv/.installed
