/* Saving and loading a cluster, and restoring past use. */
#include "host.h"

enum { DAY = 86400 };

static unsigned char saved[4096];
static size_t saved_len;

static int keep(void *user, const void *bytes, size_t len) {
    if (user) CHECK_STATUS(schedlet_cluster_now(user, &(uint64_t){0}), SCHEDLET_CALL_ERROR_BUSY);
    CHECK(saved_len + len <= sizeof saved);
    memcpy(saved + saved_len, bytes, len);
    saved_len += len;
    return 0;
}

static int disk_is_full(void *calls, const void *bytes, size_t len) {
    (void)bytes, (void)len;
    return ++*(int *)calls;
}

static void save(const char *note) {
    saved_len = 0;
    CHECK_OK(schedlet_cluster_save(cluster, note, strlen(note), keep, cluster));
}

static schedlet_status load(const schedlet_capacity *capacity) {
    CHECK_OK(schedlet_cluster_bytes(capacity, &memory_len));
    CHECK((memory = realloc(memory, memory_len + 1)));
    return schedlet_cluster_load(memory + 1, memory_len, capacity, saved, saved_len, &cluster);
}

static schedlet_queue_id busy, idle;

static void describe(void) {
    start(NULL);
    CHECK_OK(schedlet_cluster_set_round_settings(
        cluster, &(schedlet_round_settings){.size = sizeof(schedlet_round_settings), .half_life_ticks = DAY}));
    add_node(1, 8);
    CHECK_OK(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.key = 1}, &busy));
    CHECK_OK(schedlet_cluster_add_queue(cluster, &(schedlet_queue){.key = 2}, &idle));
}

static void one_queue_has_the_node_for_a_day(void) {
    describe();
    schedlet_job_id id = submit((schedlet_job){.key = 10, .request = cpus(8), .queue = busy}, 0);
    CHECK(starts(0) == 1);
    CHECK_OK(schedlet_cluster_release(cluster, id));
    CHECK(starts(DAY) == 0);
}

/* The busy queue submits first, so only its past use can put the other ahead. */
static bool the_idle_queue_goes_next(void) {
    submit((schedlet_job){.key = 11, .request = cpus(8), .queue = busy}, DAY + 1);
    submit((schedlet_job){.key = 20, .request = cpus(8), .queue = idle}, DAY + 1);
    CHECK(starts(DAY + 1) == 1);
    return placements[0].job_key == 20;
}

static void a_restart_keeps_past_use(void) {
    uint64_t past;
    one_queue_has_the_node_for_a_day();
    CHECK_OK(schedlet_cluster_past_use(cluster, busy, &past));
    CHECK(past == SCHEDLET_ONE / 2);
    save("");
    describe();
    CHECK(!the_idle_queue_goes_next());
    CHECK_OK(load(NULL));
    CHECK(the_idle_queue_goes_next());
    describe();
    CHECK_STATUS(schedlet_cluster_set_past_use(cluster, busy, UINT64_MAX, DAY), SCHEDLET_ERROR_AMOUNT_TOO_LARGE);
    CHECK_OK(schedlet_cluster_set_past_use(cluster, busy, past, DAY));
    CHECK(the_idle_queue_goes_next());
}

static void loads_into_other_sizes(void) {
    schedlet_capacity had = {.size = sizeof had}, least = had;
    const void *note;
    size_t note_len;
    describe();
    schedlet_job_id first = submit((schedlet_job){.key = 1, .request = cpus(8)}, 5);
    submit((schedlet_job){.key = 2, .request = cpus(8)}, 6);
    CHECK(starts(6) == 1);
    save("mine");
    CHECK_OK(schedlet_snapshot_note(saved, saved_len, &note, &note_len));
    CHECK(note_len == 4 && memcmp(note, "mine", 4) == 0);
    CHECK_OK(schedlet_snapshot_capacity(saved, saved_len, &had, &least));
    CHECK(had.jobs == 256 && least.jobs == 2 && least.nodes == 1 && least.queues == 2);

    least.jobs = 1;
    CHECK_STATUS(load(&least), SCHEDLET_ERROR_JOBS_FULL);
    CHECK_OK(schedlet_capacity_grow(&least, SCHEDLET_ERROR_JOBS_FULL));
    CHECK_OK(load(&least));
    CHECK_OK(schedlet_cluster_release(cluster, first));
    CHECK(starts(7) == 1 && placements[0].job_key == 2);
}

static void *allocate(void *user, size_t bytes) { return (void)user, malloc(bytes); }
static void release(void *user, void *block, size_t bytes) { (void)user, (void)bytes, free(block); }

static void loads_as_a_cluster_that_grows(void) {
    schedlet_allocator heap = {.allocate = allocate, .release = release};
    one_queue_has_the_node_for_a_day();
    save("");
    CHECK_STATUS(schedlet_cluster_create_from_snapshot(&heap, saved, 20, &cluster), SCHEDLET_ERROR_SNAPSHOT_CUT);
    CHECK_OK(schedlet_cluster_create_from_snapshot(&heap, saved, saved_len, &cluster));
    CHECK(the_idle_queue_goes_next());
    for (uint64_t key = 2; key < 100; key++) add_node(key, 1);
    CHECK_OK(schedlet_cluster_destroy(cluster));
}

static void refuses_what_is_wrong(void) {
    int calls = 0;
    one_queue_has_the_node_for_a_day();
    CHECK_STATUS(schedlet_cluster_save(cluster, NULL, 0, NULL, NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_cluster_save(cluster, NULL, 0, disk_is_full, &calls), SCHEDLET_ERROR_CALLBACK_FAILED);
    CHECK(calls == 1);
    save("");
    CHECK_STATUS(schedlet_cluster_load(saved, sizeof saved, NULL, saved, saved_len, &cluster), SCHEDLET_CALL_ERROR_OVERLAP);
    saved[saved_len / 2] ^= 1;
    CHECK_STATUS(load(NULL), SCHEDLET_ERROR_SNAPSHOT_DAMAGED);
    saved_len--;
    CHECK_STATUS(load(NULL), SCHEDLET_ERROR_SNAPSHOT_CUT);
    saved[8] = SCHEDLET_SNAPSHOT_VERSION + 1;
    CHECK_STATUS(load(NULL), SCHEDLET_ERROR_SNAPSHOT_NEWER);
    saved[0] = 0;
    CHECK_STATUS(load(NULL), SCHEDLET_ERROR_NOT_A_SNAPSHOT);
}

int main(void) {
    a_restart_keeps_past_use();
    loads_into_other_sizes();
    loads_as_a_cluster_that_grows();
    refuses_what_is_wrong();
    free(memory);
}
