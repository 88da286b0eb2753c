/* Jobs that carry versions into a cluster: alone, in a gang that evicts, and when calls go wrong. */
#include <string.h>

#include "check.h"

enum { CPU, MEMORY, GPU, CUDA = 7, OWN_CLASS = 9, ROWS = 8 };

static const schedlet_kind_resource kinds[] = {{.kind = CUDA, .resource = GPU}};
static const schedlet_host_layout layout = {
    .cpu = CPU, .memory = MEMORY, .reference_flops = 1e9, .kinds = kinds, .kinds_len = 1};
static const schedlet_host_device gpus[] = {{CUDA, 20e9, 1 << 30}, {CUDA, 100e9, 1 << 30}};
static const schedlet_host hosts[] = {
    {.cpus = 1, .cpu_flops = 2e9},
    {.cpus = 2, .cpu_flops = 1e9, .devices = gpus, .devices_len = 2},
};

static schedlet_cluster *cluster;
static const schedlet_application *application;

/* Versions: 0 has no class, 1 takes a GPU, and 2 is left to `plan_own`. */
static void build_application(void) {
    static char class_buffer[1024], buffer[1024];
    const schedlet_class_capacity capacity = {.classes = 1, .device_recipes = 1, .text_bytes = 8};
    const schedlet_plan_class on_gpu = {.key = 1, .devices = &(schedlet_device_recipe){.kind = CUDA},
        .devices_len = 1, .text = " --gpu", .text_len = 6, .recipe = {.cpus = 1}};
    const schedlet_app_version versions[] = {{.plan_class = 0}, {.plan_class = 1}, {.plan_class = OWN_CLASS}};
    schedlet_plan_classes *classes;
    CHECK_OK(schedlet_plan_classes_init(class_buffer, sizeof class_buffer, capacity, &classes));
    CHECK_OK(schedlet_plan_classes_add(classes, &on_gpu));
    CHECK_OK(schedlet_application_init(buffer, sizeof buffer, classes, versions, 3, &application));
}

static void build_cluster(void) {
    static char buffer[1 << 18];
    CHECK_OK(schedlet_cluster_init(buffer, sizeof buffer, &(schedlet_capacity){.nodes = 2, .jobs = 8}, &cluster));
    CHECK_OK(schedlet_cluster_set_resource(
        cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE, .multiplier = 1000}));
    for (uint32_t index = 0; index < 2; index++) {
        uint64_t amounts[2];
        schedlet_device devices[2];
        schedlet_label label;
        schedlet_node node = {.key = index, .amounts = amounts, .amounts_len = 2, .devices = devices,
                              .labels = &label, .labels_len = 1};
        schedlet_node_id id;
        CHECK_STATUS(schedlet_host_layout_describe(&layout, &hosts[index], index, amounts, 1, devices, 2,
                                                   &node.devices_len, &label),
                     SCHEDLET_ERROR_BUFFER_TOO_SMALL);
        CHECK_OK(schedlet_host_layout_describe(&layout, &hosts[index], index, amounts, 2, devices, 2,
                                               &node.devices_len, &label));
        CHECK_OK(schedlet_cluster_add_node(cluster, &node, &id));
    }
}

/* Doubles a CPU's speed on a host without devices. With `user` set, it fails on the other. */
static int32_t plan_own(void *user, uint64_t plan_class, const schedlet_host *host, schedlet_usage *usage,
                        schedlet_rejection *rejection) {
    uint64_t now;
    (void)rejection;
    CHECK(plan_class == OWN_CLASS);
    CHECK_STATUS(schedlet_cluster_now(cluster, &now), SCHEDLET_CALL_ERROR_BUSY);
    if (host->devices_len > 0) return user != NULL;
    usage->cpus = 1;
    usage->flops = 2 * host->cpu_flops;
    return 0;
}

static void failures_leave_nothing_behind(void) {
    schedlet_version_alternative rows[ROWS];
    schedlet_request_id id;
    schedlet_rows_in_use in_use;
    const schedlet_planner failing = {.plan = plan_own, .user = rows};
    const schedlet_host second_is_bad[] = {hosts[0], {.cpus = 0}};
    CHECK_STATUS(schedlet_cluster_add_versions(cluster, &layout, application, hosts, 2, &failing, NULL, rows, ROWS, NULL, &id),
                 SCHEDLET_VERSIONS_ERROR_CALLBACK_FAILED);
    CHECK_STATUS(schedlet_cluster_add_versions(cluster, &layout, application, second_is_bad, 2, NULL, NULL, rows, ROWS, NULL, &id),
                 SCHEDLET_VERSIONS_ERROR_BAD_HOST);
    CHECK_STATUS(schedlet_cluster_add_versions(cluster, &layout, application, hosts, 2, NULL, NULL, rows, 2, NULL, &id),
                 SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    CHECK_STATUS(schedlet_cluster_add_versions(cluster, &layout, application, NULL, 0, NULL, NULL, rows, ROWS, NULL, &id),
                 SCHEDLET_VERSIONS_ERROR_NO_VERSION);
    CHECK_STATUS(schedlet_cluster_add_versions(cluster, NULL, application, hosts, 2, NULL, NULL, rows, ROWS, NULL, &id),
                 SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_OK(schedlet_cluster_rows_in_use(cluster, &in_use));
    CHECK(in_use.requests == 0);
}

static void jobs_take_the_fastest_version_and_a_gang_evicts_for_it(void) {
    schedlet_version_alternative rows[ROWS];
    schedlet_job job = {.key = 1, .preemptible = true, .time_limit = 4000};
    size_t rows_max, rows_len;
    CHECK_OK(schedlet_application_alternatives_max(application, hosts, 2, &rows_max));
    CHECK_OK(schedlet_cluster_add_versions(cluster, &layout, application, hosts, 2, &(schedlet_planner){.plan = plan_own},
                                           &(schedlet_request){.text = "run", .text_len = 3}, rows, rows_max, &rows_len,
                                           &job.request));
    CHECK(rows_len == 5 && rows_max <= ROWS);

    schedlet_placement placements[3];
    schedlet_grant grants[16];
    schedlet_victim victims[4];
    const schedlet_plan_buffer buffer = SCHEDLET_PLAN_BUFFER(placements, grants, victims);
    schedlet_plan plan;
    schedlet_job_id id;
    CHECK_OK(schedlet_cluster_place(cluster, &job, 0, NULL, &buffer, &plan, &id));
    CHECK(plan.placed && placements[0].node_key == 1 && placements[0].speed == 100);
    CHECK(rows[placements[0].alternative].version == 1 && plan.grants[plan.grants_len - 1].key == 1);

    char text[1024];
    schedlet_request_status request;
    CHECK_OK(schedlet_cluster_request(cluster, placements[0].request, text, sizeof text, &request));
    CHECK(request.plain.text_len == 9 && memcmp(request.plain.text, "run --gpu", 9) == 0);

    schedlet_job_progress progress;
    double ticks;
    CHECK_OK(schedlet_cluster_progress(cluster, id, 0, &progress));
    CHECK_OK(schedlet_job_progress_remaining(&progress, &ticks));
    CHECK(ticks == 40);

    schedlet_job urgent = {.key = 2, .priority = 1};
    const schedlet_gang gang = {.members = &(schedlet_member){job.request, 3}, .members_len = 1};
    CHECK_OK(schedlet_cluster_add_gang(cluster, &gang, &urgent.request));
    CHECK_OK(schedlet_cluster_place(cluster, &urgent, 0, NULL, &buffer, &plan, &id));
    CHECK(plan.placed && plan.victims_len == 1 && victims[0].key == 1);
    CHECK(placements[0].speed + placements[1].speed + placements[2].speed == 100 + 20 + 4);
}

int main(void) {
    build_application();
    build_cluster();
    failures_leave_nothing_behind();
    jobs_take_the_fastest_version_and_a_gang_evicts_for_it();
    return 0;
}
