/*
 * Gives the kernel the limits on what running jobs hold and on their number, so that it passes over
 * the jobs that these hold. Its limits are never stricter than Slurm's. Slurm is asked about all of
 * its limits before a job may keep a booking or evict.
 */

#include "plugin.h"

/* One of the kernel's limits or groups. */
typedef struct {
    schedlet_limit_id id;
    char name[];
} named_t;

/* The limits around one job, as they are gathered. */
typedef struct {
    const job_record_t *job;
    schedlet_slurm_limit set[SCHEDLET_LIMIT_GROUP_MAX];
    schedlet_limit_use uses[SCHEDLET_LIMIT_GROUP_MAX];
    size_t len;
    /* What the next ones are set on. */
    schedlet_slurm_set_on on;
    char *owner;
} gathered_t;

static xhash_t *known;

static void named_key(void *item, const char **key, uint32_t *len) {
    *key = ((named_t *)item)->name;
    *len = strlen(*key);
}

static named_t *add_name(const char *name) {
    named_t *named = xmalloc(sizeof *named + strlen(name) + 1);
    strcpy(named->name, name);
    return xhash_add(known, named);
}

/* Jobs that Slurm counts together get the same name. */
static char *name_of(const gathered_t *gathered, uint32_t kind, const char *tres) {
    char word[32];
    size_t len;
    schedlet_slurm_counter counter;
    schedlet_slurm_limit_name(kind, word, sizeof word, &len);
    schedlet_slurm_limit_counter(kind, &counter);
    char *name = xstrdup_printf("%s%s%s of %s", word, tres ? " " : "", tres ? tres : "", gathered->owner);
    if (counter == SCHEDLET_SLURM_COUNTER_PER_USER) xstrfmtcat(name, " for uid %u", gathered->job->user_id);
    if (counter == SCHEDLET_SLURM_COUNTER_PER_ACCOUNT) xstrfmtcat(name, " for %s", gathered->job->assoc_ptr->acct);
    return name;
}

static void gather(gathered_t *gathered, uint32_t kind, const char *tres, uint32_t resource, uint64_t max) {
    if (gathered->len == SCHEDLET_LIMIT_GROUP_MAX) return;
    char *name = name_of(gathered, kind, tres);
    named_t *limit = xhash_get_str(known, name);
    if (!limit) {
        limit = add_name(name);
        schedlet_limit spec = {.key = (uintptr_t)limit->name, .resource = resource,
                               .max = MIN(max, SCHEDLET_AMOUNT_MAX)};
        schedlet_slurm_limit_measure(kind, &spec.measure);
        KERNEL(schedlet_cluster_add_limit, &spec, &limit->id);
    }
    xfree(name);
    gathered->set[gathered->len] = (schedlet_slurm_limit){kind, gathered->on, resource};
    gathered->uses[gathered->len++].limit = limit->id;
}

static void gather_jobs(gathered_t *gathered, uint32_t kind, uint32_t max) {
    if (max != INFINITE) gather(gathered, kind, NULL, 0, max);
}

static void gather_tres(gathered_t *gathered, uint32_t kind, const uint64_t *maxima) {
    uint32_t resource;
    for (uint32_t tres = 0; maxima && tres < g_tres_count; tres++)
        if (maxima[tres] != INFINITE64 && find_resource(assoc_mgr_tres_name_array[tres], &resource))
            gather(gathered, kind, assoc_mgr_tres_name_array[tres], resource, maxima[tres]);
}

static void gather_associations(gathered_t *gathered) {
    gathered->on = SCHEDLET_SLURM_SET_ON_ASSOCIATION;
    const slurmdb_assoc_rec_t *own = gathered->job->assoc_ptr;
    for (const slurmdb_assoc_rec_t *at = own; at; at = at->usage->parent_assoc_ptr) {
        accounts_watch(at);
        gathered->owner = at->user ? xstrdup_printf("association %u", at->id) : xstrdup_printf("account %s", at->acct);
        gather_tres(gathered, SCHEDLET_SLURM_LIMIT_KIND_GRP_TRES, at->grp_tres_ctld);
        gather_jobs(gathered, SCHEDLET_SLURM_LIMIT_KIND_GRP_JOBS, at->grp_jobs);
        if (at == own) gather_jobs(gathered, SCHEDLET_SLURM_LIMIT_KIND_MAX_JOBS, at->max_jobs);
        xfree(gathered->owner);
    }
}

static void gather_qos(gathered_t *gathered, const slurmdb_qos_rec_t *qos, schedlet_slurm_set_on on) {
    if (!qos) return;
    gathered->on = on;
    gathered->owner = xstrdup_printf("QOS %s", qos->name);
    gather_tres(gathered, SCHEDLET_SLURM_LIMIT_KIND_GRP_TRES, qos->grp_tres_ctld);
    gather_tres(gathered, SCHEDLET_SLURM_LIMIT_KIND_MAX_TRES_PER_USER, qos->max_tres_pu_ctld);
    gather_tres(gathered, SCHEDLET_SLURM_LIMIT_KIND_MAX_TRES_PER_ACCOUNT, qos->max_tres_pa_ctld);
    gather_jobs(gathered, SCHEDLET_SLURM_LIMIT_KIND_GRP_JOBS, qos->grp_jobs);
    gather_jobs(gathered, SCHEDLET_SLURM_LIMIT_KIND_MAX_JOBS_PER_USER, qos->max_jobs_pu);
    gather_jobs(gathered, SCHEDLET_SLURM_LIMIT_KIND_MAX_JOBS_PER_ACCOUNT, qos->max_jobs_pa);
    xfree(gathered->owner);
}

static bool has_limit_factor(const slurmdb_qos_rec_t *qos) {
    return qos && qos->limit_factor > 0 && qos->limit_factor < NO_VAL;
}

static schedlet_limit_id add_group(const job_record_t *job, const slurmdb_qos_rec_t *of_partition,
                                   uint32_t overstates) {
    gathered_t *gathered = xmalloc(sizeof *gathered);
    gathered->job = job;
    gather_associations(gathered);
    gather_qos(gathered, job->qos_ptr, SCHEDLET_SLURM_SET_ON_JOB_QOS);
    if (of_partition != job->qos_ptr) gather_qos(gathered, of_partition, SCHEDLET_SLURM_SET_ON_PARTITION_QOS);
    schedlet_slurm_select_limits(gathered->set, gathered->len,
                                 job->qos_ptr && (job->qos_ptr->flags & QOS_FLAG_OVER_PART_QOS));

    bool is_scaled = has_limit_factor(job->qos_ptr) || has_limit_factor(of_partition);
    for (size_t at = 0; at < gathered->len; at++) {
        const schedlet_slurm_limit *limit = &gathered->set[at];
        schedlet_measure measure;
        schedlet_slurm_limit_measure(limit->kind, &measure);
        bool is_unlike = (overstates & (limit->resource == RESOURCE_MEMORY ? OVERSTATES_MEMORY : OVERSTATES_OTHERS)) ||
                         (is_scaled && limit->on == SCHEDLET_SLURM_SET_ON_ASSOCIATION);
        gathered->uses[at].is_exempt = limit->is_exempt || (measure == SCHEDLET_MEASURE_AMOUNT && is_unlike);
    }
    schedlet_limit_id group = {0};
    if (gathered->len) KERNEL(schedlet_cluster_add_limit_group, gathered->uses, gathered->len, &group);
    xfree(gathered);
    return group;
}

schedlet_limit_id limits_of(const job_record_t *job, uint32_t overstates) {
    if (!(accounting_enforce & ACCOUNTING_ENFORCE_LIMITS) || !job->assoc_ptr) return (schedlet_limit_id){0};
    if (!known) known = xhash_init(named_key, xfree_ptr);
    /* Slurm waives its limits for an amount that an administrator gave the job. */
    for (int tres = 0; job->limit_set.tres && tres < slurmctld_tres_cnt; tres++)
        if (job->limit_set.tres[tres] == ADMIN_SET_LIMIT) overstates = OVERSTATES_MEMORY | OVERSTATES_OTHERS;

    const slurmdb_qos_rec_t *of_partition = job->part_ptr ? job->part_ptr->qos_ptr : NULL;
    char name[64];
    snprintf(name, sizeof name, "%u %u %u %u %u", job->assoc_ptr->id, job->user_id,
             job->qos_ptr ? job->qos_ptr->id : 0, of_partition ? of_partition->id : 0, overstates);
    named_t *group = xhash_get_str(known, name);
    if (!group) {
        group = add_name(name);
        group->id = add_group(job, of_partition, overstates);
    }
    return group->id;
}

bool limits_bar(job_record_t *job, const needs_t *needs) {
    if (!acct_policy_job_runnable_pre_select(job, false)) return true;
    if (!(accounting_enforce & ACCOUNTING_ENFORCE_LIMITS)) return false;

    uint64_t tres[slurmctld_tres_cnt];
    memcpy(tres, job->tres_req_cnt, sizeof tres);
    if (needs->cpus) tres[TRES_ARRAY_CPU] = needs->cpus;
    if (needs->memory) tres[TRES_ARRAY_MEM] = needs->memory;
    if (needs->nodes) tres[TRES_ARRAY_NODE] = needs->nodes;
    tres[TRES_ARRAY_BILLING] =
        assoc_mgr_tres_weighted(tres, job->part_ptr->billing_weights, slurm_conf.priority_flags, false);

    uint32_t own_limit = job->time_limit;
    if (job->time_min) job->time_limit = job->time_min;
    bool is_within = acct_policy_job_runnable_post_select(job, tres, false);
    job->time_limit = own_limit;
    return !is_within;
}

void limits_close(void) {
    xhash_free(known);
}
