/* BOINC's tags and a host's texts, from a class's declaration to the reply. */

#include "tape.h"

static const char *const TAGS[] = {
    "avg_ncpus", "cal", "cpu_feature", "cpu_frac", "cpu_model_regex", "cuda", "docker", "double_precision_fp",
    "exclude_vbox_version", "gpu_peak_flops_scale", "gpu_ram_used_mb", "gpu_type", "gpu_type_regex", "gpu_utilization_tag",
    "infeasible_random", "is64bit", "max_android_version", "max_batch", "max_driver_version", "max_gpu_peak_flops",
    "max_os_version", "max_threads", "max_vbox_version", "mem_usage_base_mb", "mem_usage_per_cpu_mb",
    "min_boinc_wsl_distro_version", "min_core_client_version", "min_cuda_version", "min_driver_version", "min_gpu_ram_mb",
    "min_libc_version", "min_metal_support", "min_ncpus", "min_opencl_version", "min_os_version", "name", "need_ati_libs",
    "ngpus", "nthreads_cmdline", "opencl", "os_regex", "project_prefs_default_true", "project_prefs_regex",
    "project_prefs_tag", "projected_flops_scale", "user_id", "virtualbox", "vm_accel_required", "without_opencl", "wsl"};

static const char *const WORDS[] = {
    "", "1", "4", "0.5", "-2", "1e3", "18446744073709551616", "nvidia", "ATI", "amd", "apple", "intel_gpu", "avx", "Linux",
    "Android", "Darwin", "Microsoft Windows 10", "(10.00.19045.00)", "5.4.150-generic [libc 2.31]", "(Android 9.1)", "6.1.2r135"};

static const char *any_text(void) { return below(2) ? ANY(WORDS) : text(); }

static int32_t matches(void *user, uint32_t pattern, const char *subject, size_t len) {
    (void)user, (void)pattern, (void)subject, (void)len;
    return (int32_t)below(16) % 3 - (below(16) == 15);
}

void parse_boinc(const uint8_t *tape, size_t tape_len) {
    load(tape, tape_len);
    const schedlet_class_capacity capacity = {1, 1 + below(32), 2, below(256)};
    size_t bytes = schedlet_boinc_classes_bytes(capacity), len = 1 + below(10);
    schedlet_boinc_classes *classes;
    schedlet_boinc_tag tags[10] = {{"name", "class"}};
    REQUIRE(TRY(schedlet_boinc_classes_init(lend(bytes), bytes, capacity, below(2), &classes)));
    for (size_t i = 1; i < len; i++) tags[i] = (schedlet_boinc_tag){below(32) ? ANY(TAGS) : text(), any_text()};
    if (!TRY(schedlet_boinc_classes_add(classes, tags, len, &len))) return;

    const schedlet_boinc_opencl opencl = {number(99) << 20, number(99), number(2) * 200, below(2), 0};
    const schedlet_boinc_wsl wsl = {any_text(), any_text(), any_text(), number(3), below(2)};
    const schedlet_boinc_tag preference = {any_text(), any_text()};
    const schedlet_boinc_gpu gpu = {.peak_flops = real() * 1e12, .ram = number(99) << 20, .kind = any_text(), .opencl = below(2) ? &opencl : NULL,
                                    .cal_version = any_text(), .count = number(3), .driver_version = number(99), .metal = number(4)};
    const schedlet_boinc_host host = {
        .fpops = 1e9 * (1 + real()), .ram = number(99) << 20, .ncpus = 1 + number(9), .client_version = number(99),
        .platforms = (const char *[]){any_text()}, .platforms_len = below(2), .cpu_model = any_text(), .cpu_features = any_text(),
        .os_name = any_text(), .os_version = any_text(), .vbox_version = any_text(), .docker_version = any_text(),
        .wsl = &wsl, .wsl_len = below(2), .gpus = &gpu, .gpus_len = below(2),
        .context = {.preferences = &preference, .preferences_len = 1, .chance = &(double){real() / 4}}};
    schedlet_plan_classes *general;
    const schedlet_application *application;
    schedlet_host prepared;
    REQUIRE(TRY(schedlet_boinc_classes_general(classes, &general)));
    bytes = schedlet_application_bytes(1);
    REQUIRE(TRY(schedlet_application_init(lend(bytes), bytes, general, &(schedlet_app_version){.plan_class = schedlet_name_key("class")}, 1, &application)));
    if (!TRY(schedlet_boinc_host_bytes(classes, &host, &bytes))) return;
    schedlet_status status = schedlet_boinc_prepare(classes, &host, &(schedlet_boinc_matcher){.matches = matches}, lend(bytes), bytes, &prepared);
    REQUIRE(status != SCHEDLET_VERSIONS_ERROR_BUFFER_TOO_SMALL);
    if (!TRY(status)) return;

    schedlet_usage usage;
    schedlet_rejection rejection;
    bool accepted;
    char words[400];
    if (TRY(schedlet_application_judge(application, 0, &prepared, UINT32_MAX, NULL, &accepted, &usage, &rejection)))
        TRY(accepted ? schedlet_boinc_reply(&host, any_text(), any_text(), &usage, real(), words, sizeof words, &len)
                     : schedlet_rejection_message(&rejection, classes, words, sizeof words, &len));
    use_application(application, &prepared);
}
