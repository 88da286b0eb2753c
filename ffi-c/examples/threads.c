/* Several threads decide at once, with no cluster and no lock: each orders one node's victims and
 * selects a version for it. They share the queues' standings and the application, which are only read. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <schedlet.h>

enum { NODES = 4, JOBS = 3, LARGE_QUEUE = 0, SMALL_QUEUE = 1, THREADED = 1 };

static schedlet_standing standings[] = {
    [LARGE_QUEUE] = {.weight = 1000, .cost = SCHEDLET_ONE, .demand = SCHEDLET_ONE},
    [SMALL_QUEUE] = {.weight = 1000, .demand = SCHEDLET_ONE / 2}};
static const schedlet_application *application;

typedef struct {
    pthread_t thread;
    uint32_t cpus;
    schedlet_candidate jobs[JOBS];
    size_t may_yield;
    uint32_t version;
    schedlet_usage usage;
} node;

static void check(schedlet_status status) {
    if (status == SCHEDLET_OK) return;
    fprintf(stderr, "%s\n", schedlet_status_message(status));
    exit(1);
}

static void *decide(void *argument) {
    node *own = argument;
    check(schedlet_order_victims(own->jobs, JOBS, standings, 2, 0, SMALL_QUEUE, &own->may_yield));
    schedlet_host host = {.cpus = own->cpus, .cpu_flops = 1e9, .memory = 1 << 30};
    check(schedlet_application_select(application, &host, NULL, &own->version, &own->usage));
    return NULL;
}

/* One version for any host, and one that uses up to 8 threads. */
static void build_application(void) {
    static char class_buffer[SCHEDLET_PLAN_CLASSES_BYTES(1, 0, 0, 0)], buffer[SCHEDLET_APPLICATION_BYTES(2)];
    schedlet_plan_classes *classes;
    check(schedlet_plan_classes_init(class_buffer, sizeof class_buffer, (schedlet_class_capacity){.classes = 1}, &classes));
    check(schedlet_plan_classes_add(classes, &(schedlet_plan_class){.key = THREADED, .recipe = {.threads_max = 8}}));
    const schedlet_app_version versions[] = {{.number = 1}, {.plan_class = THREADED, .number = 1}};
    check(schedlet_application_init(buffer, sizeof buffer, classes, versions, 2, &application));
}

int main(void) {
    static node nodes[NODES];
    check(schedlet_fair_shares(standings, 2));
    build_application();

    for (uint32_t n = 0; n < NODES; n++) {
        nodes[n].cpus = 1u << n;
        for (uint32_t j = 0; j < JOBS; j++) {
            nodes[n].jobs[j] = (schedlet_candidate){
                .key = 10 * n + j, .queue = LARGE_QUEUE, .cost = SCHEDLET_ONE / 64 * (1 + (n + j) % JOBS)};
        }
        if (pthread_create(&nodes[n].thread, NULL, decide, &nodes[n])) return 1;
    }
    for (uint32_t n = 0; n < NODES; n++) {
        if (pthread_join(nodes[n].thread, NULL) || nodes[n].may_yield != JOBS) return 1;
        printf("node %" PRIu32 ": job %" PRIu64 " yields first; version %" PRIu32 " runs on %g cpus\n", n,
               nodes[n].jobs[0].key, nodes[n].version, nodes[n].usage.cpus);
    }
}
