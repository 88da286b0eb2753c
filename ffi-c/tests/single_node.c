/* A node that admits its own jobs. */
#include "check.h"

enum { CPU, GPU, DISK };

static void admits_and_evicts(void) {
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

#define ASKING(which, amount) {.amounts = &(schedlet_ask){.resource = which, .min = amount}, .amounts_len = 1}

/* Four cores, a shared GPU, and three of a second amount. It runs four jobs, with rows for six. */
static schedlet_single_node *boot(void) {
    static char buffer[SCHEDLET_SINGLE_NODE_BYTES(6, 3, 1, 1)];
    const schedlet_resource resources[] = {[GPU] = {.kind = SCHEDLET_RESOURCE_KIND_DEVICE}};
    const schedlet_device gpu = {.key = 5, .resource = GPU, .shareable = 1};
    const schedlet_node spec = {.amounts = (uint64_t[]){4, 0, 3}, .amounts_len = 3, .devices = &gpu, .devices_len = 1, .jobs_max = 4};
    schedlet_single_node *node;
    CHECK_OK(schedlet_single_node_init(buffer, sizeof buffer, (schedlet_single_node_capacity){6, 3, 1, 1}, resources, 2, &spec, &node));
    return node;
}

static void plans_the_alternative_with_the_fewest_victims(void) {
    schedlet_single_node *node = boot();
    const schedlet_request ways[] = {ASKING(DISK, 3), ASKING(CPU, 4)}, small = ASKING(DISK, 1);
    schedlet_admission admission;
    for (int key = 0; key < 4; key++) {
        const schedlet_lone_job job = {.key = key, .preemptible = 1, .alternatives = key ? &small : &ways[1], .alternatives_len = 1};
        CHECK_OK(schedlet_single_node_admit(node, &job, key, &admission));
    }
    const schedlet_lone_job urgent = {.key = 9, .priority = 1, .alternatives = ways, .alternatives_len = 2};
    for (int time = 0; time < 2; time++) {
        CHECK_OK(schedlet_single_node_plan(node, &urgent, &admission));
        CHECK(admission.placed && admission.alternative == 1 && admission.victims_len == 1 && admission.victims[0].key == 0);
    }
    CHECK_OK(schedlet_single_node_admit(node, &urgent, 5, &admission));
    CHECK(admission.alternative == 1 && admission.victims_len == 1 && admission.victims[0].cost == SCHEDLET_ONE);
}

static void adopts_explains_and_waits(void) {
    schedlet_single_node *node = boot();
    schedlet_grant held[] = {{.resource = CPU, .amount = 3}, {.resource = GPU, .device = 1, .key = 6, .amount = 400}};
    const schedlet_adopted_job survivor = {.key = 1, .preemptible = 1, .grants = held, .grants_len = 2};
    schedlet_job_id old;
    CHECK_STATUS(schedlet_single_node_adopt(node, &survivor, &old), SCHEDLET_ERROR_BAD_SEAT);
    held[1].key = 5;
    CHECK_OK(schedlet_single_node_adopt(node, &survivor, &old));
    uint64_t left;
    CHECK_OK(schedlet_single_node_free(node, GPU, &left));
    CHECK(left == 600);

    const schedlet_request two_cores = ASKING(CPU, 2);
    schedlet_lone_job job = {.key = 2, .alternatives = &two_cores, .alternatives_len = 1};
    schedlet_lone_explanation why;
    CHECK_OK(schedlet_single_node_explain(node, &job, &why));
    CHECK(why.refused && why.refusal.reason == SCHEDLET_REFUSAL_REASON_NOT_NOW && why.condition == SCHEDLET_CONDITION_AMOUNT);
    CHECK(why.resource == CPU && why.needed == 2 && why.free == 1 && why.after_evictions == 1 && why.total == 4);
    job.priority = 1;
    CHECK_OK(schedlet_single_node_explain(node, &job, &why));
    CHECK(!why.refused);

    schedlet_admission claim;
    schedlet_running_job ready;
    schedlet_flag found;
    CHECK_OK(schedlet_single_node_claim(node, &job, 1, &claim));
    CHECK(claim.placed && claim.victims_len == 1 && claim.victims[0].index == old.slot);
    CHECK_OK(schedlet_single_node_next_ready(node, &ready, &found));
    CHECK(!found);
    CHECK_OK(schedlet_single_node_release(node, old));
    CHECK_OK(schedlet_single_node_next_ready(node, &ready, &found));
    CHECK(found && ready.key == 2 && ready.id.generation == claim.job.generation && claim.grants[0].amount == 2);
}

static void grants_cores_by_number(void) {
    static char buffer[SCHEDLET_SINGLE_NODE_ZONED_BYTES(4, 1, 0, 0, 2, 4)];
    const schedlet_single_node_capacity capacity = {.jobs = 4, .resources = 1};
    const schedlet_zone zones[] = {{.cores = {0x5}}, {.cores = {0xA}}};
    const schedlet_node spec = {.amounts = (uint64_t[]){4}, .amounts_len = 1, .zones = zones, .zones_len = 2};
    schedlet_single_node *node;
    CHECK_STATUS(schedlet_single_node_init(buffer, sizeof buffer, capacity, NULL, 0, &spec, &node), SCHEDLET_ERROR_NOT_ZONED);
    size_t len = schedlet_single_node_zoned_bytes(capacity, 2, 4);
    CHECK_OK(schedlet_single_node_init_zoned(buffer + 1, len, capacity, NULL, 0, &spec, &node));

    /* A job with cores 0 and 2 is saved, and comes back after a reboot. */
    schedlet_ask ask = {.resource = CPU, .min = 2};
    const schedlet_request request = {.amounts = &ask, .amounts_len = 1, .align = SCHEDLET_ALIGN_SINGLE};
    schedlet_lone_job job = {.key = 2, .alternatives = &request, .alternatives_len = 1};
    schedlet_admission admission;
    schedlet_job_id old;
    CHECK_OK(schedlet_single_node_admit(node, &job, 0, &admission));
    CHECK(admission.placed && admission.grants_len == 2);
    const schedlet_grant saved[] = {admission.grants[0], admission.grants[1]};
    CHECK_OK(schedlet_single_node_init_zoned(buffer, sizeof buffer, capacity, NULL, 0, &spec, &node));
    CHECK_OK(schedlet_single_node_adopt(node, &(schedlet_adopted_job){.key = 1, .preemptible = 1, .grants = saved, .grants_len = 2}, &old));

    uint32_t cores[2];
    ask.min = 1;
    CHECK_OK(schedlet_single_node_admit(node, &job, 0, &admission));
    CHECK_OK(schedlet_granted_cores(admission.grants, admission.grants_len, cores, 2, &len));
    CHECK(len == 1 && cores[0] == 1);

    schedlet_lone_explanation why;
    ask.min = 3, job.priority = 1;
    CHECK_OK(schedlet_single_node_explain(node, &job, &why));
    CHECK(why.refusal.reason == SCHEDLET_REFUSAL_REASON_NEVER && why.condition == SCHEDLET_CONDITION_ALIGNMENT);
    CHECK(why.needed == 1 && why.total == 0);

    schedlet_running_job ready;
    schedlet_flag found;
    ask.min = 2;
    CHECK_OK(schedlet_single_node_claim(node, &job, 1, &admission));
    CHECK_OK(schedlet_granted_cores(admission.grants, admission.grants_len, cores, 2, &len));
    CHECK(admission.victims_len == 1 && admission.victims[0].key == 1 && len == 2 && cores[0] == 0 && cores[1] == 2);
    CHECK_OK(schedlet_single_node_next_ready(node, &ready, &found));
    CHECK(!found);
    CHECK_OK(schedlet_single_node_release(node, old));
    CHECK_OK(schedlet_single_node_next_ready(node, &ready, &found));
    CHECK(found && ready.id.slot == admission.job.slot);
}

int main(void) {
    admits_and_evicts();
    plans_the_alternative_with_the_fewest_victims();
    adopts_explains_and_waits();
    grants_cores_by_number();
}
