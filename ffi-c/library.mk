# Builds, checks and installs the C library. Included by the Makefile at the root.

PREFIX ?= /usr/local
OBJCOPY ?= objcopy

RELEASE := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SONAME := libschedlet.so.$(shell sed -n 's/^.define SCHEDLET_ABI_VERSION //p' ffi-c/include/schedlet.h)
C_OUT := target/c
C_HEADERS := $(wildcard ffi-c/include/*.h ffi-c/include/schedlet/*.h)
C_WARNINGS := -Wall -Wextra -Wpedantic -Werror
C_FLAGS := -std=c99 -O2 -g $(C_WARNINGS) -Iffi-c/include
C_SOURCES := $(wildcard ffi-c/tests/*.c ffi-c/examples/*.c)
C_PROGRAMS := $(patsubst ffi-c/%.c,$(C_OUT)/%,$(C_SOURCES))
CARGO_C := cargo rustc --quiet -p schedlet-c --profile clib
# All that the library may take from libc. `abort` is absent: only a panic would call it.
C_IMPORTS := memcpy|memmove|memset|memcmp|bcmp|strlen|getenv|_GLOBAL_OFFSET_TABLE_

.PHONY: library header install test-c check-header check-no-panic check-symbols
.PHONY: check-soname test-install test-sanitizers

# Rust's archive becomes one object in which only our symbols are global, so that it cannot clash
# with another Rust library. Each function keeps its own section, for `--gc-sections`.
library:
	$(CARGO_C) --features runtime --crate-type staticlib
	mkdir -p $(C_OUT)
	$(LD) -r --gc-sections -o $(C_OUT)/schedlet.o target/clib/libschedlet_c.a $$( \
	    sed -nE 's/^[a-z][^(]*\b(schedlet_[a-z0-9_]+)\(.*/--require-defined=\1/p' $(C_HEADERS))
	$(OBJCOPY) --wildcard --keep-global-symbol='schedlet_*' --strip-debug -R .llvmbc -R .llvmcmd $(C_OUT)/schedlet.o
	$(RM) $(C_OUT)/libschedlet.a
	$(AR) rcsD $(C_OUT)/libschedlet.a $(C_OUT)/schedlet.o
	$(CC) -shared $(LDFLAGS) -Wl,-z,defs,-soname,$(SONAME) -o $(C_OUT)/libschedlet.so $(C_OUT)/schedlet.o

header:
	cargo run --quiet -p schedlet-header -- $(C_OUT)/include
	cp -R $(C_OUT)/include ffi-c

install: library
	ffi-c/install/install "$(DESTDIR)$(PREFIX)" $(RELEASE) $(SONAME)

test-c: check-header check-no-panic check-symbols check-soname $(C_PROGRAMS)
	set -e; for program in $(C_PROGRAMS); do echo $$program; $$program > /dev/null; done

# The headers are current, and each compiles alone.
check-header:
	cargo run --quiet -p schedlet-header -- $(C_OUT)/include
	diff -ru ffi-c/include $(C_OUT)/include
	$(CC) $(C_FLAGS) -fsyntax-only -x c $(C_HEADERS)

# The linker has dropped all that no export reaches. So if `abort` is not imported, no panic is
# reachable, and if `malloc` is not, nothing allocates.
check-no-panic: library
	nm --undefined-only --format=just-symbols $(C_OUT)/schedlet.o > $(C_OUT)/imports
	! grep -vxE '$(C_IMPORTS)' $(C_OUT)/imports

check-symbols: library
	nm --defined-only --extern-only --format=just-symbols $(C_OUT)/schedlet.o > $(C_OUT)/exports
	nm --defined-only --dynamic --format=just-symbols $(C_OUT)/libschedlet.so | diff $(C_OUT)/exports -
	! grep -v '^schedlet_' $(C_OUT)/exports

check-soname: library
	ffi-c/tests/soname $(RELEASE) $(SONAME)

$(C_OUT)/%: ffi-c/%.c library
	mkdir -p $(@D)
	$(CC) $(C_FLAGS) $< $(C_OUT)/libschedlet.a -pthread -lm -o $@

# Needs cmake, pkg-config and a C++ compiler.
test-install:
	ffi-c/tests/consumers/run

# Needs the C compiler's libasan, libubsan and libtsan.
test-sanitizers:
	ffi-c/tests/sanitize address address,undefined $(C_SOURCES)
	ffi-c/tests/sanitize thread thread $(C_SOURCES)
