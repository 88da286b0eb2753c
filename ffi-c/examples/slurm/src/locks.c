/* Takes the controller's locks only when they are needed, and for a short time at once. */

#include "plugin.h"

enum { SLICE_MICROSECONDS = 4000, GAP_MICROSECONDS = 1000 };

_Atomic bool is_stopping, is_reconfigured;

static const slurmctld_lock_t TO_READ = {.conf = READ_LOCK, .job = READ_LOCK, .node = READ_LOCK,
                                         .part = READ_LOCK};
static const slurmctld_lock_t TO_WRITE = {.conf = READ_LOCK, .job = WRITE_LOCK, .node = WRITE_LOCK,
                                          .part = READ_LOCK, .fed = READ_LOCK};

static const slurmctld_lock_t *held;
static uint64_t taken_at, held_for;

uint64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ull + now.tv_nsec / 1000;
}

void locks_release(void) {
    if (!held) return;
    unlock_slurmctld(*held);
    held = NULL;
    held_for += microseconds() - taken_at;
}

static bool take(const slurmctld_lock_t *locks) {
    if (held) {
        bool is_overdue = microseconds() - taken_at >= SLICE_MICROSECONDS;
        if (is_overdue || held != locks) locks_release();
        /* A thread that waits for the locks would lose a race for them. */
        if (is_overdue) usleep(GAP_MICROSECONDS);
    }
    if (!held && !kernel.is_outdated) {
        lock_slurmctld(*locks);
        held = locks;
        taken_at = microseconds();
    }
    kernel.is_outdated |= is_stopping || is_reconfigured || slurmctld_config.shutdown_time ||
                          (nodes_len() && nodes_len() != node_record_count);
    if (kernel.is_outdated) locks_release();
    return held;
}

bool locks_take(void) {
    return take(&TO_WRITE);
}

bool locks_take_to_read(void) {
    return take(&TO_READ);
}

uint64_t locks_held_microseconds(void) {
    uint64_t total = held_for;
    held_for = 0;
    return total;
}
