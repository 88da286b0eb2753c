/* The entry points of sched/schedlet, and the thread that schedules. */

#include "plugin.h"

#include "src/slurmctld/locks.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED const char plugin_name[] = "schedlet scheduler plugin";
EXPORTED const char plugin_type[] = "sched/schedlet";
EXPORTED const uint32_t plugin_version = SLURM_VERSION_NUMBER;

/* Slurm tells a scheduler plugin of no events, so it looks this often. */
static const struct timespec CYCLE_PAUSE = {.tv_nsec = 250 * 1000 * 1000};

static pthread_t thread;
static _Atomic bool stopping, reconfigured;

static void close_mirror(void) {
    jobs_close();
    queues_close();
    nodes_close();
    names_close();
    kernel_close();
}

/* The plugin saves nothing: an empty mirror catches up with Slurm in one cycle. */
static bool open_mirror(void) {
    close_mirror();
    if (!kernel_open()) return false;
    names_open();
    sched_info("schedlet %s: building the mirror", schedlet_library_version());
    return true;
}

/* The plugin is loaded before dependencies are restored. Serving requests comes after that. */
static bool controller_is_ready(void) {
    return slurmctld_config.thread_id_rpc && !slurmctld_config.shutdown_time &&
           !slurmctld_config.scheduling_disabled;
}

static void cycle(void) {
    if (reconfigured && !settings_read()) error("schedlet: keeping the earlier settings");
    if ((reconfigured || kernel.fault || !kernel.cluster) && !open_mirror()) return;
    reconfigured = false;

    time_t now = time(NULL);
    /* This is where Slurm applies holds, dependencies, begin times and partition limits. */
    List queue = build_job_queue(false, false);
    sort_job_queue(queue);

    nodes_mirror();
    licences_mirror();
    jobs_mirror(queue, now);
    queues_prune();
    rounds_run(queue, now);
    leftovers_place(queue, now);
    reasons_show(queue, now);
    list_destroy(queue);
}

static void *run_cycles(void *unused) {
    const slurmctld_lock_t locks = {.conf = READ_LOCK, .job = WRITE_LOCK, .node = WRITE_LOCK,
                                    .part = READ_LOCK, .fed = READ_LOCK};
    while (!stopping) {
        lock_slurmctld(locks);
        if (controller_is_ready()) cycle();
        unlock_slurmctld(locks);
        nanosleep(&CYCLE_PAUSE, NULL);
    }
    close_mirror();
    return unused;
}

EXPORTED int init(void) {
    if (!settings_read()) return SLURM_ERROR;
    stopping = false;
    slurm_thread_create(&thread, run_cycles, NULL);
    return SLURM_SUCCESS;
}

EXPORTED void fini(void) {
    stopping = true;
    if (thread) pthread_join(thread, NULL);
    thread = 0;
    settings_free();
}

EXPORTED int sched_p_reconfig(void) {
    reconfigured = true;
    return SLURM_SUCCESS;
}
