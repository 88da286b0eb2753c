/* Owns the cluster, which starts small and grows through Slurm's allocator. */

#include "plugin.h"

kernel_t kernel;

static void *allocate(void *unused, size_t bytes) {
    return try_xmalloc(bytes);
}

static void release(void *unused, void *block, size_t bytes) {
    xfree(block);
}

bool kernel_check(schedlet_status status, const char *call) {
    if (status && !kernel.fault) {
        error("schedlet: %s: %s", call, schedlet_status_message(status));
        kernel.fault = status;
        kernel.is_outdated = true;
    }
    return status == SCHEDLET_OK;
}

bool kernel_open(void) {
    const schedlet_allocator allocator = {.size = sizeof allocator, .gives_zeros = true,
                                          .allocate = allocate, .release = release};
    const schedlet_rules rules = {.size = sizeof rules,
                                  .run_min_ticks = settings.is_fair ? settings.run_min_seconds : 0};
    return kernel_check(schedlet_cluster_create(&allocator, NULL, &kernel.cluster), "making the cluster") &&
           KERNEL(schedlet_cluster_set_rules, &rules) &&
           (!settings.spreads || KERNEL(schedlet_cluster_set_score, SCHEDLET_SCORE_SPREAD));
}

void kernel_close(void) {
    schedlet_cluster_destroy(kernel.cluster);
    kernel = (kernel_t){.changes = kernel.changes + 1};
}
