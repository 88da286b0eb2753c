# Builds the Slurm plugin and tests it on private clusters. Included by the Makefile at the root.
# `install-packages` installs what it needs.

SLURM_HOME := ffi-c/examples/slurm
# The release of the installed slurmctld.
SLURM_RELEASE = $(shell dpkg-query --show --showformat='$${source:Version}' slurmctld)
SLURM_OUT ?= $(C_OUT)/slurm
SLURM_PLUGIN := $(SLURM_OUT)/sched_schedlet.so
# A configured source tree of the very release that will load the plugin.
SLURM_SOURCE ?= $(SLURM_OUT)/source
SLURM_RUN := SCHEDLET_SLURM_PLUGIN=$(abspath $(SLURM_PLUGIN)) PYTHONDONTWRITEBYTECODE=1
SLURM_BENCH := $(SLURM_HOME)/tests/isolate env PYTHONPATH=$(SLURM_HOME)/tests /usr/bin/python3 $(SLURM_HOME)/bench
SLURM_SEEDS ?= 1 2 3

.PHONY: slurm-plugin test-slurm bench-slurm-waits bench-slurm-backlog

# Slurm's headers are GNU C, and its callbacks have parameters that the plugin has no use for.
slurm-plugin: library $(SLURM_SOURCE)/config.h
	mkdir -p $(SLURM_OUT)
	$(CC) -std=gnu11 -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter -Wno-sign-compare \
	    -Iffi-c/include -isystem $(SLURM_SOURCE) -shared -fPIC -fvisibility=hidden -pthread \
	    $(SLURM_HOME)/src/*.c $(C_OUT)/libschedlet.a -Wl,--exclude-libs,ALL,--gc-sections \
	    -o $(SLURM_PLUGIN)

# Debian packages no headers for scheduler plugins. `configure` is run only to make config.h.
$(SLURM_OUT)/source/config.h:
	$(RM) -r $(SLURM_OUT)
	mkdir -p $(SLURM_OUT)
	cd $(SLURM_OUT) && apt-get source --download-only slurm-wlm=$(SLURM_RELEASE)
	cd $(SLURM_OUT) && dpkg-source --extract *.dsc source > /dev/null
	cd $(@D) && ./configure --without-munge > configure.log 2>&1

$(SLURM_OUT)/lock_timer.so: $(SLURM_HOME)/tests/lock_timer.c | slurm-plugin
	$(CC) -O2 -Wall -Wextra -Werror -shared -fPIC $< -o $@

test-slurm: slurm-plugin $(SLURM_OUT)/lock_timer.so
	$(SLURM_RUN) $(SLURM_HOME)/tests/run

# The schedulers run side by side, so that they share whatever else the machine is doing.
bench-slurm-waits: slurm-plugin
	for seed in $(SLURM_SEEDS); do for scheduler in backfill backfill-eager schedlet schedlet-restarted; \
	    do echo $$scheduler $$seed; done; done | $(SLURM_RUN) xargs --max-procs=0 --max-lines=1 $(SLURM_BENCH)/waits.py

bench-slurm-backlog: slurm-plugin $(SLURM_OUT)/lock_timer.so
	$(SLURM_RUN) $(SLURM_BENCH)/backlog.py

# Any of these on Slurm 24.11, such as test-slurm-debian-13. It takes the library that was built here.
%-debian-13: library
	$(SLURM_HOME)/tests/in-debian-13 target/debian-13 make --old-file=library SLURM_OUT=$(C_OUT)/slurm-debian-13 $*
