/* Reads the plugin's SchedulerParameters, and checks that the rest of slurm.conf suits it. */

#include "plugin.h"

#include <ctype.h>

enum { RUN_MIN_DEFAULT_SECONDS = 60, OWED_DEFAULT_SECONDS = 6 * 3600, NUMBER_MAX = 1000 * 1000 };

settings_t settings;

static bool read_number(const char *text, uint32_t *number) {
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    *number = value;
    return isdigit((unsigned char)*text) && !*end && value <= NUMBER_MAX;
}

static const char *after(const char *text, const char *prefix) {
    return xstrncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* Gives what is wrong with a parameter, or null. */
static const char *read_parameter(const char *parameter, settings_t *read) {
    const char *value;
    if (!xstrcasecmp(parameter, "schedlet_preempt")) {
        read->preempt = true;
    } else if ((value = after(parameter, "schedlet_run_min="))) {
        if (!read_number(value, &read->run_min_seconds)) return "expected 0 to 1000000 seconds";
    } else if ((value = after(parameter, "schedlet_owed="))) {
        if (!read_number(value, &read->owed_seconds)) return "expected 0 to 1000000 seconds";
    } else if ((value = after(parameter, "schedlet_weight="))) {
        const char *colon = strrchr(value, ':');
        uint32_t weight;
        if (!colon || colon == value || !read_number(colon + 1, &weight) || !weight)
            return "expected ACCOUNT:WEIGHT, with a whole weight from 1 to 1000000";
        list_append(read->weights, xstrdup(value));
    } else if (after(parameter, "schedlet")) {
        return "expected schedlet_preempt, schedlet_run_min=, schedlet_owed= or schedlet_weight=";
    }
    return NULL;
}

/* Slurm must neither start nor evict jobs by itself, and must count what the kernel counts. */
static const char *missing_line(void) {
    if (!xstrcasestr(slurm_conf.sched_params, "sched_interval=-1") ||
        !xstrcasestr(slurm_conf.sched_params, "defer"))
        return "SchedulerParameters=sched_interval=-1,defer";
    if (xstrcmp(slurm_conf.select_type, "select/cons_tres")) return "SelectType=select/cons_tres";
    if (!(slurm_conf.select_type_param & (CR_CPU | CR_CORE)))
        return "SelectTypeParameters=CR_CPU, CR_Core, CR_CPU_Memory or CR_Core_Memory";
    if (slurm_conf.preempt_mode != PREEMPT_MODE_OFF) return "PreemptMode=OFF";
    return NULL;
}

bool settings_read(void) {
    const char *problem = missing_line();
    if (problem) {
        error("schedlet: slurm.conf needs %s", problem);
        return false;
    }
    settings_t read = {.run_min_seconds = RUN_MIN_DEFAULT_SECONDS,
                       .owed_seconds = OWED_DEFAULT_SECONDS, .weights = list_create(xfree_ptr)};
    char *parameters = xstrdup(slurm_conf.sched_params), *rest = parameters, *parameter;
    while (!problem && (parameter = strtok_r(NULL, ", ", &rest)))
        if ((problem = read_parameter(parameter, &read)))
            error("schedlet: %s: %s", parameter, problem);
    xfree(parameters);
    if (problem) {
        list_destroy(read.weights);
        return false;
    }
    settings_free();
    settings = read;
    return true;
}

void settings_free(void) {
    FREE_NULL_LIST(settings.weights);
}

uint32_t settings_weight(const char *account) {
    FOR_EACH(char, pair, settings.weights) {
        const char *rest = after(pair, account);
        if (rest == strrchr(pair, ':')) return 1000 * atoi(rest + 1);
    }
    return 1000;
}
