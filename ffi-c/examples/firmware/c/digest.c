/* The scenario of src/scenario, through the C interface. It must print the same digests. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <schedlet.h>

#define MUST(call) do { schedlet_status s = (call); if (s) puts(schedlet_status_message(s)), exit(1); } while (0)

enum { CPU, GPU };
enum { NODES = 70, JOBS = 600, SHAPES = 12 };

static uint64_t random_state, digest;
static char buffer[3 << 20], scratch[SCHEDLET_REPLAY_BYTES(JOBS, 16, 4)];

static uint32_t below(uint32_t bound) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random_state >> 33) % bound;
}

static void note(uint64_t answer) {
    digest = (digest ^ answer) * 0x100000001b3u;
    digest = digest << 29 | digest >> 35;
}

static void note_real(double answer) {
    uint64_t bits;
    memcpy(&bits, &answer, sizeof bits);
    note(bits);
}

static void versions(void) {
    const schedlet_device_recipe half = {.kind = 1, .share = 0.5, .efficiency = 0.2};
    const schedlet_plan_class threads = {.key = 1, .recipe = {.threads_max = 6, .flops_scale = 1.1}};
    const schedlet_plan_class gpu = {.key = 2, .recipe = {.cpus = 1, .cpu_fraction = 0.05}, .devices = &half, .devices_len = 1};
    const schedlet_app_version listed[] = {{.plan_class = 0}, {.plan_class = 1}, {.plan_class = 2}};
    schedlet_plan_classes *classes;
    const schedlet_application *application;
    MUST(schedlet_plan_classes_init(buffer, 4096, (schedlet_class_capacity){.classes = 2, .device_recipes = 1}, &classes));
    MUST(schedlet_plan_classes_add(classes, &threads));
    MUST(schedlet_plan_classes_add(classes, &gpu));
    MUST(schedlet_application_init(buffer + 4096, 4096, classes, listed, 3, &application));
    for (int i = 0; i < 100; i++) {
        schedlet_host_device device = {.kind = 1, .memory = 1 << 30};
        schedlet_host host = {.cpus = 1 + below(32), .memory = 1ull << 36, .devices = &device, .devices_len = 1};
        host.cpu_flops = (1 + below(20)) * 1e9 / 3;
        device.peak_flops = (1 + below(90)) * 1e10 / 7;
        uint32_t winner;
        schedlet_usage usage;
        schedlet_mix mix;
        double seconds;
        MUST(schedlet_application_select(application, &host, NULL, &winner, &usage));
        MUST(schedlet_application_mix(application, &host, NULL, 0, scratch, sizeof scratch, &mix));
        schedlet_job_progress progress = {.operations = 1e13, .flops = usage.flops, .elapsed = 1 + below(999)};
        MUST(schedlet_job_progress_remaining(&progress, &seconds));
        note(winner), note_real(usage.flops), note_real(mix.flops), note_real(seconds);
    }
}

static void resize(void) {
    schedlet_resizer job;
    schedlet_builtin_policy damped;
    schedlet_resize_decision decision = {.nodes_after = 2};
    MUST(schedlet_resizer_init(&job, 2, NULL));
    MUST(schedlet_builtin_policy_init(&damped, SCHEDLET_RESIZE_POLICY_KIND_DAMPED, &(schedlet_builtin_policy_options){.max_nodes = 500}));
    for (int iteration = 0; iteration < 400; iteration++) {
        int32_t nodes = decision.nodes_after, overhead = nodes * (1 + iteration / 100) + (int32_t)below(60);
        MUST(schedlet_builtin_policy_observe_efficiency(&damped, nodes, overhead < 1000 ? 1000 - overhead : 0));
        MUST(schedlet_resizer_check(&job, SCHEDLET_RESIZE_REQUEST_USE_POLICY, &(schedlet_resize_policy){.builtin = &damped}, 0, &decision));
        if (decision.nodes) MUST(schedlet_resizer_complete(&job, decision.nodes, 0, 0));
        note(decision.nodes_after);
    }
}

static void cycles(void) {
    schedlet_dispatcher *dispatcher;
    schedlet_assignment running[3], next;
    uint64_t now = 0, ends[3] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    bool found, counts;
    MUST(schedlet_dispatcher_init(buffer, sizeof buffer, (schedlet_dispatcher_capacity){.steps = 12, .workers = 3}, NULL, &dispatcher));
    for (uint32_t worker = 0; worker < 3; worker++) MUST(schedlet_dispatcher_join(dispatcher, worker, 0, now));
    for (int cycle = 0; cycle < 8; cycle++) {
        MUST(schedlet_dispatcher_begin_cycle(dispatcher, now));
        for (uint32_t step = 0; step < 12; step++) MUST(schedlet_dispatcher_submit(dispatcher, step));
        for (int results = 0; results < 12; results++) {
            for (;;) {
                MUST(schedlet_dispatcher_next_assignment(dispatcher, now, &next, &found));
                if (!found) break;
                running[next.worker] = next;
                ends[next.worker] = now + ((10 + next.step * 37 % 90) * (1 + next.worker) + below(20)) * 1000000000ull;
                note(next.step * 3 + next.worker);
            }
            int first = 0;
            for (int worker = 1; worker < 3; worker++) first = ends[worker] < ends[first] ? worker : first;
            now = ends[first], ends[first] = UINT64_MAX;
            MUST(schedlet_dispatcher_finish(dispatcher, running[first], 0, now, &counts));
        }
        MUST(schedlet_dispatcher_end_cycle(dispatcher, now));
    }
}

static schedlet_cluster *cluster;
static schedlet_queue_id queues[3];
static schedlet_request_id shapes[SHAPES];
static schedlet_placement placements[64];
static schedlet_grant grants[256];
static schedlet_victim victims[64];
static const schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);

static void describe_site(void) {
    schedlet_device gpus[4];
    schedlet_node_id id;
    MUST(schedlet_cluster_init(buffer, sizeof buffer, &(schedlet_capacity){.nodes = NODES, .jobs = JOBS, .members = 4 * JOBS, .requests = 4 * SHAPES}, &cluster));
    MUST(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE}));
    for (uint64_t key = 0; key < 4; key++) gpus[key] = (schedlet_device){.resource = GPU, .key = key, .shareable = true};
    for (uint64_t key = 0; key < NODES; key++) {
        uint64_t cpu = (16 + below(17)) * 1000;
        schedlet_node node = {.key = key, .amounts = &cpu, .amounts_len = 1, .devices = gpus, .devices_len = 2 + below(3)};
        MUST(schedlet_cluster_add_node(cluster, &node, &id));
    }
    for (uint32_t key = 1; key <= 3; key++)
        MUST(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.key = key, .weight = 1000 * key}, &queues[key - 1]));
    for (uint32_t number = 0; number < SHAPES; number++) {
        const schedlet_need needs[] = {{.resource = GPU, .min = 1, .share = 250}, {.resource = GPU, .min = 1, .share = 400}, {.resource = GPU, .min = 1}, {.resource = GPU, .min = 2}};
        const schedlet_ask cpu = {.resource = CPU, .min = (1 + number) * 1000};
        const schedlet_request request = {.amounts = &cpu, .amounts_len = 1, .needs = &needs[number % 4], .needs_len = 1};
        MUST(schedlet_cluster_add_request(cluster, &request, &shapes[number]));
        if (number < 9) continue;
        const schedlet_member members = {.request = shapes[number], .count = number - 7};
        MUST(schedlet_cluster_add_gang(cluster, &(schedlet_gang){.members = &members, .members_len = 1, .one_per_node = true}, &shapes[number]));
    }
}

static schedlet_job next_job(uint64_t key) {
    schedlet_job job = {.key = key, .request = shapes[below(SHAPES)]};
    job.queue = queues[below(3)];
    job.priority = below(10) == 0;
    job.preemptible = below(4) > 0;
    return job;
}

static void placement(void) {
    static schedlet_job_id ids[JOBS];
    static bool is_running[JOBS];
    describe_site();
    for (uint64_t key = 0; key < JOBS; key++) {
        uint32_t leaver = below(JOBS);
        if (is_running[leaver]) MUST(schedlet_cluster_release(cluster, ids[leaver]));
        is_running[leaver] = false;
        schedlet_job job = next_job(key);
        schedlet_plan plan;
        MUST(schedlet_cluster_place(cluster, &job, key * 1000, NULL, &rows, &plan, &ids[key]));
        note(is_running[key] = plan.placed);
        for (size_t i = 0; i < plan.placements_len; i++) note(plan.placements[i].node_key);
        for (size_t i = 0; i < plan.grants_len; i++)
            if (plan.grants[i].resource == GPU) note(plan.grants[i].position);
        for (size_t i = 0; i < plan.victims_len; i++) note(plan.victims[i].key), is_running[plan.victims[i].key] = false;
    }
}

static void replay_under(uint32_t policy) {
    static schedlet_arrival arrivals[JOBS];
    static schedlet_history histories[JOBS];
    describe_site();
    for (uint64_t i = 0; i < JOBS; i++) {
        arrivals[i] = (schedlet_arrival){.job = next_job(0), .submit = i};
        arrivals[i].run_time = 10 + below(400);
        arrivals[i].job.time_limit = arrivals[i].run_time + below(300);
        arrivals[i].user = below(5);
    }
    const schedlet_trace trace = {.arrivals = arrivals, .arrivals_len = JOBS};
    const schedlet_replay_settings settings = {.policy = policy, .exit_ticks = 3};
    schedlet_replay *running;
    schedlet_summary summary;
    bool ended;
    MUST(schedlet_replay_init(scratch, sizeof scratch, cluster, &trace, &settings, histories, JOBS, &running));
    MUST(schedlet_replay_run(running, cluster, NULL, &rows, &ended));
    MUST(schedlet_replay_summary(running, &summary));
    note_real(summary.bounded_slowdown);
    for (int i = 0; i < JOBS; i++) note(histories[i].start), note(histories[i].node_key), note(histories[i].lost);
}

static void replay(void) {
    replay_under(SCHEDLET_POLICY_FAIR);
    replay_under(SCHEDLET_POLICY_SMALLEST);
}

static void part(const char *name, void (*run)(void)) {
    random_state = 1, digest = 0;
    run();
    printf("%s %" PRIu64 "\n", name, digest);
}

int main(void) {
    part("versions", versions);
    part("resize", resize);
    part("cycles", cycles);
    part("placement", placement);
    part("replay", replay);
}
