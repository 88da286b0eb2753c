/* A node that admits its own jobs. */
#include "check.h"

enum { CPU, GPU };

int main(void) {
    const schedlet_single_node_capacity capacity = {.jobs = 4, .resources = 2, .devices = 1, .attributes = 1};
    const schedlet_resource resources[] = {[GPU] = {.kind = SCHEDLET_RESOURCE_KIND_DEVICE}};
    const schedlet_device gpu = {.tags = 77, .resource = GPU};
    const schedlet_node spec = {.amounts = (uint64_t[]){4}, .amounts_len = 1, .devices = &gpu, .devices_len = 1};
    size_t len = schedlet_single_node_bytes(capacity);
    char *buffer = malloc(len + 1);
    schedlet_single_node *node;
    CHECK_STATUS(schedlet_single_node_init(buffer, len / 2, capacity, resources, 2, &spec, &node), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(schedlet_single_node_init(buffer + 1, len, capacity, resources, 2, &spec, &node));

    const schedlet_request ways[SCHEDLET_LONE_ALTERNATIVES_MAX + 1] = {
        {.needs = &(schedlet_need){.resource = GPU, .min = 1}, .needs_len = 1},
        {.amounts = &(schedlet_ask){.resource = CPU, .min = 3}, .amounts_len = 1}};
    schedlet_lone_job job = {.key = 1, .preemptible = 1, .alternatives = ways, .alternatives_len = 2};
    schedlet_admission first, admission;
    CHECK_OK(schedlet_single_node_admit(node, &job, 0, &first));
    CHECK(first.placed && first.alternative == 0 && first.grants_len == 1 && first.grants[0].tags == 77);
    job.key = 2, job.preemptible = 0;
    CHECK_OK(schedlet_single_node_admit(node, &job, 1, &admission));
    CHECK(admission.placed && admission.alternative == 1);
    CHECK_OK(schedlet_single_node_admit(node, &job, 2, &admission));
    CHECK(!admission.placed && admission.refusal.reason == SCHEDLET_REFUSAL_REASON_NOT_NOW);
    job.key = 3, job.priority = 1;
    CHECK_OK(schedlet_single_node_admit(node, &job, 3, &admission));
    CHECK(admission.placed && admission.victims_len == 1 && admission.victims[0].key == 1);
    CHECK_STATUS(schedlet_single_node_release(node, first.job), SCHEDLET_ERROR_STALE_JOB);
    CHECK_OK(schedlet_single_node_release(node, admission.job));

    job.alternatives_len = SCHEDLET_LONE_ALTERNATIVES_MAX + 1;
    CHECK_STATUS(schedlet_single_node_admit(node, &job, 4, &admission), SCHEDLET_ERROR_BAD_SIZE);
    schedlet_running_job running;
    uint64_t idle;
    CHECK_OK(schedlet_single_node_jobs(node, &running, 1, &len));
    CHECK_OK(schedlet_single_node_free(node, CPU, &idle));
    CHECK(len == 1 && running.key == 2 && idle == 1);
    free(buffer);
}
