/* The rules by which structs gain fields under one soname. */
#include "fixture.h"

#define UNKNOWN(call) CHECK_STATUS(call, SCHEDLET_CALL_ERROR_UNKNOWN_OPTION)

/* Sets each word of some spare room in turn, as a newer header's field would. */
#define REFUSES_EACH(room, call) \
    for (size_t word = 0; word < LEN(room); word++) (room)[word] = 1, UNKNOWN(call), (room)[word] = 0

#define IS_BLANK(room) \
    for (size_t word = 0; word < LEN(room); word++) CHECK((room)[word] == 0)

/* So many bytes, and so many pointers or lengths. */
#define HAS_SIZE(type, bytes, pointers) CHECK(sizeof(schedlet_##type) == (bytes) + (pointers) * sizeof(void *))

/* To change one of these, raise SCHEDLET_ABI_VERSION. */
static void sizes_stay(void) {
    CHECK(SCHEDLET_ABI_VERSION == 1);
    HAS_SIZE(job, 160, 0);
    HAS_SIZE(node, 72, 20);
    HAS_SIZE(request, 32, 14);
    HAS_SIZE(gang, 80, 8);
    HAS_SIZE(queue, 120, 16);
    HAS_SIZE(seat, 48, 6);
    HAS_SIZE(arrival, 224, 0);
    HAS_SIZE(trace, 32, 16);
    HAS_SIZE(lone_job, 32, 2);
    HAS_SIZE(adopted_job, 40, 4);
    HAS_SIZE(lone_explanation, 80, 0);
    HAS_SIZE(placement, 96, 0);
    HAS_SIZE(victim, 160, 0);
    HAS_SIZE(job_status, 256, 0);
    HAS_SIZE(node_status, 64, 0);
    HAS_SIZE(request_status, 112, 20);
    HAS_SIZE(rows_in_use, 128, 0);
    HAS_SIZE(round, 56, 14);
    HAS_SIZE(summary, 192, 0);
    HAS_SIZE(history, 96, 0);
    HAS_SIZE(window, 64, 8);
    HAS_SIZE(window_status, 64, 8);
    HAS_SIZE(booking, 48, 8);
    HAS_SIZE(limit, 64, 0);
    HAS_SIZE(limit_status, 96, 0);
    HAS_SIZE(tree_standing, 48, 0);
    HAS_SIZE(priority, 24, 0);
    HAS_SIZE(slurm_job_facts, 128, 0);
    HAS_SIZE(slurm_priority_terms, 64, 0);
    HAS_SIZE(zone, 184, 0);
    HAS_SIZE(zone_part, 16, 0);
    HAS_SIZE(topology, 32, 0);
    HAS_SIZE(domain_room, 24, 0);
    /* The padding in these depends on the processor. */
    if (sizeof(void *) == 8) {
        HAS_SIZE(plan, 224, 10);
        HAS_SIZE(wait, 144, 5);
        HAS_SIZE(admission, 40, 7);
    }
}

static void versions_agree(void) {
    char text[40];
    sprintf(text, "%d.%d.%d", SCHEDLET_LIBRARY_VERSION_MAJOR, SCHEDLET_LIBRARY_VERSION_MINOR, SCHEDLET_LIBRARY_VERSION_PATCH);
    CHECK(strncmp(text, schedlet_library_version(), strlen(text)) == 0);
    CHECK(schedlet_library_version_number() == SCHEDLET_LIBRARY_VERSION_NUMBER);
#if SCHEDLET_LIBRARY_VERSION_NUMBER < 1000
#error "the preprocessor must be able to compare the number"
#endif
}

static void unknown_descriptions_are_refused(void) {
    start(NULL);
    schedlet_node node = {0};
    schedlet_node_id node_id;
    REFUSES_EACH(node.spare, schedlet_cluster_add_node(cluster, &node, &node_id));
    REFUSES_EACH(node.spare_lists, schedlet_cluster_add_node(cluster, &node, &node_id));
    schedlet_queue queue = {0};
    schedlet_queue_id queue_id;
    REFUSES_EACH(queue.spare, schedlet_cluster_add_queue(cluster, &queue, &queue_id));
    REFUSES_EACH(queue.spare_lists, schedlet_cluster_add_queue(cluster, &queue, &queue_id));
    schedlet_request request = {0};
    schedlet_request_id request_id;
    REFUSES_EACH(request.spare, schedlet_cluster_add_request(cluster, &request, &request_id));
    REFUSES_EACH(request.spare_lists, schedlet_cluster_add_request(cluster, &request, &request_id));
    schedlet_gang gang = {.members = &(schedlet_member){cpus(1), 2}, .members_len = 1};
    REFUSES_EACH(gang.spare, schedlet_cluster_add_gang(cluster, &gang, &request_id));
    REFUSES_EACH(gang.spare_lists, schedlet_cluster_add_gang(cluster, &gang, &request_id));
    schedlet_window window = {.end = 1};
    schedlet_window_id window_id;
    REFUSES_EACH(window.spare, schedlet_cluster_add_window(cluster, &window, &rows, &window_id));
    REFUSES_EACH(window.spare_lists, schedlet_cluster_add_window(cluster, &window, &rows, &window_id));
    schedlet_limit limit = {0};
    REFUSES_EACH(limit.spare, schedlet_cluster_add_limit(cluster, &limit, &(schedlet_limit_id){0}));
    schedlet_rows_in_use used;
    CHECK_OK(schedlet_cluster_rows_in_use(cluster, &used));
    CHECK(used.nodes == 0 && used.queues == 0 && used.requests == 1);
}

static void unknown_jobs_are_refused(void) {
    start(NULL);
    schedlet_seat seats[] = {{.node = add_node(1, 4)}, {.node = add_node(2, 4)}};
    schedlet_job job = {0};
    schedlet_job_id id;
    char why[8];
    CHECK_OK(schedlet_cluster_add_gang(cluster, &(schedlet_gang){.members = &(schedlet_member){cpus(3), 2}, .members_len = 1}, &job.request));
    REFUSES_EACH(job.spare, schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
    REFUSES_EACH(job.spare, schedlet_cluster_plan_on(cluster, seats[0].node, &job, 0, &rows, &plan));
    REFUSES_EACH(job.spare, schedlet_cluster_place(cluster, &job, 0, NULL, &rows, &plan, &id));
    REFUSES_EACH(job.spare, schedlet_cluster_submit(cluster, &job, 0, &id));
    REFUSES_EACH(job.spare, schedlet_cluster_explain_text(cluster, &job, 0, NULL, &rows, NULL, why, sizeof why, NULL));
    REFUSES_EACH(job.spare, schedlet_cluster_adopt(cluster, &job, 0, seats, 2, &rows, &id));
    REFUSES_EACH(seats[1].spare, schedlet_cluster_adopt(cluster, &job, 0, seats, 2, &rows, &id));
    REFUSES_EACH(seats[1].spare_lists, schedlet_cluster_adopt(cluster, &job, 0, seats, 2, &rows, &id));
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
    REFUSES_EACH(plan.job.spare, schedlet_cluster_commit(cluster, &plan, &id));
    REFUSES_EACH(plan.spare, schedlet_cluster_commit(cluster, &plan, &id));
    CHECK(free_cpus(seats[0].node) == 4 && free_cpus(seats[1].node) == 4);
    CHECK_OK(schedlet_cluster_adopt(cluster, &job, 0, seats, 2, &rows, &id));
    CHECK(free_cpus(seats[0].node) == 1 && free_cpus(seats[1].node) == 1);
}

static int see_job(void *seen, schedlet_job_id id, const schedlet_job *job, schedlet_verdict *verdict) {
    (void)id, (void)verdict;
    *(schedlet_job *)seen = *job;
    return 0;
}

static void a_job_comes_back_whole_and_unknown_results_are_zero(void) {
    start(NULL);
    add_node(1, 4);
    schedlet_job job = {42, cpus(4), {0}, -3, true, 100, 5, 0}, seen;
    CHECK(job.priority == -3 && job.time_limit == 100 && job.rank == 5 && job.access == 0);
    job.access = 7;
    memset(&plan, 0xff, sizeof plan), memset(placements, 0xff, sizeof placements), memset(victims, 0xff, sizeof victims);
    schedlet_job_id id = place(job);
    CHECK(SAME(plan.job, job));
    IS_BLANK(plan.spare);
    IS_BLANK(plan.spare_lists);
    IS_BLANK(placements[0].spare);

    schedlet_job_status status;
    memset(&status, 0xff, sizeof status);
    CHECK_OK(schedlet_cluster_job(cluster, id, &status));
    CHECK(SAME(status.spec, job));
    IS_BLANK(status.spare);

    schedlet_job other = {.request = job.request};
    CHECK_OK(schedlet_cluster_plan(cluster, &other, 0, &(schedlet_plan_options){.judge = see_job, .user = &seen}, &rows, &plan));
    CHECK(plan.victims_len == 1 && SAME(seen, job));
    IS_BLANK(victims[0].spare);

    schedlet_wait wait;
    memset(&wait, 0xff, sizeof wait);
    CHECK_OK(schedlet_cluster_submit(cluster, &other, 0, &id));
    CHECK_OK(schedlet_cluster_why_waiting(cluster, id, &rows, &wait));
    IS_BLANK(wait.spare);
}

static void a_trace_is_checked_and_fits_the_bytes_asked_for(size_t len) {
    static schedlet_arrival arrivals[200];
    static schedlet_history histories[LEN(arrivals)];
    start(NULL);
    add_node(1, 1);
    for (size_t i = 0; i < len; i++) arrivals[i] = (schedlet_arrival){.job.request = cpus(1), .run_time = 2, .user = i};
    schedlet_trace trace = {.arrivals = arrivals, .arrivals_len = len};
    schedlet_replay *replay;
    size_t bytes;
    CHECK_OK(schedlet_replay_bytes(cluster, &trace, &bytes));
    char *buffer = malloc(bytes + 1);
#define INIT schedlet_replay_init(buffer + 1, bytes, cluster, &trace, NULL, histories, len, &replay)
    REFUSES_EACH(trace.spare, INIT);
    REFUSES_EACH(trace.spare_lists, INIT);
    REFUSES_EACH(arrivals[len - 1].spare, INIT);
    REFUSES_EACH(arrivals[len - 1].job.spare, INIT);
    CHECK_OK(INIT);

    bool ended;
    schedlet_summary summary;
    memset(&summary, 0xff, sizeof summary);
    CHECK_OK(schedlet_replay_run(replay, cluster, NULL, &rows, &ended));
    CHECK_OK(schedlet_replay_summary(replay, &summary));
    CHECK(ended && summary.finished == len && summary.span == 2 * len);
    IS_BLANK(summary.spare);
    free(buffer);
}

int main(void) {
    sizes_stay();
    versions_agree();
    unknown_descriptions_are_refused();
    unknown_jobs_are_refused();
    a_job_comes_back_whole_and_unknown_results_are_zero();
    for (size_t len = 1; len <= 200; len++) a_trace_is_checked_and_fits_the_bytes_asked_for(len);
}
