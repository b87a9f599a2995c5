PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WEIGHTS := .venv/.weights

TOOLS := .tools/.installed
OLDEST_RAY := 2.59.0
OLDEST_RAY_HOME := .venv/ray-$(OLDEST_RAY)
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

.PHONY: install install-cluster install-oldest-ray demo test test-slow test-cluster test-oldest-ray lint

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

install-oldest-ray: $(OLDEST_RAY_HOME)

$(OLDEST_RAY_HOME): | $(INSTALLED)
	$(BIN)/pip install --no-deps --target $@ ray==$(OLDEST_RAY)

demo: $(INSTALLED)
	$(BIN)/faultsearch demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not slow'

test-slow: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m slow

test-cluster: install-cluster
	$(BIN)/pytest tests/cluster/test_*.py

# Ahead of the installed Ray on the path. Of the cluster's tests, those that lose a worker or ship code.
test-oldest-ray: export PYTHONPATH := $(abspath $(OLDEST_RAY_HOME))
test-oldest-ray: install-cluster install-oldest-ray
	$(BIN)/python -c 'import ray; assert ray.__version__ == "$(OLDEST_RAY)"'
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'ray and not slow and not data'
	$(BIN)/pytest tests/cluster/test_cluster.py -k 'node_is_killed or own_code or function'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
