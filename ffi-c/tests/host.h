/* The calls of a host that runs rounds. */
#ifndef HOST_H
#define HOST_H

#include "fixture.h"

static schedlet_round decided;

static inline schedlet_job_id submit(schedlet_job job, uint64_t now) {
    schedlet_job_id id;
    CHECK_OK(schedlet_cluster_submit(cluster, &job, now, &id));
    return id;
}

static inline size_t starts(uint64_t now) {
    CHECK_OK(schedlet_cluster_round(cluster, now, NULL, &rows, &decided));
    CHECK_OK(decided.interrupted);
    CHECK(decided.finished);
    return decided.placements_len;
}

static inline schedlet_wait why(schedlet_job_id id) {
    schedlet_wait wait;
    CHECK_OK(schedlet_cluster_why_waiting(cluster, id, &rows, &wait));
    return wait;
}

#endif
