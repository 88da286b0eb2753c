/*
 * The account tree as queues, for the kernel's fair order. In Slurm's own order the tree, its usage
 * and the weights are all in a job's priority, so the queues only keep QOS apart: the kernel lets
 * just the first job of a queue look for victims, and each QOS may evict other jobs.
 */

#include "plugin.h"

#include <math.h>

typedef struct {
    schedlet_queue_id id;
    uint32_t depth;
    char name[];
} queue_t;

static xhash_t *queues;

static void queue_key(void *item, const char **key, uint32_t *len) {
    *key = ((queue_t *)item)->name;
    *len = strlen(*key);
}

static const queue_t *add_queue(const char *name, const queue_t *parent, uint32_t shares) {
    const schedlet_queue spec = {.key = schedlet_name_key(name), .no_weight = !shares,
                                 .weight = MIN(shares, UINT32_MAX / 1000) * 1000,
                                 .parent = parent ? parent->id : (schedlet_queue_id){0}};
    queue_t *queue = xmalloc(sizeof *queue + strlen(name) + 1);
    strcpy(queue->name, name);
    queue->depth = parent ? parent->depth + 1 : 1;
    KERNEL(schedlet_cluster_add_queue, &spec, &queue->id);
    return xhash_add(queues, queue);
}

/* Slurm's usage is a faded sum over time, and the kernel's a faded mean of the cluster's part. */
static void bring_usage(const queue_t *queue, const slurmdb_assoc_rec_t *association) {
    uint64_t whole = assoc_mgr_tres_array[TRES_ARRAY_BILLING]->count;
    if (!whole) whole = assoc_mgr_tres_array[TRES_ARRAY_CPU]->count;
    if (!settings.half_life_seconds || !whole) return;
    double part = association->usage->usage_raw * M_LN2 / settings.half_life_seconds / whole;
    KERNEL(schedlet_cluster_set_past_use, queue->id, MIN(part, 1) * SCHEDLET_ONE, time(NULL));
}

/* Null for the root. An account with Fairshare=parent, or one that lies too deep, is passed over. */
static const queue_t *association_queue(const slurmdb_assoc_rec_t *association) {
    if (!association || !association->usage->parent_assoc_ptr) return NULL;
    char name[16];
    snprintf(name, sizeof name, "#%u", association->id);
    const queue_t *queue = xhash_get_str(queues, name);
    if (queue) return queue;

    accounts_watch(association);
    const queue_t *parent = association_queue(association->usage->parent_assoc_ptr);
    bool has_no_shares = association->shares_raw == SLURMDB_FS_USE_PARENT;
    if (!association->user && (has_no_shares || (parent && parent->depth + 1 >= SCHEDLET_TREE_DEPTH_MAX)))
        return parent;
    queue = add_queue(name, parent, has_no_shares ? 1 : association->shares_raw);
    if (association->user) bring_usage(queue, association);
    return queue;
}

static const queue_t *top_queue(const char *word) {
    char *name = xstrdup_printf("/%s", word);
    const queue_t *queue = xhash_get_str(queues, name);
    if (!queue) queue = add_queue(name, NULL, 1);
    xfree(name);
    return queue;
}

schedlet_queue_id queue_of(const job_record_t *job) {
    const queue_t *queue = NULL;
    if (!queues) queues = xhash_init(queue_key, xfree_ptr);
    if (!settings.is_fair) {
        if (settings.preemption == PREEMPTION_BY_QOS && job->qos_ptr) queue = top_queue(job->qos_ptr->name);
    } else if (job->assoc_ptr && job->assoc_ptr->user) {
        queue = association_queue(job->assoc_ptr);
    } else if (job->account && *job->account) {
        /* Without accounting, the accounts that jobs name are all equal. */
        queue = top_queue(job->account);
    }
    return queue ? queue->id : (schedlet_queue_id){0};
}

void queues_close(void) {
    xhash_free(queues);
}
