/* Every mistake that the library can see returns a status and changes nothing. */
#include "fixture.h"

#define OFF_BY_ONE(pointer) ((void *)((char *)(pointer) + 1))

static schedlet_node_id node;
static schedlet_job job;
static schedlet_job_id id;

static void start_small(void) {
    start(&(schedlet_capacity){.nodes = 2, .jobs = 2});
    node = add_node(1, 4);
    job = (schedlet_job){.request = cpus(3), .preemptible = 1};
}

static void bad_pointers(void) {
    enum { IS_NULL = SCHEDLET_CALL_ERROR_NULL_POINTER, MISALIGNED = SCHEDLET_CALL_ERROR_MISALIGNED };
    start_small();
    CHECK_STATUS(schedlet_cluster_place(NULL, &job, 0, NULL, &rows, &plan, &id), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(cluster, NULL, 0, NULL, &rows, &plan, &id), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, NULL, NULL, &plan, &id), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, NULL, &rows, NULL, &id), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, NULL, &rows, &plan, NULL), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, &(schedlet_plan_options){.only_len = 1}, &rows, &plan, &id), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, NULL, &(schedlet_plan_buffer){.grants_len = 1}, &plan, &id), IS_NULL);
    CHECK_STATUS(schedlet_cluster_place(OFF_BY_ONE(cluster), &job, 0, NULL, &rows, &plan, &id), MISALIGNED);
    CHECK_STATUS(schedlet_cluster_place(cluster, OFF_BY_ONE(&job), 0, NULL, &rows, &plan, &id), MISALIGNED);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, OFF_BY_ONE(&job), &rows, &plan, &id), MISALIGNED);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, NULL, &rows, OFF_BY_ONE(&plan), &id), MISALIGNED);
    CHECK(free_cpus(node) == 4);

    size_t len;
    CHECK_STATUS(schedlet_cluster_add_node(cluster, &(schedlet_node){0}, NULL), IS_NULL);
    CHECK_STATUS(schedlet_cluster_add_node(cluster, &(schedlet_node){.labels_len = 1}, &node), IS_NULL);
    CHECK_STATUS(schedlet_cluster_add_node(cluster, &(schedlet_node){.amounts = &job.key, .amounts_len = SIZE_MAX}, &node), SCHEDLET_CALL_ERROR_BAD_LENGTH);
    CHECK_STATUS(schedlet_cluster_nodes(cluster, NULL, 1, &len), IS_NULL);
    CHECK_OK(schedlet_cluster_nodes(cluster, NULL, 0, &len));
    CHECK(len == 1);
    CHECK_STATUS(schedlet_cluster_init(NULL, 1 << 20, NULL, &cluster), IS_NULL);
    CHECK_STATUS(schedlet_cluster_rules(cluster, NULL), IS_NULL);
}

static void bools_that_were_never_set(void) {
    schedlet_device device = {0};
    schedlet_selector selector = {.value = 1};
    memset(&device.shareable, 2, 1);
    memset(&selector.or_else, 2, 1);
    start_small();
    CHECK_STATUS(schedlet_cluster_add_node(cluster, &(schedlet_node){.devices = &device, .devices_len = 1}, &node), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_cluster_add_request(cluster, &(schedlet_request){.selectors = &selector, .selectors_len = 1}, &job.request), SCHEDLET_CALL_ERROR_BAD_ENUM);
}

static void bad_buffers(void) {
    static uint64_t other[1 << 14];
    schedlet_cluster *made = NULL;
    schedlet_capacity capacity = {.nodes = 2, .jobs = 2};
    start_small();
    CHECK(memory_len < sizeof other);
    CHECK_STATUS(schedlet_cluster_release((schedlet_cluster *)other, id), SCHEDLET_CALL_ERROR_BAD_HANDLE);
    for (size_t len = 0; len < memory_len - 16; len += 1 + len / 4) {
        CHECK_STATUS(schedlet_cluster_init(other, len, &capacity, &made), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
        CHECK_STATUS(schedlet_cluster_copy(cluster, other, len, NULL, &made), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    }
    CHECK_STATUS(schedlet_cluster_copy(cluster, memory + 1, memory_len, NULL, &made), SCHEDLET_CALL_ERROR_OVERLAP);
    CHECK_STATUS(schedlet_cluster_copy(cluster, other, sizeof other, &(schedlet_capacity){.nodes = 1, .jobs = 2}, &made), SCHEDLET_ERROR_BAD_CAPACITY);
    CHECK_STATUS(schedlet_cluster_init(other, sizeof other, &(schedlet_capacity){.nodes = SIZE_MAX - 1}, &made), SCHEDLET_ERROR_BAD_CAPACITY);
    CHECK_STATUS(schedlet_cluster_bytes(&(schedlet_capacity){.devices_per_node = 65}, &memory_len), SCHEDLET_ERROR_BAD_CAPACITY);
    CHECK(!made);

    memcpy(other, cluster, memory_len - 16);
    CHECK_STATUS(schedlet_cluster_set_drained((schedlet_cluster *)other, node, true), SCHEDLET_CALL_ERROR_BAD_HANDLE);
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, NULL, &(schedlet_plan_buffer){0}, &plan, &id), SCHEDLET_ERROR_PLAN_FULL);
    CHECK(free_cpus(node) == 4);
}

static void bad_enums(void) {
    enum { BAD = SCHEDLET_CALL_ERROR_BAD_ENUM };
    schedlet_selector selector = {.test = 9, .value = 1};
    start_small();
    CHECK_STATUS(schedlet_cluster_set_score(cluster, 99), BAD);
    CHECK_STATUS(schedlet_cluster_set_rules(cluster, &(schedlet_rules){.ranking = 99}), BAD);
    CHECK_STATUS(schedlet_cluster_set_rules(cluster, &(schedlet_rules){.test = 99}), BAD);
    CHECK_STATUS(schedlet_cluster_set_round_settings(cluster, &(schedlet_round_settings){.order = 99}), BAD);
    CHECK_STATUS(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = 99}), SCHEDLET_ERROR_WRONG_KIND);
    CHECK_STATUS(schedlet_cluster_add_request(cluster, &(schedlet_request){.selectors = &selector, .selectors_len = 1}, &job.request), SCHEDLET_ERROR_BAD_SELECTOR);
}

static void stale_ids_and_plans(void) {
    size_t lost;
    start_small();
    CHECK_STATUS(schedlet_cluster_plan(cluster, &(schedlet_job){0}, 0, NULL, &rows, &plan), SCHEDLET_ERROR_STALE_REQUEST);
    CHECK_STATUS(schedlet_cluster_plan(cluster, &(schedlet_job){.request = job.request, .queue = {900, 1}}, 0, NULL, &rows, &plan), SCHEDLET_ERROR_STALE_QUEUE);
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
    CHECK_OK(schedlet_cluster_commit(cluster, &plan, &id));
    CHECK_STATUS(schedlet_cluster_commit(cluster, &plan, &id), SCHEDLET_ERROR_STALE_PLAN);
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
    CHECK_STATUS(schedlet_cluster_commit(cluster, &plan, &id), SCHEDLET_CALL_ERROR_NOT_PLACED);

    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK(place(job).slot == id.slot);
    CHECK_STATUS(schedlet_cluster_release(cluster, id), SCHEDLET_ERROR_STALE_JOB);
    CHECK_OK(schedlet_cluster_remove_node(cluster, node, &rows, &lost));
    CHECK(add_node(2, 4).slot == node.slot);
    CHECK_STATUS(schedlet_cluster_plan_on(cluster, node, &job, 0, &rows, &plan), SCHEDLET_ERROR_STALE_NODE);
}

/* A plan is the caller's memory: whichever bit of it is spoilt, a commit is whole or refused. */
static void spoilt_plans(void) {
    unsigned char *const parts[] = {(void *)placements, (void *)grants, (void *)victims, (void *)&plan.job};
    const size_t lens[] = {sizeof *placements, sizeof *grants, sizeof *victims, sizeof plan.job + sizeof plan.resizes};
    for (size_t part = 0; part < LEN(parts); part++) {
        for (size_t bit = 0; bit < 8 * lens[part]; bit++) {
            start_small();
            schedlet_job_id running = place(job);
            job.priority = 1;
            CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
            parts[part][bit / 8] ^= 1 << bit % 8;
            schedlet_status status = schedlet_cluster_commit(cluster, &plan, &running);
            CHECK(status != SCHEDLET_ERROR_INTERNAL && free_cpus(node) >= 0);
            CHECK_OK(schedlet_cluster_release(cluster, running));
            CHECK(free_cpus(node) == 4);
        }
    }
}

static int calls_back(int *calls) {
    int64_t amount;
    CHECK_STATUS(schedlet_cluster_release(cluster, id), SCHEDLET_CALL_ERROR_BUSY);
    CHECK_STATUS(schedlet_cluster_node_free(cluster, node, CPU, &amount), SCHEDLET_CALL_ERROR_BUSY);
    return ++*calls;
}

static int failing_score(void *calls, const schedlet_score_input *input, int64_t *scores) {
    return (void)input, (void)scores, calls_back(calls);
}

static int failing_judge(void *calls, schedlet_job_id victim, const schedlet_job *spec, schedlet_verdict *verdict) {
    return (void)victim, (void)spec, (void)verdict, calls_back(calls);
}

static const char *nosy_name(void *calls, uint32_t resource) { return (void)resource, calls_back(calls), "cpu"; }

static void callbacks_that_call_back_and_fail(void) {
    int calls = 0;
    char text[1];
    schedlet_round round;
    start_small();
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, &(schedlet_plan_options){.score = failing_score, .user = &calls}, &rows, &plan, &id), SCHEDLET_ERROR_CALLBACK_FAILED);
    CHECK(calls == 1 && free_cpus(node) == 4);
    id = place(job);
    CHECK_OK(schedlet_cluster_explain_text(cluster, &job, 0, NULL, &rows, &(schedlet_names){.resource = nosy_name, .user = &calls}, text, 1, NULL));
    CHECK(calls > 1);

    schedlet_job_id urgent;
    job.priority = 1;
    CHECK_STATUS(schedlet_cluster_place(cluster, &job, 0, &(schedlet_plan_options){.judge = failing_judge, .user = &calls}, &rows, &plan, &urgent), SCHEDLET_ERROR_CALLBACK_FAILED);
    CHECK_OK(schedlet_cluster_submit(cluster, &job, 0, &urgent));
    CHECK_STATUS(schedlet_cluster_round(cluster, 0, &(schedlet_round_options){.judge = failing_judge, .user = &calls}, &rows, &round), SCHEDLET_ERROR_CALLBACK_FAILED);
    CHECK_OK(schedlet_cluster_release(cluster, id));
}

static void structs_of_other_releases(void) {
    struct { schedlet_rules known; uint64_t added; } newer = {{.size = sizeof newer, .run_min_ticks = 5}, 0};
    start_small();
    CHECK_OK(schedlet_cluster_set_rules(cluster, &newer.known));
    newer.added = 1;
    CHECK_STATUS(schedlet_cluster_set_rules(cluster, &newer.known), SCHEDLET_CALL_ERROR_UNKNOWN_OPTION);
    CHECK_OK(schedlet_cluster_rules(cluster, &newer.known));
    CHECK(newer.known.size == sizeof newer && newer.known.run_min_ticks == 5 && newer.added == 0);

    /* On the heap, so that AddressSanitizer sees any access past its end. */
    struct older { uint32_t size, ranking, test, percent; } *older = calloc(1, sizeof *older);
    *older = (struct older){.size = sizeof *older, .percent = 20};
    CHECK_OK(schedlet_cluster_set_rules(cluster, (void *)older));
    CHECK_OK(schedlet_cluster_rules(cluster, &newer.known));
    CHECK(newer.known.improvement_min_percent == 20 && newer.known.run_min_ticks == 0);
    CHECK_OK(schedlet_rules_armada((void *)older));
    CHECK(older->size == sizeof *older && older->ranking == SCHEDLET_RANKING_LEAST_IMPACT);
    free(older);

    CHECK_STATUS(schedlet_cluster_set_rules(cluster, &(schedlet_rules){.size = 3}), SCHEDLET_CALL_ERROR_BAD_OPTION_SIZE);
    CHECK_STATUS(schedlet_cluster_rules(cluster, &(schedlet_rules){.size = 1 << 20}), SCHEDLET_CALL_ERROR_BAD_OPTION_SIZE);
}

int main(void) {
    bad_pointers();
    bools_that_were_never_set();
    bad_buffers();
    bad_enums();
    stale_ids_and_plans();
    spoilt_plans();
    callbacks_that_call_back_and_fail();
    structs_of_other_releases();
}
