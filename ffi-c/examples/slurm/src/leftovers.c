/* Lets Slurm's own node selection place the jobs that the kernel cannot, in room that is left. */

#include "plugin.h"

/* Bounds how long one cycle holds Slurm's locks. */
enum { TRIES_MAX = 100 };

static void try_offer(job_queue_rec_t *offer, bitstr_t *nodes, time_t now) {
    job_record_t *job = offer->job_ptr;
    bitstr_t *required = job->details->req_node_bitmap;
    if (required && !bit_super_set(required, nodes)) return;
    job->part_ptr = offer->part_ptr;
    if (job->resv_list) job_queue_rec_resv_list(offer);
    if (job_limits_check(&job, false) == WAIT_NO_REASON) launch_within(job, nodes, now);
}

void leftovers_place(List queue, time_t now) {
    static time_t tried_at;
    if (tried_at == now || kernel.fault) return;
    tried_at = now;

    /* The nodes that no job further up Slurm's queue is waiting for. */
    bitstr_t *left = node_conf_get_active_bitmap();
    int tries = 0;
    FOR_EACH(job_queue_rec_t, offer, queue) {
        entry_t *entry = entry_find(offer->job_id);
        bitstr_t *partition = offer->part_ptr->node_bitmap;
        if (!entry || !partition || !IS_JOB_PENDING(offer->job_ptr)) continue;
        if (entry->unmodelled || entry->never_fits) {
            if (!bit_overlap_any(left, partition) || tries++ >= TRIES_MAX) continue;
            try_offer(offer, left, now);
            entry->explained_at = 0;
        } else if (entry->stage != STAGE_OUTSIDE) {
            bit_and_not(left, partition);
        }
    }
    FREE_NULL_BITMAP(left);
}
