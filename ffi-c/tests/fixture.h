/* A cluster for each test, in a buffer that is off its alignment and exactly as long as asked. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <string.h>

#include "check.h"

#define LEN(array) (sizeof(array) / sizeof *(array))
#define SAME(a, b) (memcmp(&(a), &(b), sizeof(a)) == 0)

enum { CPU, MEMORY, GPU, LICENCE };

static char *memory;
static size_t memory_len;
static schedlet_cluster *cluster;
static schedlet_placement placements[32];
static schedlet_grant grants[64];
static schedlet_victim victims[16];
static const schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);
static schedlet_plan plan;

static inline void start(const schedlet_capacity *capacity) {
    CHECK_OK(schedlet_cluster_bytes(capacity, &memory_len));
    CHECK((memory = realloc(memory, memory_len + 1)));
    CHECK_OK(schedlet_cluster_init(memory + 1, memory_len, capacity, &cluster));
}

static inline schedlet_node_id add_node(uint64_t key, uint64_t cpus) {
    schedlet_node_id id;
    CHECK_OK(schedlet_cluster_add_node(cluster, &(schedlet_node){.key = key, .amounts = &cpus, .amounts_len = 1}, &id));
    return id;
}

static inline schedlet_request_id cpus(uint64_t min) {
    schedlet_request_id id;
    schedlet_ask ask = {.resource = CPU, .min = min};
    CHECK_OK(schedlet_cluster_add_request(cluster, &(schedlet_request){.amounts = &ask, .amounts_len = 1}, &id));
    return id;
}

/* Leaves its plan in `plan`. */
static inline schedlet_job_id place(schedlet_job job) {
    schedlet_job_id id;
    CHECK_OK(schedlet_cluster_place(cluster, &job, 0, NULL, &rows, &plan, &id));
    CHECK(plan.placed);
    return id;
}

static inline int64_t free_cpus(schedlet_node_id node) {
    int64_t amount;
    CHECK_OK(schedlet_cluster_node_free(cluster, node, CPU, &amount));
    return amount;
}

#endif
