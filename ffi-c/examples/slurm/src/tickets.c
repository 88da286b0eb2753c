/* The kernel's jobs. Their keys are serial numbers, since a job's id changes when an array splits. */

#include "plugin.h"

/* The tier takes the lowest 16 bits of a priority in the kernel. */
enum { TIER_BITS = 16, QOS_LEVEL_MAX = (1 << 14) - 1 };

static xhash_t *tickets;
static uint64_t last_key;

static void ticket_key(void *item, const char **key, uint32_t *len) {
    *key = (const char *)&((ticket_t *)item)->key;
    *len = sizeof(uint64_t);
}

static void ticket_free(void *item) {
    ticket_t *ticket = item;
    xfree(ticket->partition);
    xfree(ticket->reservation);
    FREE_NULL_BITMAP(ticket->stand_in);
    xfree(ticket);
}

ticket_t *ticket_add(entry_t *entry) {
    if (!tickets) tickets = xhash_init(ticket_key, ticket_free);
    ticket_t *ticket = xmalloc(sizeof *ticket), **last = &entry->tickets;
    ticket->key = ++last_key;
    ticket->entry = entry;
    while (*last) last = &(*last)->next;
    kernel.changes++;
    return *last = xhash_add(tickets, ticket);
}

ticket_t *ticket_find(uint64_t key) {
    return xhash_get(tickets, (const char *)&key, sizeof key);
}

/* Slurm takes first the jobs that could preempt, then those with a reservation, then higher tiers. */
static int32_t priority_of(const job_record_t *job) {
    int32_t tier = job->part_ptr ? job->part_ptr->priority_tier : 0, is_reserved = job->resv_ptr != NULL;
    int32_t level = MIN(qos_level(job->qos_ptr), QOS_LEVEL_MAX);
    bool tiers_evict = settings.is_fair || settings.preemption == PREEMPTION_BY_TIER;
    return level << (TIER_BITS + 1) | (tiers_evict ? tier << 1 | is_reserved : is_reserved << TIER_BITS | tier);
}

schedlet_job ticket_terms(const ticket_t *ticket, const job_record_t *job, uint32_t overstates) {
    assoc_mgr_lock_t locks = {.assoc = READ_LOCK, .qos = READ_LOCK, .tres = READ_LOCK};
    schedlet_job spec = {.key = ticket->key, .preemptible = can_yield(job) && !ticket->entry->is_pinned,
                         .access = job->resv_ptr ? job->resv_ptr->resv_id : 0};
    assoc_mgr_lock(&locks);
    spec.priority = priority_of(job);
    spec.queue = queue_of(job);
    spec.limits = limits_of(job, overstates);
    assoc_mgr_unlock(&locks);
    return spec;
}

bool have_same_terms(const schedlet_job *a, const schedlet_job *b) {
    return a->priority == b->priority && a->preemptible == b->preemptible && a->access == b->access &&
           a->queue.slot == b->queue.slot && !memcmp(&a->limits, &b->limits, sizeof a->limits);
}

void ticket_submit(ticket_t *ticket, time_t now) {
    ticket->is_in_kernel = KERNEL(schedlet_cluster_submit, &ticket->spec, now, &ticket->id);
    if (!ticket->is_in_kernel) return;
    if (ticket->submit_time < now) KERNEL(schedlet_cluster_set_submitted, ticket->id, ticket->submit_time);
    if (ticket->entry->engaged) KERNEL(schedlet_cluster_set_held, ticket->id, true);
    ticket->checked_at = 0;
    kernel.changes++;
}

void ticket_withdraw(ticket_t *ticket) {
    if (!ticket->is_in_kernel) return;
    KERNEL(schedlet_cluster_release, ticket->id);
    ticket->is_in_kernel = false;
    if (ticket->entry->engaged == ticket) tickets_engage(ticket->entry, NULL);
    kernel.changes++;
}

void ticket_remove(ticket_t *ticket) {
    ticket_withdraw(ticket);
    ticket_t **link = &ticket->entry->tickets;
    while (*link != ticket) link = &(*link)->next;
    *link = ticket->next;
    xhash_delete(tickets, (const char *)&ticket->key, sizeof ticket->key);
    kernel.changes++;
}

void tickets_engage(entry_t *entry, ticket_t *engaged) {
    if (engaged == entry->engaged) return;
    for (ticket_t *ticket = entry->tickets; ticket && entry->tickets->next; ticket = ticket->next)
        if (ticket->is_in_kernel) KERNEL(schedlet_cluster_set_held, ticket->id, engaged && ticket != engaged);
    entry->engaged = engaged;
    entry->shortened_seconds = 0;
    FREE_NULL_BITMAP(entry->chosen);
    kernel.changes++;
}

void tickets_remove_all(entry_t *entry) {
    while (entry->tickets) ticket_remove(entry->tickets);
    entry->holds_room = false;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int tickets_compare(const ticket_t *a, const ticket_t *b) {
    if (a->spec.priority != b->spec.priority) return ORDER(b->spec.priority, a->spec.priority);
    if (a->spec.rank != b->spec.rank) return ORDER(a->spec.rank, b->spec.rank);
    return a->submit_time != b->submit_time ? ORDER(a->submit_time, b->submit_time) : ORDER(a->key, b->key);
}

typedef struct {
    bool (*test)(const ticket_t *);
    ticket_t **items;
    size_t len;
} listing_t;

static void list_if_wanted(void *item, void *user) {
    listing_t *listing = user;
    ticket_t *ticket = item;
    if (!ticket->entry->holds_room && listing->test(ticket)) APPEND(listing->items, listing->len) = ticket;
}

static int compare_items(const void *a, const void *b) {
    return tickets_compare(*(ticket_t *const *)a, *(ticket_t *const *)b);
}

ticket_t **tickets_in_order(bool (*test)(const ticket_t *), size_t *len) {
    listing_t listing = {test};
    xhash_walk(tickets, list_if_wanted, &listing);
    if (listing.len) qsort(listing.items, listing.len, sizeof *listing.items, compare_items);
    *len = listing.len;
    return listing.items;
}

ticket_t **tickets_booked(size_t *len) {
    *len = 0;
    KERNEL(schedlet_cluster_booked_jobs, NULL, 0, len);
    schedlet_job_id *ids = xcalloc(*len + 1, sizeof *ids);
    ticket_t **booked = xcalloc(*len + 1, sizeof *booked);
    size_t listed = 0;
    KERNEL(schedlet_cluster_booked_jobs, ids, *len, &listed);
    *len = 0;
    for (size_t at = 0; at < listed; at++) {
        schedlet_job_status status;
        if (KERNEL(schedlet_cluster_job, ids[at], &status)) booked[(*len)++] = ticket_find(status.spec.key);
    }
    xfree(ids);
    return booked;
}

void tickets_close(void) {
    xhash_free(tickets);
}
