/* The six calls of a program that admits jobs on one node. */
#include <schedlet.h>

int main(void) {
    static char buffer[SCHEDLET_CLUSTER_BYTES(1, 1, 1)];
    schedlet_placement placement;
    schedlet_plan_buffer rows = {.placements = &placement, .placements_len = 1};
    schedlet_cluster *cluster;
    schedlet_node_id node;
    schedlet_job job = {0};
    schedlet_job_id id;
    schedlet_plan plan;
    return schedlet_cluster_init(buffer, sizeof buffer, &(schedlet_capacity){.nodes = 1, .jobs = 1, .resources = 1}, &cluster) ||
           schedlet_cluster_add_node(cluster, &(schedlet_node){0}, &node) ||
           schedlet_cluster_add_request(cluster, &(schedlet_request){0}, &job.request) ||
           schedlet_cluster_plan_on(cluster, node, &job, 0, &rows, &plan) ||
           schedlet_cluster_commit(cluster, &plan, &id) || schedlet_cluster_release(cluster, id);
}
