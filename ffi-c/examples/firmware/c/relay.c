/* What src/bin/relay.rs does, in a cluster that grows. */
#include <stdio.h>
#include <stdlib.h>

#include <schedlet.h>

#define MUST(call) do { schedlet_status s = (call); if (s) puts(schedlet_status_message(s)), exit(1); } while (0)

static void *allocate(void *user, size_t bytes) { return (void)user, malloc(bytes); }
static void release(void *user, void *block, size_t bytes) { (void)user, (void)bytes, free(block); }

static int write_hex(void *user, const void *bytes, size_t len) {
    for (size_t i = 0; i < len; i++) printf("%02x", ((const unsigned char *)bytes)[i]);
    return (void)user, 0;
}

int main(void) {
    static unsigned char snapshot[1 << 20];
    static schedlet_placement placements[64];
    static schedlet_grant grants[256];
    static schedlet_victim victims[64];
    const schedlet_plan_buffer rows = SCHEDLET_PLAN_BUFFER(placements, grants, victims);
    const schedlet_allocator heap = {.allocate = allocate, .release = release};
    schedlet_cluster *cluster;
    schedlet_round round;
    const void *note;
    size_t len = 0, note_len;
    uint64_t now;
    while (len < sizeof snapshot && scanf("%2hhx", &snapshot[len]) == 1) len++;

    MUST(schedlet_snapshot_note(snapshot, len, &note, &note_len));
    MUST(schedlet_cluster_create_from_snapshot(&heap, snapshot, len, &cluster));
    MUST(schedlet_cluster_now(cluster, &now));
    MUST(schedlet_cluster_round(cluster, now, NULL, &rows, &round));
    MUST(schedlet_cluster_save(cluster, note, note_len, write_hex, NULL));
    puts("");
    MUST(schedlet_cluster_save(cluster, NULL, 0, write_hex, NULL));
    puts("");
    MUST(schedlet_cluster_destroy(cluster));
}
