# Builds and checks the C library. Included by the Makefile at the root.

C_OUT := target/c
C_FLAGS := -std=c99 -O2 -g -Wall -Wextra -Wpedantic -Werror -Iffi-c/include
C_PROGRAMS := $(patsubst ffi-c/%.c,$(C_OUT)/%,$(wildcard ffi-c/tests/*.c ffi-c/examples/*.c))
CARGO_C := cargo rustc --quiet -p schedlet-c --profile clib

.PHONY: library header test-c check-header check-no-panic

library:
	$(CARGO_C) --features runtime --crate-type staticlib
	mkdir -p $(C_OUT)
	cp -p target/clib/libschedlet_c.a $(C_OUT)/libschedlet.a

header:
	mkdir -p $(C_OUT)
	cargo run --quiet -p schedlet-header > $(C_OUT)/schedlet.h
	cp $(C_OUT)/schedlet.h ffi-c/include/schedlet.h

test-c: check-header check-no-panic $(C_PROGRAMS)
	set -e; for program in $(C_PROGRAMS); do echo $$program; $$program > /dev/null; done

check-header:
	cargo run --quiet -p schedlet-header | diff -u ffi-c/include/schedlet.h -

# `-z defs` fails the link on any undefined symbol, and the panic handler calls one.
check-no-panic:
	$(CARGO_C) --features prove-no-panic --crate-type cdylib -- -Clink-arg=-Wl,-z,defs
	! nm -D -u target/clib/libschedlet_c.so | grep -E 'alloc|free|mmap|brk'

$(C_OUT)/%: ffi-c/%.c library
	mkdir -p $(@D)
	$(CC) $(C_FLAGS) $< $(C_OUT)/libschedlet.a -pthread -lm -o $@
