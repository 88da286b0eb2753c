/* Mirrors Slurm's reservations as windows, whose access is the reservation's id. */

#include "plugin.h"

/* A floating reservation moves with the clock, and its window follows in these steps. */
enum { FLOAT_STEP_SECONDS = 10 };

static schedlet_window_id *windows;
static size_t windows_len;
/* The windows' keys point to these. */
static list_t *names;
static uint64_t mirrored_print;

/* One reservation that is being turned into windows. */
typedef struct {
    const slurmctld_resv_t *reservation;
    const char *name;
    time_t now;
} source_t;

span_t reservation_span(const slurmctld_resv_t *reservation, time_t now) {
    if (!(reservation->flags & RESERVE_FLAG_TIME_FLOAT))
        return (span_t){reservation->start_time_first, reservation->end_time};
    time_t start = now - now % FLOAT_STEP_SECONDS + reservation->start_time;
    if (!reservation->duration || reservation->duration == NO_VAL) return (span_t){start, reservation->end_time};
    return (span_t){start, start + (reservation->duration == INFINITE ? YEAR_SECONDS : 60ll * reservation->duration)};
}

static void add_window(const source_t *source, span_t span, bitstr_t *nodes, const asks_t *asks) {
    uint64_t amounts[SCHEDLET_RESOURCES_MAX] = {0};
    schedlet_node_id *ids = NULL;
    schedlet_window window = {.key = (uintptr_t)source->name, .start = span.start, .end = span.end,
                              .amounts = amounts, .access = source->reservation->resv_id};
    for (size_t at = 0; asks && at < asks->len; at++) {
        amounts[asks->items[at].resource] = asks->items[at].min;
        window.amounts_len = MAX(window.amounts_len, asks->items[at].resource + 1);
    }
    if (nodes) FOR_EACH_NODE(index, nodes)
        if (node_name(index)) APPEND(ids, window.nodes_len) = node_id(index);
    window.nodes = ids;

    if (span.end > MAX(span.start, source->now) && (nodes ? window.nodes_len : window.amounts_len)) {
        /* Slurm keeps a reservation whether the kernel knows of it or not. */
        schedlet_window_id id;
        schedlet_status status = schedlet_cluster_add_window(kernel.cluster, &window, NULL, &id);
        if (status)
            info("schedlet: cannot plan around reservation %s: %s", source->name, schedlet_status_message(status));
        else
            APPEND(windows, windows_len) = id;
    }
    xfree(ids);
}

static bool keeps_whole_nodes(const slurmctld_resv_t *reservation) {
    return reservation->node_bitmap && ((reservation->ctld_flags & RESV_CTLD_FULL_NODE) || !reservation->core_bitmap);
}

/* Where reservations overlap, Slurm lets only the jobs of the stronger one run. */
static uint64_t strength(const slurmctld_resv_t *reservation) {
    uint64_t kind = reservation->flags & RESERVE_FLAG_MAINT ? 2 : !!(reservation->flags & RESERVE_FLAG_OVERLAP);
    return kind << 32 | reservation->resv_id;
}

/* Two windows on one node would shut out the jobs of both, so the weaker is cut around the other. */
static void add_whole_nodes(const source_t *source, span_t span, bitstr_t *nodes) {
    if (span.start >= span.end) return;
    FOR_EACH(slurmctld_resv_t, other, resv_list) {
        span_t taken = reservation_span(other, source->now);
        if (strength(other) <= strength(source->reservation) || !keeps_whole_nodes(other) ||
            taken.start >= span.end || taken.end <= span.start || taken.start >= taken.end ||
            !bit_overlap_any(nodes, other->node_bitmap))
            continue;
        SCOPED_NODES *apart = bit_copy(nodes);
        SCOPED_NODES *shared = bit_copy(nodes);
        bit_and_not(apart, other->node_bitmap);
        bit_and(shared, other->node_bitmap);
        add_whole_nodes(source, span, apart);
        add_whole_nodes(source, (span_t){span.start, taken.start}, shared);
        add_whole_nodes(source, (span_t){taken.end, span.end}, shared);
        return;
    }
    add_window(source, span, nodes, NULL);
}

static void add_cores(const source_t *source, span_t span) {
    FOR_EACH_NODE(index, source->reservation->node_bitmap) {
        const node_record_t *node = node_record_table_ptr[index];
        if (!node) continue;
        asks_t asks = {0};
        uint64_t cores = bit_set_count_range(source->reservation->core_bitmap, cr_get_coremap_offset(index),
                                             cr_get_coremap_offset(index + 1));
        ask(&asks, RESOURCE_CPU, MIN(cores * MAX(node->tpc, 1), node->cpus_efctv));
        SCOPED_NODES *alone = bit_alloc(node_record_count);
        bit_set(alone, index);
        if (asks.len) add_window(source, span, alone, &asks);
    }
}

static void add_reservation(const slurmctld_resv_t *reservation, time_t now) {
    const source_t source = {reservation, xstrdup(reservation->name), now};
    list_append(names, (char *)source.name);
    span_t span = reservation_span(reservation, now);
    if (keeps_whole_nodes(reservation))
        add_whole_nodes(&source, span, reservation->node_bitmap);
    else if (reservation->node_bitmap)
        add_cores(&source, span);

    asks_t licences = {0};
    ask_licences(&licences, reservation->license_list);
    add_window(&source, span, NULL, &licences);
}

time_t windows_mirror(time_t now) {
    time_t due = now + YEAR_SECONDS;
    uint64_t print = 0;
    FOR_EACH(slurmctld_resv_t, reservation, resv_list) {
        span_t span = reservation_span(reservation, now);
        print = mix(mix(mix(print, strength(reservation)), span.start), span.end);
        print = mix(mix_text(mix_text(print, reservation->node_list), reservation->licenses), reservation->core_cnt);
        if (reservation->flags & RESERVE_FLAG_TIME_FLOAT) due = now + FLOAT_STEP_SECONDS - now % FLOAT_STEP_SECONDS;
    }
    if (print == mirrored_print) return due;

    /* Those that have passed are gone already. */
    while (windows_len) schedlet_cluster_remove_window(kernel.cluster, windows[--windows_len]);
    windows_close();
    names = list_create(xfree_ptr);
    FOR_EACH(slurmctld_resv_t, reservation, resv_list) add_reservation(reservation, now);
    mirrored_print = print;
    kernel.changes++;
    return due;
}

void windows_close(void) {
    xfree(windows);
    FREE_NULL_LIST(names);
    windows_len = mirrored_print = 0;
}
