/* Mirrors nodes and licences. Partitions, features and reservations are labels. */

#include "plugin.h"

/*
 * A node's key is its index, below its weight, below whether it is powered down. Bookings take the
 * lowest keys, and the score compares those upper parts first.
 */
enum { INDEX_BITS = 24, WEIGHT_BITS = 32, FULLNESS_BITS = 24 };

/* What the kernel was last told. Telling it again would make it drop all that it has worked out. */
typedef struct {
    char *name;
    schedlet_node_id id;
    schedlet_node spec;
    uint64_t print;
    bool is_drained;
} mirrored_t;

/* The nodes that have one label. */
typedef struct {
    uint32_t label;
    bitstr_t *nodes;
} group_t;

static mirrored_t *mirrored;
static int mirrored_len;
static bool has_preferences, is_awaiting;
/* By the partition's label. */
static node_sizes_t *sizes;

int nodes_len(void) {
    return mirrored_len;
}

bool nodes_are_awaited(void) {
    return is_awaiting;
}

schedlet_node_id node_id(int index) {
    return mirrored[index].id;
}

int node_index(uint64_t key) {
    return key & ((1 << INDEX_BITS) - 1);
}

const char *node_name(int index) {
    return mirrored[index].name;
}

bool node_is_drained(int index) {
    return mirrored[index].is_drained;
}

static node_sizes_t measure(bitstr_t *nodes) {
    node_sizes_t found = {.cpus_max = 1, .cpus_per_core = 1};
    if (nodes) FOR_EACH_NODE(index, nodes) {
        const node_record_t *node = node_record_table_ptr[index];
        if (!node) continue;
        found.cpus_min = found.cpus_min ? MIN(found.cpus_min, node->cpus_efctv) : node->cpus_efctv;
        found.cpus_max = MAX(found.cpus_max, node->cpus_efctv);
        found.cpus_per_core = MAX(found.cpus_per_core, node->tpc);
    }
    return found;
}

node_sizes_t partition_sizes(const part_record_t *partition) {
    uint32_t label = label_of("partition", partition->name);
    if (!sizes || xsize(sizes) <= label * sizeof *sizes) xrecalloc(sizes, label + 1, sizeof *sizes);
    if (!sizes[label].cpus_max) sizes[label] = measure(partition->node_bitmap);
    return sizes[label];
}

static group_t *list_groups(size_t *len) {
    group_t *groups = NULL;
    FOR_EACH(part_record_t, partition, part_list)
        APPEND(groups, *len) = (group_t){label_of("partition", partition->name), partition->node_bitmap};
    FOR_EACH(node_feature_t, feature, active_feature_list)
        APPEND(groups, *len) = (group_t){label_of("feature", feature->name), feature->node_bitmap};
    FOR_EACH(slurmctld_resv_t, reservation, resv_list)
        APPEND(groups, *len) = (group_t){label_of("reservation", reservation->name), reservation->node_bitmap};
    return groups;
}

static void set_amount(schedlet_node *spec, uint32_t resource, uint64_t amount) {
    uint64_t *amounts = (uint64_t *)spec->amounts;
    spec->amounts_len = MAX(spec->amounts_len, resource + 1);
    xrecalloc(amounts, spec->amounts_len, sizeof *amounts);
    amounts[resource] = MIN(amount, SCHEDLET_AMOUNT_MAX);
    spec->amounts = amounts;
}

static uint64_t key_of(const node_record_t *node) {
    uint64_t must_boot = IS_NODE_POWERED_DOWN(node) || IS_NODE_POWERING_UP(node);
    return (must_boot << WEIGHT_BITS | node->weight) << INDEX_BITS | node->index;
}

static schedlet_node describe(const node_record_t *node, const group_t *groups, size_t groups_len) {
    schedlet_node spec = {.key = key_of(node)};
    schedlet_label *labels = NULL;
    APPEND(labels, spec.labels_len) = (schedlet_label){LABEL_NODE, node->index + 1};
    for (const group_t *group = groups; group < groups + groups_len; group++)
        if (group->nodes && bit_test(group->nodes, node->index))
            APPEND(labels, spec.labels_len) = (schedlet_label){group->label, 1};
    schedlet_label levels[SCHEDLET_LEVELS_MAX];
    for (size_t at = 0, len = topology_labels(node, levels); at < len; at++)
        APPEND(labels, spec.labels_len) = levels[at];
    spec.labels = labels;

    set_amount(&spec, RESOURCE_CPU, node->cpus_efctv);
    if (settings.counts_memory)
        set_amount(&spec, RESOURCE_MEMORY, node->real_memory - MIN(node->mem_spec_limit, node->real_memory));
    /* Slurm chooses the devices, so the kernel needs only their counts. */
    FOR_EACH(gres_state_t, gres, node->gres_list) {
        const gres_node_state_t *has = gres->gres_data;
        set_amount(&spec, gres_resource(gres->gres_name, NULL), has->gres_cnt_avail);
        for (int type = 0; type < has->type_cnt; type++)
            set_amount(&spec, gres_resource(gres->gres_name, has->type_name[type]),
                       has->type_cnt_avail[type]);
    }
    return spec;
}

static bool is_same(const schedlet_node *a, const schedlet_node *b) {
    return a->amounts_len == b->amounts_len && a->labels_len == b->labels_len &&
           !memcmp(a->amounts, b->amounts, a->amounts_len * sizeof *a->amounts) &&
           !memcmp(a->labels, b->labels, a->labels_len * sizeof *a->labels);
}

static void forget(mirrored_t *mirror) {
    xfree_ptr((void *)mirror->spec.amounts);
    xfree_ptr((void *)mirror->spec.labels);
    xfree(mirror->name);
}

/* Says whether the kernel had to be told. */
static bool tell(mirrored_t *mirror, const node_record_t *node, schedlet_node spec) {
    bool is_news = !mirror->name || !is_same(&spec, &mirror->spec);
    if (!mirror->name)
        KERNEL(schedlet_cluster_add_node, &spec, &mirror->id);
    else if (is_news || spec.key != mirror->spec.key)
        KERNEL(schedlet_cluster_update_node, mirror->id, &spec);
    forget(mirror);
    mirror->name = xstrdup(node->name);
    mirror->spec = spec;
    return is_news;
}

static bool describe_nodes(bool regroups) {
    group_t *groups = NULL;
    size_t groups_len = 0;
    bool is_news = false;
    node_record_t *node;
    for (int index = 0; (node = next_node(&index)); index++) {
        mirrored_t *mirror = &mirrored[index];
        uint64_t print = node_print(node);
        if (!regroups && print == mirror->print && key_of(node) == mirror->spec.key) continue;
        mirror->print = print;
        if (!groups) groups = list_groups(&groups_len);
        is_news |= tell(mirror, node, describe(node, groups, groups_len));
    }
    xfree(groups);
    return is_news;
}

static bool is_awaited(const node_record_t *node) {
    bool is_off = IS_NODE_DOWN(node) || IS_NODE_DRAIN(node) || IS_NODE_FUTURE(node) ||
                  IS_NODE_POWERED_DOWN(node);
    return !is_off && (IS_NODE_UNKNOWN(node) || IS_NODE_NO_RESPOND(node));
}

/* A node that is down or deleted is only drained here: Slurm decides what becomes of its jobs. */
static void follow_states(void) {
    uint64_t least = UINT64_MAX, most = 0;
    is_awaiting = false;
    for (int index = 0; index < mirrored_len; index++) {
        mirrored_t *mirror = &mirrored[index];
        const node_record_t *node = node_record_table_ptr[index];
        if (!mirror->name) continue;
        bool is_drained = !node || !bit_test(avail_node_bitmap, index) || bit_test(rs_node_bitmap, index);
        if (is_drained != mirror->is_drained && KERNEL(schedlet_cluster_set_drained, mirror->id, is_drained)) {
            mirror->is_drained = is_drained;
            kernel.changes++;
        }
        is_awaiting |= node && is_awaited(node);
        least = MIN(least, mirror->spec.key >> INDEX_BITS);
        most = MAX(most, mirror->spec.key >> INDEX_BITS);
    }
    has_preferences = least < most;
}

bool nodes_mirror(bool regroups) {
    if (!mirrored_len) {
        mirrored_len = node_record_count;
        xrecalloc(mirrored, mirrored_len + 1, sizeof *mirrored);
    }
    bool is_news = describe_nodes(regroups);
    if (is_news) xfree(sizes);
    kernel.changes += is_news;
    follow_states();
    return is_news;
}

/* Among nodes that Slurm likes equally, the fullest wins, or the emptiest under CR_LLN. */
static int score(void *unused, const schedlet_score_input *input, int64_t *scores) {
    for (size_t node = 0; node < input->nodes_len; node++) {
        int64_t left = 0;
        for (size_t at = node * input->resources; at < (node + 1) * input->resources; at++)
            if (input->capacity[at] > 0) left += 1000.0 * MAX(input->free[at], 0) / input->capacity[at];
        scores[node] = (input->keys[node] >> INDEX_BITS << FULLNESS_BITS) + (settings.spreads ? -left : left);
    }
    return 0;
}

schedlet_score_callback nodes_score(void) {
    return has_preferences ? score : NULL;
}

bool licences_mirror(void) {
    bool is_news = false;
    FOR_EACH(licenses_t, licence, cluster_license_list) {
        uint32_t resource = licence_resource(licence->name);
        schedlet_resource_status pool;
        if (KERNEL(schedlet_cluster_resource, resource, &pool) && pool.spec.total != licence->total) {
            pool.spec.total = licence->total;
            KERNEL(schedlet_cluster_set_resource, resource, &pool.spec);
            is_news = true;
        }
    }
    kernel.changes += is_news;
    return is_news;
}

void nodes_close(void) {
    while (mirrored_len) forget(&mirrored[--mirrored_len]);
    xfree(mirrored);
    xfree(sizes);
}
