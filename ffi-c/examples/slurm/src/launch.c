/* Has Slurm allocate and launch a job. Slurm checks everything again, so a job is never misplaced. */

#include "plugin.h"

#include "src/slurmctld/node_scheduler.h"
#include "src/slurmctld/srun_comm.h"
#include "src/slurmctld/state_save.h"

/* Slurm's node selection takes no list to choose from, so every other node is excluded meanwhile. */
static int allocate_within(job_record_t *job, bitstr_t *nodes) {
    struct job_details *details = job->details;
    uint32_t old_id = job->job_id;
    bitstr_t *own = details->exc_node_bitmap, *others = bit_copy(nodes);
    bit_not(others);
    if (own) bit_or(others, own);
    details->exc_node_bitmap = others;
    details->features_use = details->features;
    details->feature_list_use = details->feature_list;

    int refusal = select_nodes(job, false, NULL, NULL, false, SLURMDB_JOB_FLAG_SCHED);

    details->exc_node_bitmap = own;
    FREE_NULL_BITMAP(others);
    job_record_t *rest = find_job_record(old_id);
    if (rest && rest != job) {
        /* The rest of an array was copied from this task, exclusions and all. */
        FREE_NULL_BITMAP(rest->details->exc_node_bitmap);
        rest->details->exc_node_bitmap = own ? bit_copy(own) : NULL;
    }
    return refusal;
}

int launch_within(job_record_t *job, bitstr_t *nodes, time_t now) {
    if (!job_array_start_test(job)) return ESLURM_NODES_BUSY;
    /* Node selection ignores licences. The kernel counts them, but not those that are reserved. */
    if (license_job_test(job, now, true)) return ESLURM_RESERVATION_BUSY;

    uint32_t old_id = job->job_id, own_limit = job->time_limit;
    if (job->deadline && job->deadline != NO_VAL)
        job->time_limit = MIN(pending_time_limit(job), MAX((job->deadline - now) / 60, 1));
    int refusal = allocate_within(job, nodes);
    job_record_t *waiting = find_job_record(old_id);
    if (waiting && IS_JOB_PENDING(waiting)) waiting->time_limit = own_limit;
    if (refusal) return refusal;

    sched_info("schedlet: started %pJ on %s", job, job->nodes);
    if (!job->batch_flag)
        srun_allocate(job);
    else if (!IS_JOB_CONFIGURING(job))
        launch_job(job);
    last_job_update = now;
    schedule_job_save();
    schedule_node_save();
    jobs_note_start(job, old_id, now);
    return SLURM_SUCCESS;
}
