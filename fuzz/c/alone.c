/* The calls that need no cluster. */

#include "tape.h"

static schedlet_resizer *busy;

static int32_t run_policy(const void *user, const schedlet_resize_context *context, schedlet_resize_suggestion *suggestion) {
    (void)user;
    *suggestion = below(2) ? schedlet_resize_expand_to(*context, number(9), number(9))
                           : (schedlet_resize_suggestion){number(3), number(4), number(4), number(4)};
    return below(16) == 15;
}

static int32_t populate(void *user, const schedlet_resize_context *context) {
    (void)user, (void)context;
    REQUIRE(schedlet_resizer_cancel(busy) != SCHEDLET_OK);
    return below(4) == 3;
}

static int32_t restart(void *user, const schedlet_resize_decision *change, schedlet_resize_grant *grant) {
    (void)user, (void)change;
    if (below(2)) *grant = (schedlet_resize_grant){number(4), number(4), number(200)};
    return below(8) == 7;
}

void call_resizer(schedlet_resizer *resizer, schedlet_builtin_policy *builtin) {
    schedlet_resize_decision decision;
    schedlet_resize_context context;
    uint8_t bytes[SCHEDLET_RESIZER_STATE_BYTES];
    char words[30];
    size_t len;
    busy = resizer;
    for (uint64_t now = 0; !is_spent(); now += number(9)) {
        schedlet_resize_policy policy = {.builtin = builtin, .populate = below(4) ? NULL : populate};
        if (below(4) == 3) policy.builtin = NULL, policy.run = run_policy;
        REQUIRE(TRY(schedlet_resizer_context(resizer, &context)) && context.nodes >= 1 && context.processes >= context.nodes);
        switch (below(11)) {
        case 0: TRY(schedlet_builtin_policy_observe_efficiency(builtin, context.nodes, number(201) * 5)); break;
        case 1: TRY(schedlet_builtin_policy_observe_queue(builtin, context.nodes, number(9), number(9))); break;
        case 2: TRY(schedlet_resizer_reconfigure(resizer, number(4), &policy, &(schedlet_resize_hooks){.restart = restart}, now, &decision)); break;
        case 3: TRY(schedlet_resizer_complete(resizer, number(4), number(4), now)); break;
        case 4: TRY(below(2) ? schedlet_resizer_fail(resizer, now) : schedlet_resizer_cancel(resizer)); break;
        case 5: TRY(schedlet_resizer_set_next(resizer, number(5), number(9))); break;
        case 6: TRY(below(2) ? schedlet_resizer_set_inhibitor(resizer, number(3)) : schedlet_resizer_set_size(resizer, number(9), number(20))); break;
        case 7: REQUIRE(TRY(schedlet_resizer_save(resizer, bytes, sizeof bytes)) && TRY(schedlet_resizer_restore(resizer, bytes, sizeof bytes))); break;
        default:
            if (TRY(schedlet_resizer_check(resizer, number(4), &policy, now, &decision)))
                TRY(schedlet_resize_decision_text(&decision, words, below(sizeof words), &len));
        }
    }
}

static void resize(void) {
    schedlet_resizer resizer;
    schedlet_builtin_policy builtin;
    const int32_t sizes[] = {1 + number(9), 1 + number(9)};
    const schedlet_resizer_options options = {0, number(1), number(1), number(2), number(3), number(3), number(3), number(3), number(9)};
    const schedlet_builtin_policy_options bounds = {0, number(2), number(99), number(4), number(2) * 700, number(30), number(50), number(4)};
    if (TRY(schedlet_resizer_init(&resizer, 1 + number(9), &options)) &&
        TRY(below(5) ? schedlet_builtin_policy_init(&builtin, number(5), &bounds) : schedlet_builtin_policy_init_list(&builtin, sizes, below(3))))
        call_resizer(&resizer, &builtin);
}

static void cycles(void) {
    schedlet_dispatcher_capacity capacity = {number(12), number(5), number(3), number(9)};
    size_t bytes = schedlet_dispatcher_bytes(capacity);
    schedlet_dispatcher *d;
    schedlet_assignment given[4] = {{0}};
    uint32_t worker;
    bool yes;
    if (!TRY(schedlet_dispatcher_init(lend(bytes), bytes, capacity, &(schedlet_dispatcher_options){0, number(2), number(9), number(3)}, &d))) return;
    for (uint64_t now = 0; !is_spent(); now += number(99)) {
        switch (below(18)) {
        case 0: TRY(schedlet_dispatcher_begin_cycle(d, now)); break;
        case 1: TRY(schedlet_dispatcher_end_cycle(d, now)); break;
        case 2: case 3: TRY(schedlet_dispatcher_submit(d, number(12))); break;
        case 4: case 5: TRY(schedlet_dispatcher_next_assignment(d, now, &ANY(given), &yes)); break;
        case 6: case 7: TRY(schedlet_dispatcher_finish(d, ANY(given), number(2) * 50, now, &yes)); break;
        case 8: TRY(schedlet_dispatcher_fail(d, ANY(given), now, &yes)); break;
        case 9: TRY(below(4) ? schedlet_dispatcher_forget(d, number(12)) : schedlet_dispatcher_cancel_waiting(d)); break;
        case 10: TRY(schedlet_dispatcher_join(d, number(5), number(3), now)); break;
        case 11: TRY(schedlet_dispatcher_leave(d, number(5), now, &(schedlet_lost_step){0}, &yes)); break;
        case 12: TRY(schedlet_dispatcher_set_ceiling(d, number(3), number(5), below(2))); break;
        case 13: TRY(schedlet_dispatcher_headcount(d, number(3), &(schedlet_headcount){0})), TRY(schedlet_dispatcher_surplus_worker(d, &worker, &yes)); break;
        case 14: TRY(schedlet_dispatcher_next_message(d, &(schedlet_worker_message){0}, &yes)), TRY(schedlet_dispatcher_next_event(d, &(schedlet_cycle_event){0}, &yes)); break;
        case 15: scramble(given, sizeof given); break;
        case 16:
            capacity.steps += below(3), capacity.workers += below(2), bytes = schedlet_dispatcher_bytes(capacity);
            TRY(schedlet_dispatcher_copy(d, lend(bytes), bytes, capacity, &d));
            break;
        default: {
            float speed = 1;
            TRY(schedlet_dispatcher_speed(d, number(5), &speed)), TRY(schedlet_dispatcher_review_at(d, &(uint64_t){0}));
            REQUIRE(speed == speed);
        }
        }
    }
}

static void versions(void) {
    const schedlet_application *application = any_application();
    while (application && !is_spent()) {
        schedlet_host host = any_host();
        schedlet_job_progress progress = {real(), real(), real(), real(), real() / 4, real(), below(2), {0}};
        double time;
        use_application(application, &host);
        if (TRY(schedlet_job_progress_remaining(&progress, &time))) REQUIRE(time >= 0);
    }
}

static void single_node(void) {
    const schedlet_single_node_capacity capacity = {1 + number(5), 5, 4, 2};
    const schedlet_resource resources[] = {{0}, {0}, {.kind = SCHEDLET_RESOURCE_KIND_DEVICE}, any_resource()};
    const schedlet_node spec = any_node();
    size_t bytes = schedlet_single_node_bytes(capacity);
    schedlet_single_node *node;
    schedlet_job_id ids[4] = {{0}};
    if (!TRY(schedlet_single_node_init(lend(bytes), bytes, capacity, resources, 4, &spec, &node))) return;
    while (!is_spent()) {
        const schedlet_request ways[] = {any_request(), {.amounts = &(schedlet_ask){.min = number(4)}, .amounts_len = 1}};
        const schedlet_lone_job job = {number(99), number(3), number(2), ways, below(3)};
        schedlet_admission admission;
        if (TRY(schedlet_single_node_admit(node, &job, number(99), &admission))) ANY(ids) = admission.job;
        schedlet_lone_explanation why;
        if (TRY(schedlet_single_node_explain(node, &job, &why)) && TRY(schedlet_single_node_plan(node, &job, &admission)))
            REQUIRE(!why.refused == !!admission.placed);
        if (below(2) && TRY(schedlet_single_node_claim(node, &job, number(99), &admission))) ANY(ids) = admission.job;
        schedlet_running_job ready;
        schedlet_flag found;
        TRY(schedlet_single_node_next_ready(node, &ready, &found));
        const schedlet_grant held[] = {{.resource = number(5), .amount = number(9)},
                                       {.resource = 2, .device = 1, .key = number(4), .amount = number(1000), .memory = number(2)}};
        const schedlet_adopted_job found_running = {number(99), number(99), number(3), number(2), held, below(3)};
        if (!below(4)) TRY(schedlet_single_node_adopt(node, &found_running, &ANY(ids)));
        if (below(2)) TRY(schedlet_single_node_release(node, ANY(ids)));
    }
}

static void own_arrays(void) {
    schedlet_standing queues[3];
    schedlet_candidate candidates[5];
    uint64_t answer, shares = 0;
    size_t len;
    for (size_t i = 0; i < COUNT(queues); i++) queues[i] = (schedlet_standing){number(4) * 500, 0, number(9) << below(40), number(9) << below(40), number(9)};
    for (size_t i = 0; i < COUNT(candidates); i++)
        candidates[i] = (schedlet_candidate){number(9), number(9) << below(40), number(9), number(3), number(3), number(2), i, number(1), number(1)};
    TRY(schedlet_order_victims(candidates, below(6), queues, 3, number(3), number(3), &len));
    TRY(schedlet_candidate_impact(candidates, queues, &answer));
    TRY(schedlet_cost((uint64_t[]){number(9)}, (uint64_t[]){number(9)}, (uint32_t[]){number(9)}, 1, &answer));
    if (!TRY(schedlet_fair_shares(queues, 3))) return;
    for (size_t i = 0; i < COUNT(queues); i++) shares += queues[i].share, REQUIRE(queues[i].share <= queues[i].demand);
    REQUIRE(shares <= SCHEDLET_ONE);
}

void call_alone(const uint8_t *tape, size_t len) {
    static void (*const parts[])(void) = {resize, cycles, versions, single_node, own_arrays};
    load(tape, len);
    ANY(parts)();
}

void parse_saved(const uint8_t *tape, size_t len) {
    schedlet_resizer resizer;
    schedlet_builtin_policy builtin;
    uint8_t own[SCHEDLET_RESIZER_STATE_BYTES], policys[SCHEDLET_RESIZE_POLICY_STATE_BYTES];
    load(tape, len);
    REQUIRE(TRY(schedlet_resizer_init(&resizer, 4, NULL)) && TRY(schedlet_resizer_save(&resizer, own, sizeof own)));
    if (!TRY(schedlet_builtin_policy_init(&builtin, below(5), NULL)) || !TRY(schedlet_builtin_policy_save(&builtin, policys, sizeof policys))) return;
    for (uint32_t count = below(12); count > 0; count--) below(2) ? scramble(own, sizeof own) : scramble(policys, sizeof policys);
    TRY(schedlet_resizer_restore(&resizer, own, sizeof own - below(16) / 15));
    TRY(schedlet_builtin_policy_restore(&builtin, policys, sizeof policys - below(16) / 15));
    call_resizer(&resizer, &builtin);
}
