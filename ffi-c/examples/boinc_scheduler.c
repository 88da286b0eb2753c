/*
 * What a BOINC scheduler does with a request: declared plan classes beside a planning function of
 * the project's own, the reason for every rejection, the reply's XML, and the best mix.
 */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <schedlet.h>

#define LEN(array) (sizeof(array) / sizeof *(array))
#define GIB (UINT64_C(1) << 30)

/* What an XML parser makes of plan_class_spec.xml. */
static const schedlet_boinc_tag threads[] = {
    {"name", "mt"}, {"min_ncpus", "2"}, {"max_threads", "4"}, {"nthreads_cmdline", NULL},
    {"cpu_model_regex", "[[:digit:]]+-Core"},
};
static const schedlet_boinc_tag new_cuda[] = {
    {"name", "cuda_new"}, {"gpu_type", "nvidia"}, {"min_nvidia_compcap", "700"},
    {"min_gpu_ram_mb", "4096"}, {"cpu_frac", ".01"}, {"gpu_peak_flops_scale", ".3"},
};
static const schedlet_boinc_tag old_cuda[] = {
    {"name", "cuda_old"}, {"gpu_type", "nvidia"}, {"ngpus", ".5"}, {"avg_ncpus", ".5"},
    {"cpu_frac", ".05"}, {"gpu_peak_flops_scale", ".1"},
};
static const schedlet_boinc_tag avx512[] = {{"name", "avx512"}, {"cpu_feature", "avx512f"}};

/* The project's versions. No class declares "big_table": plan_own does. */
static const char *const platform = "x86_64-pc-linux-gnu";
static const char *const version_classes[] = {"", "mt", "cuda_new", "cuda_old", "avx512", "big_table"};

static void check(schedlet_status status) {
    if (status == SCHEDLET_OK) return;
    fprintf(stderr, "%s\n", schedlet_status_message(status));
    exit(1);
}

/* As BOINC's app_plan: a lookup table takes half the memory, and doubles a CPU's speed. */
static int32_t plan_own(void *user, uint64_t plan_class, const schedlet_host *host,
                        schedlet_usage *usage, schedlet_rejection *rejection) {
    (void)user;
    if (plan_class != schedlet_name_key("big_table")) {
        rejection->cause = SCHEDLET_REJECTION_CAUSE_UNKNOWN_CLASS;
    } else if (host->memory < 8 * GIB) {
        *rejection = (schedlet_rejection){
            .cause = SCHEDLET_REJECTION_CAUSE_MEMORY, .needed = 8 * GIB, .actual = host->memory};
    } else {
        usage->cpus = 1;
        usage->memory = host->memory / 2;
        usage->flops = 2 * host->cpu_flops;
        usage->text_len = (uint16_t)snprintf((char *)usage->text, sizeof usage->text,
                                             "--table_mb %" PRIu64, usage->memory >> 20);
    }
    return 0;
}

static int32_t matches(void *patterns, uint32_t pattern, const char *text, size_t len) {
    char *terminated = strndup(text, len);
    if (!terminated) return -1;
    int outcome = regexec((regex_t *)patterns + pattern, terminated, 0, NULL, 0);
    free(terminated);
    return outcome == 0 ? 1 : outcome == REG_NOMATCH ? 0 : -1;
}

static void add_class(schedlet_boinc_classes *classes, const schedlet_boinc_tag *tags, size_t len) {
    size_t at_fault = len;
    schedlet_status status = schedlet_boinc_classes_add(classes, tags, len, &at_fault);
    if (at_fault < len) fprintf(stderr, "<%s>: ", tags[at_fault].name);
    check(status);
}

static void answer(const schedlet_boinc_classes *classes, const schedlet_application *application,
                   const schedlet_boinc_matcher *matcher, const schedlet_boinc_host *request) {
    static char facts[4096], scratch[1 << 17], text[1024];
    const schedlet_planner planner = {.plan = plan_own};
    schedlet_host host;
    check(schedlet_boinc_prepare(classes, request, matcher, facts, sizeof facts, &host));

    schedlet_usage usage;
    for (uint32_t version = 0; version < LEN(version_classes); version++) {
        bool accepted;
        schedlet_rejection rejection;
        check(schedlet_application_judge(application, version, &host, SCHEDLET_WHOLE_HOST, &planner,
                                         &accepted, &usage, &rejection));
        if (accepted) snprintf(text, sizeof text, "%.1f GFLOPS", usage.flops / 1e9);
        else check(schedlet_rejection_message(&rejection, classes, text, sizeof text, NULL));
        printf("%-10s %s\n", version_classes[version], text);
    }

    uint32_t winner;
    check(schedlet_application_select(application, &host, &planner, &winner, &usage));
    if (winner == SCHEDLET_NO_VERSION) return;
    check(schedlet_boinc_reply(request, platform, version_classes[winner], &usage, 0, text, sizeof text, NULL));
    printf("<app_version>%s</app_version>\n", text);

    schedlet_mix mix;
    check(schedlet_application_mix(application, &host, &planner, 0, scratch, sizeof scratch, &mix));
    printf("%.1f GFLOPS in a mix, %.1f with one version\n", mix.flops / 1e9, mix.single_flops / 1e9);
    for (const schedlet_mix_batch *batch = mix.batches; batch < mix.batches + mix.batches_len; batch++) {
        const schedlet_usage *each = &mix.usages[batch->usage];
        printf("%" PRIu64 " x %-10s devices 0x%" PRIx64 " %.*s\n", batch->jobs,
               version_classes[batch->version], batch->devices, each->text_len, (const char *)each->text);
    }
}

int main(void) {
    static char class_buffer[8192], application_buffer[1024];
    const schedlet_class_capacity capacity = {
        .classes = 8, .requirements = 64, .device_recipes = 8, .text_bytes = 512};
    schedlet_boinc_classes *classes;
    check(schedlet_boinc_classes_init(class_buffer, sizeof class_buffer, capacity, false, &classes));
    add_class(classes, threads, LEN(threads));
    add_class(classes, new_cuda, LEN(new_cuda));
    add_class(classes, old_cuda, LEN(old_cuda));
    add_class(classes, avx512, LEN(avx512));

    regex_t patterns[64];
    uint32_t patterns_len;
    check(schedlet_boinc_classes_patterns_len(classes, &patterns_len));
    for (uint32_t index = 0; index < patterns_len; index++) {
        char pattern[513];
        check(schedlet_boinc_classes_pattern(classes, index, pattern, sizeof pattern, NULL));
        if (regcomp(&patterns[index], pattern, REG_EXTENDED | REG_NOSUB) != 0) return 1;
    }

    schedlet_app_version versions[LEN(version_classes)];
    for (size_t index = 0; index < LEN(versions); index++) {
        versions[index] = (schedlet_app_version){
            schedlet_name_key(platform), schedlet_name_key(version_classes[index]), 100};
    }
    schedlet_plan_classes *general;
    const schedlet_application *application;
    check(schedlet_boinc_classes_general(classes, &general));
    check(schedlet_application_init(application_buffer, sizeof application_buffer, general, versions,
                                    LEN(versions), &application));

    /* One strong GPU and two weak ones, of one vendor. */
    const schedlet_boinc_gpu gpus[] = {
        {.kind = "nvidia", .peak_flops = 2e13, .ram = 12 * GIB, .compcap = 806},
        {.kind = "nvidia", .count = 2, .peak_flops = 2e12, .ram = 2 * GIB, .compcap = 502},
    };
    const schedlet_boinc_host request = {
        .platforms = &platform, .platforms_len = 1, .client_version = 80204,
        .ncpus = 12, .fpops = 5e9, .ram = 32 * GIB,
        .cpu_model = "AMD Ryzen 5 5600X 6-Core Processor", .cpu_features = "sse2 avx avx2",
        .os_name = "Linux Debian", .os_version = "Debian GNU/Linux 12 [6.1.0-21-amd64|libc 2.36]",
        .gpus = gpus, .gpus_len = LEN(gpus),
    };
    answer(classes, application, &(schedlet_boinc_matcher){matches, patterns}, &request);

    for (uint32_t index = 0; index < patterns_len; index++) regfree(&patterns[index]);
    return 0;
}
