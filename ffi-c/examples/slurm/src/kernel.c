/* Owns the cluster's buffers. They start small, and whatever fills is doubled. */

#include "plugin.h"

enum { FIRST_ROWS = 16 };

kernel_t kernel;
static void *buffer;

static void resize_rows(size_t placements) {
    schedlet_plan_buffer *rows = &kernel.rows;
    rows->placements_len = rows->victims_len = placements;
    rows->grants_len = 4 * placements;
    xrecalloc(rows->placements, rows->placements_len, sizeof *rows->placements);
    xrecalloc(rows->grants, rows->grants_len, sizeof *rows->grants);
    xrecalloc(rows->victims, rows->victims_len, sizeof *rows->victims);
}

/* Makes the cluster, or moves it to a buffer of this capacity. */
static bool allocate(const schedlet_capacity *capacity) {
    size_t bytes;
    if (!kernel_check(schedlet_cluster_bytes(capacity, &bytes), "sizing the cluster")) return false;
    void *larger = xmalloc_nz(bytes);
    schedlet_status status =
        kernel.cluster
            ? schedlet_cluster_copy(kernel.cluster, larger, bytes, capacity, &kernel.cluster)
            : schedlet_cluster_init(larger, bytes, capacity, &kernel.cluster);
    if (!kernel_check(status, "making the cluster")) {
        xfree(larger);
        return false;
    }
    xfree(buffer);
    buffer = larger;
    return true;
}

bool kernel_grow(schedlet_status status) {
    if (status == SCHEDLET_OK) return false;
    if (status == SCHEDLET_ERROR_PLAN_FULL) {
        resize_rows(2 * kernel.rows.placements_len);
        return true;
    }
    schedlet_capacity capacity = {.size = sizeof capacity};
    if (schedlet_cluster_capacity(kernel.cluster, &capacity) || schedlet_capacity_grow(&capacity, status))
        return false;
    sched_info("schedlet: growing a table, since %s", schedlet_status_message(status));
    return allocate(&capacity);
}

bool kernel_check(schedlet_status status, const char *call) {
    if (status && !kernel.fault) {
        error("schedlet: %s: %s", call, schedlet_status_message(status));
        kernel.fault = status;
    }
    return status == SCHEDLET_OK;
}

bool kernel_open(void) {
    const schedlet_capacity capacity = {.size = sizeof capacity, .nodes = node_record_count,
                                        .jobs = FIRST_ROWS, .devices_per_node = SCHEDLET_NONE};
    const schedlet_rules rules = {.size = sizeof rules, .run_min_ticks = settings.run_min_seconds};
    resize_rows(FIRST_ROWS);
    return allocate(&capacity) && KERNEL(schedlet_cluster_set_rules, &rules);
}

void kernel_close(void) {
    xfree(buffer);
    xfree(kernel.rows.placements);
    xfree(kernel.rows.grants);
    xfree(kernel.rows.victims);
    kernel = (kernel_t){0};
}
