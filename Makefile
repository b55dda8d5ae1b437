# Each target sets up what it needs: uv, the Python of .python-version, and the versions in constraints.txt.
PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
UV := .uv/bin/uv
# Two test processes with one thread each, since spinning OpenMP threads would starve one another.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
INSTALLED := .venv/.installed-$(EXTRAS)

.PHONY: demo test quick lint docs install lock

demo: install
	$(BIN)/babblelab demo

test: install
	$(PYTEST)

quick: install
	$(PYTEST) -m 'not slow and not browser'

docs: install
	$(BIN)/python docs/build_api_reference.py

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	.ci/analyse

install: $(INSTALLED)

# Upgrades every library, in one resolution for Linux, macOS and Windows.
lock: $(UV)
	$(UV) pip compile pyproject.toml --universal --all-extras --upgrade --quiet --no-annotate \
		--python-version $(shell cat .python-version) --custom-compile-command 'make lock' --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet --constraint constraints.txt uv

.venv/.python-version: .python-version | $(UV)
	$(UV) venv --clear --quiet
	cp $< $@

$(INSTALLED): .venv/.python-version pyproject.toml constraints.txt | $(UV)
	$(UV) pip install --python .venv --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@
