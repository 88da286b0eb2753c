/* Gives the kernel a ticket for each way in which a pending job could start. */

#include "plugin.h"

enum {
    /* How often a job is looked at that something other than a job or the clock may set free. */
    REVIEW_SECONDS = 30,
    /* After Slurm has refused the kernel's nodes so often, the model must be wrong for this job. */
    REFUSALS_MAX = 3,
};

uint32_t pending_time_limit(const job_record_t *job) {
    const part_record_t *partition = job->part_ptr;
    if (job->time_limit == NO_VAL)
        return partition->default_time != NO_VAL ? partition->default_time : partition->max_time;
    bool must_shorten = job->time_min && job->time_min <= partition->max_time;
    return must_shorten ? MIN(job->time_limit, partition->max_time) : job->time_limit;
}

static schedlet_job spec_of(const ticket_t *ticket, const job_record_t *job, uint32_t priority) {
    schedlet_job spec = ticket_terms(ticket, job, ticket->needs.overstates);
    uint32_t minutes = pending_time_limit(job);
    spec.rank = rank_of(priority);
    spec.time_limit = minutes == INFINITE ? 0 : 60ull * minutes;
    if (job->time_min && job->time_min < minutes) {
        /* Only a limit can be shortened, and Slurm itself takes "none" to be a year. */
        if (!spec.time_limit) spec.time_limit = YEAR_SECONDS;
        spec.time_limit_min = MIN(60ull * job->time_min, spec.time_limit);
    }
    return spec;
}

/* Slurm offers a job to a magnetic reservation, or to one of several, whenever that is. */
static bool is_in_season(entry_t *entry, const slurmctld_resv_t *reservation, time_t now) {
    if (!reservation || (reservation->flags & RESERVE_FLAG_FLEX)) return true;
    if (now < reservation->end_time)
        entry_review_by(entry, now < reservation->start_time ? reservation->start_time : reservation->end_time);
    return reservation->start_time <= now && now < reservation->end_time;
}

static void offer(ticket_t *ticket, job_record_t *job, uint32_t priority, time_t now) {
    entry_t *entry = ticket->entry;
    if (!is_in_season(entry, job->resv_ptr, now)) return;

    /* Slurm would begin to count only at the first start that it is asked for. */
    if (job->req_switch && !job->wait4switch_start) job->wait4switch_start = now;

    schedlet_request_id request = {0};
    bool had_stand_in = ticket->needs.unmodelled && ticket->is_in_kernel;
    ticket->needs = request_for(job, entry->refusals < REFUSALS_MAX ? &request : NULL);
    ticket->is_offered = !entry->is_barred || !limits_bar(job, &ticket->needs);
    entry->awaits_others |= !ticket->is_offered;

    schedlet_job spec = spec_of(ticket, job, priority);
    bool is_modelled = !ticket->needs.unmodelled;
    /* Equal requests have one id. */
    if (is_modelled ? request.slot != ticket->spec.request.slot : !had_stand_in) ticket_withdraw(ticket);
    spec.request = is_modelled ? request : ticket->spec.request;
    bool is_same = have_same_terms(&spec, &ticket->spec) && spec.rank == ticket->spec.rank &&
                   spec.time_limit == ticket->spec.time_limit && spec.time_limit_min == ticket->spec.time_limit_min;
    ticket->spec = spec;
    ticket->submit_time = job->details->submit_time;

    if (ticket->is_in_kernel && !is_same) {
        KERNEL(schedlet_cluster_update_job, ticket->id, &spec);
        kernel.changes++;
    } else if (!ticket->is_in_kernel && is_modelled && ticket->is_offered) {
        ticket_submit(ticket, now);
    }
    if (is_modelled) KERNEL(schedlet_cluster_remove_request, request);
}

/* Says when the job needs its next review, unless it changes before then. */
static void plan_review(entry_t *entry, const job_record_t *job, time_t now) {
    const job_details_t *details = job->details;
    if (has_deadline(job)) entry_review_by(entry, now + REVIEW_SECONDS);
    if (!job->priority) return;
    if (details->begin_time > now) {
        entry_review_by(entry, details->begin_time);
        return;
    }
    if (!entry->tickets) entry->awaits_others = true;
    if (job->state_reason == WAIT_CLEANING) entry_review_by(entry, now + 2);
    if (switches_deadline(job)) entry_review_by(entry, switches_deadline(job));
    if (job->resv_ptr && job->resv_ptr->start_time > now) entry_review_by(entry, job->resv_ptr->start_time);
    /* MaxJobsAccrue may yet let it begin to age. */
    if (entry->awaits_others || !details->accrue_time) entry_review_by(entry, now + REVIEW_SECONDS);
}

void offers_review(entry_t *entry, job_record_t *job, time_t now) {
    if (entry->holds_room || job_print(job) != entry->print) tickets_remove_all(entry);
    entry->is_pinned = false;
    const char *unsupported = unsupported_part(job);
    if (unsupported) {
        reason_set(job, WAIT_RESOURCES, "cannot start %s", unsupported);
        return;
    }
    if (now < entry->paused_until) {
        tickets_remove_all(entry);
        entry_review_by(entry, entry->paused_until);
        return;
    }

    bool was_waiting = entry->tickets;
    for (ticket_t *ticket = entry->tickets; ticket; ticket = ticket->next) ticket->is_offered = false;
    choices_visit(entry, job, now, offer);
    for (ticket_t *ticket = entry->tickets, *next; ticket; ticket = next) {
        next = ticket->next;
        if (!ticket->is_offered) ticket_remove(ticket);
    }
    entry->is_barred &= entry->awaits_others;
    if (!IS_JOB_PENDING(job)) return;
    if (entry->tickets && !was_waiting) reason_set(job, WAIT_PRIORITY, NULL);
    if (!entry->tickets) job->start_time = job->details->begin_time > now ? job->details->begin_time : 0;
    plan_review(entry, job, now);
}
