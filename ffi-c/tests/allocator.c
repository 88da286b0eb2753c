/* Clusters that grow, through an allocator that refuses at each step in turn. */
#include "fixture.h"

enum { NODES = 40, JOBS = 150, NEVER = -1 };

static size_t live_bytes;
static int allocations, refuse_at = NEVER, refusals;

/* Its blocks are dirty and off their alignment. */
static void *allocate(void *user, size_t bytes) {
    CHECK(user == &live_bytes);
    if (allocations++ == refuse_at) return NULL;
    char *block = malloc(bytes + 1);
    CHECK(block);
    live_bytes += bytes;
    return memset(block + 1, 0xA5, bytes);
}

static void release(void *user, void *block, size_t bytes) {
    *(size_t *)user -= bytes;
    free((char *)block - 1);
}

static const schedlet_allocator allocator = {
    .size = sizeof allocator, .allocate = allocate, .release = release, .user = &live_bytes};

/* A call that was refused memory has changed nothing, so it is simply repeated. */
#define PERSIST(call)                                                                       \
    do {                                                                                    \
        schedlet_status status = (call);                                                    \
        if (status == SCHEDLET_ERROR_OUT_OF_MEMORY) refusals++, status = (call);            \
        CHECK_OK(status);                                                                   \
    } while (0)

/* Each job asks for a core, and for a licence if its key is odd. */
static void describe(void) {
    schedlet_resource licences = {.kind = SCHEDLET_RESOURCE_KIND_POOL, .total = JOBS};
    PERSIST(schedlet_cluster_set_resource(cluster, LICENCE, &licences));
    for (uint64_t key = 0; key < NODES; key++) {
        schedlet_node node = {.key = key, .amounts = (uint64_t[]){4}, .amounts_len = 1};
        schedlet_node_id id;
        PERSIST(schedlet_cluster_add_node(cluster, &node, &id));
    }
    for (uint64_t key = 0; key < JOBS; key++) {
        schedlet_ask asks[] = {{.resource = CPU, .min = 1}, {.resource = LICENCE, .min = 1}};
        schedlet_request request = {.amounts = asks, .amounts_len = 1 + key % 2};
        schedlet_job job = {.key = key};
        schedlet_job_id id;
        PERSIST(schedlet_cluster_add_request(cluster, &request, &job.request));
        PERSIST(schedlet_cluster_submit(cluster, &job, 0, &id));
    }
}

/* Notes each job's node, in the cluster's own rows. */
static void start_all(uint64_t *node_of) {
    schedlet_round round;
    size_t started = 0;
    do {
        PERSIST(schedlet_cluster_round(cluster, 0, NULL, NULL, &round));
        CHECK(round.finished || round.interrupted == SCHEDLET_ERROR_OUT_OF_MEMORY);
        refusals += !round.finished;
        for (size_t i = 0; i < round.placements_len; i++, started++) {
            const schedlet_placement *placement = &round.placements[i];
            CHECK(placement->grant_count == 1 + placement->job_key % 2);
            CHECK(round.grants[placement->first_grant].resource == CPU);
            node_of[placement->job_key] = placement->node_key;
        }
    } while (!round.finished);
    CHECK(started == JOBS);
}

static void a_refusal_at_any_step_loses_nothing(void) {
    uint64_t expected[JOBS], got[JOBS];
    for (refuse_at = NEVER; refuse_at < allocations; refuse_at++) {
        allocations = refusals = 0;
        PERSIST(schedlet_cluster_create(&allocator, NULL, &cluster));
        describe();
        start_all(refuse_at == NEVER ? expected : got);
        CHECK(refuse_at == NEVER ? allocations > 10 : refusals == 1 && SAME(got, expected));
        CHECK_OK(schedlet_cluster_destroy(cluster));
        CHECK(live_bytes == 0);
    }
    refuse_at = NEVER;
}

static void keys_copies_and_lost_nodes(void) {
    uint64_t node_of[JOBS];
    schedlet_cluster *copy;
    schedlet_job_id job;
    schedlet_node_id node;
    schedlet_queue_id queue, found;
    CHECK_OK(schedlet_cluster_create(&allocator, NULL, &cluster));
    describe();
    start_all(node_of);
    CHECK_OK(schedlet_cluster_create_copy(cluster, &allocator, &copy));

    CHECK_OK(schedlet_cluster_job_by_key(cluster, 77, &job));
    CHECK_OK(schedlet_cluster_holdings(copy, job, NULL, &plan));
    CHECK(plan.placements[0].job_key == 77 && plan.placements[0].node_key == node_of[77]);
    CHECK_STATUS(schedlet_cluster_job_by_key(cluster, JOBS, &job), SCHEDLET_ERROR_STALE_JOB);
    CHECK_OK(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.key = 5}, &queue));
    CHECK_OK(schedlet_cluster_queue_by_key(cluster, 5, &found));
    CHECK(SAME(queue, found));
    CHECK_OK(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.key = 5}, &queue));
    CHECK_STATUS(schedlet_cluster_queue_by_key(cluster, 5, &found), SCHEDLET_ERROR_AMBIGUOUS_KEY);

    size_t lost;
    schedlet_plan_buffer own;
    CHECK_OK(schedlet_cluster_node_by_key(cluster, node_of[77], &node));
    CHECK_OK(schedlet_cluster_remove_node(cluster, node, NULL, &lost));
    CHECK_OK(schedlet_cluster_own_rows(cluster, &own));
    CHECK(lost > 0);
    while (lost--) CHECK(node_of[own.victims[lost].key] == node_of[77]);
    CHECK_STATUS(schedlet_cluster_node_by_key(cluster, node_of[77], &node), SCHEDLET_ERROR_STALE_NODE);
    CHECK_OK(schedlet_cluster_node_by_key(copy, node_of[77], &node));

    CHECK_OK(schedlet_cluster_destroy(copy));
    CHECK_OK(schedlet_cluster_destroy(cluster));
    CHECK(live_bytes == 0);
}

static void lent_rows_do_not_grow(void) {
    schedlet_round round;
    CHECK_OK(schedlet_cluster_create(&allocator, NULL, &cluster));
    describe();
    CHECK_OK(schedlet_cluster_round(cluster, 0, NULL, &rows, &round));
    CHECK(round.interrupted == SCHEDLET_ERROR_PLAN_FULL && round.placements == placements);
    CHECK_OK(schedlet_cluster_destroy(cluster));
}

static void misuse(void) {
    schedlet_request_id request;
    schedlet_round round;
    CHECK_STATUS(schedlet_cluster_create(NULL, NULL, &cluster), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_create(&(schedlet_allocator){.allocate = allocate}, NULL, &cluster),
                 SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_OK(schedlet_cluster_destroy(NULL));

    CHECK_OK(schedlet_cluster_create(&allocator, NULL, &cluster));
    size_t before = live_bytes;
    schedlet_request wrong = {.amounts = &(schedlet_ask){.resource = UINT32_MAX, .min = 1}, .amounts_len = 1};
    CHECK_STATUS(schedlet_cluster_add_request(cluster, &wrong, &request), SCHEDLET_ERROR_UNKNOWN_RESOURCE);
    CHECK(live_bytes == before);
    CHECK_OK(schedlet_cluster_destroy(cluster));

    start(NULL);
    CHECK_STATUS(schedlet_cluster_destroy(cluster), SCHEDLET_CALL_ERROR_NOT_GROWING);
    CHECK_STATUS(schedlet_cluster_round(cluster, 0, NULL, NULL, &round), SCHEDLET_CALL_ERROR_NULL_POINTER);
}

static void an_adopted_job_waits_again_though_no_round_was_ever_made(void) {
    schedlet_job job = {.key = 1};
    schedlet_seat seat = {0};
    schedlet_job_id id;
    schedlet_job_status status;
    size_t lost;
    CHECK_OK(schedlet_cluster_create(&allocator, NULL, &cluster));
    CHECK_OK(schedlet_cluster_add_node(cluster, &(schedlet_node){.key = 1}, &seat.node));
    CHECK_OK(schedlet_cluster_add_request(cluster, &(schedlet_request){0}, &job.request));
    CHECK_OK(schedlet_cluster_adopt(cluster, &job, 0, &seat, 1, NULL, &id));
    CHECK_OK(schedlet_cluster_fail_node(cluster, seat.node, NULL, &lost));
    CHECK_OK(schedlet_cluster_job(cluster, id, &status));
    CHECK(lost == 1 && status.state == SCHEDLET_JOB_STATE_WAITING);
    CHECK_OK(schedlet_cluster_destroy(cluster));
}

int main(void) {
    a_refusal_at_any_step_loses_nothing();
    keys_copies_and_lost_nodes();
    an_adopted_job_waits_again_though_no_round_was_ever_made();
    lent_rows_do_not_grow();
    misuse();
}
