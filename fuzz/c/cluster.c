/* Calls on a cluster. One that fails must leave all that can be read back as it was. */

#include "tape.h"

static schedlet_cluster *cluster;
static schedlet_capacity capacity;
static uint64_t now;

/* Ids stay here after their objects have gone. */
static struct {
    schedlet_node_id nodes[4];
    schedlet_request_id requests[6];
    schedlet_job_id jobs[8];
    schedlet_queue_id queues[3];
    schedlet_window_id windows[3];
} ids;

static struct {
    schedlet_placement placements[8];
    schedlet_grant grants[32];
    schedlet_victim victims[8];
} arrays[2];

/* The rows of a kept plan are the second set. */
static schedlet_plan kept;

static schedlet_plan_buffer rows_in(int set) {
    schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(arrays[set].placements, arrays[set].grants, arrays[set].victims);
    if (below(16) == 15) rows.placements_len = below(3), rows.grants_len = below(5), rows.victims_len = below(2);
    return rows;
}

static uint64_t fingerprint(void) {
    schedlet_rows_in_use rows;
    REQUIRE(TRY(schedlet_cluster_rows_in_use(cluster, &rows)));
    uint64_t sum = rows.nodes + 7 * rows.jobs + 61 * rows.members + 509 * rows.requests + 4099 * rows.queues + 32771 * rows.data_bytes + 262147 * rows.bookings;
    for (uint32_t resource = 0; resource < 5; resource++) {
        schedlet_resource_status status;
        REQUIRE(TRY(schedlet_cluster_resource(cluster, resource, &status)));
        sum = ((sum * 31 + status.capacity) * 31 + (uint64_t)status.free) * 31 + status.held;
    }
    return sum;
}

static void call_back_in(void) { REQUIRE(schedlet_cluster_release(cluster, ANY(ids.jobs)) == SCHEDLET_CALL_ERROR_BUSY); }

static int score(void *user, const schedlet_score_input *input, int64_t *scores) {
    (void)user, call_back_in();
    for (size_t i = 0; i < input->nodes_len; i++) scores[i] = (int64_t)number(4);
    return below(32) == 31;
}

/* It may say otherwise each time that it is asked. */
static int judge(void *user, schedlet_job_id id, const schedlet_job *job, schedlet_verdict *verdict) {
    (void)user, (void)id, (void)job, call_back_in();
    *verdict = (schedlet_verdict){below(4) == 3, number(3)};
    return below(32) == 31;
}

static int case_judge(void *user, const schedlet_case *candidate, schedlet_verdict *verdict) {
    REQUIRE(candidate->job && candidate->displacer);
    return judge(user, candidate->id, candidate->job, verdict);
}

static const char *name(void *user, uint32_t resource) { return (void)user, resource % 2 ? NULL : text(); }

static schedlet_plan_options any_options(void) {
    if (below(4) < 3) return (schedlet_plan_options){0};
    return (schedlet_plan_options){.never_evict = number(2), .only = below(2) ? ids.nodes : NULL, .only_len = below(2) * 2,
                                   .score = below(2) ? score : NULL, .judge = below(2) ? judge : NULL,
                                   .case_judge = below(4) == 3 ? case_judge : NULL};
}

static schedlet_job any_job(void) {
    return (schedlet_job){number(200), ANY(ids.requests), ANY(ids.queues), number(3), number(2), number(60), number(2), below(4) == 3 ? number(3) : 0, below(4) == 3 ? number(3) : 0};
}

static bool add_versions(void) {
    const schedlet_host_layout layout = {0, 1, 1, number(3), real(), &(schedlet_kind_resource){.kind = 1, .resource = 2 + number(1)}, 1};
    const schedlet_application *application = any_application();
    const schedlet_host host = any_host();
    const schedlet_request common = below(2) ? any_request() : (schedlet_request){0};
    schedlet_version_alternative rows[8];
    size_t len;
    TRY(schedlet_host_layout_describe(&layout, &host, number(2), (uint64_t[2]){0}, 2, (schedlet_device[3]){{0}}, below(4), &len, &(schedlet_label){0}));
    return TRY(schedlet_cluster_add_versions(cluster, &layout, application, &host, 1, any_planner(), &common, rows, 8 - below(8), &len, &ANY(ids.requests)));
}

static bool describe(void) {
    schedlet_plan_buffer rows = rows_in(0);
    size_t len;
    switch (below(20)) {
    case 0: case 1: { schedlet_node node = any_node(); return TRY(schedlet_cluster_add_node(cluster, &node, &ANY(ids.nodes))); }
    case 2: { schedlet_node node = any_node(); return TRY(schedlet_cluster_update_node(cluster, ANY(ids.nodes), &node)); }
    case 3: return TRY(schedlet_cluster_set_drained(cluster, ANY(ids.nodes), below(2)));
    case 4: return TRY((below(2) ? schedlet_cluster_remove_node : schedlet_cluster_fail_node)(cluster, ANY(ids.nodes), &rows, &len));
    case 5: case 6: { schedlet_request request = any_request(); return TRY(schedlet_cluster_add_request(cluster, &request, &ANY(ids.requests))); }
    case 7: {
        const schedlet_alternative ways[] = {{ANY(ids.requests), real()}, {ANY(ids.requests), real()}};
        return TRY(schedlet_cluster_add_alternatives(cluster, ways, below(3), &ANY(ids.requests)));
    }
    case 8: {
        const schedlet_member members[] = {{ANY(ids.requests), number(4)}, {ANY(ids.requests), number(4)}};
        return TRY(schedlet_cluster_add_gang(cluster, &(schedlet_gang){members, below(3), below(4) == 3, number(2), number(2)}, &ANY(ids.requests)));
    }
    case 9: return TRY(schedlet_cluster_remove_request(cluster, ANY(ids.requests)));
    case 10: { schedlet_resource spec = any_resource(); return TRY(schedlet_cluster_set_resource(cluster, number(5), &spec)); }
    case 11: {
        const uint64_t amounts[] = {number(20), number(20)};
        const schedlet_queue queue = {number(9), number(4) * 500, below(4) == 3, number(9) << 37, amounts, below(4) / 3 * 2, below(4) ? NULL : amounts, 0};
        return TRY(below(2) ? schedlet_cluster_add_queue(cluster, &queue, &ANY(ids.queues)) : schedlet_cluster_update_queue(cluster, ANY(ids.queues), &queue));
    }
    case 12: return TRY(below(2) ? schedlet_cluster_remove_queue(cluster, ANY(ids.queues))
                                 : schedlet_cluster_set_allocation(cluster, ANY(ids.queues), (uint64_t[]){number(20), number(20)}, below(3)));
    case 13: return TRY(schedlet_cluster_set_rules(cluster, &(schedlet_rules){0, number(2), number(3), number(2), number(2) * 9, number(2), number(2), number(2), 0}));
    case 14: return TRY(schedlet_cluster_set_round_settings(cluster, &(schedlet_round_settings){
        0, number(2), below(4) == 3, below(4) == 3, number(2) * 50, number(2) * 50, number(9), number(2), number(3), number(3), number(3),
        number(4), number(2), number(2), 0, number(40), number(90), number(9)}));
    case 15: return TRY(schedlet_cluster_set_score(cluster, number(4)));
    case 16: return add_versions();
    case 17: {
        const uint64_t amounts[] = {number(20), number(20), number(3) * 500, number(2)};
        const schedlet_window window = {number(9), now + number(60), now + number(120), ids.nodes + below(2), below(3), amounts, below(5), number(3)};
        return TRY(schedlet_cluster_add_window(cluster, &window, &rows, &ANY(ids.windows)));
    }
    case 18: return TRY(schedlet_cluster_remove_window(cluster, ANY(ids.windows)));
    default:
        capacity.jobs += below(3), capacity.nodes += below(2);
        return TRY(schedlet_cluster_bytes(&capacity, &len)) && TRY(schedlet_cluster_copy(cluster, lend(len), len, &capacity, &cluster));
    }
}

static bool commit_kept(void) {
    schedlet_plan plan = kept;
    if (below(2)) scramble(&arrays[1], sizeof arrays[1]);
    if (below(8) == 7) scramble(&plan, offsetof(schedlet_plan, placements));
    return TRY(schedlet_cluster_commit(cluster, &plan, &ANY(ids.jobs)));
}

static bool run_round(const schedlet_plan_options *options, const schedlet_plan_buffer *rows) {
    schedlet_round round;
    if (!TRY(schedlet_cluster_round(cluster, now, &(schedlet_round_options){0, number(3), options->score, options->judge, NULL, options->case_judge}, rows, &round))) return false;
    TRY(round.interrupted);
    for (size_t i = 0; i < round.victims_len; i++) {
        char words[200];
        ANY(ids.jobs) = round.victims[i].job;
        TRY(schedlet_victim_text(&round.victims[i], NULL, words, sizeof words, &(size_t){0}));
    }
    return true;
}

static bool change_a_job(schedlet_job *like, uint64_t now) {
    const schedlet_job_id id = ANY(ids.jobs);
    const uint32_t freed[] = {number(3), number(3)};
    schedlet_job_status status;
    bool resumed;
    switch (below(8)) {
    case 0: return TRY(schedlet_cluster_reorder(cluster, id, number(3), number(3)));
    case 1: return TRY(schedlet_cluster_set_held(cluster, id, below(2)));
    case 2: return TRY(schedlet_cluster_set_begin(cluster, id, number(99)));
    case 3: return TRY(schedlet_cluster_set_submitted(cluster, id, number(99)));
    case 4: return TRY(schedlet_cluster_suspend(cluster, id, freed, below(3), now));
    case 5: return TRY(schedlet_cluster_resume(cluster, id, below(2), now, &resumed)) && resumed;
    case 6: return TRY(schedlet_cluster_release_member(cluster, id, number(4)));
    default:
        if (TRY(schedlet_cluster_job(cluster, id, &status))) like->key = status.spec.key, like->request = status.spec.request;
        like->time_limit_min = number(20);
        return TRY(schedlet_cluster_update_job(cluster, id, like));
    }
}

/* Says whether the call may have changed the cluster. */
static bool act(void) {
    schedlet_job job = any_job();
    const schedlet_plan_options options = any_options();
    const uint32_t choice = below(20);
    const schedlet_plan_buffer rows = rows_in(choice < 3);
    schedlet_plan plan;
    char words[100];
    switch (choice) {
    case 0: return TRY(schedlet_cluster_plan(cluster, &job, now, &options, &rows, &kept)), false;
    case 1: return TRY(schedlet_cluster_plan_on(cluster, ANY(ids.nodes), &job, now, &rows, &kept)), false;
    case 2: return TRY(schedlet_cluster_plan_resize(cluster, ANY(ids.jobs), number(5), now, &options, &rows, &kept)), false;
    case 3: case 4: return commit_kept();
    case 5: case 6: case 7: return TRY(schedlet_cluster_place(cluster, &job, now, &options, &rows, &plan, &ANY(ids.jobs))) && plan.placed;
    case 8: return TRY(schedlet_cluster_release(cluster, ANY(ids.jobs)));
    case 9: {
        const uint64_t amounts[] = {number(4), number(2)};
        const schedlet_seat seats[] = {{ANY(ids.nodes), number(4), number(2), .amounts = amounts, .amounts_len = below(3)},
                                       {ANY(ids.nodes), number(1), number(1), 0}};
        return TRY(schedlet_cluster_adopt(cluster, &job, number(99), seats, below(3), &rows, &ANY(ids.jobs)));
    }
    case 10: case 11: return TRY(schedlet_cluster_submit(cluster, &job, now, &ANY(ids.jobs)));
    /* A round that fails may still have sent back a job whose claim had lapsed. */
    case 12: case 13: return run_round(&options, &rows), true;
    case 14: return TRY(schedlet_cluster_confirm_exit(cluster, ANY(ids.jobs)));
    case 15: return TRY(schedlet_cluster_fail_start(cluster, ANY(ids.jobs), ANY(ids.nodes), now));
    case 16: return change_a_job(&job, now);
    case 17:
        TRY(schedlet_cluster_why_waiting(cluster, ANY(ids.jobs), &rows, &(schedlet_wait){0}));
        TRY(schedlet_cluster_why_waiting_text(cluster, ANY(ids.jobs), &rows, &(schedlet_names){.resource = name}, words, below(sizeof words), NULL));
        return false;
    case 18: return TRY(schedlet_cluster_explain_text(cluster, &job, now, &options, &rows, &(schedlet_names){.resource = name, .label = name},
                                                      words, below(sizeof words), NULL)), false;
    default:
        TRY(schedlet_cluster_holdings(cluster, ANY(ids.jobs), &rows, &plan));
        TRY(schedlet_cluster_booking(cluster, ANY(ids.jobs), &rows, &(schedlet_booking){0}));
        TRY(schedlet_cluster_booked_jobs(cluster, &ANY(ids.jobs), 1, &(size_t){0}));
        TRY(schedlet_cluster_window(cluster, ANY(ids.windows), &rows, &(schedlet_window_status){0}));
        TRY(schedlet_cluster_windows(cluster, &ANY(ids.windows), 1, &(size_t){0}));
        TRY(schedlet_cluster_progress(cluster, ANY(ids.jobs), now, &(schedlet_job_progress){0}));
        TRY(schedlet_cluster_standing(cluster, ANY(ids.queues), &(schedlet_standing){0}));
        TRY(schedlet_cluster_request(cluster, ANY(ids.requests), words, sizeof words, &(schedlet_request_status){0}));
        TRY(schedlet_cluster_node_devices(cluster, ANY(ids.nodes), (schedlet_device_status[2]){0}, 2, &(size_t){0}));
        return false;
    }
}

static void end_all_jobs(void) {
    schedlet_job_id job;
    schedlet_rows_in_use rows;
    size_t len;
    while (TRY(schedlet_cluster_jobs(cluster, &job, 1, &len)) && len > 0) REQUIRE(TRY(schedlet_cluster_release(cluster, job)));
    REQUIRE(TRY(schedlet_cluster_rows_in_use(cluster, &rows)) && rows.members == 0);
    for (uint32_t resource = 0; resource < 5; resource++) {
        schedlet_resource_status status;
        REQUIRE(TRY(schedlet_cluster_resource(cluster, resource, &status)) && status.held == 0 && (uint64_t)status.free == status.capacity);
    }
}

static void replay(void) {
    schedlet_arrival arrivals[8];
    schedlet_node_event events[3];
    schedlet_history histories[8];
    const schedlet_trace trace = {arrivals, below(9), events, below(4)};
    const schedlet_plan_options options = any_options();
    const schedlet_plan_buffer rows = rows_in(0);
    schedlet_replay *running;
    size_t bytes;
    REQUIRE(TRY(schedlet_cluster_now(cluster, &now)));
    for (size_t i = 0; i < trace.node_events_len; i++) events[i] = (schedlet_node_event){now + 20 * i + number(20), ANY(ids.nodes), number(2), 0};
    for (size_t i = 0; i < trace.arrivals_len; i++) arrivals[i] = (schedlet_arrival){any_job(), now += number(9), number(60), number(1 + i), number(3)};
    if (TRY(schedlet_replay_bytes(cluster, &trace, &bytes)) &&
        TRY(schedlet_replay_init(lend(bytes), bytes, cluster, &trace, &(schedlet_replay_settings){0, number(4), number(9), number(3), 0, number(20)}, histories, 8, &running))) {
        TRY(schedlet_replay_run(running, cluster, &(schedlet_replay_options){.budget = 200, .score = options.score, .judge = options.judge, .case_judge = options.case_judge}, &rows, &(bool){0}));
        TRY(schedlet_replay_summary(running, &(schedlet_summary){0}));
        TRY(schedlet_replay_lost_utilisation(running, cluster, number(5), NULL, &(double){0}));
        TRY(schedlet_replay_share(running, cluster, ANY(ids.queues), &(double){0}));
    }
}

void call_cluster(const uint8_t *tape, size_t len) {
    load(tape, len);
    memset(&ids, 0, sizeof ids), memset(arrays, 0, sizeof arrays), memset(&kept, 0, sizeof kept);
    capacity = (schedlet_capacity){.nodes = 1 + below(5), .jobs = 1 + below(12), .resources = 5, .queues = 3, .labels = 2, .requests = 12};
    if (below(4) == 3) capacity.members = number(9), capacity.victims = number(9), capacity.data_bytes = number(30) * 64, capacity.request_bytes = number(200), capacity.bookings = number(5);
    if (!TRY(schedlet_cluster_bytes(&capacity, &len)) || !TRY(schedlet_cluster_init(lend(len), len, &capacity, &cluster))) return;
    for (uint32_t kind = 1; kind <= 3; kind++) TRY(schedlet_cluster_set_resource(cluster, 1 + kind, &(schedlet_resource){.kind = kind, .total = kind > 1 ? 3 : 0}));
    now = 0;
    for (uint32_t choice; !is_spent() && (choice = below(64)) < 63; now += below(4) == 3 ? number(30) : 0) {
        uint64_t before = fingerprint();
        if (choice == 62) scramble(&ids, sizeof ids);
        else if (!(choice < 20 ? describe() : act())) REQUIRE(fingerprint() == before);
    }
    end_all_jobs();
    replay();
}
