/* Times a reading, a check and the completion of its change, through the C interface. */
#include <stdio.h>
#include <time.h>

#include <schedlet.h>

enum { READINGS = 4096, CHECKS = 1000000, RUNS = 20 };

int main(void) {
    static int32_t readings[READINGS];
    uint32_t random = 1;
    for (int i = 0; i < READINGS; i++) {
        random = random * 1664525 + 1013904223;
        readings[i] = 650 + (int32_t)(random >> 16) % 301;
    }

    schedlet_resizer job;
    schedlet_builtin_policy builtin;
    schedlet_builtin_policy_options options = {.max_nodes = 64};
    schedlet_resize_policy policy = {.builtin = &builtin};
    schedlet_resize_decision decision = {.nodes_after = 8};
    schedlet_status failed = schedlet_resizer_init(&job, decision.nodes_after, NULL);
    failed |= schedlet_builtin_policy_init(&builtin, SCHEDLET_RESIZE_POLICY_KIND_EFFICIENCY, &options);

    clock_t best = 0;
    for (int run = 0; run < RUNS; run++) {
        clock_t start = clock();
        for (int i = 0; i < CHECKS; i++) {
            failed |= schedlet_builtin_policy_observe_efficiency(&builtin, decision.nodes_after, readings[i % READINGS]);
            failed |= schedlet_resizer_check(&job, SCHEDLET_RESIZE_REQUEST_USE_POLICY, &policy, 0, &decision);
            if (decision.nodes) failed |= schedlet_resizer_complete(&job, decision.nodes, 0, 0);
        }
        clock_t spent = clock() - start;
        if (run == 0 || spent < best) best = spent;
    }
    printf("observe, check and complete: %.1f ns\n", 1e9 * (double)best / CLOCKS_PER_SEC / CHECKS);
    return failed != 0;
}
