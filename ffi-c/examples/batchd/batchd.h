/* What the daemon's files share. All paths are within the spool, which is the working directory. */
#ifndef BATCHD_H
#define BATCHD_H

#define _XOPEN_SOURCE 700

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <schedlet.h>

enum { TICK_MILLISECONDS = 10 };

/* The daemon may end at any moment without harm, so that is how it meets every failure. */
static inline void require(bool holds, const char *what, const char *why) {
    if (holds) return;
    fprintf(stderr, "batchd: %s: %s\n", what, why ? why : strerror(errno));
    exit(1);
}

static inline void require_ok(schedlet_status status, const char *what) {
    require(status == SCHEDLET_OK, what, schedlet_status_message(status));
}

#define SYSTEM(condition) require(condition, #condition, NULL)
#define CLUSTER(call, ...) require_ok(schedlet_cluster_##call(cluster, __VA_ARGS__), #call)

/* The path of a job's file in a folder. It lasts until the end of the block. */
#define PATH(folder, job) job_path((char[64]){0}, folder, job)

static inline char *job_path(char *path, const char *folder, uint64_t job) {
    sprintf(path, "%s/%" PRIu64, folder, job);
    return path;
}

/* state.c: the state file. */

/* The cluster that was last saved, or else an empty one. */
schedlet_cluster *state_load(void);
void state_save(schedlet_cluster *cluster);

/* process.c: a job's processes, which outlive the daemon. */

bool process_is_alive(uint64_t job);
void process_start(uint64_t job);
/* Asks them to stop, and does not wait. */
void process_stop(uint64_t job);

#endif
