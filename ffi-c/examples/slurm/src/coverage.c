/* Finds what a pending job asks for that the kernel's model of Slurm leaves out. */

#include "plugin.h"

/* Starting these takes machinery that lives in Slurm's own schedulers. */
const char *unsupported_part(const job_record_t *job) {
    if (job->het_job_id) return "heterogeneous jobs";
    if (job->fed_details) return "federated jobs";
    if (job->burst_buffer) return "jobs with burst buffers";
    return NULL;
}

bool is_set(uint16_t value) {
    return value && value != NO_VAL16 && value != INFINITE16;
}

/* Options about threads mean nothing where each core has only one. */
static bool has_core_layout(const multi_core_data_t *layout, bool has_threads) {
    return layout && (is_set(layout->sockets_per_node) || is_set(layout->cores_per_socket) ||
                      is_set(layout->ntasks_per_socket) ||
                      (has_threads && (is_set(layout->threads_per_core) || is_set(layout->ntasks_per_core))));
}

/* Whether the constraint is more than "all of these" or "any of these". */
static bool has_complex_constraint(const job_record_t *job) {
    bool ands = false, ors = false;
    FOR_EACH(job_feature_t, feature, job->details->feature_list_use) {
        if (feature->count || feature->paren || feature->changeable) return true;
        if (feature->op_code == FEATURE_OP_AND)
            ands = true;
        else if (feature->op_code == FEATURE_OP_OR)
            ors = true;
        else if (feature->op_code != FEATURE_OP_END)
            return true;
    }
    return (ands && ors) || job->batch_features;
}

static const char *unmodelled_gres(const job_record_t *job) {
    FOR_EACH(gres_state_t, gres, job->gres_list_req) {
        const gres_job_state_t *wanted = gres->gres_data;
        if (gres_id_shared(gres->config_flags)) return "shared GPUs";
        if (wanted->gres_per_socket || (job->bit_flags & GRES_ENFORCE_BIND))
            return "GRES bound to sockets";
    }
    return NULL;
}

const char *unmodelled_part(const job_record_t *job) {
    const job_details_t *details = job->details;
    const part_record_t *partition = job->part_ptr;
    if (job->resv_ptr && job->resv_ptr->core_bitmap && !(job->resv_ptr->ctld_flags & RESV_CTLD_FULL_NODE))
        return "a reservation of cores";
    if (has_complex_constraint(job)) return "a complex constraint";
    if (has_core_layout(details->mc_ptr, partition_sizes(partition).cpus_per_core > 1) ||
        details->core_spec != NO_VAL16)
        return "a layout of sockets, cores or threads";
    if (details->contiguous || (job->req_switch > 1 && switches_deadline(job)) || (job->bit_flags & SPREAD_JOB) ||
        (details->task_dist & SLURM_DIST_STATE_BASE) == SLURM_DIST_ARBITRARY)
        return "a layout of nodes";
    if (details->overcommit || (partition->max_share & ~SHARED_FORCE) > 1) return "shared CPUs";
    if (details->whole_node > WHOLE_NODE_REQUIRED || job->mcs_label ||
        (partition->flags & PART_FLAG_EXCLUSIVE_USER))
        return "nodes kept for one user or class";
    if (partition->max_cpus_per_node != INFINITE) return "MaxCPUsPerNode";
    if (details->pn_min_tmp_disk) return "temporary disk";
    if (job->reboot) return "a reboot";
    const char *gres = unmodelled_gres(job);
    return gres ? gres : unmodelled_in_release(job);
}
