/* Writes why each job waits where squeue reads it. */

#include "plugin.h"

#include <stdarg.h>

enum {
    /* An explanation looks at every node, so only the first jobs get one. */
    EXPLAINED_MAX = 100,
    /* The others get Slurm's own word for their reason, this often. */
    SWEEP_SECONDS = 60,
    /* Explaining takes no more than one part in so many of the time. */
    REST_FACTOR = 50,
    REST_MIN_MICROSECONDS = 500 * 1000,
    /* The time that it took may have gone on waiting for the locks. */
    REST_MAX_MICROSECONDS = 10 * 1000 * 1000,
    TEXT_BYTES = 512,
};

typedef struct {
    uint32_t reason;
    time_t start;
    /* Empty for Slurm's own word. */
    char text[TEXT_BYTES];
} finding_t;

void reason_set(job_record_t *job, uint32_t reason, const char *format, ...) {
    char text[TEXT_BYTES] = "schedlet: ";
    if (format) {
        size_t start = strlen(text);
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text + start, sizeof text - start, format, arguments);
        va_end(arguments);
    }
    if (job->state_reason == reason && !xstrcmp(job->state_desc, format ? text : NULL)) return;
    job->state_reason = reason;
    xfree(job->state_desc);
    if (format) job->state_desc = xstrdup(text);
    last_job_update = time(NULL);
}

static time_t booked_start(const ticket_t *ticket) {
    schedlet_booking booking;
    bool is_known = ticket->is_in_kernel && !schedlet_cluster_booking(kernel.cluster, ticket->id, NULL, &booking) &&
                    booking.start <= SCHEDLET_TIME_MAX;
    return is_known ? booking.start : 0;
}

static void explain(const ticket_t *ticket, time_t now, finding_t *finding) {
    schedlet_wait wait;
    if (!KERNEL(schedlet_cluster_why_waiting, ticket->id, NULL, &wait)) return;
    finding->start = wait.expected_start > SCHEDLET_TIME_MAX ? 0 : wait.expected_start;

    bool lacks_room = wait.reason == SCHEDLET_WAIT_REASON_NEVER || wait.reason == SCHEDLET_WAIT_REASON_NO_ROOM ||
                      wait.reason == SCHEDLET_WAIT_REASON_FIRST_IN_LINE;
    const schedlet_plan_options options = {.size = sizeof options, .never_evict = true};
    char numbers[TEXT_BYTES - 128];
    size_t len = 0;
    if (lacks_room)
        KERNEL(schedlet_cluster_explain_text, &ticket->spec, now, &options, NULL, &kernel_names, numbers,
               sizeof numbers, &len);
    if (len)
        snprintf(finding->text, TEXT_BYTES, "%s; %s", wait.message, numbers);
    else
        KERNEL(schedlet_cluster_why_waiting_text, ticket->id, NULL, &kernel_names, finding->text, TEXT_BYTES, &len);
    finding->reason = lacks_room ? WAIT_RESOURCES
                                 : wait.reason == SCHEDLET_WAIT_REASON_WINDOW ? WAIT_RESERVATION : WAIT_PRIORITY;
}

static void find_reason(const ticket_t *ticket, bool in_full, time_t now, finding_t *finding) {
    finding->reason = in_full ? WAIT_RESOURCES : WAIT_PRIORITY;
    finding->start = booked_start(ticket);
    finding->text[0] = '\0';
    if (!in_full) return;
    if (ticket->entry->chosen)
        strcpy(finding->text, "another job on its nodes is still completing");
    else if (ticket->needs.unmodelled)
        snprintf(finding->text, TEXT_BYTES, "cannot model %s; Slurm will place it", ticket->needs.unmodelled);
    else if (ticket->is_in_kernel)
        explain(ticket, now, finding);
}

static void show(ticket_t *ticket, const finding_t *finding) {
    job_record_t *job = choice_enter(ticket);
    if (!job) return;
    uint32_t earlier = job->state_reason;
    bool is_barred = limits_bar(job, &ticket->needs);
    if (!is_barred) reason_set(job, finding->reason, *finding->text ? "%s" : NULL, finding->text);
    time_t start = is_barred ? 0 : finding->start;
    if (job->state_reason != earlier || job->start_time != start) last_job_update = time(NULL);
    /* Accounting keeps the last reason that was not just a lack of room. */
    if (is_barred) job->state_reason_prev_db = job->state_reason;
    job->start_time = start;
    choice_leave(job);
}

/* The ticket that speaks for its job is the one that is engaged, or else the first to go. */
static bool speaks_for_job(const ticket_t *ticket) {
    if (ticket->entry->engaged) return ticket->entry->engaged == ticket;
    for (const ticket_t *other = ticket->entry->tickets; other; other = other->next)
        if (tickets_compare(other, ticket) < 0) return false;
    return true;
}

void reasons_show(time_t now) {
    static uint64_t explained_changes, swept_changes, rests_until;
    static time_t swept_at;
    uint64_t began = microseconds();
    bool sweeps = swept_changes != kernel.changes && now - swept_at >= SWEEP_SECONDS;
    if ((explained_changes == kernel.changes && !sweeps) || began < rests_until) return;
    explained_changes = kernel.changes;
    locks_release();

    size_t len;
    ticket_t **tickets = tickets_in_order(speaks_for_job, &len);
    size_t explained = MIN(len, EXPLAINED_MAX);
    finding_t *findings = xcalloc(explained + 1, sizeof *findings);
    for (size_t at = 0; at < explained; at++) find_reason(tickets[at], true, now, &findings[at]);
    for (size_t at = 0; at < explained && locks_take(); at++) show(tickets[at], &findings[at]);
    uint64_t rest = REST_FACTOR * (microseconds() - began);
    rests_until = began + MIN(MAX(rest, REST_MIN_MICROSECONDS), REST_MAX_MICROSECONDS);

    for (size_t at = explained; sweeps && at < len && locks_take(); at++) {
        find_reason(tickets[at], false, now, findings);
        show(tickets[at], findings);
    }
    if (sweeps || len == explained) swept_changes = kernel.changes;
    if (sweeps && len > explained) swept_at = now;
    xfree(findings);
    xfree(tickets);
}
