/* The resizer and its policies through the C interface: callbacks, hooks, state and misuse. */
#define _POSIX_C_SOURCE 200112L
#include <string.h>

#include "check.h"

#define USE_POLICY SCHEDLET_RESIZE_REQUEST_USE_POLICY
#define EXPAND SCHEDLET_RESIZE_REQUEST_EXPAND
#define SHRINK SCHEDLET_RESIZE_REQUEST_SHRINK

static schedlet_resizer job;
static schedlet_builtin_policy builtin;
static schedlet_resize_decision decision;

static schedlet_resize_context context(void) {
    schedlet_resize_context now;
    CHECK_OK(schedlet_resizer_context(&job, &now));
    return now;
}

/* One check, with any change granted at once. Returns the job's nodes. */
static int step(uint32_t request, const schedlet_resize_policy *policy) {
    schedlet_resize_hooks none = {0};
    CHECK_OK(schedlet_resizer_reconfigure(&job, request, policy, &none, 0, &decision));
    return context().nodes;
}

static int says(const char *expected) {
    char text[128];
    CHECK_OK(schedlet_resize_decision_text(&decision, text, sizeof text, NULL));
    return strcmp(text, expected) == 0;
}

static void a_change_is_pending_until_it_ends(void) {
    schedlet_resizer_options options = {.processes_per_node = 4, .cost_factor = 10};
    CHECK_OK(schedlet_resizer_init(&job, 2, &options));
    CHECK_OK(schedlet_resizer_set_next(&job, SCHEDLET_RESIZE_NEXT_EXPAND_NODES, 3));
    CHECK_OK(schedlet_resizer_check(&job, EXPAND, NULL, 100, &decision));
    CHECK(says("expand by 3 nodes (12 processes) to 5 nodes (20 processes): asked by hand"));
    CHECK_OK(schedlet_resizer_check(&job, SHRINK, NULL, 101, &decision));
    CHECK(decision.outcome == SCHEDLET_RESIZE_OUTCOME_PENDING && decision.nodes == 3);
    CHECK_STATUS(schedlet_resizer_set_size(&job, 9, 0), SCHEDLET_RESIZE_ERROR_CHANGE_PENDING);
    CHECK_STATUS(schedlet_resizer_complete(&job, 4, 0, 105), SCHEDLET_RESIZE_ERROR_BAD_GRANT);
    CHECK_OK(schedlet_resizer_complete(&job, 2, 0, 105));
    CHECK(context().nodes == 4 && context().processes == 16 && context().nodes_in_expand == 1);

    CHECK_OK(schedlet_resizer_check(&job, SHRINK, NULL, 110, &decision));
    CHECK(says("inhibited at 4 nodes (16 processes): ticks still to wait: 45"));
    CHECK_OK(schedlet_resizer_check(&job, SHRINK, NULL, 155, &decision));
    CHECK_OK(schedlet_resizer_cancel(&job));
    CHECK_OK(schedlet_resizer_check(&job, SHRINK, NULL, 155, &decision));
    CHECK_OK(schedlet_resizer_pending(&job, &decision));
    CHECK(decision.outcome == SCHEDLET_RESIZE_OUTCOME_SHRINK && decision.processes == 4);
    CHECK_OK(schedlet_resizer_fail(&job, 156));
    CHECK_STATUS(schedlet_resizer_cancel(&job), SCHEDLET_RESIZE_ERROR_NOTHING_PENDING);
    CHECK(context().nodes == 4 && context().reconfig_count == 1);
}

static void built_in_policies_follow_their_rules(void) {
    static const int32_t sizes[] = {5, 3};
    schedlet_resize_policy policy = {.builtin = &builtin};
    schedlet_builtin_policy_options options = {.max_nodes = 6};
    CHECK_OK(schedlet_resizer_init(&job, 2, NULL));
    CHECK(step(USE_POLICY, NULL) == 2 && says("stay at 2 nodes: there is no policy"));

    CHECK_OK(schedlet_builtin_policy_init(&builtin, SCHEDLET_RESIZE_POLICY_KIND_ROUND, &options));
    CHECK(step(USE_POLICY, &policy) == 4 && step(USE_POLICY, &policy) == 1);
    CHECK_OK(schedlet_builtin_policy_init_list(&builtin, sizes, 2));
    CHECK(step(USE_POLICY, &policy) == 5 && step(USE_POLICY, &policy) == 3);

    CHECK_OK(schedlet_builtin_policy_init(&builtin, SCHEDLET_RESIZE_POLICY_KIND_QUEUE_PRESSURE, &options));
    CHECK_OK(schedlet_builtin_policy_observe_queue(&builtin, 3, 0, 10));
    CHECK(step(USE_POLICY, &policy) == 6);
    CHECK_OK(schedlet_builtin_policy_observe_queue(&builtin, 6, 5, 1));
    CHECK(step(USE_POLICY, &policy) == 2);
    CHECK(step(USE_POLICY, &policy) == 2 && decision.reason == SCHEDLET_RESIZE_REASON_NO_READING);
}

static void options_beat_the_environment_which_beats_the_default(void) {
    const uint32_t kind = SCHEDLET_RESIZE_POLICY_KIND_EFFICIENCY;
    schedlet_resize_policy policy = {.builtin = &builtin};
    schedlet_resizer_options eager = {.inhibitor = SCHEDLET_RESIZE_ZERO};
    schedlet_builtin_policy_options high = {.min_nodes = 17};
    CHECK_STATUS(schedlet_builtin_policy_init(&builtin, kind, NULL), SCHEDLET_RESIZE_ERROR_NO_MAX_NODES);
    setenv("DMR_DEFAULT_POLICY_MAX", "16", 1);
    setenv("DMR_DEFAULT_INHIBITOR", "1", 1);
    setenv("DMR_TALP_TARGET_CE", "0,5", 1);
    CHECK_STATUS(schedlet_builtin_policy_init(&builtin, kind, NULL), SCHEDLET_RESIZE_ERROR_BAD_TARGET);
    CHECK(strstr(schedlet_status_message(SCHEDLET_RESIZE_ERROR_BAD_TARGET), "DMR_TALP_TARGET_CE"));
    setenv("DMR_TALP_TARGET_CE", "0.5", 1);
    CHECK_STATUS(schedlet_builtin_policy_init(&builtin, kind, &high), SCHEDLET_RESIZE_ERROR_MIN_ABOVE_MAX);
    CHECK_OK(schedlet_builtin_policy_init(&builtin, kind, NULL));

    CHECK_OK(schedlet_resizer_init(&job, 2, NULL));
    CHECK_OK(schedlet_builtin_policy_observe_efficiency(&builtin, 2, 900));
    CHECK(step(USE_POLICY, &policy) == 2 && decision.outcome == SCHEDLET_RESIZE_OUTCOME_INHIBITED);
    CHECK(step(USE_POLICY, &policy) == 8);
    CHECK_OK(schedlet_resizer_init(&job, 2, &eager));
    CHECK(step(EXPAND, NULL) == 3);
    CHECK_OK(schedlet_resizer_set_inhibitor(&job, 1));
    CHECK(step(EXPAND, NULL) == 3);
    unsetenv("DMR_DEFAULT_POLICY_MAX");
    unsetenv("DMR_DEFAULT_INHIBITOR");
    unsetenv("DMR_TALP_TARGET_CE");
}

struct script {
    int populate_status, run_status;
    schedlet_resize_suggestion suggestion;
};

static int32_t scripted_populate(void *user, const schedlet_resize_context *told) {
    CHECK_STATUS(schedlet_resizer_set_inhibitor(&job, 5), SCHEDLET_CALL_ERROR_BUSY);
    CHECK(context().nodes == told->nodes);
    return ((struct script *)user)->populate_status;
}

static int32_t scripted_run(const void *user, const schedlet_resize_context *told,
                            schedlet_resize_suggestion *suggestion) {
    const struct script *script = user;
    (void)told;
    *suggestion = script->suggestion;
    return script->run_status;
}

static void a_policy_of_callbacks_is_validated(void) {
    struct script script = {.populate_status = 1};
    schedlet_resize_policy policy = {.user = &script, .populate = scripted_populate, .run = scripted_run};
    CHECK_OK(schedlet_resizer_init(&job, 4, NULL));
    script.suggestion = schedlet_resize_expand_to(context(), 6, 0);
    CHECK(step(USE_POLICY, &policy) == 6 && decision.populate_failed);

    script.populate_status = 0;
    script.suggestion = schedlet_resize_shrink_by(6, 0);
    CHECK(step(USE_POLICY, &policy) == 6);
    CHECK(says("rejected change of 6 nodes at 6 nodes: no node would be left"));
    script.suggestion = schedlet_resize_shrink_to(context(), 7, 0);
    CHECK(step(USE_POLICY, &policy) == 6 && decision.outcome == SCHEDLET_RESIZE_OUTCOME_STAY);
    script.suggestion = schedlet_resize_to(context(), 2);
    CHECK(step(USE_POLICY, &policy) == 2);

    script.suggestion = schedlet_resize_expand_by(1, 0);
    script.run_status = 1;
    CHECK_STATUS(schedlet_resizer_check(&job, USE_POLICY, &policy, 0, &decision), SCHEDLET_RESIZE_ERROR_POLICY_FAILED);
    script.run_status = 0;
    script.suggestion.operation = 7;
    CHECK_STATUS(schedlet_resizer_check(&job, USE_POLICY, &policy, 0, &decision), SCHEDLET_RESIZE_ERROR_POLICY_FAILED);
    CHECK_STATUS(schedlet_resizer_pending(&job, &decision), SCHEDLET_RESIZE_ERROR_NOTHING_PENDING);
}

struct application {
    char calls[8], failing;
    uint8_t checkpoint[SCHEDLET_RESIZER_STATE_BYTES];
};

static int32_t record(struct application *application, char hook) {
    application->calls[strlen(application->calls)] = hook;
    CHECK_STATUS(schedlet_resizer_cancel(&job), SCHEDLET_CALL_ERROR_BUSY);
    return application->failing == hook;
}

static int32_t save(void *user, const schedlet_resize_decision *change) {
    struct application *application = user;
    CHECK(change->nodes == 2);
    CHECK_OK(schedlet_resizer_save(&job, application->checkpoint, sizeof application->checkpoint));
    return record(user, 's');
}

static int32_t restart(void *user, const schedlet_resize_decision *change, schedlet_resize_grant *grant) {
    grant->nodes = change->nodes - 1;
    return record(user, 'r');
}

static int32_t clean_up(void *user, const schedlet_resize_decision *change) {
    CHECK(change->nodes_after == context().nodes);
    return record(user, 'c');
}

static void hooks_run_in_order_and_resume_after_a_restart(void) {
    struct application application = {.failing = 0};
    schedlet_resize_hooks hooks = {&application, save, restart, clean_up};
    schedlet_resizer_options options = {.nodes_in_expand = 2};
    CHECK_OK(schedlet_resizer_init(&job, 1, &options));
    CHECK_OK(schedlet_resizer_reconfigure(&job, USE_POLICY, NULL, &hooks, 0, &decision));
    CHECK_OK(schedlet_resizer_reconfigure(&job, EXPAND, NULL, &hooks, 0, &decision));
    CHECK(strcmp(application.calls, "src") == 0 && decision.nodes == 1 && context().nodes == 2);

    CHECK_OK(schedlet_resizer_restore(&job, application.checkpoint, sizeof application.checkpoint));
    CHECK_OK(schedlet_resizer_reconfigure(&job, USE_POLICY, NULL, &hooks, 0, &decision));
    CHECK(strcmp(application.calls, "srcrc") == 0 && context().nodes == 2);

    application = (struct application){.failing = 's'};
    CHECK_STATUS(schedlet_resizer_reconfigure(&job, EXPAND, NULL, &hooks, 0, &decision), SCHEDLET_RESIZE_ERROR_HOOK_FAILED);
    CHECK(strcmp(application.calls, "sc") == 0 && step(SHRINK, NULL) == 1);
}

static void a_policy_keeps_what_it_learned_across_a_restart(void) {
    schedlet_builtin_policy_options options = {.max_nodes = 64, .cooldown = 2};
    schedlet_resize_suggestion suggestion;
    uint8_t bytes[256] = {0};
    CHECK_OK(schedlet_resizer_init(&job, 4, NULL));
    schedlet_resize_context told = context();
    for (int life = 0; life < 2; life++) {
        CHECK_OK(schedlet_builtin_policy_init(&builtin, SCHEDLET_RESIZE_POLICY_KIND_DAMPED, &options));
        CHECK_STATUS(schedlet_builtin_policy_restore(&builtin, bytes, sizeof bytes),
                     life ? SCHEDLET_OK : SCHEDLET_RESIZE_ERROR_BAD_SAVED_STATE);
        CHECK_OK(schedlet_builtin_policy_observe_efficiency(&builtin, 4, 990));
        CHECK_OK(schedlet_builtin_policy_run(&builtin, &told, &suggestion));
        CHECK(suggestion.nodes == (life ? 4 : 0));
        CHECK_OK(schedlet_builtin_policy_save(&builtin, bytes, sizeof bytes));
    }
    CHECK_OK(schedlet_builtin_policy_observe_efficiency(&builtin, 4, SCHEDLET_RESIZE_NO_READING));
    CHECK_OK(schedlet_builtin_policy_run(&builtin, &told, &suggestion));
    CHECK(suggestion.reason == SCHEDLET_RESIZE_REASON_NO_READING);
    CHECK_STATUS(schedlet_resizer_restore(&job, bytes, sizeof bytes), SCHEDLET_RESIZE_ERROR_BAD_SAVED_STATE);
    CHECK_STATUS(schedlet_resizer_save(&job, bytes, 8), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
}

static void misuse_is_refused(void) {
    schedlet_resizer zeroed = {{0}};
    schedlet_builtin_policy unbuilt = {{0}};
    schedlet_resize_policy policy = {.builtin = &unbuilt};
    CHECK_OK(schedlet_resizer_init(&job, 4, NULL));
    CHECK_STATUS(schedlet_resizer_init(&job, 0, NULL), SCHEDLET_RESIZE_ERROR_BAD_JOB_SIZE);
    CHECK_STATUS(schedlet_resizer_init(NULL, 1, NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_resizer_check(&zeroed, EXPAND, NULL, 0, &decision), SCHEDLET_RESIZE_ERROR_UNINITIALISED);
    CHECK_STATUS(schedlet_resizer_check(&job, EXPAND, &policy, 0, &decision), SCHEDLET_RESIZE_ERROR_UNINITIALISED);
    CHECK_STATUS(schedlet_resizer_check(&job, EXPAND, NULL, 0, NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_resizer_check(&job, 4, NULL, 0, &decision), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_resizer_set_next(&job, 5, 1), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_builtin_policy_init(&builtin, 5, NULL), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_builtin_policy_init_list(&builtin, NULL, 0), SCHEDLET_RESIZE_ERROR_BAD_LIST);
    CHECK_STATUS(schedlet_builtin_policy_observe_efficiency(&builtin, 4, 1001), SCHEDLET_RESIZE_ERROR_BAD_READING);
    decision.reason = 99;
    CHECK_STATUS(schedlet_resize_decision_text(&decision, NULL, 0, NULL), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK(step(SHRINK, NULL) == 3);
}

int main(void) {
    a_change_is_pending_until_it_ends();
    built_in_policies_follow_their_rules();
    options_beat_the_environment_which_beats_the_default();
    a_policy_of_callbacks_is_validated();
    hooks_run_in_order_and_resume_after_a_restart();
    a_policy_keeps_what_it_learned_across_a_restart();
    misuse_is_refused();
    return 0;
}
