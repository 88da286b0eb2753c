/* What the header says may run at once. ThreadSanitizer watches it in `make test-sanitizers`. */
#include <pthread.h>

#include "fixture.h"

enum { THREADS = 4, NODES = 100 };

static schedlet_node_id node;
static schedlet_job job;

/* Reads the shared cluster, and fills a copy of its own. */
static void *what_if(void *placed) {
    schedlet_placement own_placements[1];
    schedlet_grant own_grants[1];
    schedlet_victim own_victims[1];
    schedlet_plan_buffer own_rows = SCHEDLET_PLAN_BUFFER(own_placements, own_grants, own_victims);
    schedlet_plan own_plan;
    schedlet_job_id id;
    schedlet_cluster *copy;
    void *buffer = malloc(memory_len);
    CHECK_OK(schedlet_cluster_copy(cluster, buffer, memory_len, NULL, &copy));
    do {
        CHECK(free_cpus(node) == 4);
        CHECK_OK(schedlet_cluster_place(copy, &job, 0, NULL, &own_rows, &own_plan, &id));
        *(int *)placed += own_plan.placed;
    } while (own_plan.placed);
    free(buffer);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    int placed[THREADS] = {0};
    start(&(schedlet_capacity){.nodes = NODES});
    for (int key = 0; key < NODES; key++) node = add_node(key, 4);
    job.request = cpus(2);
    for (int t = 0; t < THREADS; t++) CHECK(pthread_create(&threads[t], NULL, what_if, &placed[t]) == 0);
    for (int t = 0; t < THREADS; t++) CHECK(pthread_join(threads[t], NULL) == 0 && placed[t] == 2 * NODES);
}
