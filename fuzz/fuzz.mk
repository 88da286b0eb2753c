# Runs each fuzzer for FUZZ_SECONDS. Needs cargo-fuzz and a C++ compiler. Included by the Makefile
# at the root.

FUZZ_SECONDS ?= 20
FUZZ_TARGETS ?= reference topology c_calls parsers snapshots

.PHONY: fuzz

# Sanitizers and coverage are unstable options of rustc.
fuzz: python
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings
	set -e; for target in $(FUZZ_TARGETS); do \
	    RUSTC_BOOTSTRAP=1 cargo fuzz run --debug-assertions --codegen-units 16 $$target -- \
	        -max_total_time=$(FUZZ_SECONDS) -timeout=60 -len_control=0 -max_len=2048 -verbosity=0; \
	done
	SCHEDLET_FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/pytest ffi-python/tests/test_fuzz.py
