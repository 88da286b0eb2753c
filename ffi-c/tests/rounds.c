/* Rounds, and the replay that drives them. */
#include "host.h"

static void backfills(void) {
    start(NULL);
    add_node(1, 4);
    submit((schedlet_job){.key = 1, .request = cpus(3), .time_limit = 100}, 0);
    schedlet_job_id wide = submit((schedlet_job){.key = 2, .request = cpus(4), .time_limit = 10}, 0);
    schedlet_job_id slow = submit((schedlet_job){.key = 3, .request = cpus(1), .time_limit = 500}, 0);
    CHECK(starts(0) == 1 && placements[0].job_key == 1);
    CHECK(why(wide).reason == SCHEDLET_WAIT_REASON_FIRST_IN_LINE && why(wide).expected_start == 100);
    CHECK(why(slow).reason == SCHEDLET_WAIT_REASON_RESERVATION && strstr(why(slow).message, "delay"));
    CHECK_OK(schedlet_cluster_reorder(cluster, slow, 1, 0));
    CHECK(starts(1) == 1 && placements[0].job_key == 3);
}

static void waits_for_a_victim_to_exit(void) {
    start(NULL);
    add_node(1, 4);
    schedlet_job_id low = submit((schedlet_job){.key = 1, .request = cpus(4), .preemptible = 1}, 0);
    CHECK(starts(0) == 1 && decided.next_call == SCHEDLET_NO_TIME);
    schedlet_job_id high = submit((schedlet_job){.key = 2, .request = cpus(4), .priority = 1}, 5);
    CHECK(starts(5) == 0 && decided.victims_len == 1 && SAME(victims[0].job, low));
    CHECK(why(high).reason == SCHEDLET_WAIT_REASON_VICTIMS_EXITING && why(high).expected_start == SCHEDLET_NO_TIME);
    CHECK_OK(schedlet_cluster_confirm_exit(cluster, low));
    CHECK(starts(6) == 1 && SAME(placements[0].job, high));
}

static void starts_in_room_that_falls_free_before_its_victim_exits(void) {
    start(NULL);
    add_node(1, 6), add_node(2, 6);
    submit((schedlet_job){.key = 1, .request = cpus(6), .preemptible = 1}, 0);
    schedlet_job_id fixed = submit((schedlet_job){.key = 2, .request = cpus(5)}, 0);
    CHECK(starts(0) == 2);
    submit((schedlet_job){.key = 3, .request = cpus(4), .priority = 2}, 10);
    CHECK(starts(10) == 0 && decided.victims_len == 1);
    CHECK_OK(schedlet_cluster_release(cluster, fixed));
    submit((schedlet_job){.key = 4, .request = cpus(5)}, 20);
    CHECK(starts(20) == 1 && placements[0].job_key == 3);
}

static void avoids_a_node_that_failed(void) {
    schedlet_round_settings settings = {0};
    start(NULL);
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &settings));
    CHECK_OK(schedlet_cluster_round_settings(cluster, &settings));
    CHECK(settings.avoid_ticks == 60 && !settings.no_backfill && !settings.no_preempt);
    schedlet_node_id node = add_node(1, 4);
    schedlet_job_id id = submit((schedlet_job){.request = cpus(1)}, 0);
    CHECK(starts(0) == 1);
    CHECK_OK(schedlet_cluster_fail_start(cluster, id, node, 0));
    CHECK(starts(0) == 0 && decided.next_call == 60 && starts(60) == 1);
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &(schedlet_round_settings){.no_avoid = 1}));
    CHECK_OK(schedlet_cluster_fail_start(cluster, id, node, 60));
    CHECK(starts(60) == 1);
}

static void waits_again_when_its_node_fails(void) {
    size_t lost;
    start(NULL);
    schedlet_node_id node = add_node(1, 4);
    submit((schedlet_job){.request = cpus(1)}, 0);
    CHECK(starts(0) == 1);
    CHECK_OK(schedlet_cluster_fail_node(cluster, node, &rows, &lost));
    CHECK(lost == 1 && victims[0].requeued && starts(1) == 0);
    CHECK_OK(schedlet_cluster_set_drained(cluster, node, false));
    CHECK(starts(2) == 1);
}

static void stops_at_a_budget_or_a_full_buffer(void) {
    schedlet_plan_buffer one = rows;
    one.placements_len = 1;
    start(NULL);
    add_node(1, 4);
    for (int job = 0; job < 3; job++) submit((schedlet_job){.request = cpus(1)}, 0);
    CHECK_OK(schedlet_cluster_round(cluster, 0, &(schedlet_round_options){.budget = 1}, &rows, &decided));
    CHECK(!decided.finished && decided.considered == 1 && decided.placements_len == 1);
    CHECK_OK(schedlet_cluster_round(cluster, 0, NULL, &one, &decided));
    CHECK(!decided.finished && decided.interrupted == SCHEDLET_ERROR_PLAN_FULL && starts(0) == 1);
}

static schedlet_replay *replay;

typedef struct {
    schedlet_node_id node;
    uint64_t started, stints, cpu_ticks;
} watch;

static void count_starts(void *user, uint64_t now, const schedlet_round *round) {
    CHECK_STATUS(schedlet_cluster_now(cluster, &now), SCHEDLET_CALL_ERROR_BUSY);
    CHECK_STATUS(schedlet_replay_now(replay, &now), SCHEDLET_CALL_ERROR_BUSY);
    ((watch *)user)->started += round->placements_len;
}

static void count_stints(void *user, const schedlet_stint *stint) {
    ((watch *)user)->stints += stint->ended_by == SCHEDLET_STINT_END_FINISHED;
}

static void add_up_use(void *user, uint64_t now, uint64_t until, schedlet_cluster *settled) {
    watch *seen = user;
    int64_t idle;
    schedlet_standing standing;
    CHECK_OK(schedlet_cluster_node_free(settled, seen->node, CPU, &idle));
    CHECK_OK(schedlet_cluster_standing(settled, (schedlet_queue_id){0}, &standing));
    CHECK(standing.cost == (4 - idle) * SCHEDLET_ONE / 4);
    seen->cpu_ticks += (4 - idle) * (until - now);
}

static uint64_t total_wait(uint32_t policy) {
    static char buffer[SCHEDLET_REPLAY_BYTES(3, 16, 4)];
    start(NULL);
    watch seen = {.node = add_node(1, 4)};
    schedlet_arrival arrivals[] = {
        {.job = {.request = cpus(3), .time_limit = 100}, .run_time = 100},
        {.job = {.request = cpus(4), .time_limit = 10}, .run_time = 10},
        {.job = {.request = cpus(1), .time_limit = 20}, .run_time = 20}};
    schedlet_trace trace = {.arrivals = arrivals, .arrivals_len = 3};
    schedlet_replay_settings settings = {.policy = policy}, unknown = {.policy = 9};
    schedlet_history histories[3];
    CHECK_STATUS(schedlet_replay_init(buffer, sizeof buffer, cluster, &trace, &unknown, histories, 3, &replay), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_replay_init(buffer, sizeof buffer, cluster, &trace, NULL, histories, 2, &replay), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(schedlet_replay_init(buffer, sizeof buffer, cluster, &trace, &settings, histories, 3, &replay));

    int calls = 0;
    schedlet_replay_options options = {.budget = 1, .round = count_starts, .stint = count_stints, .settled = add_up_use, .user = &seen};
    schedlet_replay_options early = options;
    bool ended;
    early.budget = 0, early.until = 99;
    CHECK_OK(schedlet_replay_run(replay, cluster, &early, &rows, &ended));
    CHECK(ended && histories[0].starts == 1 && histories[1].starts == 0);
    for (ended = false; !ended; calls++) CHECK_OK(schedlet_replay_run(replay, cluster, &options, &rows, &ended));
    CHECK(calls > 2 && seen.started == 3 && seen.stints == 3 && seen.cpu_ticks == 360);
    CHECK(histories[1].start == 100 && histories[1].outcome == SCHEDLET_OUTCOME_FINISHED);

    schedlet_summary summary;
    double used, share;
    CHECK_OK(schedlet_replay_summary(replay, &summary));
    CHECK_OK(schedlet_replay_utilisation(replay, cluster, CPU, NULL, &used));
    CHECK_OK(schedlet_replay_share(replay, cluster, (schedlet_queue_id){0}, &share));
    CHECK(summary.finished == 3 && used == 360.0 / (4 * summary.span) && share == used);
    return summary.total_wait;
}

static void counts_lost_work_apart(void) {
    static char buffer[SCHEDLET_REPLAY_BYTES(2, 16, 4)];
    start(NULL);
    add_node(1, 4);
    schedlet_arrival arrivals[] = {
        {.job = {.request = cpus(4), .preemptible = 1}, .run_time = 50},
        {.job = {.request = cpus(4), .priority = 1}, .submit = 20, .run_time = 10}};
    schedlet_history histories[2];
    bool ended;
    double used, lost;
    CHECK_OK(schedlet_replay_init(buffer, sizeof buffer, cluster, &(schedlet_trace){arrivals, 2}, NULL, histories, 2, &replay));
    CHECK_OK(schedlet_replay_run(replay, cluster, NULL, &rows, &ended));
    CHECK_OK(schedlet_replay_utilisation(replay, cluster, CPU, NULL, &used));
    CHECK_OK(schedlet_replay_lost_utilisation(replay, cluster, CPU, NULL, &lost));
    CHECK(ended && used == 0.75 && lost == 0.25 && histories[0].wait == 30 && histories[0].lost == 20);
}

int main(void) {
    counts_lost_work_apart();
    starts_in_room_that_falls_free_before_its_victim_exits();
    backfills();
    waits_for_a_victim_to_exit();
    avoids_a_node_that_failed();
    waits_again_when_its_node_fails();
    stops_at_a_budget_or_a_full_buffer();
    CHECK(total_wait(SCHEDLET_POLICY_EASY) == 100);
    CHECK(total_wait(SCHEDLET_POLICY_FCFS) == 210);
}
