PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WEIGHTS := .venv/.weights

TOOLS := .tools/.installed
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

.PHONY: install install-cluster demo test test-slow test-cluster lint

install: $(INSTALLED) $(WEIGHTS)

# Without them, the tests of resnet-svm are skipped.
$(WEIGHTS): $(INSTALLED)
	-$(BIN)/hf download --quiet microsoft/resnet-50 config.json model.safetensors
	touch $@

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

install-cluster: install $(TOOLS)

$(TOOLS): cluster/tools.txt
	@test -n "$(CONDA)" || { echo "This needs micromamba, mamba or conda on the PATH." >&2; exit 1; }
	rm -rf .tools
	$(CONDA) create --yes --quiet --prefix ./.tools --override-channels --channel conda-forge --file $<
	touch $@

demo: $(INSTALLED)
	$(BIN)/faultsearch demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not slow'

test-slow: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m slow

test-cluster: install-cluster
	$(BIN)/pytest tests/cluster/test_*.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
