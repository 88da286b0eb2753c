/* Lets the kernel evict only whom the site's rules allow, and evicts as Slurm would. */

#include "plugin.h"

/* What the judge has found out about the job that wants room, which holds for one round. */
static struct {
    uint64_t key;
    bool may_evict;
    uint16_t tier;
    bitstr_t *preempts;
} displacer;

static uint16_t site_mode(const job_record_t *job) {
    uint16_t mode = settings.preemption ? slurm_job_preempt_mode((job_record_t *)job) : PREEMPT_MODE_OFF;
    return mode == PREEMPT_MODE_REQUEUE || mode == PREEMPT_MODE_CANCEL ? mode : PREEMPT_MODE_OFF;
}

static bool yields_to_shares(const job_record_t *job) {
    return settings.is_fair && job->batch_flag && job->details && job->details->requeue;
}

bool can_yield(const job_record_t *job) {
    return !job->het_job_id && (site_mode(job) || yields_to_shares(job));
}

bool may_suspend_others(const job_record_t *job) {
    if (!(slurm_conf.preempt_mode & PREEMPT_MODE_GANG)) return false;
    if (settings.preemption != PREEMPTION_BY_TIER) return qos_level(job->qos_ptr) > 0;
    FOR_EACH(part_record_t, other, part_list)
        if (other->priority_tier < job->part_ptr->priority_tier) return true;
    return false;
}

void evictions_begin_round(void) {
    FREE_NULL_BITMAP(displacer.preempts);
    displacer.key = 0;
}

/* A stand-in takes more than its job needs, and a job that a limit bars would evict in vain. */
static void study_displacer(uint64_t key) {
    evictions_begin_round();
    displacer.key = key;
    ticket_t *ticket = ticket_find(key);
    job_record_t *job = ticket->needs.unmodelled ? NULL : choice_enter(ticket);
    if (!(displacer.may_evict = job)) return;

    if (limits_bar(job, &ticket->needs)) {
        displacer.may_evict = false;
        ticket->entry->is_barred = true;
        entry_queue_review(ticket->entry);
    }
    displacer.tier = job->part_ptr->priority_tier;
    assoc_mgr_lock_t locks = {.qos = READ_LOCK};
    assoc_mgr_lock(&locks);
    if (job->qos_ptr && job->qos_ptr->preempt_bitstr) displacer.preempts = bit_copy(job->qos_ptr->preempt_bitstr);
    assoc_mgr_unlock(&locks);
    choice_leave(job);
}

static bool may_evict(job_record_t *victim, bool has_same_priority) {
    bool has_lower_tier = victim->part_ptr && victim->part_ptr->priority_tier < displacer.tier;
    bool has_lower_qos = displacer.preempts && victim->qos_id < bit_size(displacer.preempts) &&
                         bit_test(displacer.preempts, victim->qos_id);
    bool by_site = site_mode(victim) && (settings.preemption == PREEMPTION_BY_TIER ? has_lower_tier : has_lower_qos);
    bool by_shares = yields_to_shares(victim) && (has_lower_tier || has_same_priority);
    return (by_site || by_shares) && IS_JOB_RUNNING(victim) && !acct_policy_is_job_preempt_exempt(victim);
}

/* Whether the job's room is about to fall free anyway. */
static bool is_leaving(const job_record_t *job) {
    return !job || !job_holds_room(job) || IS_JOB_COMPLETING(job) || job->preempt_time;
}

int evictions_judge(void *unused, const schedlet_case *candidate, schedlet_verdict *verdict) {
    verdict->veto = true;
    if (!locks_take()) return 0;
    if (displacer.key != candidate->displacer->key) study_displacer(candidate->displacer->key);
    if (!displacer.may_evict) return 0;

    job_record_t *victim = find_job_record(ticket_find(candidate->job->key)->entry->job_id);
    if (is_leaving(victim))
        *verdict = (schedlet_verdict){.order = -1};
    else
        *verdict = (schedlet_verdict){
            .veto = !may_evict(victim, candidate->job->priority == candidate->displacer->priority),
            .order = candidate->job->priority};
    return 0;
}

/* With a grace time, Slurm only warns the job at first. */
static bool preempt(job_record_t *job, job_record_t *wanting) {
    if (site_mode(job)) return !slurm_job_preempt(job, wanting, site_mode(job), true) || job->preempt_time;
    int refusal = job_requeue(slurm_conf.slurm_user_id, job->job_id, NULL, true, 0);
    if (refusal) error("schedlet: cannot requeue %pJ: %s", job, slurm_strerror(refusal));
    return !refusal;
}

/* Says whether the victim is on its way out. If not, the kernel must be told that it stays. */
static bool evict(const schedlet_victim *victim, entry_t *entry) {
    ticket_t *claimant = ticket_find(victim->displacer_key);
    /* Two choices of one job may each have found victims in this round. */
    if (!claimant || (claimant->entry->engaged && claimant->entry->engaged != claimant)) return false;
    job_record_t *job = find_job_record(entry->job_id), *wanting = entry_job(claimant->entry);
    if (!wanting) return false;
    rounds_engage(claimant);
    if (!entry->holds_room) return false;
    if (is_leaving(job)) return true;

    char why[256];
    size_t len;
    schedlet_victim_text(victim, &kernel_names, why, sizeof why, &len);
    if ((entry->is_pinned = !preempt(job, wanting))) return false;
    sched_info("schedlet: evicted %pJ: %s", job, why);
    last_job_update = time(NULL);
    schedule_job_save();
    return true;
}

void evictions_carry_out(const schedlet_victim *victims, size_t len) {
    for (const schedlet_victim *victim = victims; victim < victims + len && locks_take(); victim++) {
        ticket_t *ticket = ticket_find(victim->key);
        if (!ticket) continue;
        entry_queue_review(ticket->entry);
        if (!evict(victim, ticket->entry)) ticket_withdraw(ticket);
        kernel.changes++;
    }
}

/* Slurm itself looks for such jobs only twice a minute. */
void evictions_follow_grace(entry_t *entry, job_record_t *job, time_t now) {
    if (!job->preempt_time || !IS_JOB_RUNNING(job) || !site_mode(job)) return;
    if (now < job->end_time)
        entry_review_by(entry, job->end_time);
    else
        slurm_job_preempt(job, NULL, site_mode(job), false);
}
