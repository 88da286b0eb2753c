/* The three calls of a program that admits jobs on one node. */
#include <schedlet.h>

int main(void) {
    static char buffer[SCHEDLET_SINGLE_NODE_BYTES(1, 0, 0, 0)];
    const schedlet_lone_job job = {.alternatives = &(schedlet_request){0}, .alternatives_len = 1};
    schedlet_single_node *node;
    schedlet_admission admission;
    return schedlet_single_node_init(buffer, sizeof buffer, (schedlet_single_node_capacity){.jobs = 1}, NULL, 0, &(schedlet_node){0}, &node) ||
           schedlet_single_node_admit(node, &job, 0, &admission) || schedlet_single_node_release(node, admission.job);
}
