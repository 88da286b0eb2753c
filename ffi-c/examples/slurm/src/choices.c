/*
 * Asks Slurm whether one pending job may start, and with which choices. Slurm's `build_job_queue`
 * answers that only for all jobs at once.
 */

#include "plugin.h"

/* How many tasks that wait for `aftercorr` Slurm splits from an array, at the least. */
enum { SPLIT_TASKS = 10 };

static bool has_counterparts(const job_record_t *job) {
    FOR_EACH(depend_spec_t, dependency, job->details->depend_list)
        if (dependency->depend_type == SLURM_DEPEND_AFTER_CORRESPOND) return true;
    return false;
}

/* Slurm splits them only while it builds its whole queue, so that is done at most once a second. */
static void split_array(entry_t *entry, const job_record_t *job, time_t now) {
    static time_t split_at;
    if (!job->array_recs || !job->array_recs->task_cnt || job->array_task_id != NO_VAL || !has_counterparts(job) ||
        num_pending_job_array_tasks(job->array_job_id) >= SPLIT_TASKS)
        return;
    entry_review_by(entry, now + 1);
    if (split_at == now) return;
    split_at = now;
    list_destroy(build_job_queue(false, true));
    last_job_update = time(NULL);
}

static bool is_cleaning(const job_record_t *job) {
    return job->details->prolog_running || (job->step_list && list_count(job->step_list));
}

bool job_is_eligible(job_record_t *job, time_t now) {
    uint32_t reason = job->state_reason;
    if (IS_JOB_REVOKED(job)) return false;
    if (is_cleaning(job)) {
        reason_set(job, WAIT_CLEANING, NULL);
        return false;
    }
    set_job_failed_assoc_qos_ptr(job);
    if (job->resv_list) job->resv_ptr = NULL;
    bool is_free = job_independent(job);
    acct_policy_handle_accrue_time(job, false);
    if (!job->priority && (reason == WAIT_NO_REASON || reason == WAIT_PRIORITY || reason == WAIT_RESOURCES))
        reason_set(job, WAIT_HELD, NULL);
    if (job->state_reason != reason) last_job_update = now;

    return (!has_deadline(job) || deadline_ok(job, "schedlet")) && is_free && job->priority;
}

static void set_choice(job_record_t *job, const job_queue_rec_t *choice) {
    job_details_t *details = job->details;
    job->part_ptr = choice->part_ptr;
    details->features_use = choice->use_prefer ? details->prefer : details->features;
    details->feature_list_use = choice->use_prefer ? details->prefer_list : details->feature_list;
    if (job->resv_list)
        job_queue_rec_resv_list((job_queue_rec_t *)choice);
    else
        job_queue_rec_magnetic_resv((job_queue_rec_t *)choice);
}

void choice_leave(job_record_t *job) {
    job_resv_clear_magnetic_flag(job);
}

static ticket_t *ticket_for(entry_t *entry, const job_record_t *job, const job_queue_rec_t *choice) {
    const char *reservation = choice->resv_ptr ? choice->resv_ptr->name : NULL;
    uint32_t qos_id = job->qos_ptr ? job->qos_ptr->id : 0;
    ticket_t *ticket = entry->tickets;
    while (ticket && (strcmp(ticket->partition, choice->part_ptr->name) || ticket->qos_id != qos_id ||
                      xstrcmp(ticket->reservation, reservation) || ticket->prefers != choice->use_prefer))
        ticket = ticket->next;
    if (ticket) return ticket;

    ticket = ticket_add(entry);
    ticket->partition = xstrdup(choice->part_ptr->name);
    ticket->reservation = xstrdup(reservation);
    ticket->qos_id = qos_id;
    ticket->prefers = choice->use_prefer;
    return ticket;
}

/* One walk through a job's choices. */
typedef struct {
    entry_t *entry;
    job_record_t *job;
    time_t now;
    void (*visit)(ticket_t *, job_record_t *, uint32_t, time_t);
    /* Counts the pairs of a partition and a QOS. */
    size_t pair;
    uint32_t reason;
    bool has_choice;
} walk_t;

/* `job_limits_check` leaves out the partition's lists of accounts and QOS. */
static uint32_t partition_refusal(job_record_t *job) {
    assoc_mgr_lock_t locks = {.assoc = READ_LOCK, .qos = READ_LOCK};
    uint32_t reason = WAIT_NO_REASON;
    assoc_mgr_lock(&locks);
    if (!partition_allows_qos(job))
        reason = WAIT_QOS;
    else if (part_policy_valid_acct(job->part_ptr, job->assoc_ptr ? job->assoc_ptr->acct : NULL, job))
        reason = WAIT_ACCOUNT;
    assoc_mgr_unlock(&locks);
    return reason;
}

static void visit_reservations(walk_t *walk) {
    job_record_t *job = walk->job;
    const uint32_t *priorities = choice_priorities(job);
    bool has_own = priorities && walk->pair < xsize((void *)priorities) / sizeof *priorities;
    job_queue_req_t wanted = {.job_ptr = job, .part_ptr = job->part_ptr,
                              .prio = has_own ? priorities[walk->pair] : job->priority};
    walk->pair++;
    /* This also gives the job the partition's default memory. */
    if ((walk->reason = job_limits_check(&job, true)) != WAIT_NO_REASON) return;
    if ((walk->reason = partition_refusal(job)) != WAIT_NO_REASON) return;

    wanted.job_queue = list_create(xfree_ptr);
    FOR_EACH(slurmctld_resv_t, reservation, job->resv_list) {
        wanted.resv_ptr = reservation;
        if ((job->bit_flags & JOB_PART_ASSIGNED) && reservation->part_ptr) wanted.part_ptr = reservation->part_ptr;
        job_queue_append_internal(&wanted);
    }
    if (!job->resv_list) job_queue_append_internal(&wanted);
    if (!job->resv_name) job_resv_append_magnetic(&wanted);

    FOR_EACH(job_queue_rec_t, choice, wanted.job_queue) {
        set_choice(job, choice);
        walk->visit(ticket_for(walk->entry, job, choice), job, choice->priority, walk->now);
        choice_leave(job);
        walk->has_choice = true;
    }
    list_destroy(wanted.job_queue);
}

static void visit_qos(walk_t *walk, part_record_t *partition) {
    job_record_t *job = walk->job;
    job->part_ptr = partition;
    if (!qos_choices(job)) visit_reservations(walk);
    FOR_EACH(slurmdb_qos_rec_t, qos, qos_choices(job)) {
        job->part_ptr = partition;
        job->qos_ptr = qos;
        visit_reservations(walk);
    }
}

void choices_visit(entry_t *entry, job_record_t *job, time_t now,
                   void (*visit)(ticket_t *, job_record_t *, uint32_t, time_t)) {
    walk_t walk = {entry, job, now, visit};
    split_array(entry, job, now);
    if (!job_is_eligible(job, now)) return;
    if (!job->part_ptr_list && job->part_ptr) visit_qos(&walk, job->part_ptr);
    FOR_EACH(part_record_t, partition, job->part_ptr_list) visit_qos(&walk, partition);
    if (!walk.has_choice) reason_set(job, walk.reason, NULL);
}

job_record_t *choice_enter(ticket_t *ticket) {
    job_record_t *job = entry_job(ticket->entry);
    if (!job) return NULL;
    const job_queue_rec_t choice = {.job_ptr = job, .part_ptr = find_part_record(ticket->partition),
                                    .resv_ptr = ticket->reservation ? find_resv_name(ticket->reservation) : NULL,
                                    .use_prefer = ticket->prefers};
    if (choice.part_ptr && !choice.resv_ptr == !ticket->reservation) {
        FOR_EACH(slurmdb_qos_rec_t, qos, qos_choices(job)) {
            if (qos->id != ticket->qos_id) continue;
            job->qos_ptr = qos;
            job->qos_id = qos->id;
        }
        set_choice(job, &choice);
        if (job_limits_check(&job, true) == WAIT_NO_REASON) return job;
        choice_leave(job);
        /* A review at once might offer the same choice again. */
        ticket->entry->paused_until = time(NULL) + 2;
    }
    entry_queue_review(ticket->entry);
    return NULL;
}
