/* Reads slurm.conf, and checks that it suits the plugin. */

#include "plugin.h"

#include <ctype.h>

enum {
    RUN_MIN_DEFAULT_SECONDS = 60,
    OWED_DEFAULT_SECONDS = 6 * 3600,
    NUMBER_MAX = 1000 * 1000,
};

settings_t settings;

/* Gives what is wrong with the number, or null. */
static const char *read_number(const char *text, uint32_t *number) {
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    *number = value;
    return isdigit((unsigned char)*text) && !*end && value <= NUMBER_MAX ? NULL : "expected 0 to 1000000";
}

static const char *after(const char *text, const char *prefix) {
    return xstrncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* Says whether the plugin knows the parameter, and sets `problem` if something is wrong with it. */
static bool read_parameter(const char *parameter, settings_t *read, const char **problem) {
    const char *value;
    if (!xstrcasecmp(parameter, "schedlet_preempt"))
        read->is_fair = true;
    else if (!xstrcasecmp(parameter, "assoc_limit_stop"))
        read->limits_stop = true;
    else if ((value = after(parameter, "bf_max_job_test=")))
        *problem = read_number(value, &read->depth);
    else if ((value = after(parameter, "schedlet_run_min=")))
        *problem = read_number(value, &read->run_min_seconds);
    else if ((value = after(parameter, "schedlet_owed=")))
        *problem = read_number(value, &read->owed_seconds);
    else if (after(parameter, "schedlet_weight="))
        *problem = "an account's weight is now its Fairshare, which sacctmgr sets";
    else if (after(parameter, "schedlet"))
        *problem = "expected schedlet_preempt, schedlet_run_min= or schedlet_owed=";
    else
        return false;
    return true;
}

bool settings_follow(const char *parameter) {
    const char *problem;
    settings_t read = {0};
    return read_parameter(parameter, &read, &problem) && read.depth <= DEPTH_MAX;
}

/* Slurm must not start jobs by itself, and must count what the kernel counts. */
static const char *missing_line(void) {
    if (!xstrcasestr(slurm_conf.sched_params, "sched_interval=-1") ||
        !xstrcasestr(slurm_conf.sched_params, "defer"))
        return "SchedulerParameters=sched_interval=-1,defer";
    if (xstrcasestr(slurm_conf.sched_params, "defer_batch"))
        return "SchedulerParameters=defer without defer_batch";
    if (xstrcmp(slurm_conf.select_type, "select/cons_tres")) return "SelectType=select/cons_tres";
    if (!(slurm_conf.select_type_param & (CR_CPU | CR_CORE)))
        return "SelectTypeParameters=CR_CPU, CR_Core, CR_CPU_Memory or CR_Core_Memory";
    return NULL;
}

static preemption_t read_preemption(void) {
    if (slurm_conf.preempt_mode == PREEMPT_MODE_OFF) return PREEMPTION_OFF;
    if (!xstrcmp(slurm_conf.preempt_type, "preempt/partition_prio")) return PREEMPTION_BY_TIER;
    return xstrcmp(slurm_conf.preempt_type, "preempt/qos") ? PREEMPTION_OFF : PREEMPTION_BY_QOS;
}

bool settings_read(void) {
    const char *problem = missing_line();
    if (problem) {
        error("schedlet: slurm.conf needs %s", problem);
        return false;
    }
    bool keeps_usage = !xstrcmp(slurm_conf.priority_type, "priority/multifactor");
    settings_t read = {.preemption = read_preemption(),
                       .counts_memory = slurm_conf.select_type_param & CR_MEMORY,
                       .spreads = slurm_conf.select_type_param & CR_LLN,
                       .depth = DEPTH_MAX,
                       .half_life_seconds = keeps_usage ? slurm_conf.priority_decay_hl : 0,
                       .run_min_seconds = RUN_MIN_DEFAULT_SECONDS,
                       .owed_seconds = OWED_DEFAULT_SECONDS};
    char *parameters = xstrdup(slurm_conf.sched_params), *rest = parameters, *parameter;
    while (!problem && (parameter = strtok_r(NULL, ", ", &rest))) {
        read_parameter(parameter, &read, &problem);
        if (problem) error("schedlet: %s: %s", parameter, problem);
    }
    xfree(parameters);
    read.depth = MIN(read.depth, DEPTH_MAX);
    if (!problem) settings = read;
    return !problem;
}
