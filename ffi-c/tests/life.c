/* Holding, changing, suspending and adopting jobs, and losing nodes. */
#include "host.h"

static schedlet_job_status status_of(schedlet_job_id id) {
    schedlet_job_status status;
    CHECK_OK(schedlet_cluster_job(cluster, id, &status));
    return status;
}

static void holds_and_defers(void) {
    start(NULL);
    add_node(1, 1);
    schedlet_job_id first = submit((schedlet_job){.key = 1, .request = cpus(1)}, 10);
    schedlet_job_id older = submit((schedlet_job){.key = 2, .request = cpus(1)}, 10);
    CHECK_OK(schedlet_cluster_set_held(cluster, first, true));
    CHECK_OK(schedlet_cluster_set_begin(cluster, older, 50));
    CHECK_OK(schedlet_cluster_set_submitted(cluster, older, 3));
    CHECK(starts(10) == 0 && decided.next_call == 50);
    CHECK(why(first).reason == SCHEDLET_WAIT_REASON_HELD && status_of(first).held);
    CHECK(why(older).reason == SCHEDLET_WAIT_REASON_BEGIN_TIME && status_of(older).begin == 50);
    CHECK_OK(schedlet_cluster_set_held(cluster, first, false));
    CHECK(starts(50) == 1 && placements[0].job_key == 2 && status_of(older).submitted == 3);
}

static void shortens_changes_and_suspends(void) {
    start(NULL);
    schedlet_node_id node = add_node(1, 4);
    schedlet_window window = {.start = 100, .end = 200, .nodes = &node, .nodes_len = 1};
    CHECK_OK(schedlet_cluster_add_window(cluster, &window, &rows, &(schedlet_window_id){0}));
    schedlet_job_id id = submit((schedlet_job){.request = cpus(4), .time_limit = 500, .time_limit_min = 20}, 10);
    CHECK(starts(10) == 1 && placements[0].shortened_to == 90 && status_of(id).deadline == 100);

    schedlet_job spec = status_of(id).spec;
    spec.time_limit = 40;
    CHECK_OK(schedlet_cluster_update_job(cluster, id, &spec));
    CHECK(status_of(id).deadline == 50);
    spec.time_limit = 10;
    CHECK_STATUS(schedlet_cluster_update_job(cluster, id, &spec), SCHEDLET_ERROR_BAD_TIME_LIMIT);

    bool resumed;
    CHECK_OK(schedlet_cluster_suspend(cluster, id, (uint32_t[]){CPU}, 1, 20));
    CHECK(free_cpus(node) == 4 && status_of(id).state == SCHEDLET_JOB_STATE_SUSPENDED);
    CHECK(status_of(id).deadline == SCHEDLET_NO_TIME);
    place((schedlet_job){.request = cpus(1)});
    CHECK_OK(schedlet_cluster_resume(cluster, id, false, 25, &resumed));
    CHECK(!resumed);
    CHECK_OK(schedlet_cluster_resume(cluster, id, true, 25, &resumed));
    CHECK(resumed && free_cpus(node) == -1 && status_of(id).deadline == 55);
}

static void adopts_what_is_really_held(void) {
    start(NULL);
    schedlet_node_id a = add_node(1, 16), b = add_node(2, 16);
    schedlet_request_id range;
    schedlet_job_id id;
    schedlet_ask ask = {.resource = CPU, .min = 2, .preferred = 64};
    CHECK_OK(schedlet_cluster_add_request(cluster, &(schedlet_request){.amounts = &ask, .amounts_len = 1}, &range));
    schedlet_job job = {.request = range};
    CHECK_OK(schedlet_cluster_adopt(cluster, &job, 0, &(schedlet_seat){.node = a}, 1, &rows, &id));
    schedlet_seat seat = {.node = b, .amounts = (uint64_t[]){5, 1}, .amounts_len = 2};
    CHECK_STATUS(schedlet_cluster_adopt(cluster, &job, 0, &seat, 1, &rows, &id), SCHEDLET_ERROR_BAD_SEAT);
    seat.amounts_len = 1;
    CHECK_OK(schedlet_cluster_adopt(cluster, &job, 0, &seat, 1, &rows, &id));
    CHECK(free_cpus(a) == 0 && free_cpus(b) == 11);
}

/* Without rounds too, the room of a gang's other members stays taken. */
static void holds_a_lost_gangs_room(bool no_rounds) {
    start(&(schedlet_capacity){.size = sizeof(schedlet_capacity), .no_rounds = no_rounds});
    schedlet_node_id nodes[] = {add_node(1, 8), add_node(2, 8), add_node(3, 8)};
    schedlet_request_id gang;
    schedlet_member members = {cpus(8), 3};
    CHECK_OK(schedlet_cluster_add_gang(cluster, &(schedlet_gang){.members = &members, .members_len = 1}, &gang));
    schedlet_job_id id = place((schedlet_job){.request = gang});
    size_t lost;
    CHECK_OK(schedlet_cluster_fail_node(cluster, nodes[0], &rows, &lost));
    CHECK(lost == 1 && victims[0].exits && !victims[0].requeued && free_cpus(nodes[1]) == 0);
    CHECK_STATUS(schedlet_cluster_release_member(cluster, id, 0), SCHEDLET_ERROR_NO_SUCH_MEMBER);
    CHECK_OK(schedlet_cluster_release_member(cluster, id, 1));
    CHECK(free_cpus(nodes[1]) == 8 && free_cpus(nodes[2]) == 0);
    CHECK_OK(schedlet_cluster_confirm_exit(cluster, id));
    CHECK(free_cpus(nodes[2]) == 8);
    CHECK_STATUS(schedlet_cluster_release(cluster, id), SCHEDLET_ERROR_STALE_JOB);
}

static void gives_a_whole_node(void) {
    start(NULL);
    schedlet_node_id node = add_node(1, 8);
    schedlet_request_id whole;
    schedlet_ask ask = {.resource = CPU, .min = 1};
    schedlet_request request = {.amounts = &ask, .amounts_len = 1, .exclusive = true};
    CHECK_OK(schedlet_cluster_add_request(cluster, &request, &whole));
    schedlet_job_id id = place((schedlet_job){.request = whole});
    CHECK(free_cpus(node) == 0);
    CHECK_OK(schedlet_cluster_suspend(cluster, id, (uint32_t[]){CPU}, 1, 0));
    submit((schedlet_job){.key = 2, .request = cpus(1)}, 0);
    CHECK(free_cpus(node) == 8 && starts(0) == 0);
    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK(starts(0) == 1);
}

static void takes_a_licence_once(void) {
    enum { SOLVER = 3 };
    start(NULL);
    schedlet_resource pool = {SCHEDLET_RESOURCE_KIND_POOL, SCHEDLET_NONE, 1, 0};
    CHECK_OK(schedlet_cluster_set_resource(cluster, SOLVER, &pool));
    add_node(1, 8);
    schedlet_member members = {cpus(1), 3};
    schedlet_gang gang = {.members = &members, .members_len = 1, .once = cpus(2)};
    schedlet_request_id request;
    CHECK_STATUS(schedlet_cluster_add_gang(cluster, &gang, &request), SCHEDLET_ERROR_BAD_ONCE);
    schedlet_ask ask = {.resource = SOLVER, .min = 1};
    CHECK_OK(schedlet_cluster_add_request(cluster, &(schedlet_request){.amounts = &ask, .amounts_len = 1}, &gang.once));
    CHECK_OK(schedlet_cluster_add_gang(cluster, &gang, &request));
    schedlet_job_id id = place((schedlet_job){.request = request});
    submit((schedlet_job){.key = 2, .request = request}, 0);
    CHECK_OK(schedlet_cluster_release_member(cluster, id, 0));
    CHECK(starts(0) == 0);
    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK(starts(0) == 3);
}

int main(void) {
    gives_a_whole_node();
    takes_a_licence_once();
    holds_and_defers();
    shortens_changes_and_suspends();
    adopts_what_is_really_held();
    holds_a_lost_gangs_room(false);
    holds_a_lost_gangs_room(true);
    free(memory);
}
