/*
 * Lets Slurm's own node selection try the jobs that the kernel cannot model, and those that Slurm
 * could spread more thinly or start on busy CPUs, in room that no job ahead of them has booked.
 */

#include "plugin.h"

enum {
    /* In one pass, of which there is at most one a second. */
    LOOKS_MAX = 1000,
    TRIES_MAX = 100,
    /* A stand-in takes whole nodes, so only the first jobs get one. */
    STAND_INS_MAX = 16,
    /* Nothing marks the moment at which, say, a job stops waiting for its switches. */
    PASS_SECONDS = 30,
};

/* A walk down the queue, which knows from when each node is promised to a job that it has passed. */
typedef struct {
    ticket_t **booked;
    size_t booked_len, passed;
    uint64_t *promised_from;
    bitstr_t *up, *not_full;
} walk_t;

static bool is_leftover(const ticket_t *ticket) {
    const needs_t *needs = &ticket->needs;
    return (needs->unmodelled || needs->is_flexible || needs->shares_cpus) && !ticket->entry->engaged;
}

static void promise(walk_t *walk, const schedlet_placement *placements, size_t len, uint64_t from) {
    while (len--) {
        uint64_t *earliest = &walk->promised_from[node_index(placements[len].node_key)];
        *earliest = MIN(*earliest, from);
    }
}

static bool is_engaged(const ticket_t *ticket) {
    return ticket->entry->engaged == ticket;
}

/* Slurm does not know of the room that a job claims, or is about to start in. */
static void pass_engaged(walk_t *walk) {
    size_t len;
    ticket_t **tickets = tickets_in_order(is_engaged, &len);
    schedlet_plan held;
    while (len--)
        if (!schedlet_cluster_holdings(kernel.cluster, tickets[len]->id, NULL, &held))
            promise(walk, held.placements, held.placements_len, 0);
    xfree(tickets);
}

static void pass_bookings_before(walk_t *walk, const ticket_t *ticket) {
    for (; walk->passed < walk->booked_len; walk->passed++) {
        const ticket_t *ahead = walk->booked[walk->passed];
        schedlet_booking booking;
        if (ahead == ticket || (!settings.is_fair && tickets_compare(ahead, ticket) > 0)) return;
        if (ahead->entry != ticket->entry && KERNEL(schedlet_cluster_booking, ahead->id, NULL, &booking))
            promise(walk, booking.placements, booking.placements_len, MIN(booking.start, SCHEDLET_TIME_MAX));
    }
}

static int64_t free_on(int index, uint32_t resource) {
    int64_t amount = 0;
    KERNEL(schedlet_cluster_node_free, node_id(index), resource, &amount);
    return MAX(amount, 0);
}

/* The nodes on which the job could delay nobody, or null if they plainly have too little free. */
static bitstr_t *open_nodes(const walk_t *walk, const ticket_t *ticket, time_t now) {
    const needs_t *needs = &ticket->needs;
    uint64_t end = ticket->spec.time_limit ? now + ticket->spec.time_limit : UINT64_MAX, cpus = 0, gres = 0;
    bitstr_t *nodes = bit_alloc(nodes_len());
    FOR_EACH_NODE(index, needs->shares_cpus ? walk->up : walk->not_full) {
        if (walk->promised_from[index] < end) continue;
        bit_set(nodes, index);
        cpus += free_on(index, RESOURCE_CPU);
        if (needs->gres) gres += free_on(index, needs->gres_resource);
    }
    if (bit_ffs(nodes) < 0 || (!needs->shares_cpus && (cpus < needs->cpus || gres < needs->gres)))
        FREE_NULL_BITMAP(nodes);
    return nodes;
}

static walk_t begin_walk(void) {
    walk_t walk = {.promised_from = xcalloc(nodes_len(), sizeof(uint64_t)), .up = bit_alloc(nodes_len()),
                   .not_full = bit_alloc(nodes_len())};
    walk.booked = tickets_booked(&walk.booked_len);
    for (int index = 0; index < nodes_len(); index++) {
        walk.promised_from[index] = UINT64_MAX;
        if (!node_name(index) || node_is_drained(index)) continue;
        bit_set(walk.up, index);
        if (free_on(index, RESOURCE_CPU)) bit_set(walk.not_full, index);
    }
    pass_engaged(&walk);
    return walk;
}

static void end_walk(walk_t *walk) {
    xfree(walk->booked);
    xfree(walk->promised_from);
    FREE_NULL_BITMAP(walk->up);
    FREE_NULL_BITMAP(walk->not_full);
}

/* Slurm logs that a job can never run if it is shown too few nodes, so that is ruled out first. */
static bool try_within(ticket_t *ticket, bitstr_t *nodes, time_t now) {
    job_record_t *job = locks_take() ? choice_enter(ticket) : NULL;
    if (!job) return false;
    SCOPED_NODES *suitable = suitable_nodes(job);
    bit_and(nodes, suitable);
    bit_copybits(suitable, nodes);
    bitstr_t *required = job->details->req_node_bitmap;
    bool is_worth_trying = (!required || bit_super_set(required, nodes)) && !limits_bar(job, &ticket->needs) &&
                           narrow_to_job(job, suitable);
    choice_leave(job);
    ticket->entry->print = job_print(job);
    return is_worth_trying && !launch_within(ticket, nodes, now);
}

/* Says whether a job started. That ends the walk, since its tickets are gone. */
static bool start_one(ticket_t **tickets, size_t len, size_t *tries, time_t now) {
    walk_t walk = begin_walk();
    bool has_started = false;
    for (size_t at = 0; at < MIN(len, LOOKS_MAX) && *tries < TRIES_MAX && !has_started; at++) {
        if (tickets[at]->tried_at == now) continue;
        tickets[at]->tried_at = now;
        pass_bookings_before(&walk, tickets[at]);
        SCOPED_NODES *nodes = open_nodes(&walk, tickets[at], now);
        if (!nodes) continue;
        ++*tries;
        has_started = try_within(tickets[at], nodes, now);
    }
    locks_release();
    end_walk(&walk);
    return has_started;
}

static void keep_room(ticket_t **tickets, size_t len, time_t now) {
    size_t count = 0;
    for (size_t at = 0; at < len && count < STAND_INS_MAX && !kernel.is_outdated; at++) {
        ticket_t *ticket = tickets[at];
        if (!ticket->needs.unmodelled || now < ticket->unplaceable_until) continue;
        if (ticket->is_in_kernel && stand_in_is_lost(ticket, now)) ticket_withdraw(ticket);
        if (!ticket->is_in_kernel && locks_take()) stand_in_submit(ticket, now);
        count++;
    }
    locks_release();
}

void leftovers_place(time_t now) {
    static time_t passed_at;
    static uint64_t seen_changes;
    static bool has_leftovers;
    bool is_due = seen_changes != kernel.changes || (has_leftovers && now - passed_at >= PASS_SECONDS);
    if (passed_at == now || !is_due) return;
    passed_at = now;
    seen_changes = kernel.changes;
    locks_release();

    size_t tries = 0, len;
    for (bool goes_on = true; goes_on && !kernel.is_outdated;) {
        ticket_t **tickets = tickets_in_order(is_leftover, &len);
        has_leftovers = len;
        goes_on = len && start_one(tickets, len, &tries, now);
        if (!goes_on) keep_room(tickets, len, now);
        xfree(tickets);
        jobs_review(now);
        locks_release();
    }
}
