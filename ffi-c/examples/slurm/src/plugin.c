/* The entry points of sched/schedlet, and the thread that schedules. */

#include "plugin.h"

#include <sys/prctl.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED const char plugin_name[] = "schedlet scheduler plugin";
EXPORTED const char plugin_type[] = "sched/schedlet";
EXPORTED const uint32_t plugin_version = SLURM_VERSION_NUMBER;

enum {
    /* Slurm tells a scheduler plugin of no events, so it looks this often. */
    PAUSE_MIN_MICROSECONDS = 100 * 1000,
    /* After a busy cycle it leaves the locks alone for some times as long as it held them. */
    PAUSE_FACTOR = 10,
    PAUSE_MAX_MICROSECONDS = 900 * 1000,
    /* Nothing marks a change to an association or a QOS. */
    ACCOUNTS_CHECK_SECONDS = 3,
    /* A fault may well come again, so the mirror is not rebuilt at once. */
    FAULT_PAUSE_SECONDS = 5,
};

static pthread_t thread;

/* What the mirror has seen of the time at which Slurm last changed one kind of record. */
typedef struct {
    time_t stamp;
    /* It was read within that very second, which may have brought more. */
    bool is_unsettled;
} seen_t;

static struct {
    seen_t jobs, nodes, licences, groups, rules;
    time_t windows_due, accounts_due;
} seen;

/* If `is_urgent`, an unsettled second is looked at in each cycle, and otherwise once it is over. */
static bool has_moved(seen_t *seen, time_t latest, time_t now, bool is_urgent) {
    if (latest == seen->stamp && !(seen->is_unsettled && (is_urgent || now > latest))) return false;
    /* Slurm may stamp a change with the time at which it began to wait for the locks. */
    *seen = (seen_t){latest, now <= latest + is_urgent};
    return true;
}

static void close_mirror(void) {
    rounds_close();
    jobs_close();
    tickets_close();
    limits_close();
    queues_close();
    accounts_close();
    windows_close();
    nodes_close();
    topology_close();
    names_close();
    kernel_close();
    memset(&seen, 0, sizeof seen);
}

/* The plugin saves nothing: an empty mirror catches up with Slurm in one cycle. */
static bool open_mirror(void) {
    close_mirror();
    bool has_new_settings = is_reconfigured;
    is_reconfigured = false;
    if (!locks_take_to_read()) {
        is_reconfigured |= has_new_settings;
        return false;
    }
    if (has_new_settings && !settings_read()) error("schedlet: keeping the earlier settings");
    if (has_new_settings) ignored_log();
    if (!kernel_open()) return false;
    names_open();
    topology_open();
    accounts_open();
    sched_info("schedlet %s: building the mirror", schedlet_library_version());
    return true;
}

/* Takes no lock unless Slurm has changed something. */
static void look(time_t now) {
    /* Partitions and reservations both group the nodes and set rules for every job. */
    time_t regrouped_at = MAX(last_part_update, last_resv_update);
    bool regroups = has_moved(&seen.groups, regrouped_at, now, true);
    bool has_new_rules = has_moved(&seen.rules, regrouped_at, now, false);
    bool has_job_news = has_moved(&seen.jobs, last_job_update, now, true) || !seen.windows_due;
    bool has_other_news = has_moved(&seen.nodes, last_node_update, now, true) |
                          has_moved(&seen.licences, last_license_update, now, true) | (now >= seen.windows_due);
    if (!(regroups || has_new_rules || has_job_news || has_other_news) || !locks_take_to_read()) return;

    if (nodes_mirror(regroups) | licences_mirror() | has_new_rules) jobs_queue_all();
    seen.windows_due = windows_mirror(now);
    /* A job that finishes completing may leave its mark on the nodes alone. */
    if (has_job_news || jobs_are_completing()) jobs_scan();
}

/* Says whether there is nothing more to do for now. */
static bool cycle(void) {
    time_t now = time(NULL);
    if (kernel.cluster && now >= seen.accounts_due) {
        seen.accounts_due = now + ACCOUNTS_CHECK_SECONDS;
        accounts_check();
    }
    if ((is_reconfigured || kernel.is_outdated || !kernel.cluster) && !open_mirror()) return true;

    look(now);
    locks_release();
    jobs_settle(now);
    if (!rounds_run(now)) return false;
    uint64_t decided = kernel.changes;
    leftovers_place(now);
    /* Reasons would not yet tell of what the next round makes of a change. */
    if (kernel.changes == decided) reasons_show(now);
    return true;
}

/* The plugin is loaded before dependencies are restored. This thread of Slurm's comes after that. */
static bool controller_is_ready(void) {
    return slurmctld_config.thread_id_purge_files && !slurmctld_config.shutdown_time &&
           !slurmctld_config.scheduling_disabled;
}

static void *run_cycles(void *unused) {
    prctl(PR_SET_NAME, "schedlet", NULL, NULL, NULL);
    time_t resumes_at = 0;
    while (!is_stopping) {
        bool is_done = true;
        if (controller_is_ready() && time(NULL) >= resumes_at) {
            is_done = cycle() || kernel.is_outdated;
            locks_release();
            if (kernel.fault) resumes_at = time(NULL) + FAULT_PAUSE_SECONDS;
        }
        uint64_t pause = PAUSE_FACTOR * locks_held_microseconds();
        if (is_done) usleep(MIN(MAX(pause, PAUSE_MIN_MICROSECONDS), PAUSE_MAX_MICROSECONDS));
    }
    close_mirror();
    return unused;
}

EXPORTED int init(void) {
    if (!settings_read()) return SLURM_ERROR;
    is_stopping = false;
    is_reconfigured = true;
    slurm_thread_create(&thread, run_cycles, NULL);
    return SLURM_SUCCESS;
}

EXPORTED void fini(void) {
    is_stopping = true;
    if (thread) pthread_join(thread, NULL);
    thread = 0;
}

EXPORTED int sched_p_reconfig(void) {
    is_reconfigured = true;
    return SLURM_SUCCESS;
}
