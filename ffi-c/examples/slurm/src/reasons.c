/* Writes why each job waits where squeue reads it. */

#include "plugin.h"

#include <stdarg.h>

/* An explanation looks at every node, so a long queue's are renewed in turns. */
enum { EXPLANATIONS_MAX = 200, TEXT_BYTES = 512 };

void reason_set(job_record_t *job, uint32_t reason, const char *format, ...) {
    char text[TEXT_BYTES] = "schedlet: ";
    size_t start = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + start, sizeof text - start, format, arguments);
    va_end(arguments);
    if (job->state_reason == reason && !xstrcmp(job->state_desc, text)) return;
    job->state_reason = reason;
    xfree(job->state_desc);
    job->state_desc = xstrdup(text);
    last_job_update = time(NULL);
}

static void explain(job_record_t *job, entry_t *entry, time_t now) {
    schedlet_wait wait;
    if (!KERNEL(schedlet_cluster_why_waiting, entry->id, NULL, &wait)) return;
    entry->explained_at = now;
    entry->never_fits = wait.reason == SCHEDLET_WAIT_REASON_NEVER;
    job->start_time = wait.expected_start == SCHEDLET_NO_TIME ? 0 : wait.expected_start;

    bool lacks_room = entry->never_fits || wait.reason == SCHEDLET_WAIT_REASON_NO_ROOM ||
                      wait.reason == SCHEDLET_WAIT_REASON_FIRST_IN_LINE;
    const schedlet_plan_options options = {.size = sizeof options, .never_evict = true};
    char numbers[TEXT_BYTES];
    size_t len = 0;
    if (lacks_room)
        KERNEL(schedlet_cluster_explain_text, &entry->spec, now, &options, NULL,
               &kernel_names, numbers, sizeof numbers, &len);
    if (len)
        reason_set(job, WAIT_RESOURCES, "%s; %s", wait.message, numbers);
    else if (KERNEL(schedlet_cluster_why_waiting_text, entry->id, NULL, &kernel_names,
                    numbers, sizeof numbers, &len))
        reason_set(job, wait.reason == SCHEDLET_WAIT_REASON_WINDOW ? WAIT_RESERVATION : WAIT_PRIORITY,
                   "%s", numbers);
}

void reasons_show(List queue, time_t now) {
    time_t period = 1 + list_count(queue) / EXPLANATIONS_MAX;
    int explained = 0;
    FOR_EACH(job_queue_rec_t, offer, queue) {
        /* By id, since the record in the queue may be an array's task that has just started. */
        job_record_t *job = find_job_record(offer->job_id);
        entry_t *entry = entry_find(offer->job_id);
        if (!job || !entry || !IS_JOB_PENDING(job)) continue;

        if (kernel.fault) {
            reason_set(job, WAIT_RESOURCES, "failed: %s", schedlet_status_message(kernel.fault));
        } else if (entry->unmodelled) {
            reason_set(job, WAIT_RESOURCES, "cannot model %s; Slurm will place it in leftover room",
                       entry->unmodelled);
        } else if (entry->stage == STAGE_CHOSEN) {
            reason_set(job, WAIT_RESOURCES, "another job on its nodes is still completing");
        } else if (entry->stage == STAGE_WAITING && now - entry->explained_at >= period) {
            if (explained++ < EXPLANATIONS_MAX)
                explain(job, entry, now);
            else if (!entry->explained_at)
                reason_set(job, WAIT_PRIORITY, "it is behind other jobs");
        }
    }
}
