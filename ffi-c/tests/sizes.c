/* The macros that size static buffers, against the calls that give the true sizes. */
#include <math.h>

#include "check.h"

static uint64_t seed = 1;

/* From 0 up to 2^bits, with small numbers as likely as large ones. */
static uint32_t any(int bits) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 33) % (1u << (seed >> 20) % (bits + 1));
}

/* Enough, and at most `times` what is needed. */
#define SUITS(macro, needed, times) suits(#macro, (macro), (needed), (times))

static void suits(const char *macro, unsigned long long given, size_t needed, double times) {
    if (given >= needed && given <= times * needed) return;
    fprintf(stderr, "%s\ngives %llu for %zu: refit it in ffi-c/header/sections.h\n", macro, given, needed);
    exit(1);
}

static size_t exactly(size_t size) { return size ? size : SCHEDLET_NONE; }

static size_t cluster_bytes(schedlet_capacity capacity) {
    size_t bytes;
    CHECK_OK(schedlet_cluster_bytes(&capacity, &bytes));
    return bytes;
}

static void usual_cluster(void) {
    size_t nodes = 1 + any(20), jobs = 1 + any(23), resources = 1 + any(6);
    schedlet_capacity capacity = {.nodes = nodes, .jobs = jobs, .resources = resources};
    SUITS(SCHEDLET_CLUSTER_BYTES(nodes, jobs, resources), cluster_bytes(capacity), 2);
    size_t without = cluster_bytes(capacity);
    capacity.size = sizeof capacity, capacity.levels = 1 + any(3);
    SUITS(SCHEDLET_LEVELS_BYTES(capacity.levels, nodes, nodes + jobs), cluster_bytes(capacity) - without, 3);
    without = cluster_bytes(capacity);
    capacity.zones_per_node = 1 + any(3), capacity.cores_per_node = any(10);
    SUITS(SCHEDLET_ZONES_BYTES(capacity.zones_per_node, capacity.cores_per_node, nodes, nodes + jobs, 8),
          cluster_bytes(capacity) - without, 3);
}

static void any_cluster(void) {
    size_t nodes = any(20), jobs = any(20), members = any(20), requests = any(16), queues = any(12);
    size_t resources = any(10), labels = any(8), devices = any(6), attributes = any(3), taints = any(4);
    size_t request = any(16), data = any(24), victims = any(20), cache = any(24), rounds = any(8) % 2;
    schedlet_capacity capacity = {
        0, !rounds, exactly(nodes), exactly(jobs), exactly(members), exactly(requests), exactly(queues),
        exactly(resources), exactly(labels), exactly(devices), exactly(attributes), exactly(taints),
        exactly(request), exactly(data), exactly(victims), exactly(cache)};
    size_t levels = 1 + any(3), zones = 1 + any(3), cores = any(10);
    schedlet_capacity near = capacity;
    near.size = sizeof near, near.levels = levels;
    unsigned long long usual = SCHEDLET_CLUSTER_BYTES_FOR(nodes, jobs, members, requests, queues, resources, labels, devices,
                                                          attributes, taints, request, data, victims, cache, rounds);
    /* A cache's budget may be far more than it can use, so there is no upper bound. */
    SUITS(usual, cluster_bytes(capacity), INFINITY);
    SUITS(usual + SCHEDLET_LEVELS_BYTES(levels, nodes, members), cluster_bytes(near), INFINITY);
    near.levels = 0, near.zones_per_node = zones, near.cores_per_node = cores;
    SUITS(usual + SCHEDLET_ZONES_BYTES(zones, cores, nodes, members, devices), cluster_bytes(near), INFINITY);
    near.levels = levels, near.bookings = capacity.bookings = 1 + any(20);
    SUITS(usual + SCHEDLET_LEVELS_BYTES(levels, nodes, members) + SCHEDLET_ZONES_BYTES(zones, cores, nodes, members, devices) +
          SCHEDLET_BOOKINGS_BYTES(near.bookings, resources + 4 * zones, devices), cluster_bytes(near), INFINITY);
    SUITS(usual + SCHEDLET_BOOKINGS_BYTES(capacity.bookings, resources, devices), cluster_bytes(capacity), INFINITY);
    size_t without = cluster_bytes(capacity);
    capacity.size = sizeof capacity, capacity.rare_labels = 1 + any(20);
    SUITS(SCHEDLET_RARE_LABELS_BYTES(capacity.rare_labels, nodes), cluster_bytes(capacity) - without, INFINITY);
    without = cluster_bytes(capacity);
    capacity.limits = 1 + any(20);
    SUITS(SCHEDLET_LIMITS_BYTES(capacity.limits, jobs), cluster_bytes(capacity) - without, INFINITY);
}

static void replay(void) {
    static char buffer[1 << 20];
    static schedlet_arrival arrivals[1 << 10];
    schedlet_capacity capacity = {.nodes = 1, .jobs = 1, .queues = 1 + any(7), .resources = 1 + any(5)};
    schedlet_trace trace = {.arrivals = arrivals, .arrivals_len = any(10)};
    schedlet_cluster *cluster;
    size_t bytes;
    arrivals[0].user = trace.arrivals_len - 1;
    CHECK_OK(schedlet_cluster_init(buffer, sizeof buffer, &capacity, &cluster));
    CHECK_OK(schedlet_replay_bytes(cluster, &trace, &bytes));
    SUITS(SCHEDLET_REPLAY_BYTES(trace.arrivals_len, capacity.queues, capacity.resources), bytes, 2);
}

static void others(void) {
    uint32_t a = any(12), b = any(12), c = any(12), d = any(16);
    schedlet_class_capacity classes = {a, b, c, d};
    SUITS(SCHEDLET_PLAN_CLASSES_BYTES(a, b, c, d), schedlet_plan_classes_bytes(classes), 2);
    SUITS(SCHEDLET_BOINC_CLASSES_BYTES(a, b, c, d), schedlet_boinc_classes_bytes(classes), 2);
    SUITS(SCHEDLET_APPLICATION_BYTES(a), schedlet_application_bytes(a), 2);
    schedlet_single_node_capacity node = {a, any(10), any(6), any(3)};
    SUITS(SCHEDLET_SINGLE_NODE_BYTES(a, node.resources, node.devices, node.attributes), schedlet_single_node_bytes(node), 2);
    size_t zones = 1 + any(3), cores = any(10);
    SUITS(SCHEDLET_SINGLE_NODE_ZONED_BYTES(a, node.resources, node.devices, node.attributes, zones, cores),
          schedlet_single_node_zoned_bytes(node, zones, cores), 2);
    SUITS(SCHEDLET_DISPATCHER_BYTES(a, b, c, d), schedlet_dispatcher_bytes((schedlet_dispatcher_capacity){a, b, c, d}), 2);
}

int main(void) {
    for (int round = 0; round < 20000; round++) usual_cluster(), any_cluster(), others();
    for (int round = 0; round < 500; round++) replay();
}
