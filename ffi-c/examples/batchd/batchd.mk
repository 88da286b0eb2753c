# Builds and tests the batch daemon. Included by the Makefile at the root.

BATCHD := ffi-c/examples/batchd

.PHONY: batchd test-batchd

batchd: library
	$(CC) $(C_FLAGS) $(addprefix $(BATCHD)/,batchd.c process.c state.c) $(C_OUT)/libschedlet.a -o $(C_OUT)/batchd

test-batchd: batchd $(C_OUT)/examples/batchd/test
	$(C_OUT)/examples/batchd/test $(C_OUT)/batchd

test-c: test-batchd
