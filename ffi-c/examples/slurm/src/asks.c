/* Builds requests, for pending and running jobs alike. */

#include "plugin.h"

/* The spare last item lets the kernel be the one to refuse a list that is too long. */
void ask(asks_t *asks, uint32_t resource, uint64_t amount) {
    size_t at = 0;
    while (at < asks->len && asks->items[at].resource != resource) at++;
    if (!amount || at > SCHEDLET_ASKS_MAX) return;
    if (resource == RESOURCE_MEMORY && !settings.counts_memory) return;
    asks->len = MAX(asks->len, at + 1);
    asks->items[at].resource = resource;
    asks->items[at].min += amount;
}

const char *gres_type(const gres_state_t *gres) {
    return ((const gres_job_state_t *)gres->gres_data)->type_name;
}

void ask_gres(asks_t *asks, const gres_state_t *gres, uint64_t count) {
    ask(asks, gres_resource(gres->gres_name, NULL), count);
    if (gres_type(gres)) ask(asks, gres_resource(gres->gres_name, gres_type(gres)), count);
}

void ask_licences(asks_t *asks, list_t *licences) {
    FOR_EACH(licenses_t, licence, licences) ask(asks, licence_resource(licence->name), licence->total);
}

void gang_add(gang_t *gang, const asks_t *asks, const selectors_t *selectors, uint32_t count) {
    const schedlet_request request = {.amounts = asks->items, .amounts_len = asks->len,
                                      .selectors = selectors ? selectors->items : NULL,
                                      .selectors_len = selectors ? selectors->len : 0,
                                      .exclusive = asks->is_whole_node};
    schedlet_request_id id;
    if (!count || gang->status) return;
    if ((gang->status = schedlet_cluster_add_request(kernel.cluster, &request, &id))) return;

    schedlet_member *last = gang->len ? &gang->members[gang->len - 1] : NULL;
    if (last && last->request.slot == id.slot) {
        last->count += count;
        KERNEL(schedlet_cluster_remove_request, id);
    } else {
        APPEND(gang->members, gang->len) = (schedlet_member){id, count};
    }
}

schedlet_status gang_finish(gang_t *gang, schedlet_gang rules, list_t *licences, schedlet_request_id *request) {
    asks_t pools = {0};
    ask_licences(&pools, licences);
    const schedlet_request once = {.amounts = pools.items, .amounts_len = pools.len};
    bool has_once = pools.len && !gang->status &&
                    !(gang->status = schedlet_cluster_add_request(kernel.cluster, &once, &rules.once));
    rules.members = gang->members;
    rules.members_len = gang->len;
    /* The kernel takes no preference from unlike members. */
    if (gang->len > 1) rules.topology.has_preferred = rules.topology.preferred = 0;
    if (!gang->status && gang->len == 1 && gang->members->count == 1 && !has_once) {
        *request = gang->members[--gang->len].request;
    } else if (!gang->status) {
        gang->status = schedlet_cluster_add_gang(kernel.cluster, &rules, request);
    }
    while (gang->len) KERNEL(schedlet_cluster_remove_request, gang->members[--gang->len].request);
    if (has_once) KERNEL(schedlet_cluster_remove_request, rules.once);
    xfree(gang->members);
    return gang->status;
}
