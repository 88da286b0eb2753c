/* Has Slurm allocate and launch a job. Slurm checks everything again, so a job is never misplaced. */

#include "plugin.h"

uint64_t starts = 1;

/* Slurm's node selection takes no list to choose from, so every other node is excluded meanwhile. */
static int select_within(job_record_t *job, bitstr_t *nodes, bool test_only) {
    job_details_t *details = job->details;
    uint32_t old_id = job->job_id;
    bitstr_t *own = details->exc_node_bitmap;
    SCOPED_NODES *others = bit_copy(nodes);
    bit_not(others);
    if (own) bit_or(others, own);
    details->exc_node_bitmap = others;
    /* Slurm evicts nobody for a job that has only just evicted. The kernel alone chooses victims. */
    details->preempt_start_time = time(NULL);
    uint32_t reason = job->state_reason;
    char *explanation = xstrdup(job->state_desc);

    int refusal = select_job_nodes(job, test_only);

    /* Slurm's reason would be about these few nodes, unless it is a limit. */
    if (IS_JOB_PENDING(job) && refusal != ESLURM_ACCOUNTING_POLICY) {
        char *own_words = job->state_desc;
        job->state_reason = reason;
        job->state_desc = explanation;
        explanation = own_words;
    }
    xfree(explanation);
    details->exc_node_bitmap = own;
    details->preempt_start_time = 0;
    job_record_t *rest = find_job_record(old_id);
    if (rest && rest != job) {
        /* The rest of an array was copied from this task, exclusions and all. */
        FREE_NULL_BITMAP(rest->details->exc_node_bitmap);
        rest->details->exc_node_bitmap = own ? bit_copy(own) : NULL;
    }
    return refusal;
}

bool could_run_within(job_record_t *job, bitstr_t *nodes) {
    return select_within(job, nodes, true) != ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE;
}

/* In minutes. */
static uint32_t granted_time_limit(const job_record_t *job, const entry_t *entry, time_t now) {
    uint32_t minutes = pending_time_limit(job);
    if (entry->shortened_seconds) minutes = MAX(MIN(minutes, entry->shortened_seconds / 60), job->time_min);
    if (has_deadline(job)) minutes = MIN(minutes, MAX((job->deadline - now) / 60, 1));
    return minutes;
}

static int allocate(job_record_t *job, const entry_t *entry, bitstr_t *nodes, time_t now) {
    uint32_t own_limit = job->time_limit;
    /* The limits of an association or a QOS may yet lower a time limit that the job did not name. */
    if (own_limit != NO_VAL || has_deadline(job) || entry->shortened_seconds)
        job->time_limit = granted_time_limit(job, entry, now);
    /* Node selection in 22.05 ignores licences. */
    int refusal = license_job_test(job, now, true) ? ESLURM_NODES_BUSY : select_within(job, nodes, false);

    job_record_t *waiting = find_job_record(entry->job_id);
    if (waiting && IS_JOB_PENDING(waiting)) {
        waiting->time_limit = own_limit;
        choice_leave(waiting);
    }
    return refusal;
}

/* A task that was split from its array has a new id, and takes the ticket that started with it. */
static void note_start(ticket_t *ticket, job_record_t *job) {
    entry_t *entry = ticket->entry;
    if (entry->engaged != ticket) tickets_remove_all(entry);
    if (job->job_id != entry->job_id) {
        uint32_t array_id = entry->job_id;
        entry_rename(entry, job->job_id);
        entry_queue_review(entry_add(array_id));
    }
    entry_queue_review(entry);
    starts++;
}

int launch_within(ticket_t *ticket, bitstr_t *nodes, time_t now) {
    entry_t *entry = ticket->entry;
    job_record_t *job = entry_job(entry);
    if (!job || !job_is_eligible(job, now) || !choice_enter(ticket)) {
        entry_queue_review(entry);
        return ESLURM_JOB_NOT_PENDING;
    }
    int refusal = allocate(job, entry, nodes, now);
    if (refusal) {
        entry->print = job_print(job);
        return refusal;
    }

    sched_info("schedlet: started %pJ on %s", job, job->nodes);
    if (!job->batch_flag)
        srun_allocate(job);
    else if (!IS_JOB_CONFIGURING(job))
        launch_job(job);
    last_job_update = time(NULL);
    schedule_job_save();
    schedule_node_save();
    note_start(ticket, job);
    return SLURM_SUCCESS;
}
