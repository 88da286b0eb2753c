/* Nodes, requests, hosts and applications, mostly sound and sometimes not. */

#include "tape.h"

enum { RESOURCES = 5 };

static schedlet_taint *any_taints(schedlet_taint taints[2], size_t *len) {
    *len = below(8) / 6 * 2;
    for (size_t i = 0; i < *len; i++) taints[i] = (schedlet_taint){number(3), number(3)};
    return taints;
}

schedlet_resource any_resource(void) {
    return (schedlet_resource){.kind = number(4), .multiplier = number(3) * 500, .total = number(9), .victim_max = number(2) * 4};
}

schedlet_node any_node(void) {
    static uint64_t amounts[RESOURCES];
    static schedlet_device devices[4];
    static schedlet_label labels[2];
    static schedlet_taint taints[2];
    schedlet_node node = {.key = number(200), .amounts = amounts, .amounts_len = 2 + below(16) / 15 * 3, .devices = devices,
                          .devices_len = below(5), .labels = labels, .labels_len = below(3), .jobs_max = number(4)};
    for (size_t i = 0; i < node.amounts_len; i++) amounts[i] = number(17);
    for (size_t i = 0; i < node.devices_len; i++)
        devices[i] = (schedlet_device){.key = i + number(1), .resource = 2 + number(1), .shareable = number(2), .attributes = {number(9), number(3)}};
    for (size_t i = 0; i < node.labels_len; i++) labels[i] = (schedlet_label){i + number(1), 1 + number(3)};
    node.taints = any_taints(taints, &node.taints_len);
    return node;
}

schedlet_request any_request(void) {
    static schedlet_ask asks[4];
    static schedlet_need needs[3];
    static schedlet_selector selectors[3];
    static schedlet_taint taints[2];
    static const uint32_t amounts[] = {0, 1, 3, 4};
    schedlet_request request = {.amounts = asks, .amounts_len = below(5), .needs = needs, .needs_len = below(8) / 2,
                                .selectors = selectors, .selectors_len = below(8) / 6 * 3};
    for (size_t i = 0; i < request.amounts_len; i++)
        asks[i] = (schedlet_ask){.resource = amounts[i] + number(1), .min = number(i < 2 ? 6 : 2), .preferred = number(2) * 7};
    for (size_t i = 0; i < request.needs_len; i++) {
        needs[i] = (schedlet_need){.resource = 2 + number(1), .min = number(3), .preferred = number(3), .among = number(1), .floors = {number(3)}};
        if (below(2)) needs[i].share = number(5) * 250;
        else needs[i].memory = number(4);
    }
    for (size_t i = 0; i < request.selectors_len; i++) selectors[i] = (schedlet_selector){number(2), number(4), 1 + number(3), number(1 + !!i)};
    request.tolerations = any_taints(taints, &request.tolerations_len);
    request.text = below(8) == 7 ? text() : "";
    request.text_len = strlen(request.text);
    return request;
}

schedlet_host any_host(void) {
    static uint64_t platforms[2], facts[2], device_facts[3];
    static schedlet_host_device devices[3];
    schedlet_host host = {.cpus = 1 + number(16), .cpu_flops = 1 + real(), .memory = number(64), .platforms = platforms,
                          .platforms_len = below(3), .facts = facts, .facts_len = 2, .devices = devices,
                          .devices_len = below(4), .device_facts = device_facts};
    host.device_facts_len = below(8) ? host.devices_len : below(4);
    for (size_t i = 0; i < 2; i++) platforms[i] = number(3), facts[i] = number(4);
    for (size_t i = 0; i < host.devices_len; i++) {
        devices[i] = (schedlet_host_device){1 + number(2), 1 + real(), number(16)};
        device_facts[i] = number(4);
    }
    return host;
}

static void add_any_class(schedlet_plan_classes *classes, uint64_t key) {
    schedlet_requirement requirements[2];
    schedlet_device_recipe devices[2];
    schedlet_plan_class plan_class = {.key = key, .requirements = requirements, .requirements_len = below(3), .devices = devices, .devices_len = below(3)};
    for (size_t i = 0; i < plan_class.requirements_len; i++)
        requirements[i] = (schedlet_requirement){number(2), number(2), number(4), below(2), number(4)};
    for (size_t i = 0; i < plan_class.devices_len; i++)
        devices[i] = (schedlet_device_recipe){.kind = 1 + i + number(1), .share = real(), .efficiency = real(), .memory = number(4),
                                              .share_by_memory = below(8) == 7, .any_kind = below(8) == 7, .presence_only = below(8) == 7};
    plan_class.recipe = (schedlet_recipe){.cpus = real(), .cpu_fraction = real() / 4, .flops_scale = real(), .memory = number(4),
                                          .memory_per_thread = number(2), .threads_max = number(5), .tell_memory = below(2), .tell_threads = below(2)};
    if (below(8) == 7) scramble(&plan_class.recipe, sizeof plan_class.recipe);
    TRY(schedlet_plan_classes_add(classes, &plan_class));
}

const schedlet_application *any_application(void) {
    const schedlet_class_capacity capacity = {4, 8, 8, 0};
    size_t class_bytes = schedlet_plan_classes_bytes(capacity), bytes = schedlet_application_bytes(5);
    schedlet_app_version versions[5];
    schedlet_plan_classes *classes;
    const schedlet_application *application;
    if (!TRY(schedlet_plan_classes_init(lend(class_bytes), class_bytes, capacity, &classes))) return NULL;
    for (uint32_t key = 1, count = below(5); key <= count; key++) add_any_class(classes, key);
    size_t len = 1 + below(5);
    for (size_t i = 0; i < len; i++) versions[i] = (schedlet_app_version){number(2), number(6), number(2)};
    return TRY(schedlet_application_init(lend(bytes), bytes, classes, versions, len, &application)) ? application : NULL;
}

static int32_t plan(void *user, uint64_t plan_class, const schedlet_host *host, schedlet_usage *usage, schedlet_rejection *rejection) {
    (void)user, (void)plan_class, (void)host;
    *usage = (schedlet_usage){.flops = real(), .cpus = real(), .memory = number(4), .devices_len = number(2), .text_len = number(1)};
    usage->devices[0] = (schedlet_device_usage){1 + number(2), real(), number(4), number(4)};
    if (below(8) == 7) scramble(rejection, sizeof *rejection);
    return below(16) == 15;
}

const schedlet_planner *any_planner(void) {
    static const schedlet_planner planner = {.plan = plan};
    return below(2) ? &planner : NULL;
}

void use_application(const schedlet_application *application, const schedlet_host *host) {
    uint32_t version;
    schedlet_usage usage;
    schedlet_rejection rejection;
    schedlet_mix mix;
    size_t bytes;
    bool accepted;
    char message[40];
    if (TRY(schedlet_application_select(application, host, any_planner(), &version, &usage)))
        REQUIRE(version == SCHEDLET_NO_VERSION || (usage.flops > 0 && usage.flops * 0 == 0));
    if (TRY(schedlet_application_judge(application, number(5), host, below(2) ? UINT32_MAX : number(3), any_planner(), &accepted, &usage, &rejection)) && !accepted)
        TRY(schedlet_rejection_message(&rejection, NULL, message, below(sizeof message), &bytes));
    if (below(2) && TRY(schedlet_application_mix_bytes(application, host, &bytes)) &&
        TRY(schedlet_application_mix(application, host, any_planner(), 1 + below(200), lend(bytes), bytes, &mix)))
        REQUIRE(mix.flops >= mix.single_flops * (1 - 1e-9));
}
