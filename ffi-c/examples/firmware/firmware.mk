# Builds the firmware and runs it under QEMU. Included by the Makefile at the root.
# docs/firmware.md lists what it needs.

FIRMWARE := ffi-c/examples/firmware
M4 := thumbv7em-none-eabihf
BOARDS := $(M4) thumbv6m-none-eabi riscv32imac-unknown-none-elf
TARGET ?= $(M4)

.PHONY: firmware firmware-library c-firmware test-firmware

firmware:
	set -e; for target in $(BOARDS); do $(FIRMWARE)/cargo-for $$target build -p schedlet-firmware; done

firmware-library:
	$(FIRMWARE)/cargo-for $(TARGET) rustc -p schedlet-c --features runtime --crate-type staticlib
	cp target/$(TARGET)/firmware/libschedlet_c.a target/$(TARGET)/libschedlet.a

c-firmware:
	$(MAKE) firmware-library TARGET=$(M4)
	arm-none-eabi-gcc -std=c99 -Os $(C_WARNINGS) -Iffi-c/include \
	    -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 --specs=nano.specs --specs=rdimon.specs \
	    $(FIRMWARE)/c/node.c $(FIRMWARE)/c/start.c target/$(M4)/libschedlet.a -o target/$(M4)/firmware/node \
	    -Wl,--section-start=.vectors=0,--undefined=vectors,--gc-sections,-z,noexecstack

# `make lint` sees only the desktop's code, so one board of each architecture is linted here.
test-firmware: firmware c-firmware
	$(FIRMWARE)/cargo-for $(M4) clippy -p schedlet-firmware -- -D warnings
	$(FIRMWARE)/cargo-for $(lastword $(BOARDS)) clippy -p schedlet-firmware -- -D warnings
	$(PYTHON) $(FIRMWARE)/check.py
