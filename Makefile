# Each target does its own set-up, into .venv, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --constraint constraints.txt $(PIP_FLAGS)

.PHONY: demo docs test test-system system-packages bench check-gpu test-oldest setup

demo: .venv/.core
	$(BIN)/oolong demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

docs: .venv/.dev
	$(BIN)/mkdocs build

# Tests that need more than Python packages.
test-system: system-packages .venv/.dev
	scripts/install_spacy_model.sh $(BIN)/python
	OMP_NUM_THREADS=1 $(BIN)/pytest -m system

system-packages:
	scripts/install_system_packages.sh

# DATA holds glue/ and wikitext/; what it lacks comes from the hub.
DATA ?= $(wildcard ../shared/data)
bench: .venv/.core
	$(BIN)/python benchmarks/training.py $(if $(DATA),--data-dir $(DATA))

# It installs nothing, so that it runs on a GPU machine without a network.
check-gpu:
	PYTHONPATH=src $(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/check_gpu.py

# The tests, on the lowest versions that pyproject.toml accepts.
# Their DeBERTa uses TorchScript, which the simulated device can't see into, so that device's tests turn it off.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --constraint constraints-oldest.txt $(PIP_FLAGS) --editable '.[dev]'
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest -n 2 --ignore tests/training/test_devices.py
	OMP_NUM_THREADS=1 PYTORCH_JIT=0 .venv-oldest/bin/pytest -n 2 tests/training/test_devices.py

setup: .venv/.dev

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Oolong needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch .venv/.core $@
