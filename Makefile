PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The Python module builds faster, and runs slower, with PROFILE=dev.
PROFILE ?= release

include benches/classad/classad.mk
include ffi-c/library.mk
include ffi-c/examples/firmware/firmware.mk
include ffi-c/examples/mpi/mpi.mk
include ffi-c/examples/slurm/slurm.mk

.DEFAULT_GOAL := test
.PHONY: test lint test-rust test-python python

test: lint test-rust test-c test-python

lint: $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

test-rust:
	cargo test --workspace

test-python: python library
	$(BIN)/python -m mypy.stubtest schedlet
	$(BIN)/pytest

python: $(VENV)/ready
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --quiet --profile $(PROFILE) --extras dask,plot

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --group dev
	touch $@
