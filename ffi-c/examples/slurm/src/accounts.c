/* Watches the associations and QOS that the mirror was built from, and ranks QOS by preemption. */

#include "plugin.h"

typedef struct {
    uint32_t id;
    uint64_t print;
} watched_t;

static xhash_t *watched;
static uint64_t qos_print;
/* By the id of the QOS. */
static uint32_t *levels, levels_len;

static void watched_key(void *item, const char **key, uint32_t *len) {
    *key = (const char *)&((watched_t *)item)->id;
    *len = sizeof(uint32_t);
}

static uint64_t mix_tres(uint64_t print, const uint64_t *limits) {
    for (uint32_t tres = 0; limits && tres < g_tres_count; tres++) print = mix(print, limits[tres]);
    return print;
}

static uint64_t print_association(const slurmdb_assoc_rec_t *association) {
    uint64_t print = mix(mix(0, association->parent_id), association->shares_raw);
    return mix_tres(mix(mix(print, association->grp_jobs), association->max_jobs), association->grp_tres_ctld);
}

static uint64_t print_all_qos(void) {
    uint64_t print = 0;
    FOR_EACH(slurmdb_qos_rec_t, qos, assoc_mgr_qos_list) {
        print = mix(mix(mix(mix(print, qos->id), qos->flags), qos->priority), qos->limit_factor * 1000);
        print = mix(mix(mix(print, qos->grp_jobs), qos->max_jobs_pu), qos->max_jobs_pa);
        print = mix_tres(mix_tres(mix_tres(print, qos->grp_tres_ctld), qos->max_tres_pu_ctld), qos->max_tres_pa_ctld);
        print = mix_bits(mix(print, qos->preempt_mode), qos->preempt_bitstr);
    }
    return print;
}

void accounts_watch(const slurmdb_assoc_rec_t *association) {
    if (xhash_get(watched, (const char *)&association->id, sizeof(uint32_t))) return;
    watched_t *item = xmalloc(sizeof *item);
    *item = (watched_t){association->id, print_association(association)};
    xhash_add(watched, item);
}

void accounts_check(void) {
    assoc_mgr_lock_t locks = {.assoc = READ_LOCK, .qos = READ_LOCK, .tres = READ_LOCK};
    assoc_mgr_lock(&locks);
    kernel.is_outdated |= print_all_qos() != qos_print;
    FOR_EACH(slurmdb_assoc_rec_t, association, xhash_count(watched) ? assoc_mgr_assoc_list : NULL) {
        const watched_t *item = xhash_get(watched, (const char *)&association->id, sizeof(uint32_t));
        kernel.is_outdated |= item && item->print != print_association(association);
    }
    assoc_mgr_unlock(&locks);
}

uint32_t qos_level(const slurmdb_qos_rec_t *qos) {
    return qos && qos->id < levels_len ? levels[qos->id] : 0;
}

/* Lifts each QOS above those that it preempts, and marks them all. Says whether any rose. */
static bool lift_preemptors(bitstr_t *involved) {
    bool has_risen = false;
    FOR_EACH(slurmdb_qos_rec_t, qos, assoc_mgr_qos_list) {
        if (qos->preempt_bitstr) FOR_EACH_NODE(other, qos->preempt_bitstr) {
            if (other == qos->id || other >= levels_len) continue;
            bit_set(involved, other);
            bit_set(involved, qos->id);
            has_risen |= levels[qos->id] <= levels[other];
            levels[qos->id] = MAX(levels[qos->id], levels[other] + 1);
        }
    }
    return has_risen;
}

/* A QOS that has no part in preemption stands beside the highest that has no more priority. */
static void rank_qos(void) {
    FOR_EACH(slurmdb_qos_rec_t, qos, assoc_mgr_qos_list) levels_len = MAX(levels_len, qos->id + 1);
    levels = xcalloc(levels_len + 1, sizeof *levels);
    SCOPED_NODES *involved = bit_alloc(levels_len + 1);
    for (uint32_t pass = 0; pass < levels_len && lift_preemptors(involved);) pass++;
    FOR_EACH(slurmdb_qos_rec_t, qos, assoc_mgr_qos_list) {
        if (bit_test(involved, qos->id)) continue;
        FOR_EACH(slurmdb_qos_rec_t, other, assoc_mgr_qos_list)
            if (bit_test(involved, other->id) && other->priority <= qos->priority)
                levels[qos->id] = MAX(levels[qos->id], levels[other->id]);
    }
}

void accounts_open(void) {
    assoc_mgr_lock_t locks = {.qos = READ_LOCK, .tres = READ_LOCK};
    watched = xhash_init(watched_key, xfree_ptr);
    assoc_mgr_lock(&locks);
    qos_print = print_all_qos();
    if (settings.preemption == PREEMPTION_BY_QOS) rank_qos();
    assoc_mgr_unlock(&locks);
}

void accounts_close(void) {
    xhash_free(watched);
    xfree(levels);
    levels_len = 0;
}
