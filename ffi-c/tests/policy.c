/* A small site's policy: its tree of queues, its limits and its priorities. */
#include <math.h>

#include "host.h"

#define NEAR(a, b) (fabs((a) - (b)) < 1e-6)
#define PART(share) ((double)(share) / SCHEDLET_ONE)

/* Ada and Bob are in physics, and Cy is in chemistry. These are the keys, and the places in `queues`. */
enum { ROOT, PHYSICS, ADA, BOB, CHEMISTRY, CY, QUEUES };
enum { CORES, JOBS, WALL, CORE_SECONDS };

static const char *const queue_names[] = {"root", "physics", "ada", "bob", "chemistry", "cy"};
static const char *const limit_names[] = {"cores", "jobs", "wall", "core-seconds"};
static schedlet_queue_id queues[QUEUES];

static const char *queue_name(void *user, uint64_t key) { return (void)user, queue_names[key]; }
static const char *limit_name(void *user, uint64_t key) { return (void)user, limit_names[key]; }
static const char *resource_name(void *user, uint32_t resource) { return (void)user, resource == CPU ? "cpu" : "gpu"; }
static const char *seconds(void *user) { return (void)user, "seconds"; }

static const schedlet_names names = {
    .size = sizeof names, .queue = queue_name, .limit = limit_name, .resource = resource_name, .ticks = seconds};

#define SAYS(job, expected) says((job), &names, (expected), __LINE__)

static void says(schedlet_job_id job, const schedlet_names *with, const char *expected, int line) {
    char text[200];
    CHECK_OK(schedlet_cluster_why_waiting_text(cluster, job, &rows, with, text, sizeof text, NULL));
    if (strcmp(text, expected)) fprintf(stderr, "%s:%d: it says \"%s\"\n", __FILE__, line, text), exit(1);
}

static void add_queue(schedlet_queue queue) { CHECK_OK(schedlet_cluster_add_queue(cluster, &queue, &queues[queue.key])); }

static void update_queue(schedlet_queue queue) { CHECK_OK(schedlet_cluster_update_queue(cluster, queues[queue.key], &queue)); }

/* Its lists last until the next call. */
static schedlet_queue read_queue(int key) {
    static uint64_t amounts[3 * 4];
    schedlet_queue queue;
    CHECK_OK(schedlet_cluster_queue(cluster, queues[key], amounts, LEN(amounts), &queue));
    return queue;
}

static schedlet_limit_id add_limit(schedlet_limit limit) {
    schedlet_limit_id id;
    CHECK_OK(schedlet_cluster_add_limit(cluster, &limit, &id));
    return id;
}

static uint64_t used(schedlet_limit_id id) {
    schedlet_limit_status status;
    CHECK_OK(schedlet_cluster_limit(cluster, id, &status));
    return status.used;
}

static void settle(schedlet_round_settings settings) {
    settings.size = sizeof settings;
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &settings));
}

static uint64_t cpus_held(int key) {
    uint64_t amount;
    CHECK_OK(schedlet_cluster_allocation(cluster, queues[key], &amount, 1, &(size_t){0}));
    return amount;
}

static schedlet_tree_standing standing_of(int key) {
    schedlet_tree_standing standing;
    CHECK_OK(schedlet_cluster_tree_standing(cluster, queues[key], &standing));
    return standing;
}

static schedlet_priority priority_of(schedlet_job_id id) {
    schedlet_priority priority;
    CHECK_OK(schedlet_cluster_priority(cluster, id, &priority));
    return priority;
}

/* One node of 16 cores and 4 GPUs. Physics has thrice the weight, but chemistry is guaranteed 8 cores. */
static void describe_site(void) {
    schedlet_device gpus[] = {{.key = 0, .resource = GPU}, {.key = 1, .resource = GPU}, {.key = 2, .resource = GPU}, {.key = 3, .resource = GPU}};
    schedlet_node node = {.amounts = (uint64_t[]){16}, .amounts_len = 1, .devices = gpus, .devices_len = LEN(gpus)};
    CHECK_OK(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE}));
    CHECK_OK(schedlet_cluster_add_node(cluster, &node, &(schedlet_node_id){0}));
    add_queue((schedlet_queue){.key = PHYSICS, .weight = 3000});
    add_queue((schedlet_queue){.key = CHEMISTRY, .guarantee = (uint64_t[]){8}, .guarantee_len = 1});
    add_queue((schedlet_queue){.key = ADA, .parent = queues[PHYSICS]});
    add_queue((schedlet_queue){.key = BOB, .parent = queues[PHYSICS]});
    add_queue((schedlet_queue){.key = CY, .parent = queues[CHEMISTRY]});
}

static void start_site(void) {
    start(&(schedlet_capacity){.size = sizeof(schedlet_capacity), .limits = 8});
    describe_site();
}

static schedlet_job job_of(int key, uint64_t cores) { return (schedlet_job){.request = cpus(cores), .queue = queues[key]}; }

static void a_queue_reads_back_and_moves_with_its_jobs(void) {
    start_site();
    schedlet_queue_id listed[QUEUES];
    size_t len;
    CHECK_OK(schedlet_cluster_tree(cluster, listed, QUEUES, &len));
    CHECK(len == QUEUES && SAME(listed, queues));
    schedlet_queue queue = read_queue(ADA);
    CHECK(SAME(queue.parent, queues[PHYSICS]) && !queue.guarantee && !queue.jobs_max && !queue.no_weight && !queue.is_account);

    update_queue((schedlet_queue){
        .key = PHYSICS, .caps = (uint64_t[]){12, SCHEDLET_CAP_OF_ZERO}, .caps_len = 2, .demand = (uint64_t[]){5}, .demand_len = 1,
        .guarantee = (uint64_t[]){3}, .guarantee_len = 1, .jobs_max = SCHEDLET_NONE, .no_weight = true, .is_account = true, .shares_parent = true});
    update_queue(read_queue(PHYSICS));
    queue = read_queue(PHYSICS);
    CHECK(queue.caps[CPU] == 12 && queue.caps[MEMORY] == SCHEDLET_CAP_OF_ZERO && queue.demand[CPU] == 5 && queue.guarantee[CPU] == 3);
    CHECK(queue.jobs_max == SCHEDLET_NONE && queue.weight == 0 && queue.no_weight && queue.is_account && queue.shares_parent);
    CHECK_STATUS(schedlet_cluster_queue(cluster, queues[PHYSICS], (uint64_t[11]){0}, 11, &queue), SCHEDLET_ERROR_BUFFER_TOO_SMALL);

    place(job_of(BOB, 5));
    CHECK(cpus_held(PHYSICS) == 5 && standing_of(PHYSICS).running_jobs == 1 && standing_of(BOB).depth == 1);
    update_queue((schedlet_queue){.key = BOB, .parent = queues[CHEMISTRY]});
    CHECK(cpus_held(PHYSICS) == 0 && cpus_held(CHEMISTRY) == 5);
}

static void what_is_not_guaranteed_is_shared_by_weight(void) {
    start_site();
    for (int i = 0; i < 16; i++) submit(job_of(ADA, 1), 0), submit(job_of(BOB, 1), 0), submit(job_of(CY, 1), 0);
    CHECK(starts(0) == 16);
    CHECK(cpus_held(ADA) == 3 && cpus_held(BOB) == 3 && cpus_held(CY) == 10);

    schedlet_standing physics;
    double assured[4];
    size_t len;
    CHECK_OK(schedlet_cluster_standing(cluster, queues[PHYSICS], &physics));
    CHECK_OK(schedlet_cluster_assured(cluster, queues[CY], assured, LEN(assured), &len));
    CHECK(NEAR(PART(physics.share), 6.0 / 16) && NEAR(PART(standing_of(CY).floor), 0.5));
    CHECK(len == 4 && NEAR(assured[CPU], 8) && assured[GPU] == 0);
}

static void a_guarantee_is_taken_back_at_once(void) {
    start_site();
    schedlet_job job = job_of(ADA, 4);
    job.preemptible = true;
    for (int i = 0; i < 4; i++) submit(job, 0);
    CHECK(starts(0) == 4);
    submit(job_of(CY, 8), 10000);
    CHECK(starts(10000) == 0 && decided.victims_len == 2);
    for (size_t i = 0; i < 2; i++) CHECK_OK(schedlet_cluster_confirm_exit(cluster, victims[i].job));
    CHECK(starts(10000) == 1 && cpus_held(CY) == 8 && cpus_held(ADA) == 8);
}

static void a_cap_holds_the_whole_branch(void) {
    start_site();
    update_queue((schedlet_queue){.key = PHYSICS, .caps = (uint64_t[]){6, 0, SCHEDLET_CAP_OF_ZERO}, .caps_len = 3});
    submit(job_of(ADA, 4), 0);
    CHECK(starts(0) == 1);
    schedlet_job_id second = submit(job_of(BOB, 4), 0);
    CHECK(starts(0) == 0);
    schedlet_wait wait = why(second);
    CHECK(wait.reason == SCHEDLET_WAIT_REASON_QUEUE_CAP && wait.has_queue && wait.queue == PHYSICS && !wait.has_limit);
    SAYS(second, "its queue is at a cap: it needs 4 cpu, with 4 of the cap of 6 held or booked in physics");

    schedlet_job with_gpu = {.queue = queues[ADA]};
    schedlet_request request = {.needs = &(schedlet_need){.resource = GPU, .min = 1}, .needs_len = 1};
    CHECK_OK(schedlet_cluster_add_request(cluster, &request, &with_gpu.request));
    schedlet_job_id third = submit(with_gpu, 0);
    CHECK(starts(0) == 0);
    wait = why(third);
    CHECK(wait.shortage.resource == GPU && wait.shortage.limit == 0 && wait.shortage.asked == SCHEDLET_WHOLE);

    update_queue((schedlet_queue){.key = PHYSICS, .jobs_max = 1});
    CHECK(starts(0) == 0 && why(second).measure == SCHEDLET_MEASURE_JOBS);
    SAYS(second, "its queue is at a cap: it needs 1 running job, with 1 of the cap of 1 held or booked in physics");
    update_queue((schedlet_queue){.key = PHYSICS});
    CHECK(starts(0) == 2);
}

static void a_limit_cuts_across_the_tree(void) {
    start_site();
    schedlet_limit_id cores = add_limit((schedlet_limit){.key = CORES, .resource = CPU, .max = 6});
    schedlet_job first = job_of(ADA, 4), large = job_of(CY, 4), small = job_of(CY, 1);
    first.limits = large.limits = small.limits = cores;
    large.key = 7;
    submit(first, 0);
    CHECK(starts(0) == 1 && used(cores) == 4);
    schedlet_job_id held = submit(large, 1), behind = submit(small, 2);
    CHECK(starts(2) == 0);
    schedlet_wait wait = why(held);
    CHECK(wait.reason == SCHEDLET_WAIT_REASON_LIMIT && wait.has_limit && wait.limit == CORES && !wait.has_queue);
    CHECK(wait.measure == SCHEDLET_MEASURE_AMOUNT && wait.shortage.limit == 6 && wait.shortage.used == 4 && wait.shortage.asked == 4);
    SAYS(held, "a limit holds it: it needs 4 cpu, with 4 of 6 held or booked under cores");
    SAYS(behind, "a limit holds it: job 7, ahead of it, needs 4 cpu, with 4 of 6 held or booked under cores");

    schedlet_names older = names;
    older.size = offsetof(schedlet_names, queue);
    says(held, &older, "a limit holds it: it needs 4 cpu, with 4 of 6 held or booked under limit 0", __LINE__);

    settle((schedlet_round_settings){.overtake_limited = true});
    CHECK(starts(2) == 1 && used(cores) == 5);
    CHECK_OK(schedlet_cluster_set_limit_max(cluster, cores, 9));
    CHECK(starts(2) == 1 && used(cores) == 9);
}

static void a_group_joins_limits_of_each_measure(void) {
    start_site();
    schedlet_limit_use uses[] = {
        {add_limit((schedlet_limit){.key = JOBS, .measure = SCHEDLET_MEASURE_JOBS, .max = 0}), .is_exempt = true},
        {add_limit((schedlet_limit){.key = WALL, .measure = SCHEDLET_MEASURE_JOB_TICKS, .max = 3600})},
        {add_limit((schedlet_limit){.key = CORE_SECONDS, .measure = SCHEDLET_MEASURE_AMOUNT_TICKS, .resource = CPU, .max = 3000})},
    }, listed[3];
    schedlet_job job = job_of(ADA, 2);
    schedlet_limit_id ids[3];
    schedlet_rows_in_use in_use;
    size_t len;
    CHECK_OK(schedlet_cluster_add_limit_group(cluster, uses, LEN(uses), &job.limits));
    CHECK_OK(schedlet_cluster_limit_group(cluster, job.limits, listed, LEN(listed), &len));
    CHECK(len == 3 && SAME(listed, uses));
    CHECK_OK(schedlet_cluster_limits(cluster, ids, LEN(ids), &len));
    CHECK(len == 3 && SAME(ids[2], uses[2].limit));
    CHECK_OK(schedlet_cluster_limit_groups(cluster, ids, LEN(ids), &len));
    CHECK(len == 1 && SAME(ids[0], job.limits));
    CHECK_OK(schedlet_cluster_rows_in_use(cluster, &in_use));
    CHECK(in_use.limits == 6);

    job.time_limit = 7200;
    schedlet_job_id too_long = submit(job, 0);
    job.time_limit = 1000;
    submit(job, 0);
    schedlet_job_id second = submit(job, 0);
    CHECK(starts(0) == 1 && used(uses[0].limit) == 1 && used(uses[2].limit) == 2000);
    SAYS(too_long, "a limit holds it: it needs 7200 seconds, against 3600 under wall");
    SAYS(second, "a limit holds it: it needs 2000 cpu-seconds, with 2000 of 3000 held or booked under core-seconds");
    CHECK(starts(300) == 0 && starts(600) == 1); /* Each pass takes off the time run. */
}

static void limits_and_billing_outlast_a_plan(void) {
    start_site();
    const struct { float given; bool flag; } rates[] = {{0, false}, {0, true}, {2.5f, false}};
    schedlet_job job = job_of(ADA, 2);
    job.limits = add_limit((schedlet_limit){.resource = CPU, .max = 1});
    for (size_t i = 0; i < LEN(rates); i++) {
        schedlet_job_id id;
        schedlet_job_status status;
        job.billing = rates[i].given, job.has_billing = rates[i].flag;
        CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
        CHECK_OK(schedlet_cluster_commit(cluster, &plan, &id));
        CHECK_OK(schedlet_cluster_job(cluster, id, &status));
        job.has_billing = i > 0;
        CHECK(SAME(status.spec, job) && used(job.limits) == 2 * (i + 1));
    }
}

/* Ada has used much, Cy a little and Bob nothing. The idle root user comes first of the four. */
static void start_multifactor_site(void) {
    start_site();
    settle((schedlet_round_settings){
        .order = SCHEDLET_ORDER_MULTIFACTOR, .period_ticks = 100, .age_weight = 500, .age_max_ticks = 1000, .fair_share_weight = 4000});
    CHECK_OK(schedlet_cluster_set_usage(cluster, queues[ADA], 900));
    CHECK_OK(schedlet_cluster_set_usage(cluster, queues[CY], 100));
}

static void fair_tree_ranks_accounts_and_then_their_users(void) {
    start_multifactor_site();
    schedlet_tree_standing physics = standing_of(PHYSICS), ada = standing_of(ADA), bob = standing_of(BOB);
    CHECK(physics.usage == 900 && NEAR(physics.level_fair_share, 0.6 / 0.9) && physics.rank == 0);
    CHECK(NEAR(ada.level_fair_share, 0.5) && isinf(bob.level_fair_share));
    CHECK(standing_of(ROOT).rank == 4 && standing_of(CY).rank == 3 && bob.rank == 2 && ada.rank == 1);
    CHECK(bob.fair_share_factor == 0.5);

    schedlet_job job = job_of(CY, 1);
    job.billing = 10;
    submit(job, 0);
    CHECK(starts(0) == 1 && starts(199) == 0 && NEAR(standing_of(CHEMISTRY).usage, 100 + 10 * 100));
    CHECK(standing_of(BOB).rank == 3 && standing_of(ADA).rank == 2 && standing_of(CY).rank == 1);
}

static void a_priority_is_the_sum_of_its_terms(void) {
    start_multifactor_site();
    schedlet_job blocker = job_of(ADA, 16), old = job_of(ADA, 16), favoured = job_of(BOB, 16);
    blocker.has_billing = true;
    old.rank = -30, favoured.key = 9;
    schedlet_job_id running = place(blocker), old_id = submit(old, 0);
    CHECK(starts(0) == 0);
    schedlet_job_id favoured_id = submit(favoured, 400);
    CHECK(starts(450) == 0);
    schedlet_priority priority = priority_of(old_id);
    CHECK(priority.own == 30 && priority.age == 200 && priority.fair_share == 1000 && priority.total == 1230);
    priority = priority_of(favoured_id);
    CHECK(priority.own == 0 && priority.age == 0 && priority.fair_share == 2000 && priority.total == 2000);
    CHECK_OK(schedlet_cluster_release(cluster, running));
    CHECK(starts(450) == 1 && decided.placements[0].job_key == 9);
}

static void the_smallest_job_can_go_first(void) {
    start_site();
    settle((schedlet_round_settings){.order = SCHEDLET_ORDER_SMALLEST});
    submit((schedlet_job){.key = 1, .request = cpus(16), .time_limit = 1000}, 0);
    submit((schedlet_job){.key = 2, .request = cpus(16), .time_limit = 10}, 0);
    CHECK(starts(0) == 1 && decided.placements[0].job_key == 2);
}

static void a_replay_can_go_by_priority(void) {
    static char buffer[SCHEDLET_REPLAY_BYTES(2, 16, 4)];
    start_multifactor_site();
    schedlet_arrival arrivals[] = {{job_of(ADA, 16), .run_time = 50}, {job_of(CY, 16), .run_time = 20}};
    arrivals[1].job.billing = 7;
    schedlet_trace trace = {.arrivals = arrivals, .arrivals_len = 2};
    schedlet_replay_settings settings = {.policy = SCHEDLET_POLICY_MULTIFACTOR};
    schedlet_history histories[2];
    schedlet_replay *replay;
    schedlet_summary summary;
    CHECK_OK(schedlet_replay_init(buffer, sizeof buffer, cluster, &trace, &settings, histories, 2, &replay));
    CHECK_OK(schedlet_replay_run(replay, cluster, NULL, &rows, &(bool){0}));
    CHECK_OK(schedlet_replay_summary(replay, &summary));
    CHECK(summary.finished == 2 && summary.total_wait == 20);
    CHECK(starts(100) == 0 && NEAR(standing_of(CY).usage, 100 + 7 * 20));
}

static void settings_read_back_and_zero_is_the_default(void) {
    start(NULL);
    schedlet_round_settings got = {.size = sizeof got}, off = {.size = sizeof off};
    schedlet_round_settings given = {.size = offsetof(schedlet_round_settings, period_ticks), .overtake_limited = true};
    CHECK_OK(schedlet_cluster_set_round_settings(cluster, &given));
    CHECK_OK(schedlet_cluster_round_settings(cluster, &got));
    CHECK(got.period_ticks == 300 && got.age_weight == 1000 && got.age_max_ticks == 604800 && got.fair_share_weight == 10000);
    CHECK(!got.overtake_limited && !got.no_age_max && !got.no_age_weight && !got.no_fair_share_weight);

    settle((schedlet_round_settings){.period_offset_ticks = 7, .no_age_max = true, .no_age_weight = true, .no_fair_share_weight = true, .overtake_limited = true});
    CHECK_OK(schedlet_cluster_round_settings(cluster, &off));
    CHECK(off.period_offset_ticks == 7 && !off.age_max_ticks && !off.age_weight && !off.fair_share_weight && off.overtake_limited);
    settle(off);
    CHECK_OK(schedlet_cluster_round_settings(cluster, &got));
    CHECK(SAME(got, off));
}

static unsigned char saved[8192];
static size_t saved_len;

static int keep(void *user, const void *bytes, size_t len) {
    CHECK(!user && saved_len + len <= sizeof saved);
    memcpy(saved + saved_len, bytes, len);
    saved_len += len;
    return 0;
}

static void *allocate(void *user, size_t bytes) { return (void)user, malloc(bytes); }
static void release(void *user, void *block, size_t bytes) { (void)user, (void)bytes, free(block); }
static const schedlet_allocator allocator = {.allocate = allocate, .release = release};

static void a_snapshot_holds_the_policy(void) {
    start_multifactor_site();
    schedlet_job job = job_of(BOB, 4);
    schedlet_limit_id one_job = add_limit((schedlet_limit){.key = JOBS, .measure = SCHEDLET_MEASURE_JOBS, .max = 1});
    CHECK_OK(schedlet_cluster_add_limit_group(cluster, &(schedlet_limit_use){one_job}, 1, &job.limits));
    job.billing = 3;
    schedlet_job_id running = submit(job, 0), waiting = submit(job, 0);
    CHECK(starts(0) == 1 && starts(250) == 0);
    CHECK_OK(schedlet_cluster_save(cluster, NULL, 0, keep, NULL));
    CHECK(starts(500) == 0);
    schedlet_priority before = priority_of(waiting);
    schedlet_tree_standing stood = standing_of(BOB);
    CHECK(NEAR(stood.usage, 1500) && before.age == 250);

    schedlet_capacity least = {.size = sizeof least};
    CHECK_OK(schedlet_snapshot_capacity(saved, saved_len, NULL, &least));
    CHECK(least.limits == 2);
    CHECK_OK(schedlet_cluster_create_from_snapshot(&allocator, saved, saved_len, &cluster));
    CHECK(starts(500) == 0);
    schedlet_priority after = priority_of(waiting);
    schedlet_tree_standing stands = standing_of(BOB);
    CHECK(SAME(after, before) && SAME(stands, stood) && used(one_job) == 1 && read_queue(CHEMISTRY).guarantee[CPU] == 8);
    SAYS(waiting, "a limit holds it: it needs 1 running job, with 1 of 1 held or booked under jobs");
    CHECK_OK(schedlet_cluster_release(cluster, running));
    CHECK(starts(500) == 1);
    CHECK_OK(schedlet_cluster_destroy(cluster));
}

static void a_cluster_grows_for_its_limits(void) {
    static schedlet_limit_use uses[SCHEDLET_LIMIT_GROUP_MAX + 1];
    CHECK_OK(schedlet_cluster_create(&allocator, NULL, &cluster));
    describe_site();
    CHECK(standing_of(CY).depth == 1);
    for (size_t i = 0; i < LEN(uses); i++) uses[i].limit = add_limit((schedlet_limit){.key = i, .resource = CPU, .max = 258 - i});
    schedlet_job job = job_of(ADA, 2);
    CHECK_STATUS(schedlet_cluster_add_limit_group(cluster, uses, LEN(uses), &job.limits), SCHEDLET_ERROR_BAD_SIZE);
    CHECK_OK(schedlet_cluster_add_limit_group(cluster, uses, SCHEDLET_LIMIT_GROUP_MAX, &job.limits));
    submit(job, 0);
    schedlet_job_id second = submit(job, 0);
    CHECK(starts(0) == 1 && why(second).limit == 255);
    CHECK_OK(schedlet_cluster_destroy(cluster));
}

static void a_capacity_grows_only_fields_that_it_has(void) {
    start(NULL);
    CHECK_STATUS(schedlet_cluster_add_limit(cluster, &(schedlet_limit){0}, &(schedlet_limit_id){0}), SCHEDLET_ERROR_LIMITS_FULL);
    schedlet_capacity capacity = {.size = offsetof(schedlet_capacity, limits), .rare_labels = 1};
    CHECK_OK(schedlet_capacity_grow(&capacity, SCHEDLET_ERROR_LABELS_FULL));
    CHECK_STATUS(schedlet_capacity_grow(&capacity, SCHEDLET_ERROR_LIMITS_FULL), SCHEDLET_CALL_ERROR_BAD_OPTION_SIZE);
    capacity.size = sizeof capacity;
    CHECK_OK(schedlet_capacity_grow(&capacity, SCHEDLET_ERROR_LIMITS_FULL));
    CHECK(capacity.limits > 0 && capacity.rare_labels > 1);
}

static void misuse_of_the_tree_is_refused(void) {
    start_site();
    schedlet_job job = job_of(PHYSICS, 1);
    schedlet_job_id id = submit(job_of(ADA, 1), 0);
    schedlet_queue_id queue;
    CHECK_STATUS(schedlet_cluster_submit(cluster, &job, 0, &id), SCHEDLET_ERROR_NOT_A_LEAF);
    CHECK_STATUS(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.parent = queues[ADA]}, &queue), SCHEDLET_ERROR_BAD_PARENT);
    CHECK_STATUS(schedlet_cluster_update_queue(cluster, queues[PHYSICS], &(schedlet_queue){.parent = queues[BOB]}), SCHEDLET_ERROR_BAD_PARENT);
    CHECK_STATUS(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.guarantee_len = 1}, &queue), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_remove_queue(cluster, queues[CHEMISTRY]), SCHEDLET_ERROR_QUEUE_IN_USE);
    CHECK_STATUS(schedlet_cluster_set_usage(cluster, queues[PHYSICS], 1), SCHEDLET_ERROR_NOT_A_LEAF);
    CHECK_STATUS(schedlet_cluster_set_usage(cluster, queues[ADA], NAN), SCHEDLET_ERROR_BAD_RATE);
    CHECK_STATUS(schedlet_cluster_priority(cluster, id, &(schedlet_priority){0}), SCHEDLET_ERROR_NO_PRIORITY);
    CHECK_STATUS(schedlet_cluster_priority(cluster, id, NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_tree_standing(cluster, queues[ADA], NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_assured(cluster, queues[ADA], NULL, 1, &(size_t){0}), SCHEDLET_CALL_ERROR_NULL_POINTER);
    schedlet_round_settings heavy = {.size = sizeof heavy, .age_weight = UINT32_MAX};
    CHECK_STATUS(schedlet_cluster_set_round_settings(cluster, &heavy), SCHEDLET_ERROR_BAD_WEIGHT);

    const float bad_rates[] = {-1, NAN, INFINITY};
    for (size_t i = 0; i < LEN(bad_rates); i++) {
        job = job_of(ADA, 1), job.billing = bad_rates[i];
        CHECK_STATUS(schedlet_cluster_submit(cluster, &job, 0, &id), SCHEDLET_ERROR_BAD_RATE);
    }
    CHECK(starts(0) == 1);
}

static void misuse_of_limits_is_refused(void) {
    start_site();
    schedlet_limit_id limit = add_limit((schedlet_limit){.max = 4}), group, other;
    schedlet_limit_use twice[] = {{limit}, {limit}};
    CHECK_STATUS(schedlet_cluster_add_limit(cluster, NULL, &other), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_add_limit(cluster, &(schedlet_limit){0}, NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_add_limit(cluster, &(schedlet_limit){.measure = 99}, &other), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_cluster_add_limit(cluster, &(schedlet_limit){.resource = 99}, &other), SCHEDLET_ERROR_UNKNOWN_RESOURCE);
    CHECK_STATUS(schedlet_cluster_add_limit_group(cluster, NULL, 0, &other), SCHEDLET_ERROR_BAD_SIZE);
    CHECK_STATUS(schedlet_cluster_add_limit_group(cluster, NULL, 1, &other), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_add_limit_group(cluster, twice, 2, &other), SCHEDLET_ERROR_DUPLICATE);
    CHECK_OK(schedlet_cluster_add_limit_group(cluster, twice, 1, &group));
    CHECK_STATUS(schedlet_cluster_add_limit_group(cluster, &(schedlet_limit_use){group}, 1, &other), SCHEDLET_ERROR_STALE_LIMIT);
    CHECK_STATUS(schedlet_cluster_set_limit_max(cluster, group, 1), SCHEDLET_ERROR_STALE_LIMIT);

    schedlet_job job = job_of(ADA, 1);
    job.limits = group;
    schedlet_job_id id = submit(job, 0);
    CHECK_STATUS(schedlet_cluster_remove_limit(cluster, limit), SCHEDLET_ERROR_LIMIT_IN_USE);
    CHECK_STATUS(schedlet_cluster_remove_limit(cluster, group), SCHEDLET_ERROR_LIMIT_IN_USE);
    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
    CHECK_OK(schedlet_cluster_remove_limit(cluster, group));
    CHECK_STATUS(schedlet_cluster_commit(cluster, &plan, &id), SCHEDLET_ERROR_STALE_LIMIT);
    CHECK_STATUS(schedlet_cluster_submit(cluster, &job, 0, &id), SCHEDLET_ERROR_STALE_LIMIT);
    CHECK_OK(schedlet_cluster_remove_limit(cluster, limit));
    CHECK_STATUS(schedlet_cluster_limit(cluster, limit, &(schedlet_limit_status){0}), SCHEDLET_ERROR_STALE_LIMIT);

    size_t len;
    CHECK_OK(schedlet_cluster_limits(cluster, NULL, 0, &len));
    CHECK(len == 0);
}

int main(void) {
    a_queue_reads_back_and_moves_with_its_jobs();
    what_is_not_guaranteed_is_shared_by_weight();
    a_guarantee_is_taken_back_at_once();
    a_cap_holds_the_whole_branch();
    a_limit_cuts_across_the_tree();
    a_group_joins_limits_of_each_measure();
    limits_and_billing_outlast_a_plan();
    fair_tree_ranks_accounts_and_then_their_users();
    a_priority_is_the_sum_of_its_terms();
    the_smallest_job_can_go_first();
    a_replay_can_go_by_priority();
    settings_read_back_and_zero_is_the_default();
    a_snapshot_holds_the_policy();
    a_cluster_grows_for_its_limits();
    a_capacity_grows_only_fields_that_it_has();
    misuse_of_the_tree_is_refused();
    misuse_of_limits_is_refused();
}
