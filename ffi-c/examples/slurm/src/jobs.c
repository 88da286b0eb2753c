/*
 * Keeps the mirror in step with Slurm's jobs. A *scan* compares every job's fingerprint, under the
 * read locks. Only a job that has changed then gets a *review*, under the write locks.
 */

#include "plugin.h"

/* The jobs that a scan looks at before it may let go of the locks. */
enum { SCAN_STEP = 256 };

static xhash_t *entries;
/* The ids of the jobs that need a review. */
static list_t *reviews;
static uint64_t scan, settled_scan;
/* The earliest of the entries' `review_at`, or 0. */
static time_t review_due;
/* A job has started or ended, or all must be looked at again. */
static bool has_event, must_review_all;
static bool has_completing;

static void entry_key(void *item, const char **key, uint32_t *len) {
    *key = (const char *)&((entry_t *)item)->job_id;
    *len = sizeof(uint32_t);
}

static void entry_free(void *item) {
    FREE_NULL_BITMAP(((entry_t *)item)->chosen);
    xfree(item);
}

entry_t *entry_find(uint32_t job_id) {
    return xhash_get(entries, (const char *)&job_id, sizeof job_id);
}

entry_t *entry_add(uint32_t job_id) {
    if (!entries) entries = xhash_init(entry_key, entry_free);
    entry_t *entry = xmalloc(sizeof *entry);
    *entry = (entry_t){.job_id = job_id, .scan = scan};
    return xhash_add(entries, entry);
}

void entry_rename(entry_t *entry, uint32_t job_id) {
    xhash_pop(entries, (const char *)&entry->job_id, sizeof entry->job_id);
    entry->job_id = job_id;
    entry->is_queued = false;
    xhash_add(entries, entry);
}

static void entry_remove(entry_t *entry) {
    tickets_remove_all(entry);
    xhash_delete(entries, (const char *)&entry->job_id, sizeof entry->job_id);
    has_event = true;
}

void entry_queue_review(entry_t *entry) {
    if (entry->is_queued) return;
    if (!reviews) reviews = list_create(NULL);
    entry->is_queued = true;
    list_append(reviews, (void *)(uintptr_t)entry->job_id);
}

void entry_review_by(entry_t *entry, time_t time) {
    if (!entry->review_at || time < entry->review_at) entry->review_at = time;
    if (!review_due || time < review_due) review_due = time;
}

job_record_t *entry_job(entry_t *entry) {
    job_record_t *job = find_job_record(entry->job_id);
    if (job && job_print(job) == entry->print) return job;
    entry_queue_review(entry);
    return NULL;
}

static bool is_unfinished(const job_record_t *job) {
    return job_holds_room(job) || (IS_JOB_PENDING(job) && job->details);
}

static void compare(const job_record_t *job) {
    entry_t *entry = entry_find(job->job_id);
    if (!entry) entry = entry_add(job->job_id);
    entry->scan = scan;
    entry->priority = job->priority;
    has_completing |= IS_JOB_COMPLETING(job);
    if (entry->is_queued) return;
    if (!entry->print || job_print(job) != entry->print) {
        has_event |= entry->holds_room;
        entry_queue_review(entry);
    } else if (!entry->holds_room && priority_print(job) != entry->priority_print) {
        entry_queue_review(entry);
    }
}

void jobs_scan(void) {
    size_t count = 0;
    scan++;
    has_completing = false;
    /* Slurm keeps an iterator valid while others change the list. */
    FOR_EACH(job_record_t, job, job_list) {
        if (is_unfinished(job)) compare(job);
        if (++count % SCAN_STEP == 0 && !locks_take_to_read()) return;
    }
}

bool jobs_are_completing(void) {
    return has_completing;
}

void jobs_queue_all(void) {
    must_review_all = true;
}

/* Slurm changes every priority at each of its passes, and following that needs no lock. */
static void rerank(entry_t *entry) {
    if (entry->holds_room || entry->priority_print || entry->is_queued) return;
    for (ticket_t *ticket = entry->tickets; ticket; ticket = ticket->next) {
        if (ticket->spec.rank == rank_of(entry->priority)) continue;
        ticket->spec.rank = rank_of(entry->priority);
        if (ticket->is_in_kernel)
            KERNEL(schedlet_cluster_reorder, ticket->id, ticket->spec.priority, ticket->spec.rank);
        kernel.changes++;
    }
}

static void follow_scan(void *item, void *unused) {
    entry_t *entry = item;
    if (entry->scan == scan)
        rerank(entry);
    else
        entry_remove(entry);
}

static void queue_if_due(void *item, void *now) {
    entry_t *entry = item;
    if (must_review_all || (has_event && entry->awaits_others) ||
        (entry->review_at && entry->review_at <= *(time_t *)now))
        entry_queue_review(entry);
    else if (entry->review_at)
        entry_review_by(entry, entry->review_at);
}

void jobs_settle(time_t now) {
    if (settled_scan != scan) xhash_walk(entries, follow_scan, NULL);
    settled_scan = scan;
    if (!must_review_all && !has_event && !(review_due && review_due <= now)) return;
    review_due = 0;
    xhash_walk(entries, queue_if_due, &now);
    has_event = must_review_all = false;
}

static void review(entry_t *entry, time_t now) {
    job_record_t *job = find_job_record(entry->job_id);
    if (!job || !is_unfinished(job)) {
        entry_remove(entry);
        return;
    }
    entry->is_queued = entry->awaits_others = false;
    entry->review_at = 0;
    if (job_holds_room(job)) {
        has_event |= job_print(job) != entry->print;
        holdings_review(entry, job, now);
    } else {
        offers_review(entry, job, now);
    }
    entry->priority = job->priority;
    entry->priority_print = priority_print(job);
    /* The review may itself have ended the job, which the next scan must notice. */
    entry->print = job_holds_room(job) == entry->holds_room ? job_print(job) : 0;
}

bool jobs_review(time_t now) {
    bool has_any = reviews && list_count(reviews);
    while (has_any && list_count(reviews) && locks_take()) {
        entry_t *entry = entry_find((uintptr_t)list_pop(reviews));
        if (entry && entry->is_queued) review(entry, now);
    }
    return has_any;
}

void jobs_close(void) {
    xhash_free(entries);
    FREE_NULL_LIST(reviews);
    review_due = 0;
}
