# Builds the Slurm plugin and tests it on a private cluster. Included by the Makefile at the root.
# `install-packages` installs what it needs.

SLURM_OUT := $(C_OUT)/slurm
SLURM_PLUGIN := $(SLURM_OUT)/sched_schedlet.so
# A configured source tree of the very release that will load the plugin.
SLURM_SOURCE ?= $(SLURM_OUT)/source

.PHONY: slurm-plugin test-slurm

# Slurm's headers are GNU C, and its callbacks have parameters that the plugin has no use for.
slurm-plugin: library $(SLURM_SOURCE)/config.h
	mkdir -p $(SLURM_OUT)
	$(CC) -std=gnu11 -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter -Wno-sign-compare \
	    -Iffi-c/include -isystem $(SLURM_SOURCE) -shared -fPIC -fvisibility=hidden -pthread \
	    ffi-c/examples/slurm/src/*.c $(C_OUT)/libschedlet.a -Wl,--exclude-libs,ALL,--gc-sections \
	    -o $(SLURM_PLUGIN)

test-slurm: slurm-plugin $(VENV)/ready
	SCHEDLET_SLURM_PLUGIN=$(abspath $(SLURM_PLUGIN)) ffi-c/examples/slurm/tests/isolate \
	    $(BIN)/pytest --verbose ffi-c/examples/slurm/tests

# Debian packages no headers for scheduler plugins. `configure` is run only to make config.h.
$(SLURM_OUT)/source/config.h:
	$(RM) -r $(SLURM_OUT)
	mkdir -p $(SLURM_OUT)
	cd $(SLURM_OUT) && apt-get source --download-only \
	    slurm-wlm=$$(dpkg-query --show --showformat='$${source:Version}' slurmctld)
	cd $(SLURM_OUT) && dpkg-source --extract *.dsc source > /dev/null
	cd $(@D) && ./configure --quiet 2> configure.log
