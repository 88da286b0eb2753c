/* Bookings, windows, the numbers behind a wait, and what a judge sees. */
#include "host.h"

static schedlet_booking booking_of(schedlet_job_id id) {
    schedlet_booking booking;
    CHECK_OK(schedlet_cluster_booking(cluster, id, &rows, &booking));
    return booking;
}

static const char *resource_name(void *user, uint32_t resource) { return (void)user, resource == GPU ? "gpu" : "cpu"; }
static const char *window_name(void *user, uint64_t key) { return (void)user, key == 7 ? "the upgrade" : NULL; }

static bool says(schedlet_job_id id, const char *words) {
    char text[200];
    const schedlet_names names = {.resource = resource_name, .window = window_name};
    CHECK_OK(schedlet_cluster_why_waiting_text(cluster, id, &rows, &names, text, sizeof text, NULL));
    return strstr(text, words) || (fprintf(stderr, "%s\n", text), false);
}

static void settings_have_defaults_and_a_way_to_say_0(void) {
    schedlet_round_settings settings = {0};
    start(NULL);
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &settings));
    CHECK_OK(schedlet_cluster_round_settings(cluster, &settings));
    CHECK(settings.depth == 1 && settings.starved_ticks == 3600 && settings.owed_ticks == 21600 && settings.retry_ticks == 60);
    settings.depth = SCHEDLET_DEPTH_ALL, settings.no_owed_wait = 1, settings.starved_ticks = 5;
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &settings));
    CHECK_OK(schedlet_cluster_round_settings(cluster, &settings));
    CHECK(settings.depth == SCHEDLET_DEPTH_ALL && settings.owed_ticks == 0 && settings.no_owed_wait);
    CHECK(settings.starved_ticks == 5 && !settings.no_starved_wait);
}

static void books_to_its_depth(uint32_t depth, size_t expected) {
    schedlet_job_id waiting[3], booked[3];
    size_t len;
    start(NULL);
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &(schedlet_round_settings){.depth = depth}));
    add_node(9, 4);
    submit((schedlet_job){.request = cpus(4), .time_limit = 100}, 0);
    for (size_t i = 0; i < 3; i++) waiting[i] = submit((schedlet_job){.key = 1 + i, .request = cpus(3), .time_limit = 10}, 0);
    CHECK(starts(0) == 1);
    CHECK_OK(schedlet_cluster_booked_jobs(cluster, booked, 3, &len));
    CHECK(len == expected);
    for (size_t i = 0; i < 3; i++) {
        schedlet_booking booking = booking_of(waiting[i]);
        if (i >= expected) {
            CHECK(!booking.booked && booking.start == SCHEDLET_NO_TIME && booking.placements_len == 0);
            continue;
        }
        CHECK(SAME(booked[i], waiting[i]) && booking.booked && booking.start == 100 + 10 * i);
        CHECK(booking.placements_len == 1 && booking.placements[0].node_key == 9 && booking.grants[0].amount == 3);
    }
}

static void keeps_out_of_a_window(void) {
    schedlet_window_id id, listed;
    schedlet_window_status status;
    size_t len;
    start(NULL);
    schedlet_node_id node = add_node(1, 4);
    CHECK_STATUS(schedlet_cluster_add_window(cluster, &(schedlet_window){.end = 80}, &rows, &id), SCHEDLET_ERROR_BAD_WINDOW);
    CHECK_OK(schedlet_cluster_add_window(cluster, &(schedlet_window){7, 50, 80, &node, 1}, &rows, &id));
    CHECK_OK(schedlet_cluster_windows(cluster, &listed, 1, &len));
    CHECK_OK(schedlet_cluster_window(cluster, listed, &rows, &status));
    CHECK(len == 1 && status.key == 7 && status.start == 50 && status.end == 80);
    CHECK(status.placements_len == 1 && status.placements[0].node_key == 1 && status.grants_len == 0);

    schedlet_job_id first = submit((schedlet_job){.key = 1, .request = cpus(1), .time_limit = 60}, 0);
    schedlet_job_id second = submit((schedlet_job){.key = 2, .request = cpus(1), .time_limit = 70}, 0);
    submit((schedlet_job){.key = 3, .request = cpus(1), .time_limit = 50}, 0);
    CHECK(starts(0) == 1 && placements[0].job_key == 3 && booking_of(first).start == 80);
    schedlet_wait wait = why(second);
    CHECK(wait.reason == SCHEDLET_WAIT_REASON_WINDOW && wait.has_window && wait.window == 7 && !wait.has_other_job);
    CHECK(says(second, "kept for the upgrade"));
    CHECK_OK(schedlet_cluster_remove_window(cluster, id));
    CHECK_STATUS(schedlet_cluster_remove_window(cluster, id), SCHEDLET_ERROR_STALE_WINDOW);
    CHECK(starts(1) == 2);
}

static void keeps_an_amount_for_jobs_with_access(void) {
    schedlet_window_id id;
    const schedlet_window window = {.end = 80, .amounts = (uint64_t[]){3}, .amounts_len = 1, .access = 5};
    start(&(schedlet_capacity){.bookings = 2});
    add_node(1, 4);
    CHECK_OK(schedlet_cluster_add_window(cluster, &window, &rows, &id));
    submit((schedlet_job){.key = 1, .request = cpus(2), .time_limit = 10}, 0);
    submit((schedlet_job){.key = 2, .request = cpus(2), .time_limit = 10, .access = 5}, 0);
    CHECK(starts(0) == 1 && placements[0].job_key == 2);
    schedlet_rows_in_use used;
    CHECK_OK(schedlet_cluster_rows_in_use(cluster, &used));
    CHECK(used.bookings == 2);
    CHECK_STATUS(schedlet_cluster_add_window(cluster, &window, &rows, &id), SCHEDLET_ERROR_BOOKINGS_FULL);
}

static void gives_the_numbers_of_a_cap(void) {
    schedlet_queue_id queue;
    start(NULL);
    add_node(1, 16);
    CHECK_OK(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.caps = (uint64_t[]){5}, .caps_len = 1}, &queue));
    submit((schedlet_job){.request = cpus(4), .queue = queue}, 0);
    schedlet_job_id id = submit((schedlet_job){.request = cpus(2), .queue = queue}, 0);
    CHECK(starts(0) == 1);
    schedlet_wait wait = why(id);
    CHECK(wait.reason == SCHEDLET_WAIT_REASON_QUEUE_CAP && wait.has_shortage && wait.shortage.resource == CPU);
    CHECK(wait.shortage.limit == 5 && wait.shortage.used == 4 && wait.shortage.asked == 2);
    CHECK(says(id, "it needs 2 cpu, with 4 of the cap of 5"));
}

/* Nobody is evicted twice, nor before it has run for 10 ticks. */
static int spare_the_unlucky(void *asked, const schedlet_case *candidate, schedlet_verdict *verdict) {
    CHECK(candidate->job->key == 1 && candidate->displacer->key == 2);
    verdict->veto = candidate->ran_ticks < 10 || candidate->evictions > 0;
    return ++*(int *)asked, 0;
}

static void a_judge_sees_the_case(void) {
    int asked = 0;
    const schedlet_plan_options for_plans = {.case_judge = spare_the_unlucky, .user = &asked};
    const schedlet_round_options for_rounds = {.case_judge = spare_the_unlucky, .user = &asked};
    start(NULL);
    add_node(1, 4);
    const schedlet_job urgent = {.key = 2, .request = cpus(4), .priority = 1};
    schedlet_job_id low = submit((schedlet_job){.key = 1, .request = cpus(4), .preemptible = 1}, 0);
    CHECK(starts(0) == 1);
    CHECK_OK(schedlet_cluster_plan(cluster, &urgent, 9, &for_plans, &rows, &plan));
    CHECK(!plan.placed && asked > 0);
    schedlet_job_id id = submit(urgent, 10);
    CHECK_OK(schedlet_cluster_round(cluster, 10, &for_rounds, &rows, &decided));
    CHECK(decided.victims_len == 1);
    CHECK_OK(schedlet_cluster_confirm_exit(cluster, low));
    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK(starts(11) == 1);
    CHECK_OK(schedlet_cluster_plan(cluster, &urgent, 99, &for_plans, &rows, &plan));
    CHECK(!plan.placed);
}

int main(void) {
    settings_have_defaults_and_a_way_to_say_0();
    books_to_its_depth(0, 1);
    books_to_its_depth(2, 2);
    books_to_its_depth(SCHEDLET_DEPTH_ALL, 3);
    keeps_out_of_a_window();
    keeps_an_amount_for_jobs_with_access();
    gives_the_numbers_of_a_cap();
    a_judge_sees_the_case();
}
