/*
 * A batch daemon for one machine: batchd SPOOL CORES
 *
 * A job is a shell script in SPOOL/jobs, and is over once its file has left that folder. Each tick brings the
 * cluster up to date, makes a round, saves, and only then starts and stops processes. So every live process
 * has room in the saved cluster, and the first tick after a crash is like any other.
 */
#include "batchd.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

enum { HALF_LIFE_SECONDS = 24 * 60 * 60 };

static schedlet_cluster *cluster;
static bool is_unsaved = true;

static schedlet_queue_id queue_named(const char *name) {
    const schedlet_queue queue = {.key = schedlet_name_key(name)};
    schedlet_queue_id id;
    if (schedlet_cluster_queue_by_key(cluster, queue.key, &id)) CLUSTER(add_queue, &queue, &id);
    return id;
}

static void reject(uint64_t key, const char *why) {
    fprintf(stderr, "batchd: job %" PRIu64 ": %s\n", key, why);
    SYSTEM(rename(PATH("jobs", key), PATH("failed", key)) == 0 || errno == ENOENT);
}

static void submit(uint64_t key, uint64_t now) {
    schedlet_job job = {.key = key, .preemptible = true};
    char line[256], queue[64];
    int cores;
    FILE *script = fopen(PATH("jobs", key), "r");
    bool is_read = script && fgets(line, sizeof line, script) &&
                   sscanf(line, "#batch %63s %9d %9" SCNd32, queue, &cores, &job.priority) == 3 && cores > 0;
    if (script) fclose(script);
    if (!is_read) {
        reject(key, "its first line must be \"#batch QUEUE CORES PRIORITY\"");
        return;
    }
    schedlet_job_id id;
    job.queue = queue_named(queue);
    CLUSTER(add_request, &(schedlet_request){.amounts = &(schedlet_ask){.min = cores}, .amounts_len = 1}, &job.request);
    CLUSTER(submit, &job, now, &id);
    CLUSTER(remove_request, job.request);
    is_unsaved = true;
}

/* Files whose names are not plain numbers are left alone, so a job can be written and then renamed. */
static void submit_new_jobs(uint64_t now) {
    DIR *folder = opendir("jobs");
    require(folder, "jobs", NULL);
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint64_t key = strtoull(entry->d_name, NULL, 10);
        schedlet_job_id id;
        bool is_job = strcmp(PATH("", key) + 1, entry->d_name) == 0;
        if (is_job && schedlet_cluster_job_by_key(cluster, key, &id)) submit(key, now);
    }
    closedir(folder);
}

static void for_each_job(void (*visit)(schedlet_job_id, const schedlet_job_status *)) {
    size_t len;
    CLUSTER(jobs, NULL, 0, &len);
    schedlet_job_id *ids = calloc(len + 1, sizeof *ids);
    require(ids, "listing the jobs", NULL);
    CLUSTER(jobs, ids, len, &len);
    for (size_t i = 0; i < len; i++) {
        schedlet_job_status job;
        CLUSTER(job, ids[i], &job);
        visit(ids[i], &job);
    }
    free(ids);
}

/* A shepherd moves the file before it exits, so ask whether it lives first. */
static bool is_over(uint64_t key) {
    return access(PATH("jobs", key), F_OK) != 0 && errno == ENOENT;
}

static void note_exit(schedlet_job_id id, const schedlet_job_status *job) {
    if (process_is_alive(job->spec.key)) return;
    if (is_over(job->spec.key)) {
        unlink(PATH("pipes", job->spec.key));
        CLUSTER(release, id);
        is_unsaved = true;
    } else if (job->state == SCHEDLET_JOB_STATE_EXITING) {
        CLUSTER(confirm_exit, id);
        is_unsaved = true;
    }
}

/* It goes by the job's state and not by the round's lists, which a crash would lose. */
static void start_or_stop(schedlet_job_id id, const schedlet_job_status *job) {
    uint64_t key = job->spec.key;
    bool is_alive = process_is_alive(key), should_run = job->state == SCHEDLET_JOB_STATE_RUNNING && !is_over(key);
    if (should_run && !is_alive) process_start(key);
    if (is_alive && !should_run) process_stop(key);
    (void)id;
}

static const char *cores_name(void *user, uint32_t resource) { return (void)user, (void)resource, "cores"; }

static FILE *listing;

static void list_job(schedlet_job_id id, const schedlet_job_status *job) {
    const schedlet_names names = {.size = sizeof names, .resource = cores_name};
    char why[256] = "it runs";
    if (job->state != SCHEDLET_JOB_STATE_RUNNING) CLUSTER(why_waiting_text, id, NULL, &names, why, sizeof why, NULL);
    fprintf(listing, "%" PRIu64 ": %s\n", job->spec.key, why);
}

static void write_listing(void) {
    require((listing = fopen("status.new", "w")), "status.new", NULL);
    for_each_job(list_job);
    SYSTEM(fclose(listing) == 0 && rename("status.new", "status") == 0);
}

static void tick(uint64_t now) {
    schedlet_round round;
    submit_new_jobs(now);
    for_each_job(note_exit);
    CLUSTER(round, now, NULL, NULL, &round);
    require_ok(round.interrupted, "round");
    if (is_unsaved || round.placements_len || round.victims_len) {
        state_save(cluster);
        write_listing();
        is_unsaved = false;
    }
    for_each_job(start_or_stop);
}

static void enter_spool(const char *spool) {
    require((mkdir(spool, 0700) == 0 || errno == EEXIST) && chdir(spool) == 0, spool, NULL);
    /* No child inherits this kind of lock, so it ends with the daemon. */
    int lock = open("lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(lock >= 0, "lock", NULL);
    require(lockf(lock, F_TLOCK, 0) == 0, spool, "another daemon has this spool");
    const char *folders[] = {"jobs", "done", "failed", "output", "pipes", NULL};
    for (const char **folder = folders; *folder; folder++) require(mkdir(*folder, 0700) == 0 || errno == EEXIST, *folder, NULL);
}

static void configure(uint64_t cores) {
    const schedlet_node machine = {.amounts = &cores, .amounts_len = 1};
    schedlet_node_id id;
    if (schedlet_cluster_node_by_key(cluster, machine.key, &id)) CLUSTER(add_node, &machine, &id);
    else CLUSTER(update_node, id, &machine);
    const schedlet_round_settings settings = {.size = sizeof settings, .half_life_ticks = HALF_LIFE_SECONDS};
    CLUSTER(set_round_settings, &settings);
}

int main(int argc, char **argv) {
    require(argc == 3 && atoi(argv[2]) > 0, "usage", "batchd SPOOL CORES");
    enter_spool(argv[1]);
    cluster = state_load();
    configure(atoi(argv[2]));
    signal(SIGCHLD, SIG_IGN); /* The system reaps the shepherds. */
    for (;; poll(NULL, 0, TICK_MILLISECONDS)) tick(time(NULL));
}
