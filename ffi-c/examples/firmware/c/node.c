/* A Cortex-M4 firmware in C: a node with four cores admits three jobs, the last by evicting. */
#include <stdio.h>

#include <schedlet.h>

int main(void) {
    static char buffer[SCHEDLET_SINGLE_NODE_BYTES(16, 1, 0, 0)];
    const schedlet_single_node_capacity capacity = {.jobs = 16, .resources = 1};
    const schedlet_node cores = {.amounts = (uint64_t[]){4}, .amounts_len = 1};
    schedlet_single_node *node;
    if (schedlet_single_node_init(buffer, sizeof buffer, capacity, NULL, 0, &cores, &node)) return 1;

    const schedlet_request three_cores = {.amounts = &(schedlet_ask){.min = 3}, .amounts_len = 1};
    for (int key = 1; key <= 3; key++) {
        const schedlet_lone_job job = {
            .key = key, .priority = key / 3, .preemptible = true, .alternatives = &three_cores, .alternatives_len = 1};
        schedlet_admission admission;
        if (schedlet_single_node_admit(node, &job, key, &admission)) return 1;
        printf("%d %s", key, admission.placed ? "started" : "refused");
        for (size_t i = 0; i < admission.victims_len; i++) printf(", evicted %d", (int)admission.victims[i].key);
        printf("\n");
    }
}
