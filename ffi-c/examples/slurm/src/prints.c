/* Fingerprints of Slurm's records. Slurm says only when it last changed one, and not which. */

#include "plugin.h"

#define COUNT(items) (sizeof(items) / sizeof *(items))

uint64_t mix(uint64_t print, uint64_t value) {
    print = (print ^ value) * 0x9e3779b97f4a7c15 + 1;
    return print ^ print >> 29;
}

uint64_t mix_text(uint64_t print, const char *text) {
    while (text && *text) print = (print ^ (unsigned char)*text++) * 0x100000001b3;
    return mix(print, 0);
}

uint64_t mix_bits(uint64_t print, bitstr_t *bits) {
    if (bits) FOR_EACH_NODE(index, bits) print = mix(print, index);
    return mix(print, UINT64_MAX);
}

static uint64_t mix_all(uint64_t print, const uint64_t *values, size_t len) {
    while (len) print = mix(print, values[--len]);
    return print;
}

/* Slurm adjusts a job's CPUs and memory to each partition that it tries, so the originals count. */
static uint64_t pending_print(const job_record_t *job) {
    const job_details_t *details = job->details;
    const multi_core_data_t *layout = details->mc_ptr;
    const uint64_t numbers[] = {
        !job->priority, job->time_min, job->deadline, job->array_task_id, job->req_switch,
        job->wait4switch, job->reboot, job->array_recs ? job->array_recs->max_run_tasks : 0,
        details->begin_time, details->orig_min_cpus, details->orig_cpus_per_task,
        details->orig_pn_min_cpus, details->orig_pn_min_memory, details->min_nodes, details->max_nodes,
        details->num_tasks, details->ntasks_per_node, details->pn_min_tmp_disk, details->whole_node,
        details->share_res, details->contiguous, details->core_spec,
        layout ? layout->sockets_per_node : 0, layout ? layout->cores_per_socket : 0,
        layout ? layout->threads_per_core : 0};
    const char *texts[] = {
        job->partition, job->resv_name, job->licenses, job->tres_per_job, job->tres_per_node,
        job->tres_per_socket, job->tres_per_task, job->cpus_per_tres, job->mem_per_tres, job->mcs_label,
        details->features, details->prefer, details->req_nodes, details->exc_nodes, details->dependency};
    uint64_t print = mix_all(0, numbers, COUNT(numbers));
    for (size_t text = 0; text < COUNT(texts); text++) print = mix_text(print, texts[text]);
    FOR_EACH(slurmdb_qos_rec_t, qos, qos_choices(job)) print = mix(print, qos->id);
    return print;
}

static uint64_t holder_print(const job_record_t *job) {
    const uint64_t numbers[] = {job->start_time, job->end_time, job->preempt_time, job->total_cpus,
                                job->node_cnt, job->resv_id};
    return mix_all(0, numbers, COUNT(numbers));
}

uint64_t job_print(const job_record_t *job) {
    const uint64_t numbers[] = {job->job_state & (JOB_STATE_BASE | JOB_COMPLETING), job->restart_cnt,
                                job->time_limit, job->assoc_id, qos_choices(job) ? 0 : job->qos_id,
                                job->details ? job->details->requeue : 0};
    uint64_t print = job_holds_room(job) || !job->details ? holder_print(job) : pending_print(job);
    return mix_all(job->assoc_id ? print : mix_text(print, job->account), numbers, COUNT(numbers));
}

uint64_t priority_print(const job_record_t *job) {
    const uint32_t *priorities = choice_priorities(job);
    uint64_t print = 0;
    for (size_t at = 0; priorities && at < xsize((void *)priorities) / sizeof *priorities; at++)
        print = mix(print, priorities[at]);
    return priorities ? mix(print, job->priority) : 0;
}

uint64_t node_print(const node_record_t *node) {
    const uint64_t numbers[] = {node->cpus_efctv, node->tpc, node->real_memory, node->mem_spec_limit};
    uint64_t print = mix_text(mix_text(mix_all(0, numbers, COUNT(numbers)), node->name), node->features_act);
    FOR_EACH(gres_state_t, gres, node->gres_list) {
        const gres_node_state_t *has = gres->gres_data;
        print = mix(mix(print, gres->plugin_id), has->gres_cnt_avail);
        for (int type = 0; type < has->type_cnt; type++)
            print = mix(mix(print, has->type_id[type]), has->type_cnt_avail[type]);
    }
    return print;
}
