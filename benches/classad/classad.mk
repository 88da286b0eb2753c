# Times placement beside HTCondor's ClassAd matcher. Needs micromamba, a C++ compiler and $SCHEDLET_DATA.

CLASSAD := target/classad

.PHONY: bench-classad
bench-classad: $(CLASSAD)/matcher
	cargo run --release -p schedlet-benches --example classad -- $<

$(CLASSAD)/env:
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge htcondor-classads

$(CLASSAD)/matcher: benches/classad/matcher.cpp | $(CLASSAD)/env
	$(CXX) -std=c++20 -O2 -Wall -Wextra -isystem $|/include $< -L$|/lib -Wl,-rpath,$(abspath $|/lib) -lclassad -o $@
