PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The Python module builds faster, and runs slower, with PROFILE=dev.
PROFILE ?= release

include ffi-c/library.mk
include ffi-c/examples/batchd/batchd.mk
include ffi-c/examples/firmware/firmware.mk
include ffi-c/examples/mpi/mpi.mk
include ffi-c/examples/slurm/slurm.mk
include benches/bench.mk
include fuzz/fuzz.mk

.DEFAULT_GOAL := test
.PHONY: demo test lint test-rust test-python test-package python

demo: python
	@$(BIN)/schedlet demo

test: lint test-rust test-c test-python

lint: $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --quiet --no-deps -p schedlet --all-features
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

test-rust:
	cargo test --workspace

test-python: python library
	$(BIN)/python -m mypy.stubtest schedlet --allowlist ffi-python/tests/stubtest-allowlist.txt
	$(BIN)/pytest

test-package: $(VENV)/ready
	cargo package --quiet -p schedlet
	ffi-python/tests/install

python: $(VENV)/ready
	VIRTUAL_ENV=$(abspath $(VENV)) PIP_QUIET=1 $(BIN)/maturin develop --quiet --profile $(PROFILE)

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --group dev
	touch $@
