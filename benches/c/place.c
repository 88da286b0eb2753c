/* Times plan and commit through the C interface. benches/examples/place.rs makes the same calls
 * from Rust, and prints the same checksum. Usage: place NODES JOBS */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <schedlet.h>

enum { CPU, MEMORY, GPU, GPUS = 8, SHAPES = 100, RUNNING_PER_NODE = 4 };

static void check(schedlet_status status) {
    if (status) fprintf(stderr, "%s\n", schedlet_status_message(status)), exit(1);
}

static schedlet_cluster *make_cluster(size_t nodes, schedlet_request_id *shapes) {
    schedlet_capacity capacity = {.nodes = nodes, .jobs = nodes * RUNNING_PER_NODE + SHAPES};
    capacity.data_bytes = 512 * capacity.jobs;
    schedlet_cluster *cluster;
    size_t bytes;
    check(schedlet_cluster_bytes(&capacity, &bytes));
    check(schedlet_cluster_init(malloc(bytes), bytes, &capacity, &cluster));
    check(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE}));

    schedlet_device devices[GPUS];
    for (uint64_t key = 0; key < GPUS; key++) devices[key] = (schedlet_device){.key = key, .resource = GPU, .attributes = {24}};
    for (uint64_t key = 0; key < nodes; key++) {
        uint64_t amounts[] = {48 + 16 * (key % 3), 512};
        schedlet_node node = {.key = key, .amounts = amounts, .amounts_len = 2, .devices = devices, .devices_len = GPUS};
        check(schedlet_cluster_add_node(cluster, &node, &(schedlet_node_id){0}));
    }
    for (uint32_t shape = 0; shape < SHAPES; shape++) {
        schedlet_ask asks[] = {{.resource = CPU, .min = 1 + shape % 25}, {.resource = MEMORY, .min = 8 + shape}};
        schedlet_need need = {.resource = GPU, .min = shape % 4};
        schedlet_request request = {.amounts = asks, .amounts_len = 2, .needs = &need, .needs_len = need.min > 0};
        check(schedlet_cluster_add_request(cluster, &request, &shapes[shape]));
    }
    return cluster;
}

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: place NODES JOBS\n", stderr), 2;
    uint64_t nodes = strtoull(argv[1], NULL, 10), jobs = strtoull(argv[2], NULL, 10), checksum = 0;
    schedlet_request_id shapes[SHAPES];
    schedlet_cluster *cluster = make_cluster(nodes, shapes);
    schedlet_job_id *running = calloc(nodes * RUNNING_PER_NODE, sizeof *running);
    schedlet_placement placements[1];
    schedlet_grant grants[8];
    schedlet_victim victims[1];
    schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);

    clock_t start = clock();
    for (uint64_t key = 0; key < jobs; key++) {
        schedlet_job_id *oldest = &running[key % (nodes * RUNNING_PER_NODE)];
        if (oldest->generation) check(schedlet_cluster_release(cluster, *oldest));
        *oldest = (schedlet_job_id){0};
        schedlet_job job = {.key = key, .request = shapes[(key * 2654435761u >> 16) % SHAPES]};
        schedlet_plan plan;
        check(schedlet_cluster_plan(cluster, &job, key, NULL, &rows, &plan));
        if (!plan.placed) continue;
        check(schedlet_cluster_commit(cluster, &plan, oldest));
        checksum += 1 + plan.placements[0].node_key;
    }
    printf("%.0f ns a job, checksum %" PRIu64 "\n", 1e9 * (clock() - start) / CLOCKS_PER_SEC / jobs, checksum);
}
