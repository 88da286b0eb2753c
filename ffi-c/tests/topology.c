/* Levels, gangs that name them, zones and cores by number. */
#include "fixture.h"

enum { HALL, RACK, OTHER };

static const schedlet_capacity roomy = {.size = sizeof roomy, .levels = 2, .zones_per_node = 2, .cores_per_node = 128};

/* Nodes 0 to 7 have a core each, and take turns between racks: 0 3 6, then 1 4 7, then 2 5. The last is in a hall of its own. */
static void add_racks(void) {
    CHECK_OK(schedlet_cluster_set_levels(cluster, (uint32_t[]){HALL, RACK}, 2));
    for (uint32_t key = 0; key < 8; key++) {
        schedlet_label labels[] = {{HALL, 1 + key % 3 / 2}, {RACK, 1 + key % 3}};
        schedlet_node node = {.key = key, .amounts = (uint64_t[]){1}, .amounts_len = 1, .labels = labels, .labels_len = 2};
        CHECK_OK(schedlet_cluster_add_node(cluster, &node, &(schedlet_node_id){0}));
    }
}

static schedlet_status add_gang(uint32_t size, schedlet_topology topology, schedlet_request_id *id) {
    schedlet_gang gang = {.members = &(schedlet_member){cpus(1), size}, .members_len = 1, .topology = topology};
    return schedlet_cluster_add_gang(cluster, &gang, id);
}

static schedlet_job gang(uint32_t size, schedlet_topology topology) {
    schedlet_job job = {0};
    CHECK_OK(add_gang(size, topology, &job.request));
    return job;
}

/* The members in each rack as three digits, or 0 if the gang is refused. */
static int by_rack(schedlet_job job) {
    int digits = 0;
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, NULL, &rows, &plan));
    for (size_t i = 0; i < plan.placements_len; i++) digits += (int[]){100, 10, 1}[plan.placements[i].node_key % 3];
    return digits;
}

static void each_field_of_a_topology_counts(void) {
    start(&roomy);
    add_racks();
    CHECK(by_rack(gang(2, (schedlet_topology){.required = RACK})) == 2);
    CHECK(by_rack(gang(4, (schedlet_topology){.required = RACK})) == 0);
    CHECK(by_rack(gang(2, (schedlet_topology){.required = SCHEDLET_LEVEL_NODE})) == 0);
    CHECK(by_rack(gang(6, (schedlet_topology){.preferred = RACK})) == 330);
    CHECK(by_rack(gang(6, (schedlet_topology){.segment = {RACK, 2}})) == 222);
    CHECK(by_rack(gang(3, (schedlet_topology){.spread = {RACK, 1}})) == 111);
    /* The hall is label 0. */
    CHECK(by_rack(gang(7, (schedlet_topology){.required = HALL})) != 0);
    CHECK(by_rack(gang(7, (schedlet_topology){.has_required = true, .required = HALL})) == 0);
    CHECK(by_rack(gang(5, (schedlet_topology){.spread = {HALL, 2}})) == 0);
}

static void levels_and_topologies_are_checked_and_read_back(void) {
    uint32_t levels[SCHEDLET_LEVELS_MAX];
    size_t len;
    schedlet_request_id id;
    schedlet_request_status status;
    start(&roomy);
    add_racks();
    schedlet_topology all = {true, HALL, true, RACK, {RACK, 2}, {SCHEDLET_LEVEL_NODE, 1}};
    CHECK_OK(schedlet_cluster_request(cluster, gang(4, all).request, NULL, 0, &status));
    CHECK(SAME(status.topology, all));
    CHECK_STATUS(add_gang(2, (schedlet_topology){.required = OTHER}, &id), SCHEDLET_ERROR_UNKNOWN_LEVEL);
    CHECK_STATUS(add_gang(3, (schedlet_topology){.segment = {RACK, 2}}, &id), SCHEDLET_ERROR_BAD_SEGMENT);
    CHECK_STATUS(add_gang(3, (schedlet_topology){.spread = {RACK, 0}}, &id), SCHEDLET_ERROR_BAD_SEGMENT);
    CHECK_STATUS(schedlet_cluster_set_levels(cluster, NULL, 0), SCHEDLET_ERROR_LEVEL_IN_USE);
    CHECK_STATUS(schedlet_cluster_set_levels(cluster, NULL, 1), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_set_levels(cluster, (uint32_t[]){HALL, RACK, OTHER}, 3), SCHEDLET_ERROR_TOO_MANY_LEVELS);
    CHECK_OK(schedlet_cluster_levels(cluster, levels, LEN(levels), &len));
    CHECK(len == 2 && levels[0] == HALL && levels[1] == RACK);
}

static const char *label_name(void *user, uint32_t label) { return (void)user, label == RACK ? "rack" : "hall"; }

static void refusals_and_waits_give_the_room_of_the_best_domain(void) {
    schedlet_domain_room room;
    char why[200];
    start(&roomy);
    add_racks();
    schedlet_job three = gang(3, (schedlet_topology){.required = RACK}), pairs = gang(8, (schedlet_topology){.segment = {RACK, 2}});
    CHECK_OK(schedlet_cluster_explain_domain(cluster, &pairs, 0, NULL, &rows, &room));
    CHECK(room.is_short && !room.has_level && room.members == 6 && room.needed == 8 && room.is_cut);
    CHECK_OK(schedlet_cluster_explain_domain(cluster, &three, 0, NULL, &rows, &room));
    CHECK(SAME(room, (schedlet_domain_room){0}));

    place(three), place(three);
    CHECK_OK(schedlet_cluster_explain_domain(cluster, &three, 0, NULL, &rows, &room));
    CHECK(room.is_short && room.has_level && room.level == RACK && room.members == 2 && room.needed == 3 && !room.is_cut);
    CHECK_OK(schedlet_cluster_explain_text(cluster, &three, 0, NULL, &rows, &(schedlet_names){.label = label_name}, why, sizeof why, NULL));
    CHECK(strstr(why, "the best rack has room for 2 of 3 members"));

    schedlet_job_id id;
    schedlet_wait wait;
    CHECK_OK(schedlet_cluster_submit(cluster, &three, 0, &id));
    CHECK_OK(schedlet_cluster_round(cluster, 0, NULL, &rows, &(schedlet_round){0}));
    CHECK_OK(schedlet_cluster_why_waiting(cluster, id, &rows, &wait));
    CHECK(SAME(wait.domain, room));
}

/* Zone 0 has cores 0, 1, 64 and 65, and zone 1 has 2, 3, 66 and 67. Each has 16 of memory and two linked GPUs. */
static schedlet_zone zones[2];
static const uint64_t links[] = {0x3, 0xC};

static schedlet_node two_sockets(void) {
    static const uint64_t has[] = {[CPU] = 8000, [MEMORY] = 32};
    static const schedlet_device gpus[] = {{.key = 0, .resource = GPU}, {.key = 1, .resource = GPU}, {.key = 2, .resource = GPU}, {.key = 3, .resource = GPU}};
    for (uint32_t zone = 0; zone < 2; zone++) {
        zones[zone] = (schedlet_zone){.devices = links[zone], .amounts = {{.resource = MEMORY, .amount = 16}}};
        for (uint32_t i = 0; i < 4; i++) CHECK_OK(schedlet_zone_add_core(&zones[zone], 2 * zone + i % 2 + i / 2 * 64));
    }
    CHECK_OK(schedlet_cluster_set_resource(cluster, GPU, &(schedlet_resource){.kind = SCHEDLET_RESOURCE_KIND_DEVICE}));
    return (schedlet_node){.amounts = has, .amounts_len = 2, .devices = gpus, .devices_len = 4, .core = {CPU, 1000},
                           .zones = zones, .zones_len = 2, .links = links, .links_len = 2};
}

static schedlet_node_id add_two_sockets(void) {
    schedlet_node node = two_sockets();
    schedlet_node_id id;
    CHECK_OK(schedlet_cluster_add_node(cluster, &node, &id));
    return id;
}

static schedlet_job aligned(schedlet_align align, uint64_t cores, uint64_t bytes) {
    schedlet_job job = {0};
    schedlet_ask asks[] = {{.resource = CPU, .min = 1000 * cores}, {.resource = MEMORY, .min = bytes}};
    CHECK_OK(schedlet_cluster_add_request(cluster, &(schedlet_request){.amounts = asks, .amounts_len = 2, .align = align}, &job.request));
    return job;
}

static bool has_cores(const char *expected) {
    uint32_t cores[8];
    size_t len;
    char text[64] = "";
    CHECK_OK(schedlet_granted_cores(plan.grants, plan.grants_len, cores, LEN(cores), &len));
    for (size_t i = 0; i < len; i++) sprintf(text + strlen(text), i ? " %u" : "%u", (unsigned)cores[i]);
    return strcmp(text, expected) == 0;
}

static void zones_are_checked_and_read_back(void) {
    schedlet_zone read[SCHEDLET_ZONES_MAX];
    schedlet_core_unit core;
    uint64_t groups[4];
    size_t len;
    start(&roomy);
    schedlet_node_id id = add_two_sockets();
    schedlet_node node = two_sockets();
    CHECK_STATUS(schedlet_zone_add_core(&zones[0], SCHEDLET_CORES_MAX), SCHEDLET_ERROR_TOO_MANY_CORES);
    CHECK_OK(schedlet_zone_add_core(&zones[1], 0));
    CHECK_STATUS(schedlet_cluster_update_node(cluster, id, &node), SCHEDLET_ERROR_BAD_ZONES);
    node = two_sockets(), node.links = NULL;
    CHECK_STATUS(schedlet_cluster_update_node(cluster, id, &node), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_OK(schedlet_cluster_node_zones(cluster, id, read, LEN(read), &len));
    CHECK(len == 2 && SAME(read[0], zones[0]) && SAME(read[1], zones[1]));
    CHECK_OK(schedlet_cluster_node_core(cluster, id, &core));
    CHECK(core.resource == CPU && core.amount == 1000);
    CHECK_OK(schedlet_cluster_node_links(cluster, id, groups, LEN(groups), &len));
    CHECK(len == 2 && groups[0] == links[0] && groups[1] == links[1]);
}

static void an_aligned_job_is_told_its_cores_and_its_parts_of_zones(void) {
    schedlet_zone_part parts[4];
    size_t len;
    start(&roomy);
    add_two_sockets();
    schedlet_job_id id = place(aligned(SCHEDLET_ALIGN_PREFER, 7, 20));
    CHECK(has_cores("0 1 2 3 64 65 66"));
    CHECK_OK(schedlet_granted_zone_parts(plan.grants, plan.grants_len, parts, LEN(parts), &len));
    const schedlet_zone_part expected[] = {{0, CPU, 4}, {1, CPU, 3}, {0, MEMORY, 16}, {1, MEMORY, 4}};
    CHECK(len == 4 && SAME(parts, expected));
    CHECK_OK(schedlet_granted_cores(plan.grants, plan.grants_len, NULL, 0, &len));
    CHECK(len == 7);
    CHECK_OK(schedlet_cluster_release(cluster, id));

    place(aligned(SCHEDLET_ALIGN_SINGLE, 3, 1));
    CHECK(has_cores("0 1 64"));
    place(aligned(SCHEDLET_ALIGN_STRICT, 3, 1));
    CHECK(has_cores("2 3 66"));
    schedlet_job pair = aligned(SCHEDLET_ALIGN_STRICT, 2, 1);
    schedlet_explanation why;
    CHECK_OK(schedlet_cluster_explain(cluster, &pair, 0, NULL, &rows, &why));
    CHECK(why.refused && why.causes_len == 1 && why.causes[0].condition == SCHEDLET_CONDITION_ALIGNMENT);
    place(aligned(SCHEDLET_ALIGN_FLOAT, 2, 1));
    CHECK(has_cores(""));

    char buffer[1024];
    schedlet_request_status status;
    CHECK_OK(schedlet_cluster_request(cluster, pair.request, buffer, sizeof buffer, &status));
    CHECK(status.plain.align == SCHEDLET_ALIGN_STRICT);
    CHECK_STATUS(schedlet_cluster_add_request(cluster, &(schedlet_request){.align = 4}, &pair.request), SCHEDLET_CALL_ERROR_BAD_ENUM);
}

static void an_adopted_job_keeps_its_cores(void) {
    start(&roomy);
    schedlet_seat seat = {.node = add_two_sockets(), .cores = (uint32_t[]){0, 9}, .cores_len = 2};
    schedlet_job job = aligned(SCHEDLET_ALIGN_PREFER, 2, 1);
    schedlet_job_id id;
    CHECK_STATUS(schedlet_cluster_adopt(cluster, &job, 0, &seat, 1, &rows, &id), SCHEDLET_ERROR_BAD_SEAT);
    seat.cores = (uint32_t[]){64, 0};
    CHECK_OK(schedlet_cluster_adopt(cluster, &job, 0, &seat, 1, &rows, &id));
    CHECK_OK(schedlet_cluster_holdings(cluster, id, &rows, &plan));
    CHECK(has_cores("0 64"));
    place(job);
    CHECK(has_cores("1 65"));
}

static void *allocate(void *user, size_t bytes) { return (void)user, malloc(bytes); }
static void release(void *user, void *block, size_t bytes) { (void)user, (void)bytes, free(block); }

static void room_for_topology_is_asked_for_or_grown(void) {
    schedlet_capacity capacity = {0};
    start(&capacity);
    schedlet_node node = two_sockets();
    CHECK_STATUS(schedlet_cluster_add_node(cluster, &node, &(schedlet_node_id){0}), SCHEDLET_ERROR_TOO_MANY_ZONES);
    const schedlet_status full[] = {SCHEDLET_ERROR_TOO_MANY_LEVELS, SCHEDLET_ERROR_TOO_MANY_ZONES, SCHEDLET_ERROR_TOO_MANY_CORES};
    for (size_t i = 0; i < LEN(full); i++) CHECK_STATUS(schedlet_capacity_grow(&capacity, full[i]), SCHEDLET_CALL_ERROR_BAD_OPTION_SIZE);
    /* A program from before these fields goes on growing the others. */
    capacity.size = offsetof(schedlet_capacity, levels);
    CHECK_OK(schedlet_capacity_grow(&capacity, SCHEDLET_ERROR_LIMITS_FULL));
    capacity.size = sizeof capacity;
    for (size_t i = 0; i < LEN(full); i++) CHECK_OK(schedlet_capacity_grow(&capacity, full[i]));
    CHECK(capacity.levels == 1 && capacity.zones_per_node == 1 && capacity.cores_per_node == 64);

    CHECK_OK(schedlet_cluster_create(&(schedlet_allocator){.allocate = allocate, .release = release}, NULL, &cluster));
    add_two_sockets();
    add_racks();
    CHECK(by_rack(gang(3, (schedlet_topology){.spread = {RACK, 1}})) == 111);
    place(aligned(SCHEDLET_ALIGN_SINGLE, 3, 1));
    CHECK(has_cores("0 1 64"));
    CHECK_OK(schedlet_cluster_destroy(cluster));
}

int main(void) {
    each_field_of_a_topology_counts();
    levels_and_topologies_are_checked_and_read_back();
    refusals_and_waits_give_the_room_of_the_best_domain();
    zones_are_checked_and_read_back();
    an_aligned_job_is_told_its_cores_and_its_parts_of_zones();
    an_adopted_job_keeps_its_cores();
    room_for_topology_is_asked_for_or_grown();
}
