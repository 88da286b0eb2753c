/*
 * Keeps a job that the kernel cannot model from starving. Its *stand-in* asks for whole nodes on which
 * Slurm says that it could run, and is booked like any other job. It mostly starts sooner, in leftover room.
 */

#include "plugin.h"

/* How long a job for which no nodes would do waits before they are looked for again. */
enum { UNPLACEABLE_SECONDS = 30 };

typedef struct {
    time_t idle_at;
    int index;
} candidate_t;

bitstr_t *suitable_nodes(job_record_t *job) {
    const slurmctld_resv_t *reservation = job->resv_ptr;
    if (!job->part_ptr->node_bitmap) return bit_alloc(node_record_count);
    bitstr_t *nodes = bit_copy(job->part_ptr->node_bitmap);
    bit_and(nodes, avail_node_bitmap);
    if (job->details->exc_node_bitmap) bit_and_not(nodes, job->details->exc_node_bitmap);
    if (reservation && reservation->node_bitmap && !(reservation->flags & (RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES)))
        bit_and(nodes, reservation->node_bitmap);
    FOR_EACH_NODE(index, nodes)
        if (node_record_table_ptr[index]->tmp_disk < job->details->pn_min_tmp_disk) bit_clear(nodes, index);
    bool has_choice;
    if (valid_feature_counts(job, false, nodes, &has_choice)) bit_clear_all(nodes);
    return nodes;
}

bool narrow_to_job(job_record_t *job, bitstr_t *nodes) {
    uint32_t least, wanted, most;
    return !get_node_cnts(job, job->qos_ptr ? job->qos_ptr->flags : 0, job->part_ptr, &least, &wanted, &most) &&
           bit_set_count(nodes) >= least && narrow_nodes(job, nodes, least, most);
}

static int compare_candidates(const void *left, const void *right) {
    const candidate_t *a = left, *b = right;
    return a->idle_at != b->idle_at ? (a->idle_at > b->idle_at) - (a->idle_at < b->idle_at) : a->index - b->index;
}

/* When the node's running jobs will have ended, going by their time limits. */
static time_t idle_time(int index, time_t now) {
    schedlet_job_id jobs[64];
    size_t len = 0;
    uint64_t idle_at = now;
    KERNEL(schedlet_cluster_node_jobs, node_id(index), jobs, sizeof jobs / sizeof *jobs, &len);
    for (size_t at = 0; at < MIN(len, sizeof jobs / sizeof *jobs); at++) {
        schedlet_job_status status;
        if (KERNEL(schedlet_cluster_job, jobs[at], &status)) idle_at = MAX(idle_at, status.deadline);
    }
    return MIN(idle_at, SCHEDLET_TIME_MAX);
}

/* Puts the nodes in the order in which the job could have them to itself. */
static candidate_t *list_candidates(const job_record_t *job, const ticket_t *ticket, bitstr_t *nodes, time_t now,
                                    size_t *len) {
    candidate_t *candidates = NULL;
    time_t duration = ticket->spec.time_limit ? ticket->spec.time_limit : YEAR_SECONDS;
    FOR_EACH_NODE(index, nodes) {
        if (!node_name(index)) continue;
        time_t idle_at = idle_time(index, now);
        FOR_EACH(slurmctld_resv_t, other, list_count(resv_list) ? resv_list : NULL) {
            span_t span = reservation_span(other, now);
            if (other != job->resv_ptr && other->node_bitmap && bit_test(other->node_bitmap, index) &&
                span.start < idle_at + duration)
                idle_at = MAX(idle_at, span.end);
        }
        APPEND(candidates, *len) = (candidate_t){idle_at, index};
    }
    if (*len) qsort(candidates, *len, sizeof *candidates, compare_candidates);
    return candidates;
}

/* Tries ever more of the nodes that fall idle first. Gives null if even all of them would not do. */
static bitstr_t *choose_nodes(job_record_t *job, const ticket_t *ticket, time_t now) {
    SCOPED_NODES *suitable = suitable_nodes(job);
    bitstr_t *required = job->details->req_node_bitmap, *chosen = NULL;
    if (required && !bit_super_set(required, suitable)) return NULL;
    SCOPED_NODES *nodes = required ? bit_copy(required) : bit_alloc(node_record_count);
    size_t len = 0;
    candidate_t *candidates = list_candidates(job, ticket, suitable, now, &len);
    for (size_t taken = 0, count = MAX(job->details->min_nodes, 1); !chosen && taken < len; count *= 2) {
        while (taken < MIN(count, len)) bit_set(nodes, candidates[taken++].index);
        SCOPED_NODES *fewest = bit_copy(nodes);
        if (!narrow_to_job(job, fewest)) continue;
        /* The narrowing knows nothing of features. */
        if (could_run_within(job, fewest))
            chosen = bit_copy(fewest);
        else if (could_run_within(job, nodes))
            chosen = bit_copy(nodes);
    }
    xfree(candidates);
    return chosen;
}

static schedlet_status add_request(const job_record_t *job, bitstr_t *nodes, schedlet_request_id *request) {
    selectors_t selectors = {0};
    FOR_EACH_NODE(index, nodes) {
        const schedlet_selector selector = {.label = LABEL_NODE, .value = index + 1, .or_else = selectors.len > 0};
        APPEND(selectors.items, selectors.len) = selector;
    }
    asks_t asks = {.is_whole_node = true};
    ask(&asks, RESOURCE_CPU, 1);
    gang_t gang = {0};
    gang_add(&gang, &asks, &selectors, selectors.len);
    xfree(selectors.items);
    return gang_finish(&gang, (schedlet_gang){.one_per_node = true}, job->license_list, request);
}

void stand_in_submit(ticket_t *ticket, time_t now) {
    job_record_t *job = choice_enter(ticket);
    if (!job) return;
    FREE_NULL_BITMAP(ticket->stand_in);
    ticket->stand_in = choose_nodes(job, ticket, now);
    if (ticket->stand_in && !add_request(job, ticket->stand_in, &ticket->spec.request)) {
        ticket->stand_in_idle_at = now;
        FOR_EACH_NODE(index, ticket->stand_in)
            ticket->stand_in_idle_at = MAX(ticket->stand_in_idle_at, idle_time(index, now));
        ticket_submit(ticket, now);
        KERNEL(schedlet_cluster_remove_request, ticket->spec.request);
    } else {
        ticket->unplaceable_until = now + UNPLACEABLE_SECONDS;
    }
    choice_leave(job);
    ticket->entry->print = job_print(job);
}

bool stand_in_is_lost(const ticket_t *ticket, time_t now) {
    FOR_EACH_NODE(index, ticket->stand_in)
        if (node_is_drained(index) || idle_time(index, now) > MAX(ticket->stand_in_idle_at, now)) return true;
    return false;
}
