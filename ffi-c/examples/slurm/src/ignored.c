/* Names in the log each option that would steer Slurm's own schedulers, and does not steer this one. */

#include "plugin.h"

#define IGNORES(format, ...) info("schedlet: ignores " format, ##__VA_ARGS__)

/* How the SchedulerParameters begin that only Slurm's own schedulers read. */
static const char *const UNREAD[] = {
    "bf_", "assoc_limit_continue", "batch_sched_delay", "build_queue_timeout", "default_queue_depth",
    "max_rpc_cnt", "max_sched_time", "pack_serial_at_end", "partition_job_depth", "preempt_reorder_count",
    "preempt_strict_order", "preempt_youngest_first", "reduce_completing_frag", "sched_max_job_start",
    "sched_min_interval", NULL};
/* The kernel does this whether it is asked to or not. */
static const char *const IMPLIED[] = {"bf_continue", "bf_licenses", "bf_running_job_reserve", NULL};

static bool begins_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && xstrncasecmp(text, *prefixes, strlen(*prefixes))) prefixes++;
    return *prefixes;
}

static void log_parameters(void) {
    char *parameters = xstrdup(slurm_conf.sched_params), *rest = parameters, *parameter;
    while ((parameter = strtok_r(NULL, ", ", &rest)))
        if (begins_with_any(parameter, UNREAD) && !begins_with_any(parameter, IMPLIED) &&
            !settings_follow(parameter))
            IGNORES("SchedulerParameters=%s", parameter);
    xfree(parameters);
}

static void log_preempt_mode(uint16_t mode, const char *kind, const char *name) {
    if (mode != NO_VAL16 && (mode & PREEMPT_MODE_WITHIN)) IGNORES("PreemptMode=WITHIN of %s%s", kind, name);
}

static void log_partitions(void) {
    FOR_EACH(part_record_t, partition, part_list) {
        log_preempt_mode(partition->preempt_mode, "partition ", partition->name);
        if ((partition->flags & PART_FLAG_LLN) && !settings.spreads)
            IGNORES("LLN of partition %s", partition->name);
        if (partition->cr_type) IGNORES("SelectTypeParameters of partition %s", partition->name);
    }
}

static void log_qos(void) {
    assoc_mgr_lock_t locks = {.qos = READ_LOCK};
    assoc_mgr_lock(&locks);
    FOR_EACH(slurmdb_qos_rec_t, qos, assoc_mgr_qos_list) {
        log_preempt_mode(qos->preempt_mode, "QOS ", qos->name);
        if (qos->flags & QOS_FLAG_NO_RESERVE) IGNORES("the flag NoReserve of QOS %s", qos->name);
        if (qos->min_prio_thresh && qos->min_prio_thresh != INFINITE)
            IGNORES("MinPrioThreshold of QOS %s", qos->name);
    }
    assoc_mgr_unlock(&locks);
}

void ignored_log(void) {
    log_parameters();
    log_preempt_mode(slurm_conf.preempt_mode, "the cluster", "");
    if (preempt_parameters()) IGNORES("PreemptParameters=%s in its choice of victims", preempt_parameters());
    if (slurm_conf.complete_wait) IGNORES("CompleteWait=%u", slurm_conf.complete_wait);
    if (xstrstr(slurm_conf.topology_plugin, "3d_torus") || xstrstr(slurm_conf.topology_plugin, "hypercube"))
        IGNORES("TopologyPlugin=%s", slurm_conf.topology_plugin);
    if (xstrcasestr(slurm_conf.topology_param, "dragonfly")) IGNORES("TopologyParam=Dragonfly");
    log_partitions();
    log_qos();
    FOR_EACH(slurmctld_resv_t, reservation, resv_list)
        if (reservation->max_start_delay) IGNORES("MaxStartDelay of reservation %s", reservation->name);
}
