/* Times a cluster through the C interface. benches/examples/cluster.rs has the same calls in Rust,
 * and the usage. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <schedlet.h>

enum { CPU, MEMORY, GPU, GPUS = 8, SHAPES = 100, RUNNING_PER_NODE = 4, JOBS_PER_NODE = 64 };

static void check(schedlet_status status) {
    if (status) fprintf(stderr, "%s\n", schedlet_status_message(status)), exit(1);
}

static schedlet_cluster *make_cluster(size_t nodes, schedlet_request_id *shapes) {
    schedlet_capacity capacity = {.nodes = nodes, .jobs = nodes * JOBS_PER_NODE};
    schedlet_cluster *cluster;
    size_t bytes;
    check(schedlet_cluster_bytes(&capacity, &bytes));
    check(schedlet_cluster_init(malloc(bytes), bytes, &capacity, &cluster));
    check(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE}));

    schedlet_device devices[GPUS];
    for (uint64_t key = 0; key < GPUS; key++) devices[key] = (schedlet_device){.key = key, .resource = GPU, .attributes = {24}};
    for (uint64_t key = 0; key < nodes; key++) {
        uint64_t amounts[] = {(48 + 16 * (key % 3)) * 1000, 512};
        schedlet_node node = {.key = key, .amounts = amounts, .amounts_len = 2, .devices = devices, .devices_len = GPUS};
        check(schedlet_cluster_add_node(cluster, &node, &(schedlet_node_id){0}));
    }
    for (uint32_t shape = 0; shape < SHAPES; shape++) {
        schedlet_ask asks[] = {{.resource = CPU, .min = (1 + shape % 25) * 1000}, {.resource = MEMORY, .min = 8 + shape}};
        schedlet_need need = {.resource = GPU, .min = shape % 4};
        schedlet_request request = {.amounts = asks, .amounts_len = 2, .needs = &need, .needs_len = need.min > 0};
        check(schedlet_cluster_add_request(cluster, &request, &shapes[shape]));
    }
    return cluster;
}

int main(int argc, char **argv) {
    if (argc != 4) return fputs("usage: cluster place|preempt|round NODES JOBS\n", stderr), 2;
    const bool preempts = !strcmp(argv[1], "preempt"), waits = !strcmp(argv[1], "round");
    uint64_t nodes = strtoull(argv[2], NULL, 10), jobs = strtoull(argv[3], NULL, 10), checksum = 0;
    schedlet_request_id shapes[SHAPES];
    schedlet_cluster *cluster = make_cluster(nodes, shapes);
    schedlet_job_id *running = calloc(nodes * RUNNING_PER_NODE, sizeof *running);
    static schedlet_placement placements[64];
    static schedlet_grant grants[512];
    static schedlet_victim victims[64];
    schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);

    clock_t start = clock();
    for (uint64_t key = 0; key < jobs; key++) {
        schedlet_job_id *oldest = &running[key % (nodes * RUNNING_PER_NODE)];
        if (oldest->generation && !preempts) check(schedlet_cluster_release(cluster, *oldest));
        *oldest = (schedlet_job_id){0};
        schedlet_job job = {.key = key, .request = shapes[(key * 2654435761u >> 16) % SHAPES]};
        if (waits) {
            schedlet_round round;
            check(schedlet_cluster_submit(cluster, &job, 0, oldest));
            check(schedlet_cluster_round(cluster, 0, NULL, &rows, &round));
            for (size_t i = 0; i < round.placements_len; i++) checksum += 1 + round.placements[i].node_key;
            continue;
        }
        if (preempts) job.priority = key / nodes, job.preemptible = true;
        schedlet_plan plan;
        check(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
        if (!plan.placed) continue;
        check(schedlet_cluster_commit(cluster, &plan, oldest));
        checksum += 1 + plan.placements[0].node_key;
    }
    printf("%.0f %" PRIu64 "\n", 1e9 * (clock() - start) / CLOCKS_PER_SEC / jobs, checksum);
}
