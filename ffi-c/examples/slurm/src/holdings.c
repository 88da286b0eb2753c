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

static asks_t held_on(const job_record_t *job, const node_record_t *node, uint32_t position) {
    const job_resources_t *given = job->job_resrcs;
    uint32_t core = MAX(node->tpc, 1);
    asks_t asks = asks_for((given->cpus[position] + core - 1) / core * core,
                           given->memory_allocated ? given->memory_allocated[position] : 0,
                           job->details && job->details->whole_node);
    ask_held_gres(&asks, job, position);
    if (position == 0) ask_licences(&asks, job);
    return asks;
}

bool adopt_holdings(const job_record_t *job, schedlet_job spec, schedlet_job_id *id) {
    const job_resources_t *given = job->job_resrcs;
    if (!given || !given->node_bitmap || !given->cpus) return false;

    schedlet_seat *seats = xcalloc(given->nhosts, sizeof *seats);
    uint32_t len = 0;
    gang_t gang = {0};
    node_record_t *node;
    for (int index = bit_ffs(given->node_bitmap);
         index >= 0 && len < given->nhosts && (node = next_node(&index)); index++) {
        if (!bit_test(given->node_bitmap, index)) continue;
        asks_t asks = held_on(job, node, len);
        gang_add(&gang, &asks, NULL, 0, 1);
        seats[len++].node = node_id(index);
    }
    /* Room that the kernel cannot be told of is still safe: Slurm refuses to give it twice. */
    bool adopted = gang_finish(&gang, true, &spec.request) == SCHEDLET_OK;
    if (adopted) {
        adopted = KERNEL(schedlet_cluster_adopt, &spec, job->start_time, seats, len, NULL, id);
        KERNEL(schedlet_cluster_remove_request, spec.request);
    }
    xfree(seats);
    return adopted;
}
