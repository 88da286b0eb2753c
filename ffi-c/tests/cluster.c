/* Describing a cluster, placing jobs and reading it all back. */
#include "fixture.h"

enum { ZONE = 1, EAST = 5, SPOT = 3 };

static const uint64_t amounts[] = {16, 64};
static const schedlet_device devices[] = {
    {.key = 10, .tags = 100, .resource = GPU, .attributes = {24}},
    {.key = 11, .tags = 101, .resource = GPU, .shareable = 1, .attributes = {8}}};
static const schedlet_label east = {ZONE, EAST};
static const schedlet_taint spot = {SPOT, 1};
static const schedlet_node box = {7, amounts, 2, devices, 2, &east, 1, &spot, 1, 4};

static const schedlet_ask asks[] = {{.resource = CPU, .min = 2, .preferred = 6}, {.resource = LICENCE, .min = 1}};
static const schedlet_need quarter = {.resource = GPU, .min = 1, .share = 250};
static const schedlet_selector in_east = {.label = ZONE, .test = SCHEDLET_SELECTOR_TEST_IS, .value = EAST};
static const schedlet_request render = {asks, 2, &quarter, 1, &in_east, 1, &spot, 1, "karma", 5};

static schedlet_node_id start_with_box(schedlet_job *job) {
    schedlet_node_id node;
    start(NULL);
    CHECK_OK(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE}));
    CHECK_OK(schedlet_cluster_set_resource(cluster, LICENCE, &(schedlet_resource){SCHEDLET_RESOURCE_KIND_POOL, SCHEDLET_NONE, 1, 0}));
    CHECK_OK(schedlet_cluster_add_node(cluster, &box, &node));
    *job = (schedlet_job){.key = 42};
    CHECK_OK(schedlet_cluster_add_request(cluster, &render, &job->request));
    return node;
}

static void grants_amounts_devices_and_pools(void) {
    schedlet_job job;
    schedlet_job_id id, listed;
    schedlet_node_id node = start_with_box(&job);
    CHECK_OK(schedlet_cluster_plan_on(cluster, node, &job, 3, &rows, &plan));
    CHECK(plan.placed && plan.placements == placements && plan.placements_len == 1 && plan.grants_len == 3);
    CHECK(grants[0].amount == 6 && grants[2].device && grants[2].tags == 101 && grants[2].amount == 250);
    CHECK(free_cpus(node) == 16);
    CHECK_OK(schedlet_cluster_commit(cluster, &plan, &id));
    CHECK(free_cpus(node) == 10);

    size_t len;
    schedlet_job_status status;
    schedlet_device_status left[2];
    schedlet_resource_status pool, gpus;
    CHECK_OK(schedlet_cluster_job(cluster, id, &status));
    CHECK(status.spec.key == 42 && status.started == 3 && status.state == SCHEDLET_JOB_STATE_RUNNING);
    CHECK_OK(schedlet_cluster_node_devices(cluster, node, left, 2, &len));
    CHECK(len == 2 && left[0].free_share == SCHEDLET_WHOLE && left[1].free_share == 750);
    CHECK_OK(schedlet_cluster_resource(cluster, LICENCE, &pool));
    CHECK_OK(schedlet_cluster_resource(cluster, GPU, &gpus));
    CHECK(pool.free == 0 && pool.spec.multiplier == SCHEDLET_NONE && gpus.spec.multiplier == 1000);
    CHECK_OK(schedlet_cluster_node_jobs(cluster, node, &listed, 1, &len));
    CHECK(len == 1 && SAME(listed, id));
    CHECK_OK(schedlet_cluster_holdings(cluster, id, &rows, &plan));
    CHECK(plan.grants_len == 3 && plan.grants[2].key == 11);

    CHECK_OK(schedlet_cluster_place(cluster, &job, 3, NULL, &rows, &plan, &listed));
    CHECK(!plan.placed && plan.refusal.reason == SCHEDLET_REFUSAL_REASON_NOT_NOW && listed.generation == 0);
    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK_OK(schedlet_cluster_jobs(cluster, NULL, 0, &len));
    CHECK(len == 0 && free_cpus(node) == 16);
}

static void reads_nodes_and_requests_back(void) {
    schedlet_job job;
    schedlet_node_id node = start_with_box(&job), ids[2] = {{0}};
    size_t len;
    uint64_t thousandths;
    schedlet_label label;
    schedlet_taint taint;
    schedlet_node_status status;
    add_node(8, 1);
    CHECK_OK(schedlet_cluster_nodes(cluster, ids, 1, &len));
    CHECK(len == 2 && SAME(ids[0], node) && ids[1].generation == 0);
    CHECK_OK(schedlet_cluster_set_drained(cluster, node, true));
    CHECK_OK(schedlet_cluster_node(cluster, node, &status));
    CHECK(status.key == 7 && status.jobs_max == 4 && status.devices == 2 && status.drained);
    CHECK_OK(schedlet_cluster_node_capacity(cluster, node, GPU, &thousandths));
    CHECK_OK(schedlet_cluster_node_labels(cluster, node, &label, 1, &len));
    CHECK_OK(schedlet_cluster_node_taints(cluster, node, &taint, 1, &len));
    CHECK(thousandths == 2000 && SAME(label, east) && SAME(taint, spot));

    char copy[1024];
    schedlet_request_status read;
    schedlet_request_id again;
    CHECK_OK(schedlet_request_bytes(&render, &len));
    CHECK_STATUS(schedlet_cluster_request(cluster, job.request, copy, 60, &read), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(schedlet_cluster_request(cluster, job.request, copy + 1, len, &read));
    CHECK(read.form == SCHEDLET_REQUEST_FORM_PLAIN && memcmp(read.plain.text, "karma", 5) == 0);
    CHECK_OK(schedlet_cluster_add_request(cluster, &read.plain, &again));
    CHECK(SAME(again, job.request));
    CHECK_OK(schedlet_cluster_remove_request(cluster, again));
    CHECK_OK(schedlet_cluster_remove_request(cluster, again));
    CHECK_STATUS(schedlet_cluster_remove_request(cluster, again), SCHEDLET_ERROR_STALE_REQUEST);
}

static void takes_the_fastest_alternative_that_fits(void) {
    start(NULL);
    add_node(1, 4);
    schedlet_alternative ways[] = {{cpus(1), 1}, {cpus(8), 8}, {cpus(4), 3}}, read[3];
    schedlet_job job = {0};
    size_t len;
    CHECK_OK(schedlet_cluster_add_alternatives(cluster, ways, 3, &job.request));
    place(job);
    CHECK(placements[0].alternative == 2 && placements[0].speed == 3);
    CHECK_OK(schedlet_cluster_alternatives(cluster, job.request, read, 3, &len));
    CHECK(len == 3 && SAME(read, ways));
}

static void resizes_a_gang_and_loses_it_with_a_node(void) {
    start(NULL);
    schedlet_node_id first = add_node(1, 4);
    add_node(2, 4), add_node(3, 4);
    schedlet_member two = {cpus(1), 2}, read;
    schedlet_job job = {.key = 9};
    schedlet_request_status gang;
    size_t len;
    CHECK_OK(schedlet_cluster_add_gang(cluster, &(schedlet_gang){.members = &two, .members_len = 1, .one_per_node = 1}, &job.request));
    CHECK_OK(schedlet_cluster_request(cluster, job.request, NULL, 0, &gang));
    CHECK_OK(schedlet_cluster_members(cluster, job.request, &read, 1, &len));
    CHECK(gang.form == SCHEDLET_REQUEST_FORM_GANG && gang.one_per_node && !gang.has_uniform_label && SAME(read, two));
    schedlet_job_id id = place(job);
    CHECK(plan.placements_len == 2 && placements[0].node_key == 1 && placements[1].node_key == 2);
    CHECK_OK(schedlet_cluster_plan_resize(cluster, id, 3, 0, NULL, &rows, &plan));
    CHECK(plan.placements_len == 1 && placements[0].node_key == 3);
    CHECK_OK(schedlet_cluster_commit(cluster, &plan, &id));
    CHECK_OK(schedlet_cluster_plan_resize(cluster, id, 4, 0, NULL, &rows, &plan));
    CHECK(!plan.placed);
    CHECK_OK(schedlet_cluster_remove_node(cluster, first, &rows, &len));
    CHECK(len == 1 && victims[0].key == 9 && victims[0].reason == SCHEDLET_VICTIM_REASON_NODE_LOST);
}

static void believes_the_host(void) {
    start(NULL);
    schedlet_node_id node = add_node(1, 4);
    schedlet_job_id id;
    uint64_t now;
    CHECK_OK(schedlet_cluster_adopt(cluster, &(schedlet_job){.request = cpus(6)}, 50, &(schedlet_seat){.node = node}, 1, &rows, &id));
    CHECK_OK(schedlet_cluster_now(cluster, &now));
    CHECK(free_cpus(node) == -2 && now == 0);
    CHECK_OK(schedlet_cluster_update_node(cluster, node, &(schedlet_node){.amounts = amounts, .amounts_len = 1}));
    CHECK(free_cpus(node) == 10);
}

static int most_cpus(void *calls, const schedlet_score_input *input, int64_t *scores) {
    CHECK(input->job_key == 5 && input->request.amounts[0].min == 1);
    for (size_t node = 0; node < input->nodes_len; node++) scores[node] = -input->free[node * input->resources + CPU];
    return ++*(int *)calls, 0;
}

static uint64_t chosen(const schedlet_plan_options *options) {
    CHECK_OK(schedlet_cluster_plan(cluster, &(schedlet_job){.key = 5, .request = cpus(1)}, 0, options, &rows, &plan));
    return plan.placed ? placements[0].node_key : 0;
}

static void scores(void) {
    int calls = 0;
    schedlet_score score;
    start(NULL);
    schedlet_node_id first = add_node(1, 4);
    add_node(2, 2), add_node(3, 8);
    CHECK_OK(schedlet_cluster_set_simd(cluster, false));
    CHECK(chosen(NULL) == 2);
    CHECK(chosen(&(schedlet_plan_options){.score = most_cpus, .user = &calls}) == 3 && calls == 1);
    CHECK(chosen(&(schedlet_plan_options){.only = &first, .only_len = 1}) == 1);
    CHECK(chosen(&(schedlet_plan_options){.only = &first}) == 0);
    CHECK_OK(schedlet_cluster_set_score(cluster, SCHEDLET_SCORE_FIRST_FIT));
    CHECK_OK(schedlet_cluster_score(cluster, &score));
    CHECK(score == SCHEDLET_SCORE_FIRST_FIT && chosen(NULL) == 1);
}

static const char *node_name(void *user, uint64_t key) { return key == 7 ? user : NULL; }
static const char *resource_name(void *user, uint32_t resource) { return (void)user, resource == CPU ? "cpu" : NULL; }

static void explains(void) {
    start(NULL);
    add_node(7, 4), add_node(8, 2);
    schedlet_job job = {.request = cpus(6)};
    schedlet_explanation why;
    CHECK_OK(schedlet_cluster_explain(cluster, &job, 0, NULL, &rows, &why));
    CHECK(why.refused && why.refusal.reason == SCHEDLET_REFUSAL_REASON_NEVER && why.causes_len == 1);
    CHECK(why.causes[0].condition == SCHEDLET_CONDITION_AMOUNT && why.causes[0].nodes == 2);
    CHECK(why.has_nearest && why.nearest.node_key == 7 && why.nearest.available == 4);

    char text[200], start_of[6];
    size_t len;
    schedlet_names names = {.user = "caf\xe9", .node = node_name, .resource = resource_name};
    CHECK_OK(schedlet_cluster_explain_text(cluster, &job, 0, NULL, &rows, &names, text, sizeof text, NULL));
    CHECK(strstr(text, "2 of 2 nodes") && strstr(text, "caf\xef\xbf\xbd, is 2 short of cpu"));
    CHECK_OK(schedlet_cluster_explain_text(cluster, &job, 0, NULL, &rows, &names, start_of, sizeof start_of, &len));
    CHECK(strcmp(start_of, "never") == 0 && len == strlen(text));

    job.request = cpus(1);
    CHECK_OK(schedlet_cluster_explain(cluster, &job, 0, NULL, &rows, &why));
    CHECK_OK(schedlet_cluster_explain_text(cluster, &job, 0, NULL, &rows, NULL, text, sizeof text, &len));
    CHECK(!why.refused && len == 0 && !*text);
}

static void grows_by_a_copy(void) {
    static char larger[SCHEDLET_CLUSTER_BYTES(2, 8, 4)];
    schedlet_capacity capacity = {.nodes = 1, .jobs = 2, .queues = SCHEDLET_NONE};
    schedlet_node_id extra;
    schedlet_rows_in_use used;
    start(&capacity);
    schedlet_node_id node = add_node(1, 4);
    schedlet_job_id id = place((schedlet_job){.request = cpus(3)});
    CHECK_STATUS(schedlet_cluster_add_node(cluster, &(schedlet_node){0}, &extra), SCHEDLET_ERROR_NODES_FULL);
    CHECK_OK(schedlet_cluster_capacity(cluster, &capacity));
    CHECK(capacity.members == 3 && capacity.resources == 4 && capacity.queues == SCHEDLET_NONE);
    capacity.nodes = 2;
    CHECK_OK(schedlet_cluster_copy(cluster, larger, sizeof larger, &capacity, &cluster));
    memset(memory, 0xAA, memory_len);
    add_node(2, 4);
    CHECK_OK(schedlet_cluster_rows_in_use(cluster, &used));
    CHECK(used.nodes == 2 && used.jobs == 1 && free_cpus(node) == 1);
    CHECK_OK(schedlet_cluster_release(cluster, id));
}

static void grows_by_the_rule(void) {
    schedlet_capacity capacity = {.size = sizeof capacity, .nodes = 1, .jobs = 1};
    schedlet_label label = {.label = 4000000000u, .value = 1};
    schedlet_rows_in_use used;
    schedlet_status status;
    schedlet_node_id id;
    start(&capacity);
    for (int count = 0; count < 100; count++) {
        while ((status = schedlet_cluster_add_node(cluster, &(schedlet_node){.labels = &label, .labels_len = 1}, &id))) {
            CHECK_OK(schedlet_cluster_capacity(cluster, &capacity));
            CHECK_OK(schedlet_capacity_grow(&capacity, status));
            CHECK_OK(schedlet_cluster_bytes(&capacity, &memory_len));
            char *larger = malloc(memory_len);
            CHECK_OK(schedlet_cluster_copy(cluster, larger, memory_len, &capacity, &cluster));
            free(memory), memory = larger;
        }
    }
    CHECK_OK(schedlet_cluster_rows_in_use(cluster, &used));
    CHECK(used.rare_labels == 100 && capacity.nodes == 128 && capacity.labels == 8);
    CHECK(capacity.members == 129 && capacity.cache_bytes != SCHEDLET_NONE);
    CHECK_STATUS(schedlet_capacity_grow(&capacity, SCHEDLET_ERROR_STALE_JOB), SCHEDLET_ERROR_STALE_JOB);
    CHECK_STATUS(schedlet_capacity_grow(&capacity, SCHEDLET_ERROR_PLAN_FULL), SCHEDLET_ERROR_PLAN_FULL);
    /* A struct of the first size has no place for rare labels. */
    CHECK_STATUS(schedlet_capacity_grow(&(schedlet_capacity){.labels = 8}, SCHEDLET_ERROR_UNKNOWN_LABEL),
                 SCHEDLET_CALL_ERROR_BAD_OPTION_SIZE);
}

int main(void) {
    grants_amounts_devices_and_pools();
    reads_nodes_and_requests_back();
    takes_the_fastest_alternative_that_fits();
    resizes_a_gang_and_loses_it_with_a_node();
    believes_the_host();
    scores();
    explains();
    grows_by_a_copy();
    grows_by_the_rule();
}
