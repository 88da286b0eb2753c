/* Builds requests, for pending and running jobs alike. */

#include "plugin.h"

/* The spare last item lets the kernel be the one to refuse a list that is too long. */
void ask(asks_t *asks, uint32_t resource, uint64_t amount) {
    size_t at = 0;
    while (at < asks->len && asks->items[at].resource != resource) at++;
    if (!amount || at > SCHEDLET_ASKS_MAX) return;
    asks->len = MAX(asks->len, at + 1);
    asks->items[at].resource = resource;
    asks->items[at].min += amount;
}

asks_t asks_for(uint64_t cpus, uint64_t memory, bool whole_node) {
    asks_t asks = {0};
    ask(&asks, RESOURCE_CPU, cpus);
    if (slurm_conf.select_type_param & CR_MEMORY) ask(&asks, RESOURCE_MEMORY, memory);
    ask(&asks, RESOURCE_SHARING, whole_node ? SHARING_WHOLE : 1);
    return asks;
}

const char *gres_type(const gres_state_t *gres) {
    return ((const gres_job_state_t *)gres->gres_data)->type_name;
}

void ask_gres(asks_t *asks, const gres_state_t *gres, uint64_t count) {
    ask(asks, gres_resource(gres->gres_name, NULL), count);
    if (gres_type(gres)) ask(asks, gres_resource(gres->gres_name, gres_type(gres)), count);
}

void ask_licences(asks_t *asks, const job_record_t *job) {
    FOR_EACH(licenses_t, licence, job->license_list)
        ask(asks, licence_resource(licence->name), licence->total);
}

void gang_add(gang_t *gang, const asks_t *asks, const schedlet_selector *selectors,
              size_t selectors_len, uint32_t count) {
    const schedlet_request request = {.amounts = asks->items, .amounts_len = asks->len,
                                      .selectors = selectors, .selectors_len = selectors_len};
    schedlet_request_id id;
    if (!count || gang->status) return;
    if ((gang->status = schedlet_cluster_add_request(kernel.cluster, &request, &id))) return;

    schedlet_member *last = gang->len ? &gang->members[gang->len - 1] : NULL;
    if (last && last->request.slot == id.slot) {
        last->count += count;
        KERNEL(schedlet_cluster_remove_request, id);
    } else {
        xrecalloc(gang->members, gang->len + 1, sizeof *gang->members);
        gang->members[gang->len++] = (schedlet_member){id, count};
    }
}

schedlet_status gang_finish(gang_t *gang, bool one_per_node, schedlet_request_id *request) {
    const schedlet_gang spec = {.members = gang->members, .members_len = gang->len,
                                .one_per_node = one_per_node};
    if (!gang->status && gang->len == 1 && gang->members->count == 1) {
        *request = gang->members[--gang->len].request;
    } else if (!gang->status) {
        gang->status = schedlet_cluster_add_gang(kernel.cluster, &spec, request);
    }
    while (gang->len) KERNEL(schedlet_cluster_remove_request, gang->members[--gang->len].request);
    xfree(gang->members);
    return gang->status;
}
