/*
 * Makes the switches or blocks of topology.conf the kernel's levels, so that it packs each job under
 * the fewest. Slurm gives a node's place as an address such as "spine.leaf2.n17".
 */

#include "plugin.h"

/* A switch or a block. Its number is the value of its level's label. */
typedef struct {
    uint32_t number;
    char name[];
} domain_t;

static xhash_t *domains;
static uint32_t levels[SCHEDLET_LEVELS_MAX];
static size_t levels_len;
/* The first value of the widest level, and whether any node has another. */
static uint32_t first_island;
static bool has_islands, has_blocks;

static void domain_key(void *item, const char **key, uint32_t *len) {
    *key = ((domain_t *)item)->name;
    *len = strlen(*key);
}

static uint32_t domain_number(const char *name) {
    domain_t *domain = xhash_get_str(domains, name);
    if (!domain) {
        domain = xmalloc(sizeof *domain + strlen(name) + 1);
        strcpy(domain->name, name);
        domain->number = xhash_count(domains) + 1;
        xhash_add(domains, domain);
    }
    return domain->number;
}

/* Gives the address without the node's own name, and the number of its parts. The caller frees it. */
static char *address_of(const node_record_t *node, size_t *len) {
    char *address = NULL, *pattern = NULL;
    *len = 0;
    if (!topology_g_get_node_addr(node->name, &address, &pattern))
        for (const char *at = pattern; *at; at++) *len += *at == '.';
    xfree(pattern);
    if (*len) address[strlen(address) - strlen(node->name) - 1] = '\0';
    return address;
}

void topology_open(void) {
    has_blocks = xstrstr(slurm_conf.topology_plugin, "block");
    if (!has_blocks && !xstrstr(slurm_conf.topology_plugin, "tree")) return;
    domains = xhash_init(domain_key, xfree_ptr);
    size_t depth = 0;
    node_record_t *node;
    for (int index = 0; !depth && (node = next_node(&index)); index++) xfree_ptr(address_of(node, &depth));
    for (; levels_len < MIN(depth, SCHEDLET_LEVELS_MAX); levels_len++)
        levels[levels_len] = label_of("level", (char[]){'1' + levels_len, '\0'});
    KERNEL(schedlet_cluster_set_levels, levels, levels_len);
}

size_t topology_labels(const node_record_t *node, schedlet_label labels[SCHEDLET_LEVELS_MAX]) {
    if (!levels_len) return 0;
    size_t len;
    char *address = address_of(node, &len);
    uint32_t value = 0;
    /* A tree that is too deep loses its widest levels. A branch that skips a level repeats the one below. */
    for (size_t level = levels_len; len && level--;) {
        char *dot = strrchr(address, '.'), *name = dot ? dot + 1 : address;
        if (*name) value = domain_number(name);
        if (!value) len = 0;
        labels[level] = (schedlet_label){levels[level], value};
        *(dot ? dot : address) = '\0';
    }
    xfree(address);
    if (!len) return 0;
    if (!first_island) first_island = value;
    has_islands |= value != first_island;
    return levels_len;
}

time_t switches_deadline(const job_record_t *job) {
    if (!job->req_switch || !levels_len || has_blocks) return 0;
    time_t now = time(NULL), deadline = (job->wait4switch_start ? job->wait4switch_start : now) + job->wait4switch;
    return now < deadline ? deadline : 0;
}

schedlet_topology topology_for(const job_record_t *job, bool is_relaxed) {
    if (!levels_len) return (schedlet_topology){0};
    schedlet_level narrowest = levels[levels_len - 1];
    if (has_blocks && segment_size(job)) return (schedlet_topology){.segment = {narrowest, segment_size(job)}};
    /* Slurm keeps a job in one block if it is small enough for that. */
    if ((has_blocks || switches_deadline(job)) && !is_relaxed)
        return (schedlet_topology){.has_required = true, .required = narrowest};
    if (has_blocks) return (schedlet_topology){0};
    /* No job spans switches that nothing joins. */
    if (has_islands && (job->req_switch || !xstrcasestr(slurm_conf.topology_param, "TopoOptional")))
        return (schedlet_topology){.has_required = true, .required = levels[0], .has_preferred = true,
                                   .preferred = narrowest};
    return (schedlet_topology){0};
}

void topology_close(void) {
    xhash_free(domains);
    levels_len = first_island = has_islands = 0;
}
