/* Keeps the kernel's jobs in step with Slurm's. Slurm is the truth; each cycle compares the two. */

#include "plugin.h"

#include "src/common/xhash.h"
#include "src/slurmctld/acct_policy.h"

static xhash_t *entries;
/* An entry that a cycle has not seen is dropped. */
static uint64_t cycle;

static void entry_key(void *item, const char **key, uint32_t *len) {
    *key = (const char *)&((entry_t *)item)->job_id;
    *len = sizeof(uint32_t);
}

static void entry_free(void *item) {
    FREE_NULL_BITMAP(((entry_t *)item)->chosen);
    xfree(item);
}

entry_t *entry_find(uint32_t job_id) {
    return xhash_get(entries, (const char *)&job_id, sizeof job_id);
}

static entry_t *entry_see(const job_record_t *job) {
    entry_t *entry = entry_find(job->job_id);
    if (!entry) {
        entry = xmalloc(sizeof *entry);
        entry->job_id = job->job_id;
        xhash_add(entries, entry);
    }
    entry->last_seen = cycle;
    return entry;
}

void entry_withdraw(entry_t *entry) {
    if (entry->stage != STAGE_OUTSIDE) KERNEL(schedlet_cluster_release, entry->id);
    FREE_NULL_BITMAP(entry->chosen);
    entry->stage = STAGE_OUTSIDE;
    entry->never_fits = false;
    entry->explained_at = 0;
}

uint32_t pending_time_limit(const job_record_t *job) {
    if (job->time_limit != NO_VAL) return job->time_limit;
    const part_record_t *partition = job->part_ptr;
    return partition->default_time != NO_VAL ? partition->default_time : partition->max_time;
}

/* All but the request. */
static schedlet_job spec_of(const job_record_t *job, uint32_t minutes) {
    return (schedlet_job){
        .key = job->job_id,
        .queue = account_queue(job->account),
        .priority = job->part_ptr ? job->part_ptr->priority_tier : 0,
        .rank = (int64_t)INT32_MAX - job->priority,
        .time_limit = minutes == INFINITE ? 0 : 60ull * minutes,
        .preemptible = job->batch_flag && job->details && job->details->requeue && !job->het_job_id};
}

static bool has_same_terms(const schedlet_job *a, const schedlet_job *b) {
    return a->queue.slot == b->queue.slot && a->priority == b->priority &&
           a->time_limit == b->time_limit && a->preemptible == b->preemptible;
}

/* A job keeps its room until it has stopped completing, which is when a victim's exit counts. */
static void mirror_holder(const job_record_t *job) {
    entry_t *entry = entry_see(job);
    schedlet_job spec = spec_of(job, job->time_limit);
    spec.preemptible &= !entry->pinned;
    bool is_same = has_same_terms(&spec, &entry->spec) && entry->start_time == job->start_time &&
                   entry->restarts == job->restart_cnt && entry->cpus == job->total_cpus;
    if (entry->stage == STAGE_HOLDING && (is_same || IS_JOB_COMPLETING(job))) return;

    entry_withdraw(entry);
    if (!adopt_holdings(job, spec, &entry->id)) return;
    entry->stage = STAGE_HOLDING;
    entry->spec = spec;
    entry->start_time = job->start_time;
    entry->restarts = job->restart_cnt;
    entry->cpus = job->total_cpus;
}

static void submit_or_keep(entry_t *entry, const schedlet_job *spec, time_t now) {
    /* Equal requests have one id, so this notices whatever scontrol has changed. */
    if (entry->stage == STAGE_HOLDING || spec->request.slot != entry->spec.request.slot ||
        !has_same_terms(spec, &entry->spec))
        entry_withdraw(entry);

    if (entry->stage == STAGE_OUTSIDE) {
        if (KERNEL(schedlet_cluster_submit, spec, now, &entry->id)) entry->stage = STAGE_WAITING;
        entry->spec = *spec;
    } else if (spec->rank != entry->spec.rank &&
               /* Refused while the job has been given room, and then tried again. */
               !schedlet_cluster_reorder(kernel.cluster, entry->id, spec->priority, spec->rank)) {
        entry->spec.rank = spec->rank;
    }
}

/* Slurm sets the reason itself where one of its limits holds a job back. */
static bool is_within_limits(job_record_t *job) {
    bool has_deadline = job->deadline && job->deadline != NO_VAL;
    return (!has_deadline || deadline_ok(job, "schedlet")) &&
           acct_policy_job_runnable_pre_select(job, false);
}

static void mirror_pending(job_record_t *job, time_t now) {
    const char *unsupported = unsupported_part(job);
    if (unsupported) {
        reason_set(job, WAIT_RESOURCES, "cannot start %s", unsupported);
        return;
    }
    if (!IS_JOB_PENDING(job) || !is_within_limits(job)) return;

    entry_t *entry = entry_see(job);
    if (now < entry->paused_until) return;
    schedlet_job spec = spec_of(job, pending_time_limit(job));
    if ((entry->unmodelled = request_for(job, &spec.request))) {
        entry_withdraw(entry);
        return;
    }
    submit_or_keep(entry, &spec, now);
    KERNEL(schedlet_cluster_remove_request, spec.request);
}

static void drop_if_unseen(void *item, void *unused) {
    entry_t *entry = item;
    if (entry->last_seen == cycle) return;
    entry_withdraw(entry);
    xhash_delete(entries, (const char *)&entry->job_id, sizeof entry->job_id);
}

void jobs_mirror(List queue, time_t now) {
    if (!entries) entries = xhash_init(entry_key, entry_free);
    cycle++;
    FOR_EACH(job_record_t, job, job_list) {
        if (IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job) || IS_JOB_COMPLETING(job))
            mirror_holder(job);
    }
    FOR_EACH(job_queue_rec_t, offer, queue) mirror_pending(offer->job_ptr, now);
    xhash_walk(entries, drop_if_unseen, NULL);
}

void jobs_note_start(job_record_t *job, uint32_t old_id, time_t now) {
    entry_withdraw(entry_find(old_id));
    mirror_holder(job);
    if (job->job_id == old_id) return;

    /* The rest of the array takes its turn at once, ahead of later jobs. */
    job_record_t *rest = find_job_record(old_id);
    if (rest && job_array_start_test(rest)) mirror_pending(rest, now);
}

void jobs_close(void) {
    xhash_free(entries);
}
