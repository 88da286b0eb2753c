# Builds the firmware and runs it under QEMU. Included by the Makefile at the root.
# docs/firmware.md lists what it needs.

FIRMWARE := ffi-c/examples/firmware
M4 := thumbv7em-none-eabihf
BOARDS := $(M4) thumbv6m-none-eabi riscv32imac-unknown-none-elf

.PHONY: firmware test-firmware

firmware:
	set -e; for target in $(BOARDS); do $(FIRMWARE)/cargo-for $$target build -p schedlet-firmware; done

# `make lint` sees only the desktop's code, so one board of each architecture is linted here.
test-firmware: firmware
	$(FIRMWARE)/cargo-for $(M4) clippy -p schedlet-firmware -- -D warnings
	$(FIRMWARE)/cargo-for $(lastword $(BOARDS)) clippy -p schedlet-firmware -- -D warnings
	$(PYTHON) $(FIRMWARE)/check.py
