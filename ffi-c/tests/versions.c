/* Application planning through the header: general classes, planners, BOINC's tags, and misuse. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "check.h"

#define LEN(array) (sizeof(array) / sizeof *(array))

enum { GPU = 1, FPGA = 2 };
enum { THREADS = 1, BOTH = 2, OWN = 3 };

static const schedlet_class_capacity capacity = {4, 16, 4, 64};
static const schedlet_host_device devices[] = {{GPU, 1e11, 8}, {GPU, 4e11, 8}, {FPGA, 1e11, 0}};
static const uint64_t generations[] = {3, 7, 1};
static const schedlet_host host = {
    .cpus = 4, .cpu_flops = 1e9, .memory = 100, .devices = devices, .devices_len = LEN(devices),
    .device_facts = generations, .device_facts_len = LEN(generations)};
static const schedlet_application *application;

/* The buffers start one byte off their alignment, and are exactly as long as asked. */
static void build(void) {
    static char class_buffer[4096], application_buffer[1024];
    schedlet_plan_classes *classes;
    CHECK_STATUS(schedlet_plan_classes_init(class_buffer, 200, capacity, &classes), SCHEDLET_VERSIONS_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(schedlet_plan_classes_init(class_buffer + 1, schedlet_plan_classes_bytes(capacity), capacity, &classes));
    const schedlet_plan_class threads = {.key = THREADS, .recipe = {.threads_max = 3, .tell_threads = true}};
    CHECK_OK(schedlet_plan_classes_add(classes, &threads));
    CHECK_STATUS(schedlet_plan_classes_add(classes, &threads), SCHEDLET_VERSIONS_ERROR_REPEATED_CLASS);

    schedlet_requirement modern = {.subject = 1, .relation = 9, .value = 5};
    schedlet_device_recipe wanted[] = {{.kind = GPU, .share = 1.5}, {.kind = FPGA}};
    const schedlet_plan_class both = {
        .key = BOTH, .requirements = &modern, .requirements_len = 1, .devices = wanted, .devices_len = 2,
        .text = "a\0b", .text_len = 3, .recipe = {.cpus = 1}};
    CHECK_STATUS(schedlet_plan_classes_add(classes, &both), SCHEDLET_CALL_ERROR_BAD_ENUM);
    modern.relation = SCHEDLET_FACT_RELATION_AT_LEAST;
    CHECK_STATUS(schedlet_plan_classes_add(classes, &both), SCHEDLET_VERSIONS_ERROR_BAD_SHARE);
    wanted[0].share = 0.5;
    CHECK_OK(schedlet_plan_classes_add(classes, &both));

    const schedlet_app_version versions[] = {{0, THREADS, 1}, {0, BOTH, 1}, {0, OWN, 1}};
    CHECK_OK(schedlet_application_init(application_buffer + 1, schedlet_application_bytes(3), classes, versions, 3, &application));
}

static void *selects_two_kinds_of_device(void *unused) {
    for (int round = 0; round < 1000; round++) {
        uint32_t version;
        schedlet_usage usage;
        CHECK_OK(schedlet_application_select(application, &host, NULL, &version, &usage));
        CHECK(version == 1 && fabs(usage.flops - 3e11) < 1 && usage.devices_len == 2);
        CHECK(usage.devices[0].among == 2 && usage.devices[1].among == 4);
        CHECK(usage.text_len == 3 && memcmp(usage.text, "a\0b", 3) == 0);
    }
    return unused;
}

static void explains_an_idle_device(void) {
    bool accepted;
    schedlet_usage usage;
    schedlet_rejection rejection;
    char text[80];
    CHECK_OK(schedlet_application_judge(application, 1, &host, 0, NULL, &accepted, &usage, &rejection));
    CHECK_OK(schedlet_rejection_message(&rejection, NULL, text, sizeof text, NULL));
    CHECK(!accepted && strcmp(text, "device 0: fact 0: needs at least 5, has 3") == 0);
    CHECK_STATUS(schedlet_application_judge(application, 1, &host, 3, NULL, &accepted, &usage, &rejection), SCHEDLET_VERSIONS_ERROR_BAD_INDEX);
    CHECK_STATUS(schedlet_application_judge(application, 3, &host, 0, NULL, &accepted, &usage, &rejection), SCHEDLET_VERSIONS_ERROR_BAD_INDEX);
}

static void mixes(void) {
    static char buffer[1 << 17];
    size_t bytes;
    schedlet_mix mix;
    CHECK_OK(schedlet_application_mix_bytes(application, &host, &bytes));
    CHECK(bytes < sizeof buffer);
    CHECK_STATUS(schedlet_application_mix(application, &host, NULL, 0, buffer, bytes / 2, &mix), SCHEDLET_VERSIONS_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(schedlet_application_mix(application, &host, NULL, 0, buffer + 1, bytes, &mix));
    CHECK(mix.proved && fabs(mix.flops - 3.03e11) < 1 && mix.batches_len == 2);
    CHECK(mix.batches[0].version == 1 && mix.batches[0].jobs == 1 && mix.batches[0].devices == 6);
    CHECK(memcmp(mix.usages[mix.batches[1].usage].text, " --nthreads 3", 13) == 0);
}

/* Answers with the FLOPS that `user` points to, and fails on 1. */
static int32_t plan(void *user, uint64_t plan_class, const schedlet_host *seen, schedlet_usage *usage, schedlet_rejection *rejection) {
    CHECK(plan_class == OWN && seen->cpus == 4 && rejection->cause == SCHEDLET_REJECTION_CAUSE_PLANNER);
    usage->flops = *(double *)user;
    usage->devices[usage->devices_len++] = (schedlet_device_usage){.kind = GPU, .share = 2};
    return usage->flops == 1;
}

static void asks_a_planner(void) {
    double flops = 1e12;
    const schedlet_planner planner = {plan, &flops};
    uint32_t version;
    schedlet_usage usage;
    CHECK_OK(schedlet_application_select(application, &host, &planner, &version, &usage));
    CHECK(version == 2 && usage.devices[0].among == 3 && usage.peak_flops == 1e12);
    flops = 1;
    CHECK_STATUS(schedlet_application_select(application, &host, &planner, &version, &usage), SCHEDLET_VERSIONS_ERROR_CALLBACK_FAILED);
    flops = NAN;
    CHECK_STATUS(schedlet_application_select(application, &host, &planner, &version, &usage), SCHEDLET_VERSIONS_ERROR_BAD_USAGE);
    CHECK(version == 2 && usage.flops == 1e12);
    flops = 0;
    CHECK_OK(schedlet_application_select(application, &host, &planner, &version, &usage));
    CHECK(version == 1);
}

static void refuses_a_bad_host(void) {
    uint32_t version;
    schedlet_usage usage;
    schedlet_host bad = host;
    bad.device_facts_len = 2;
    CHECK_STATUS(schedlet_application_select(application, &bad, NULL, &version, &usage), SCHEDLET_VERSIONS_ERROR_BAD_DEVICE_FACTS);
    bad.cpu_flops = 0;
    CHECK_STATUS(schedlet_application_select(application, &bad, NULL, &version, &usage), SCHEDLET_VERSIONS_ERROR_BAD_HOST);
    CHECK_STATUS(schedlet_application_select(application, NULL, NULL, &version, &usage), SCHEDLET_CALL_ERROR_NULL_POINTER);
}

static void speaks_boinc(void) {
    static char class_buffer[4096], application_buffer[256], facts[1024];
    schedlet_boinc_classes *classes;
    CHECK_OK(schedlet_boinc_classes_init(class_buffer, schedlet_boinc_classes_bytes(capacity), capacity, false, &classes));
    schedlet_boinc_tag tags[] = {{"name", "a&b"}, {"os_regex", "Debian"}, {"user_id", "7.5"}, {"gpu_type", "Mali"}};
    size_t at_fault, bytes;
    uint32_t patterns, version;
    CHECK_STATUS(schedlet_boinc_classes_add(classes, tags, 4, &at_fault), SCHEDLET_VERSIONS_ERROR_NOT_WHOLE);
    CHECK_OK(schedlet_boinc_classes_patterns_len(classes, &patterns));
    CHECK(at_fault == 2 && patterns == 0);
    tags[1] = (schedlet_boinc_tag){"ngpus", ".25"};
    tags[2].value = " 07 ";
    CHECK_OK(schedlet_boinc_classes_add(classes, tags, 4, NULL));
    uint64_t shaders;
    CHECK_OK(schedlet_boinc_classes_number(classes, SCHEDLET_BOINC_NAME_GPU_FACT, "shaders", &shaders));

    schedlet_plan_classes *general;
    const schedlet_application *own;
    const schedlet_app_version only = {schedlet_name_key("arm"), schedlet_name_key("a&b"), 1};
    CHECK_OK(schedlet_boinc_classes_general(classes, &general));
    CHECK_OK(schedlet_application_init(application_buffer, sizeof application_buffer, general, &only, 1, &own));

    const char *platform = "arm";
    const schedlet_boinc_own_fact fact = {"shaders", 12};
    const schedlet_boinc_gpu gpu = {.kind = "Mali", .peak_flops = 4e9, .own_facts = &fact, .own_facts_len = 1};
    schedlet_boinc_host request = {.platforms = &platform, .platforms_len = 1, .ncpus = 2, .fpops = 1e9, .gpus = &gpu, .gpus_len = 1};
    schedlet_host prepared;
    schedlet_usage usage;
    CHECK_OK(schedlet_boinc_host_bytes(classes, &request, &bytes));
    CHECK_OK(schedlet_boinc_prepare(classes, &request, NULL, facts, bytes, &prepared));
    CHECK_OK(schedlet_application_select(own, &prepared, NULL, &version, &usage));
    CHECK(version == SCHEDLET_NO_VERSION && prepared.device_facts[shaders] == 12);

    request.context.user_id = &(uint64_t){7};
    CHECK_OK(schedlet_boinc_prepare(classes, &request, NULL, facts, bytes, &prepared));
    CHECK_OK(schedlet_application_select(own, &prepared, NULL, &version, &usage));
    char xml[256];
    CHECK_OK(schedlet_boinc_reply(&request, platform, "a&b", &usage, 0, xml, sizeof xml, NULL));
    CHECK(strcmp(xml, "<platform>arm</platform><plan_class>a&amp;b</plan_class><avg_ncpus>0.100000</avg_ncpus>"
                      "<flops>2600000000.000000</flops><coproc><type>Mali</type><count>0.250000</count></coproc>") == 0);
}

static void estimates_completion(void) {
    double seconds;
    schedlet_job_progress progress = {.operations = 1e12, .flops = 1e9, .elapsed = 100, .done = 0.25};
    CHECK_OK(schedlet_job_progress_remaining(&progress, &seconds));
    CHECK(seconds == 750);
    progress.flops = 0;
    CHECK_STATUS(schedlet_job_progress_remaining(&progress, &seconds), SCHEDLET_VERSIONS_ERROR_BAD_PROGRESS);
}

int main(void) {
    build();
    pthread_t other;
    CHECK(pthread_create(&other, NULL, selects_two_kinds_of_device, NULL) == 0);
    selects_two_kinds_of_device(NULL);
    CHECK(pthread_join(other, NULL) == 0);
    explains_an_idle_device();
    mixes();
    asks_a_planner();
    refuses_a_bad_host();
    speaks_boinc();
    estimates_completion();
    return 0;
}
