/* Times selection through the C interface: 32 generated BOINC classes, and a host with a GPU and
 * as many CPU features as real ones report. */
#include <stdio.h>
#include <time.h>

#include <schedlet.h>

enum { VERSIONS = 32, FEATURES = 120, CALLS = 100000, RUNS = 20 };

static schedlet_status add_class(schedlet_boinc_classes *classes, int index, schedlet_app_version *version) {
    char name[16], feature[16], scale[16], threads[16], compcap[16];
    snprintf(name, sizeof name, "class_%d", index);
    snprintf(feature, sizeof feature, "flag%d", index * 7);
    snprintf(scale, sizeof scale, "1.%02d", index * 37 % 100);
    snprintf(threads, sizeof threads, "%d", 1 << index % 6);
    snprintf(compcap, sizeof compcap, "%d", 300 + index * 20);
    const schedlet_boinc_tag cpu[] = {
        {"name", name}, {"projected_flops_scale", scale}, {"cpu_feature", feature}, {"max_threads", threads}};
    const schedlet_boinc_tag gpu[] = {
        {"name", name}, {"projected_flops_scale", scale}, {"gpu_type", index % 4 == 1 ? "nvidia" : "amd"},
        {"min_nvidia_compcap", compcap}, {"cpu_frac", ".02"}};
    *version = (schedlet_app_version){schedlet_name_key("x86_64"), schedlet_name_key(name), 1};
    return schedlet_boinc_classes_add(classes, index % 2 ? gpu : cpu, index % 2 ? 5 : 4, NULL);
}

int main(void) {
    static char class_buffer[1 << 15], application_buffer[1 << 12], facts[1 << 12], features[FEATURES * 8];
    schedlet_boinc_classes *classes;
    schedlet_plan_classes *general;
    const schedlet_application *application;
    schedlet_app_version versions[VERSIONS];
    const schedlet_class_capacity capacity = {VERSIONS, 256, VERSIONS, 1024};
    schedlet_status failed = schedlet_boinc_classes_init(class_buffer, sizeof class_buffer, capacity, false, &classes);
    for (int index = 0; index < VERSIONS; index++) failed |= add_class(classes, index, &versions[index]);
    failed |= schedlet_boinc_classes_general(classes, &general);
    failed |= schedlet_application_init(application_buffer, sizeof application_buffer, general, versions, VERSIONS, &application);

    for (int index = 0, len = 0; index < FEATURES; index++) len += sprintf(features + len, "flag%d ", index);
    const char *platform = "x86_64";
    const schedlet_boinc_gpu gpu = {.kind = "nvidia", .peak_flops = 4e12, .compcap = 601};
    const schedlet_boinc_host request = {
        .platforms = &platform, .platforms_len = 1, .ncpus = 16, .fpops = 4e9, .cpu_features = features,
        .os_name = "Linux Debian", .os_version = "Debian GNU/Linux 12 [6.1.0-21-amd64|libc 2.36]",
        .gpus = &gpu, .gpus_len = 1};

    schedlet_host host;
    schedlet_usage usage;
    uint32_t winner = SCHEDLET_NO_VERSION;
    for (int from_text = 1; from_text >= 0; from_text--) {
        clock_t best = 0;
        for (int run = 0; run < RUNS; run++) {
            clock_t start = clock();
            for (int call = 0; call < CALLS; call++) {
                if (from_text) failed |= schedlet_boinc_prepare(classes, &request, NULL, facts, sizeof facts, &host);
                failed |= schedlet_application_select(application, &host, NULL, &winner, &usage);
            }
            clock_t taken = clock() - start;
            if (run == 0 || taken < best) best = taken;
        }
        printf("%-10s %.0f ns\n", from_text ? "from text" : "prepared", 1e9 * best / CLOCKS_PER_SEC / CALLS);
    }
    return failed || winner == SCHEDLET_NO_VERSION;
}
