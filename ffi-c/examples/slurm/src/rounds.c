/* Runs the kernel's rounds, which need none of Slurm's locks, and starts what they place. */

#include "plugin.h"

enum {
    /* After this long, a cycle ends so that the next can see what has happened meanwhile. */
    CYCLE_MICROSECONDS = 500 * 1000,
    /* The jobs that one call for a round considers. */
    BUDGET = 64,
    /* How long a start waits for other jobs on its nodes to finish completing. */
    COMPLETING_WAIT_SECONDS = 10,
    /* How long a job stands aside after Slurm refused it for a reason other than its nodes. */
    PAUSE_SECONDS = 10,
    /* How long a job avoids a node that Slurm refused it. Such refusals mostly pass quickly. */
    AVOID_SECONDS = 10,
    /* How soon a job looks again for victims that were exempt. */
    RETRY_SECONDS = 5,
    /* How long after the controller starts its nodes are given to report. */
    REPORTING_SECONDS = 120,
};

/* The keys of the tickets that are engaged, or were. */
static uint64_t *engaged;
static size_t engaged_len;
/* The value of `kernel.changes` when Slurm last found every booked job within its limits. */
static uint64_t checked_at;

static void configure_rounds(time_t now) {
    /* Until the nodes have reported, an eviction could be for room that is in fact free. */
    bool is_starting = now - slurmctld_config.boot_time < REPORTING_SECONDS && nodes_are_awaited();
    /* One start a round, so that each decision sees what Slurm really gave the job before it. */
    const schedlet_round_settings wanted = {
        .size = sizeof wanted, .starts_max = 1, .depth = settings.depth,
        .order = settings.is_fair ? SCHEDLET_ORDER_FAIR_SHARE : SCHEDLET_ORDER_SUBMISSION,
        .half_life_ticks = settings.is_fair ? settings.half_life_seconds : 0,
        .no_preempt = !(settings.is_fair || settings.preemption) || is_starting,
        .overtake_limited = !settings.limits_stop, .avoid_ticks = AVOID_SECONDS, .retry_ticks = RETRY_SECONDS,
        .owed_ticks = settings.owed_seconds, .no_owed_wait = !settings.owed_seconds};
    schedlet_round_settings current = {.size = sizeof current};
    if (KERNEL(schedlet_cluster_round_settings, &current) &&
        (current.no_preempt != wanted.no_preempt || current.starts_max != wanted.starts_max))
        KERNEL(schedlet_cluster_set_round_settings, &wanted);
}

static void hand_back(ticket_t *ticket, int node, const char *why, time_t now) {
    sched_info("schedlet: JobId=%u could not start on %s: %s", ticket->entry->job_id, node_name(node), why);
    KERNEL(schedlet_cluster_fail_start, ticket->id, node_id(node), now);
    tickets_engage(ticket->entry, NULL);
}

/* Slurm starts nothing on a node while any job is completing there. Gives -1 if all are ready. */
static int first_unready_node(bitstr_t *nodes) {
    FOR_EACH_NODE(index, nodes)
        if (!bit_test(avail_node_bitmap, index) || bit_test(cg_node_bitmap, index)) return index;
    return -1;
}

static void stand_aside(entry_t *entry, int refusal, time_t now) {
    job_record_t *job = find_job_record(entry->job_id);
    tickets_remove_all(entry);
    entry_queue_review(entry);
    if (refusal == ESLURM_JOB_NOT_PENDING) return;
    entry->paused_until = now + PAUSE_SECONDS;
    /* Slurm has named the limit, which says more than its error does. */
    if (refusal != ESLURM_ACCOUNTING_POLICY)
        reason_set(job, WAIT_RESOURCES, "Slurm refused to start it: %s", slurm_strerror(refusal));
}

/* Takes the ticket's job out of the kernel's sight if Slurm finds that a limit bars it. */
static bool set_aside_if_barred(ticket_t *ticket) {
    job_record_t *job = choice_enter(ticket);
    if (!job) return true;
    bool is_barred = limits_bar(job, &ticket->needs);
    choice_leave(job);
    ticket->checked_at = starts;
    if (is_barred) {
        ticket->entry->is_barred = true;
        entry_queue_review(ticket->entry);
    }
    return is_barred;
}

/* While a start waits, Slurm may spread another job's tasks otherwise than the kernel did. */
static bool was_overtaken(bitstr_t *nodes) {
    int64_t free = 0;
    FOR_EACH_NODE(index, nodes)
        for (uint32_t resource = RESOURCE_CPU; resource <= RESOURCE_MEMORY; resource++)
            if (KERNEL(schedlet_cluster_node_free, node_id(index), resource, &free) && free < 0) return true;
    return false;
}

static void start(ticket_t *ticket, time_t now) {
    entry_t *entry = ticket->entry;
    int unready = first_unready_node(entry->chosen);
    if (unready >= 0) {
        if (!bit_test(avail_node_bitmap, unready) || now - entry->chosen_at >= COMPLETING_WAIT_SECONDS)
            hand_back(ticket, unready, "the node is not ready", now);
        return;
    }
    int refusal = launch_within(ticket, entry->chosen, now);
    if (!refusal) return;
    if (refusal == ESLURM_JOB_NOT_PENDING || set_aside_if_barred(ticket) || was_overtaken(entry->chosen)) {
        ticket_withdraw(ticket);
        entry_queue_review(entry);
    } else if (ticket->needs.unmodelled || refusal == ESLURM_ACCOUNTING_POLICY) {
        stand_aside(entry, refusal, now);
    } else {
        entry->refusals++;
        entry_queue_review(entry);
        hand_back(ticket, bit_ffs(entry->chosen), slurm_strerror(refusal), now);
    }
}

void rounds_engage(ticket_t *ticket) {
    if (ticket->entry->engaged == ticket) return;
    tickets_engage(ticket->entry, ticket);
    APPEND(engaged, engaged_len) = ticket->key;
}

/* Tries again the starts that had to wait, and frees the choices of jobs that gave up a claim. */
static void follow_engaged(time_t now) {
    size_t kept = 0;
    for (size_t at = 0; at < engaged_len; at++) {
        ticket_t *ticket = ticket_find(engaged[at]);
        schedlet_job_status status;
        if (!ticket || ticket->entry->engaged != ticket) continue;
        engaged[kept++] = engaged[at];
        if (ticket->entry->chosen) {
            if (locks_take()) start(ticket, now);
            jobs_review(now);
        } else if (KERNEL(schedlet_cluster_job, ticket->id, &status) && status.state != SCHEDLET_JOB_STATE_CLAIMING) {
            tickets_engage(ticket->entry, NULL);
        }
    }
    engaged_len = kept;
}

/* A round starts at most one job. */
static void note_choice(const schedlet_round *round, time_t now) {
    ticket_t *ticket = ticket_find(round->placements->job_key);
    entry_t *entry = ticket->entry;
    rounds_engage(ticket);
    entry->chosen = bit_alloc(nodes_len());
    entry->chosen_at = now;
    entry->shortened_seconds = round->placements->shortened_to;
    for (size_t member = 0; member < round->placements_len; member++)
        bit_set(entry->chosen, node_index(round->placements[member].node_key));
    kernel.changes++;
}

/* Says whether the kernel has nothing more to decide. */
static bool run_round(time_t now) {
    const schedlet_round_options options = {.size = sizeof options, .budget = BUDGET, .score = nodes_score(),
                                            .case_judge = evictions_judge};
    schedlet_round round;
    locks_release();
    evictions_begin_round();
    if (!KERNEL(schedlet_cluster_round, now, &options, NULL, &round)) return true;
    /* The rows last only until the next call that needs any. */
    uint64_t chosen = round.placements_len ? round.placements->job_key : 0;
    if (chosen) note_choice(&round, now);
    evictions_carry_out(round.victims, round.victims_len);
    ticket_t *ticket = ticket_find(chosen);
    if (ticket && ticket->entry->chosen && locks_take()) start(ticket, now);
    kernel_check(round.interrupted, "a round");
    return round.finished && !chosen && !round.victims_len;
}

/* A limit that the kernel does not know of may bar a booked job, which must then not hold others up. */
static bool bookings_are_allowed(void) {
    if (!accounting_enforce || checked_at == kernel.changes) return true;
    size_t len;
    ticket_t **booked = tickets_booked(&len);
    bool are_allowed = true;
    for (size_t at = 0; at < len; at++)
        if (booked[at]->checked_at != starts && locks_take() && set_aside_if_barred(booked[at])) are_allowed = false;
    xfree(booked);
    if (are_allowed) checked_at = kernel.changes;
    return are_allowed;
}

bool rounds_run(time_t now) {
    configure_rounds(now);
    jobs_review(now);
    follow_engaged(now);
    uint64_t began = microseconds();
    while (!kernel.is_outdated && !is_stopping && microseconds() - began < CYCLE_MICROSECONDS) {
        bool is_done = run_round(now) && bookings_are_allowed();
        is_done &= !jobs_review(now);
        if (is_done) return true;
    }
    return false;
}

void rounds_close(void) {
    xfree(engaged);
    engaged_len = 0;
}
