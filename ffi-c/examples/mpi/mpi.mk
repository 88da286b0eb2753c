# Builds every program in this folder and runs it on 4 ranks. Included by the Makefile at the root.
# Needs Debian's mpich, libmpich-dev and iproute2.

MPICC ?= mpicc.mpich
MPI_PROGRAMS := $(patsubst ffi-c/%.c,$(C_OUT)/%,$(wildcard ffi-c/examples/mpi/*.c))

.PHONY: test-mpi

test-mpi: $(MPI_PROGRAMS)
	set -e; for program in $^; do echo $$program; ffi-c/examples/mpi/launch $$program; done

$(MPI_PROGRAMS): $(C_OUT)/%: ffi-c/%.c library
	mkdir -p $(@D)
	$(MPICC) $(C_FLAGS) $< $(C_OUT)/libschedlet.a -lm -o $@
