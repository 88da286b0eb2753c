/* Every call of the dispatcher, from C. */
#include <string.h>

#include "check.h"

static const schedlet_dispatcher_capacity CAPACITY = {.steps = 5, .workers = 3, .events = 8};
static unsigned char memory[2][8192];

/* A dispatcher with workers 0 and 1, in a misaligned buffer of just the stated length. */
static schedlet_dispatcher *two_workers(const schedlet_dispatcher_options *options) {
    schedlet_dispatcher *d;
    size_t len = schedlet_dispatcher_bytes(CAPACITY);
    CHECK(len < sizeof memory[0]);
    CHECK_OK(schedlet_dispatcher_init(memory[0] + 1, len, CAPACITY, options, &d));
    CHECK_OK(schedlet_dispatcher_join(d, 0, 0, 0));
    CHECK_OK(schedlet_dispatcher_join(d, 1, 0, 0));
    return d;
}

static bool next(schedlet_dispatcher *d, uint64_t now, schedlet_assignment *assignment) {
    bool found;
    CHECK_OK(schedlet_dispatcher_next_assignment(d, now, assignment, &found));
    return found;
}

/* Runs steps of 100, 100, 100, 100 and 400 ticks on two equal workers; returns the length. */
static uint64_t run_cycle(schedlet_dispatcher *d, uint64_t start) {
    schedlet_assignment running[2], assignment;
    uint64_t ends[2] = {UINT64_MAX, UINT64_MAX}, now = start;
    CHECK_OK(schedlet_dispatcher_begin_cycle(d, now));
    for (uint32_t step = 0; step < 5; step++) CHECK_OK(schedlet_dispatcher_submit(d, step));
    for (int finished = 0; finished < 5; finished++) {
        while (next(d, now, &assignment)) {
            running[assignment.worker] = assignment;
            ends[assignment.worker] = now + (assignment.step == 4 ? 400 : 100);
        }
        int worker = ends[1] < ends[0];
        bool counts;
        now = ends[worker];
        ends[worker] = UINT64_MAX;
        CHECK_OK(schedlet_dispatcher_finish(d, running[worker], 0, now, &counts));
        CHECK(counts);
    }
    CHECK_OK(schedlet_dispatcher_end_cycle(d, now));
    return now - start;
}

static void history_shortens_the_cycle_unless_ordering_is_off(void) {
    schedlet_dispatcher_options first_come = {.size = sizeof first_come, .first_come = 1};
    schedlet_dispatcher *d = two_workers(&first_come), *copy;
    CHECK(run_cycle(d, 0) == 600 && run_cycle(d, 1000) == 600);

    d = two_workers(NULL);
    CHECK(run_cycle(d, 0) == 600);
    schedlet_dispatcher_capacity larger = {.steps = 9, .workers = 20};
    CHECK_OK(schedlet_dispatcher_copy(d, memory[1], sizeof memory[1], larger, &copy));
    CHECK(run_cycle(copy, 1000) == 400 && run_cycle(d, 1000) == 400);

    float work, speed;
    CHECK_OK(schedlet_dispatcher_work(d, 4, &work));
    CHECK_OK(schedlet_dispatcher_speed(d, 0, &speed));
    CHECK(work / speed > 390 && work / speed < 410);
    CHECK_OK(schedlet_dispatcher_forget(d, 4));
    CHECK_OK(schedlet_dispatcher_work(d, 4, &work));
    CHECK(work == 0);
}

static void a_lost_step_counts_once_and_is_abandoned_in_the_end(void) {
    schedlet_dispatcher_options options = {.losses_max = 2};
    schedlet_dispatcher *d = two_workers(&options);
    schedlet_assignment first, second;
    schedlet_lost_step lost;
    bool found, counts;
    CHECK_OK(schedlet_dispatcher_submit(d, 3));
    CHECK(next(d, 1, &first));
    CHECK_OK(schedlet_dispatcher_leave(d, first.worker, 2, &lost, &found));
    CHECK(found && lost.step == 3 && lost.losses == 1 && !lost.is_abandoned);
    CHECK(next(d, 3, &second) && second.step == 3 && second.worker != first.worker);
    CHECK_OK(schedlet_dispatcher_finish(d, first, 0, 4, &counts));
    CHECK(!counts);
    CHECK_OK(schedlet_dispatcher_leave(d, second.worker, 5, &lost, &found));
    CHECK(found && lost.is_abandoned);

    schedlet_cycle_event event;
    const schedlet_cycle_event_kind expected[] = {
        SCHEDLET_CYCLE_EVENT_KIND_JOINED,    SCHEDLET_CYCLE_EVENT_KIND_JOINED,
        SCHEDLET_CYCLE_EVENT_KIND_STARTED,   SCHEDLET_CYCLE_EVENT_KIND_LOST,
        SCHEDLET_CYCLE_EVENT_KIND_LEFT,      SCHEDLET_CYCLE_EVENT_KIND_STARTED,
        SCHEDLET_CYCLE_EVENT_KIND_ABANDONED, SCHEDLET_CYCLE_EVENT_KIND_LEFT};
    for (uint64_t i = 0; i < 8; i++) {
        CHECK_OK(schedlet_dispatcher_next_event(d, &event, &found));
        CHECK(found && event.sequence == i && event.kind == expected[i]);
    }
    CHECK(event.step == SCHEDLET_NO_NUMBER && event.time_ticks == 5);
    CHECK_OK(schedlet_dispatcher_next_event(d, &event, &found));
    CHECK(!found);
}

static void workers_get_their_messages_and_keep_to_the_ceiling(void) {
    schedlet_dispatcher *d = two_workers(NULL);
    schedlet_worker_message message;
    schedlet_headcount headcount;
    uint32_t worker;
    bool found;
    CHECK_OK(schedlet_dispatcher_begin_cycle(d, 0));
    for (uint32_t i = 0; i < 4; i++) {
        CHECK_OK(schedlet_dispatcher_next_message(d, &message, &found));
        CHECK(found && message.worker == i / 2 && message.cycle == i % 2);
        CHECK(message.kind == (i % 2 ? SCHEDLET_WORKER_MESSAGE_KIND_BEGIN_CYCLE
                                     : SCHEDLET_WORKER_MESSAGE_KIND_STARTUP));
    }
    CHECK_OK(schedlet_dispatcher_submit(d, 0));
    CHECK_OK(schedlet_dispatcher_set_ceiling(d, 0, 1, true));
    CHECK_STATUS(schedlet_dispatcher_join(d, 2, 0, 0), SCHEDLET_CYCLE_ERROR_CLASS_FULL);
    CHECK_OK(schedlet_dispatcher_headcount(d, 0, &headcount));
    CHECK(headcount.present == 2 && headcount.wanted == 1);
    CHECK_OK(schedlet_dispatcher_surplus_worker(d, &worker, &found));
    CHECK(found && worker == 1);
}

static void misuse_is_refused_and_changes_nothing(void) {
    schedlet_dispatcher *d;
    CHECK_STATUS(schedlet_dispatcher_init(memory[0], 1024, CAPACITY, NULL, &d),
                 SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    CHECK_STATUS(schedlet_dispatcher_submit(NULL, 0), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK(strstr(schedlet_status_message(SCHEDLET_CYCLE_ERROR_CLASS_FULL), "ceiling"));

    d = two_workers(NULL);
    schedlet_assignment assignment;
    schedlet_cycle_progress progress;
    uint64_t review;
    bool counts;
    CHECK_OK(schedlet_dispatcher_begin_cycle(d, 10));
    CHECK_OK(schedlet_dispatcher_submit(d, 0));
    CHECK_OK(schedlet_dispatcher_submit(d, 1));
    CHECK_STATUS(schedlet_dispatcher_submit(d, 5), SCHEDLET_CYCLE_ERROR_STEP_OUT_OF_RANGE);
    CHECK_STATUS(schedlet_dispatcher_end_cycle(d, 10), SCHEDLET_CYCLE_ERROR_STEPS_OUTSTANDING);
    CHECK_STATUS(schedlet_dispatcher_join(d, 2, 0, 9), SCHEDLET_CYCLE_ERROR_TIME_WENT_BACK);
    CHECK_STATUS(schedlet_dispatcher_next_assignment(d, 10, &assignment, NULL),
                 SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_OK(schedlet_dispatcher_progress(d, &progress));
    CHECK(progress.cycle == 1 && progress.waiting == 2 && progress.idle == 2);

    CHECK(next(d, 10, &assignment));
    CHECK_OK(schedlet_dispatcher_cancel_waiting(d));
    CHECK_OK(schedlet_dispatcher_review_at(d, &review));
    CHECK(review == UINT64_MAX);
    CHECK_OK(schedlet_dispatcher_fail(d, assignment, 11, &counts));
    CHECK(counts);
    CHECK_OK(schedlet_dispatcher_end_cycle(d, 11));
}

int main(void) {
    history_shortens_the_cycle_unless_ordering_is_off();
    a_lost_step_counts_once_and_is_abandoned_in_the_end();
    workers_get_their_messages_and_keep_to_the_ceiling();
    misuse_is_refused_and_changes_nothing();
    return 0;
}
