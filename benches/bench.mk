# Prints the figures of docs/figures.md. Included by the Makefile at the root. Those on public
# traces need $SCHEDLET_DATA, and the ClassAd matcher also needs micromamba and a C++ compiler.

BENCHES := bench-times bench-packing bench-languages bench-replay bench-scale bench-snapshots bench-farm bench-files
EXAMPLES := target/release/examples
CLASSAD := target/classad
C_TIMERS := $(patsubst benches/c/%.c,$(C_OUT)/time/%,$(wildcard benches/c/*.c))

.PHONY: bench bench-classad examples $(BENCHES)
.NOTPARALLEL: bench

bench: $(BENCHES) $(if $(and $(SCHEDLET_DATA),$(shell command -v micromamba)),bench-classad)
	@echo; echo 'Not run here: Armada and BOINC, whose figures in docs/figures.md are from separate runs.'

examples:
	cargo build --quiet --release -p schedlet-benches --examples

bench-times: examples
	$(EXAMPLES)/figures

bench-packing: examples
	$(EXAMPLES)/packing
	$(EXAMPLES)/churn
	$(EXAMPLES)/versions
	cargo test --quiet -p schedlet-benches --test cycles_quality --test replay_scenarios --test preemption -- --nocapture

bench-languages: examples python $(C_TIMERS)
	$(BIN)/python benches/python/cluster.py
	$(BIN)/python benches/python/call.py
	$(BIN)/python benches/python/topology.py
	set -e; for part in versions resize cycles; do \
	    $(C_OUT)/time/$$part; $(BIN)/python benches/python/$$part.py; \
	done

bench-replay: examples python
	$(BIN)/python benches/python/replay.py
	$(BIN)/python benches/python/steps.py
	$(BIN)/python benches/python/slurm_site.py
	$(BIN)/python benches/python/fidelity.py
	$(EXAMPLES)/replay 10000 1000000 1000
	$(EXAMPLES)/replay 10000 200000 1000
	$(EXAMPLES)/replay 10000 200000 10000
	$(EXAMPLES)/growth
	$(EXAMPLES)/regrown 2000 100000
	$(EXAMPLES)/calendar

bench-scale: examples
	$(EXAMPLES)/scale 1000000 10000000

bench-snapshots: examples python
	$(EXAMPLES)/snapshot 10000 100000
	$(EXAMPLES)/snapshot 100000 1000000
	$(BIN)/python benches/python/snapshot.py

bench-farm: python
	$(BIN)/python benches/python/farm.py

bench-files: python
	$(BIN)/python benches/python/readers.py

bench-classad: examples $(CLASSAD)/matcher
	$(EXAMPLES)/classad $(CLASSAD)/matcher

$(C_OUT)/time/%: benches/c/%.c library
	mkdir -p $(@D)
	$(CC) $(C_FLAGS) $< $(C_OUT)/libschedlet.a -lm -o $@

$(CLASSAD)/env:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge htcondor-classads

$(CLASSAD)/matcher: benches/classad/matcher.cpp | $(CLASSAD)/env
	$(CXX) -std=c++20 -O2 -Wall -Wextra -isystem $|/include $< -L$|/lib -Wl,-rpath,$(abspath $|/lib) -lclassad -o $@
