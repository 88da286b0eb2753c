/* Runs the kernel's rounds, starts what they place and requeues their victims. */

#include "plugin.h"

#include "src/slurmctld/state_save.h"

enum {
    /* Bounds how long one cycle holds Slurm's locks. */
    ROUNDS_MAX = 100,
    /* How long a start waits for other jobs on its nodes to finish completing. */
    COMPLETING_WAIT_SECONDS = 10,
    /* How long a job stands aside after Slurm refused it for a reason other than its nodes. */
    PAUSE_SECONDS = 60,
    /* How long a job avoids a node that Slurm refused it. Such refusals mostly pass quickly. */
    AVOID_SECONDS = 10,
    /* How long after the controller starts its nodes are given to report. */
    REPORTING_SECONDS = 120,
};

static void configure_rounds(time_t now) {
    /* Until the nodes have reported, an eviction could be for room that is in fact free. */
    bool is_starting = now - slurmctld_config.boot_time < REPORTING_SECONDS && nodes_are_awaited();
    /* One start a round, so that each decision sees what Slurm really gave the job before it. */
    const schedlet_round_settings wanted = {.size = sizeof wanted, .starts_max = 1,
                                            .no_preempt = !settings.preempt || is_starting,
                                            .avoid_ticks = AVOID_SECONDS,
                                            .owed_ticks = settings.owed_seconds,
                                            .no_owed_wait = !settings.owed_seconds};
    schedlet_round_settings current = {.size = sizeof current};
    if (KERNEL(schedlet_cluster_round_settings, &current) &&
        (current.no_preempt != wanted.no_preempt || current.starts_max != wanted.starts_max ||
         current.owed_ticks != wanted.owed_ticks))
        KERNEL(schedlet_cluster_set_round_settings, &wanted);
}

static void hand_back(entry_t *entry, int node, time_t now) {
    sched_info("schedlet: JobId=%u could not start on %s", entry->job_id,
               node_record_table_ptr[node] ? node_record_table_ptr[node]->name : "a deleted node");
    KERNEL(schedlet_cluster_fail_start, entry->id, node_id(node), now);
    FREE_NULL_BITMAP(entry->chosen);
    entry->stage = STAGE_WAITING;
    entry->explained_at = 0;
}

/* Slurm starts nothing on a node while any job is completing there. Gives -1 if all are ready. */
static int first_unready_node(bitstr_t *nodes) {
    bitstr_t *unready = bit_copy(avail_node_bitmap);
    bit_not(unready);
    bit_or(unready, cg_node_bitmap);
    bit_and(unready, nodes);
    int node = bit_ffs(unready);
    FREE_NULL_BITMAP(unready);
    return node;
}

static void start(entry_t *entry, time_t now) {
    int unready = first_unready_node(entry->chosen);
    if (unready >= 0) {
        if (!bit_test(avail_node_bitmap, unready) || now - entry->chosen_at >= COMPLETING_WAIT_SECONDS)
            hand_back(entry, unready, now);
        return;
    }
    job_record_t *job = find_job_record(entry->job_id);
    int refusal = launch_within(job, entry->chosen, now);
    if (refusal == ESLURM_NODES_BUSY || refusal == ESLURM_NODE_NOT_AVAIL) {
        hand_back(entry, bit_ffs(entry->chosen), now);
    } else if (refusal) {
        entry_withdraw(entry);
        entry->paused_until = now + PAUSE_SECONDS;
        /* Slurm has named the limit, which says more than its error does. */
        if (refusal != ESLURM_ACCOUNTING_POLICY)
            reason_set(job, WAIT_RESOURCES, "Slurm refused to start it: %s", slurm_strerror(refusal));
    }
}

static void evict(const schedlet_victim *victim) {
    entry_t *entry = entry_find(victim->key);
    job_record_t *job = find_job_record(victim->key);
    if (entry->stage != STAGE_HOLDING) {
        entry_withdraw(entry);
        return;
    }
    if (IS_JOB_COMPLETING(job)) return;

    int refusal = job_requeue(slurm_conf.slurm_user_id, job->job_id, NULL, true, 0);
    if (refusal) {
        /* The next cycle adopts it again as a job that cannot yield, which undoes the eviction. */
        entry->pinned = true;
        error("schedlet: cannot requeue %pJ: %s", job, slurm_strerror(refusal));
        return;
    }
    char why[256];
    size_t len;
    schedlet_victim_text(victim, &kernel_names, why, sizeof why, &len);
    sched_info("schedlet: requeued %pJ: %s", job, why);
    schedule_job_save();
}

/* A round starts at most one job. */
static entry_t *note_choice(const schedlet_round *round, time_t now) {
    if (!round->placements_len) return NULL;
    entry_t *entry = entry_find(round->placements->job_key);
    entry->stage = STAGE_CHOSEN;
    entry->chosen = bit_alloc(node_record_count);
    entry->chosen_at = now;
    for (size_t member = 0; member < round->placements_len; member++)
        bit_set(entry->chosen, round->placements[member].node_key);
    return entry;
}

void rounds_run(List queue, time_t now) {
    configure_rounds(now);
    FOR_EACH(job_queue_rec_t, offer, queue) {
        entry_t *entry = entry_find(offer->job_id);
        if (entry && entry->stage == STAGE_CHOSEN) start(entry, now);
    }
    for (int count = 0; count < ROUNDS_MAX && !kernel.fault; count++) {
        schedlet_round round;
        if (!KERNEL(schedlet_cluster_round, now, NULL, NULL, &round)) return;
        /* Starting a job reuses the rows, so they are read first. */
        entry_t *chosen = note_choice(&round, now);
        for (size_t victim = 0; victim < round.victims_len; victim++) evict(&round.victims[victim]);
        if (chosen && chosen->stage == STAGE_CHOSEN) start(chosen, now);

        kernel_check(round.interrupted, "a round");
        if (round.finished && !chosen) return;
    }
}
