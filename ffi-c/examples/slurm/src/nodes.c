/* Mirrors nodes and licences. Partitions and features are labels, so a node can have any of them. */

#include "plugin.h"

/* What the kernel was last told. Telling it again would make it drop all that it has worked out. */
typedef struct {
    schedlet_node_id id;
    schedlet_node spec;
    bool known, drained;
} mirrored_t;

/* The nodes that have one label. */
typedef struct {
    uint32_t label;
    bitstr_t *nodes;
} group_t;

static mirrored_t *mirrored;
static int mirrored_len;
static time_t described_at;
/* By the partition's label. */
static node_sizes_t *sizes;

schedlet_node_id node_id(int index) {
    return mirrored[index].id;
}

node_sizes_t partition_sizes(const part_record_t *partition) {
    return sizes[partition_label(partition)];
}

static node_sizes_t measure(bitstr_t *nodes) {
    node_sizes_t found = {.cpus_max = 1, .cpus_per_core = 1};
    node_record_t *node;
    for (int index = 0; nodes && (node = next_node(&index)); index++) {
        if (!bit_test(nodes, index)) continue;
        found.cpus_min = found.cpus_min ? MIN(found.cpus_min, node->cpus_efctv) : node->cpus_efctv;
        found.cpus_max = MAX(found.cpus_max, node->cpus_efctv);
        found.cpus_per_core = MAX(found.cpus_per_core, node->tpc);
    }
    return found;
}

static size_t list_groups(group_t *groups) {
    size_t len = 0;
    FOR_EACH(part_record_t, partition, part_list) {
        uint32_t label = partition_label(partition);
        if (!sizes || xsize(sizes) <= label * sizeof *sizes) xrecalloc(sizes, label + 1, sizeof *sizes);
        sizes[label] = measure(partition->node_bitmap);
        groups[len++] = (group_t){label, partition->node_bitmap};
    }
    FOR_EACH(node_feature_t, feature, active_feature_list)
        groups[len++] = (group_t){feature_label(feature->name), feature->node_bitmap};
    return len;
}

static void set_amount(schedlet_node *spec, uint32_t resource, uint64_t amount) {
    uint64_t *amounts = (uint64_t *)spec->amounts;
    spec->amounts_len = MAX(spec->amounts_len, resource + 1);
    xrecalloc(amounts, spec->amounts_len, sizeof *amounts);
    amounts[resource] = MIN(amount, SCHEDLET_AMOUNT_MAX);
    spec->amounts = amounts;
}

static schedlet_node describe(const node_record_t *node, const group_t *groups, size_t groups_len) {
    schedlet_label *labels = xcalloc(groups_len + 1, sizeof *labels);
    schedlet_node spec = {.key = node->index, .labels = labels};
    labels[spec.labels_len++] = (schedlet_label){LABEL_NODE, node->index + 1};
    for (const group_t *group = groups; group < groups + groups_len; group++)
        if (group->nodes && bit_test(group->nodes, node->index))
            labels[spec.labels_len++] = (schedlet_label){group->label, 1};

    set_amount(&spec, RESOURCE_CPU, node->cpus_efctv);
    set_amount(&spec, RESOURCE_MEMORY,
               node->real_memory - MIN(node->mem_spec_limit, node->real_memory));
    set_amount(&spec, RESOURCE_SHARING, SHARING_WHOLE);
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

static void free_spec(schedlet_node *spec) {
    xfree_ptr((void *)spec->amounts);
    xfree_ptr((void *)spec->labels);
}

static void describe_nodes(void) {
    size_t most = list_count(part_list) + list_count(active_feature_list);
    group_t *groups = xcalloc(most, sizeof *groups);
    size_t groups_len = list_groups(groups);
    node_record_t *node;
    for (int index = 0; (node = next_node(&index)); index++) {
        mirrored_t *mirror = &mirrored[index];
        schedlet_node spec = describe(node, groups, groups_len);
        if (!mirror->known)
            mirror->known = KERNEL(schedlet_cluster_add_node, &spec, &mirror->id);
        else if (!is_same(&spec, &mirror->spec))
            KERNEL(schedlet_cluster_update_node, mirror->id, &spec);
        free_spec(&mirror->spec);
        mirror->spec = spec;
    }
    xfree(groups);
}

void nodes_mirror(void) {
    if (mirrored_len < node_record_count) {
        mirrored_len = node_record_count;
        xrecalloc(mirrored, mirrored_len, sizeof *mirrored);
    }
    if (MAX(last_node_update, last_part_update) >= described_at) {
        described_at = time(NULL);
        describe_nodes();
    }
    /* A node that is down or deleted is only drained here: Slurm decides what becomes of its jobs. */
    for (int index = 0; index < mirrored_len; index++) {
        mirrored_t *mirror = &mirrored[index];
        bool drained = index >= node_record_count || !bit_test(avail_node_bitmap, index);
        if (mirror->known && drained != mirror->drained &&
            KERNEL(schedlet_cluster_set_drained, mirror->id, drained))
            mirror->drained = drained;
    }
}

bool nodes_are_awaited(void) {
    node_record_t *node;
    for (int index = 0; (node = next_node(&index)); index++) {
        bool is_off = IS_NODE_DOWN(node) || IS_NODE_DRAIN(node) || IS_NODE_FUTURE(node) ||
                      IS_NODE_POWERED_DOWN(node);
        if (!is_off && (IS_NODE_UNKNOWN(node) || IS_NODE_NO_RESPOND(node))) return true;
    }
    return false;
}

void licences_mirror(void) {
    FOR_EACH(licenses_t, licence, license_list) {
        uint32_t resource = licence_resource(licence->name);
        schedlet_resource_status pool;
        if (KERNEL(schedlet_cluster_resource, resource, &pool) && pool.spec.total != licence->total) {
            pool.spec.total = licence->total;
            KERNEL(schedlet_cluster_set_resource, resource, &pool.spec);
        }
    }
}

void nodes_close(void) {
    while (mirrored_len) free_spec(&mirrored[--mirrored_len].spec);
    xfree(mirrored);
    xfree(sizes);
    described_at = 0;
}
