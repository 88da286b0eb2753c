/* Tells the kernel what Slurm really gave a job, whoever chose its nodes. */

#include "plugin.h"

/* `position` counts among the job's nodes. */
static uint64_t count_at(const gres_state_t *gres, uint32_t position) {
    const gres_job_state_t *held = gres->gres_data;
    bool has_count = position < held->node_cnt && held->gres_cnt_node_alloc;
    return has_count ? held->gres_cnt_node_alloc[position] : 0;
}

/*
 * Slurm lists a job's GRES by type, but leaves that list at 0 on a node that has not registered
 * since a restart. So the counts come from the job's request, and the list only adds the types.
 */
static void ask_held_gres(asks_t *asks, const job_record_t *job, uint32_t position) {
    FOR_EACH(gres_state_t, wanted, job->gres_list_req) {
        bool is_consumed = true;
        FOR_EACH(gres_state_t, given, job->gres_list_alloc) {
            if (given->plugin_id != wanted->plugin_id) continue;
            if (count_at(given, position) == NO_CONSUME_VAL64)
                is_consumed = false;
            else if (!gres_type(wanted) && gres_type(given))
                ask(asks, gres_resource(given->gres_name, gres_type(given)), count_at(given, position));
        }
        if (is_consumed) ask_gres(asks, wanted, count_at(wanted, position));
    }
}

static asks_t held_on(const job_record_t *job, int index, uint32_t position) {
    const job_resources_t *given = job->job_resrcs;
    uint32_t core = MAX(node_record_table_ptr[index]->tpc, 1);
    asks_t asks = {0};
    ask(&asks, RESOURCE_CPU, (given->cpus[position] + core - 1) / core * core);
    ask(&asks, RESOURCE_MEMORY, given->memory_allocated ? given->memory_allocated[position] : 0);
    ask_held_gres(&asks, job, position);
    if (position == 0) ask_licences(&asks, job->license_list);
    return asks;
}

/* Visits the index and the position of each of a job's nodes that the mirror knows. */
#define FOR_EACH_HELD_NODE(index, position, job)                                                \
    for (uint32_t position = -1, once = 1; once; once = 0)                                      \
        FOR_EACH_NODE(index, (job)->job_resrcs->node_bitmap)                                    \
            if (++position < (job)->job_resrcs->nhosts && node_record_table_ptr[index] && node_name(index))

/* Sums of these are equal if the same amounts are held in the same places, by whatever members. */
static uint64_t amount_print(int index, uint32_t resource, uint64_t amount) {
    schedlet_resource_status status;
    bool is_pool = KERNEL(schedlet_cluster_resource, resource, &status) &&
                   status.spec.kind == SCHEDLET_RESOURCE_KIND_POOL;
    return amount * mix(mix(0, is_pool ? -1 : index), resource);
}

static bool kernel_agrees(const ticket_t *ticket, const job_record_t *job) {
    schedlet_plan held;
    if (schedlet_cluster_holdings(kernel.cluster, ticket->id, NULL, &held)) return false;
    uint64_t difference = 0;
    for (const schedlet_placement *at = held.placements; at < held.placements + held.placements_len; at++)
        for (uint32_t number = 0; number < at->grant_count; number++) {
            const schedlet_grant *grant = &held.grants[at->first_grant + number];
            difference += amount_print(node_index(at->node_key), grant->resource, grant->amount);
        }
    FOR_EACH_HELD_NODE(index, position, job) {
        asks_t asks = held_on(job, index, position);
        for (size_t at = 0; at < asks.len; at++)
            difference -= amount_print(index, asks.items[at].resource, asks.items[at].min);
    }
    return !difference;
}

static uint64_t time_limit_from(const job_record_t *job, time_t started) {
    if (job->time_limit == INFINITE && !job->preempt_time) return 0;
    return MAX(job->end_time - started, 1);
}

static void adopt(ticket_t *ticket, const job_record_t *job, time_t now) {
    schedlet_seat *seats = NULL;
    size_t len = 0;
    gang_t gang = {0};
    FOR_EACH_HELD_NODE(index, position, job) {
        asks_t asks = held_on(job, index, position);
        gang_add(&gang, &asks, NULL, 1);
        APPEND(seats, len) = (schedlet_seat){.node = node_id(index)};
    }
    time_t started = job->start_time ? MIN(job->start_time, now) : now;
    ticket->spec = ticket_terms(ticket, job, 0);
    ticket->spec.time_limit = time_limit_from(job, started);
    /* Room that the kernel cannot be told of is still safe: Slurm refuses to give it twice. */
    if (!gang_finish(&gang, (schedlet_gang){.one_per_node = true}, NULL, &ticket->spec.request)) {
        ticket->is_in_kernel = KERNEL(schedlet_cluster_adopt, &ticket->spec, started, seats, len, NULL, &ticket->id);
        KERNEL(schedlet_cluster_remove_request, ticket->spec.request);
    }
    xfree(seats);
    /* `scontrol suspend` takes the job's priority and frees its cores. Gang scheduling does neither. */
    if (ticket->is_in_kernel && IS_JOB_SUSPENDED(job) && !job->priority)
        KERNEL(schedlet_cluster_suspend, ticket->id, &(uint32_t){RESOURCE_CPU}, 1, now);
}

/*
 * Brings the kernel's job up to date if it holds just what Slurm's does. Adopting it anew would give
 * room back for a moment, which makes the kernel look at every booking again.
 */
static bool keep(ticket_t *ticket, const job_record_t *job) {
    schedlet_job_status status;
    if (!ticket->is_in_kernel || !KERNEL(schedlet_cluster_job, ticket->id, &status)) return false;
    if (status.state == SCHEDLET_JOB_STATE_EXITING) return true;
    if (ticket->entry->holds_room && IS_JOB_COMPLETING(job)) return true;
    if (status.state != SCHEDLET_JOB_STATE_RUNNING || !IS_JOB_RUNNING(job) || !kernel_agrees(ticket, job)) return false;

    schedlet_job spec = ticket_terms(ticket, job, 0);
    spec.request = status.spec.request;
    spec.time_limit = time_limit_from(job, status.started);
    bool ends_alike = spec.time_limit ? llabs((int64_t)(job->end_time - status.deadline)) <= 1
                                      : status.deadline == SCHEDLET_NO_TIME;
    if (!ends_alike || !have_same_terms(&spec, &status.spec)) KERNEL(schedlet_cluster_update_job, ticket->id, &spec);
    ticket->spec = spec;
    return true;
}

/* Slurm frees a completing job's nodes one by one, and a single one may hang for hours. */
static void release_finished_nodes(const ticket_t *ticket, const job_record_t *job) {
    schedlet_plan held;
    if (!job->node_bitmap_cg || schedlet_cluster_holdings(kernel.cluster, ticket->id, NULL, &held)) return;
    uint32_t *members = NULL, len = 0;
    for (const schedlet_placement *at = held.placements; at < held.placements + held.placements_len; at++)
        if (!bit_test(job->node_bitmap_cg, node_index(at->node_key))) APPEND(members, len) = at->member;
    /* The last member goes with the job. */
    if (len == held.placements_len && len) len--;
    while (len) schedlet_cluster_release_member(kernel.cluster, ticket->id, members[--len]);
    xfree(members);
}

/* A job keeps its room until it has stopped completing, which is when a victim's exit counts. */
bool job_holds_room(const job_record_t *job) {
    return IS_JOB_RUNNING(job) || IS_JOB_SUSPENDED(job) || IS_JOB_COMPLETING(job);
}

void holdings_review(entry_t *entry, job_record_t *job, time_t now) {
    const job_resources_t *given = job->job_resrcs;
    evictions_follow_grace(entry, job, now);
    ticket_t *ticket = entry->holds_room ? entry->tickets : entry->chosen ? entry->engaged : NULL;
    for (ticket_t *other = entry->tickets, *next; other; other = next) {
        next = other->next;
        if (other != ticket) ticket_remove(other);
    }
    tickets_engage(entry, NULL);
    if (!ticket) ticket = ticket_add(entry);

    if (given && given->node_bitmap && given->cpus && !keep(ticket, job)) {
        ticket_withdraw(ticket);
        adopt(ticket, job, now);
    }
    if (ticket->is_in_kernel && IS_JOB_COMPLETING(job)) release_finished_nodes(ticket, job);
    entry->holds_room = true;
    entry->is_barred = false;
    entry->refusals = 0;
    kernel.changes++;
}
