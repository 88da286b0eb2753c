/* A first placement: one node, one job. */
#include <inttypes.h>
#include <stdio.h>

#include <schedlet.h>

#define TRY(call) do { schedlet_status s = (call); if (s) return fputs(schedlet_status_message(s), stderr), 1; } while (0)

enum { CPU, MEMORY };

int main(void) {
    static char buffer[SCHEDLET_CLUSTER_BYTES(4, 16, 2)];
    schedlet_capacity capacity = {.nodes = 4, .jobs = 16, .resources = 2};
    schedlet_cluster *cluster;
    TRY(schedlet_cluster_init(buffer, sizeof buffer, &capacity, &cluster));

    schedlet_node_id node;
    uint64_t has[] = {[CPU] = 16, [MEMORY] = 64};
    TRY(schedlet_cluster_add_node(cluster, &(schedlet_node){.key = 7, .amounts = has, .amounts_len = 2}, &node));

    schedlet_job job = {.key = 1};
    schedlet_ask asks[] = {{.resource = CPU, .min = 2, .preferred = 64}, {.resource = MEMORY, .min = 4}};
    TRY(schedlet_cluster_add_request(cluster, &(schedlet_request){.amounts = asks, .amounts_len = 2}, &job.request));

    schedlet_placement placements[1];
    schedlet_grant grants[2];
    schedlet_victim victims[8];
    schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);
    schedlet_plan plan;
    schedlet_job_id id;
    TRY(schedlet_cluster_place(cluster, &job, 0, NULL, &rows, &plan, &id));
    if (plan.placed) printf("node %" PRIu64 ", %" PRIu64 " cpus\n", placements[0].node_key, grants[0].amount);
    return !plan.placed;
}
