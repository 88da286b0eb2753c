/*
 * Kills the daemon at random moments while it works: test BATCHD
 *
 * Each job is this program again. It locks a byte for itself and one for each of its cores, so the system
 * says whether a job runs twice at once or the machine is over-committed.
 */
#define _XOPEN_SOURCE 700

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../tests/check.h"

enum { CORES = 4, JOBS = 80, HOG = 0, URGENT = 2, GIVE_UP_SECONDS = 120 };
/* The bytes of the file of locks. */
enum { TURN_BYTE = CORES, FIRST_JOB_BYTE };

static char *self, *batchd;
static pid_t daemon_id;
static uint64_t seed = 1;

static int below(int bound) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (int)(seed >> 33) % bound;
}

static void rest(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}

static const char *path(const char *folder, int job) {
    static char text[64];
    sprintf(text, "%s/%d", folder, job);
    return text;
}

static off_t size_of(const char *name) {
    struct stat about;
    return stat(name, &about) ? -1 : about.st_size;
}

static bool exists(const char *name) { return size_of(name) >= 0; }

static void append(const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    FILE *file = fopen(name, "a");
    CHECK(file && vfprintf(file, format, arguments) > 0 && fclose(file) == 0);
    va_end(arguments);
}

static bool contains(const char *name, const char *words) {
    char text[4096] = "";
    FILE *file = fopen(name, "r");
    if (file) text[fread(text, 1, sizeof text - 1, file)] = 0, fclose(file);
    return strstr(text, words);
}

static bool lock(int file, int command, short type, int byte) {
    return fcntl(file, command, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

static int be_a_job(int job, int cores, int milliseconds) {
    int locks = open("locks", O_WRONLY | O_CREAT, 0600);
    CHECK(lock(locks, F_SETLKW, F_WRLCK, TURN_BYTE));
    if (!lock(locks, F_SETLK, F_WRLCK, FIRST_JOB_BYTE + job)) append("faults", "job %d runs twice\n", job);
    for (int core = 0; core < CORES && cores; core++) cores -= lock(locks, F_SETLK, F_WRLCK, core);
    if (cores) append("faults", "job %d has no free core\n", job);
    CHECK(lock(locks, F_SETLK, F_UNLCK, TURN_BYTE));

    bool is_first_run = !exists(path("starts", job));
    append(path("starts", job), "s");
    /* Only an eviction ends the hog's first run. */
    if (job == HOG && is_first_run) return sleep(GIVE_UP_SECONDS), 1;
    rest(1000L * milliseconds);
    append(path("ends", job), "e");
    return 0;
}

static void hand_in(int job) { CHECK(rename("draft", path("jobs", job)) == 0); }

/* The urgent jobs share a queue, so nothing may evict them. */
static int priority_of(int job) { return job % 3; }

static void submit(int job, int cores) {
    int queue = priority_of(job) == URGENT ? 0 : below(3);
    append("draft", "#batch queue-%d %d %d\n", queue, cores, priority_of(job));
    append("draft", "exec '%s' %d %d %d\n", self, job, cores, 5 + below(60));
    hand_in(job);
}

static void start_daemon(void) {
    CHECK((daemon_id = fork()) >= 0);
    if (daemon_id) return;
    alarm(GIVE_UP_SECONDS); /* It ends even if the test is killed. */
    if (freopen("log", "a", stderr)) execl(batchd, batchd, ".", (char[]){'0' + CORES, 0}, (char *)NULL);
    _exit(1);
}

static int await_daemon(void) {
    int status;
    CHECK(waitpid(daemon_id, &status, 0) == daemon_id);
    daemon_id = 0;
    return status;
}

static void end_daemon(void) {
    if (daemon_id > 0) kill(daemon_id, SIGKILL);
}

/* Many lives end in the first tick, which has the most to do. A few are long enough for a slow disk. */
static void live_and_die(void) {
    static time_t began;
    if (!began) began = time(NULL);
    CHECK(time(NULL) - began < GIVE_UP_SECONDS);
    start_daemon();
    rest(below(1000 << below(9)));
    end_daemon();
    CHECK(WIFSIGNALED(await_daemon()));
    CHECK(!exists("faults"));
}

static void no_job_is_lost_or_runs_twice_at_once(void) {
    submit(HOG, CORES);
    while (size_of(path("starts", HOG)) < 1) live_and_die();
    for (int job = 1; job < JOBS; job++, live_and_die()) submit(job, 1 + below(CORES));
    for (int job = 0; job < JOBS; job++) {
        while (exists(path("jobs", job))) live_and_die();
        CHECK(exists(path("done", job)) && exists(path("ends", job)));
        CHECK(priority_of(job) != URGENT || size_of(path("starts", job)) == 1);
    }
    CHECK(size_of(path("starts", HOG)) > 1 && !exists("faults"));
}

static void jobs_fail_wait_and_are_cancelled(void) {
    enum { UNREADABLE = JOBS, FAILING, ENDLESS, TOO_LARGE };
    append("draft", "true\n"), hand_in(UNREADABLE);
    append("draft", "#batch a 1 0\necho sorry; false\n"), hand_in(FAILING);
    append("draft", "#batch a 1 0\necho begun; sleep %d\n", 2 * GIVE_UP_SECONDS), hand_in(ENDLESS);
    append("draft", "#batch a 9 0\n"), hand_in(TOO_LARGE);
    while (!exists(path("failed", FAILING)) || !contains(path("output", ENDLESS), "begun")) live_and_die();
    CHECK(exists(path("failed", UNREADABLE)) && contains(path("output", FAILING), "sorry"));
    CHECK(contains("status", "needs 9 cores, against 4"));

    CHECK(unlink(path("jobs", ENDLESS)) == 0 && unlink(path("jobs", TOO_LARGE)) == 0);
    while (size_of("status") > 0) live_and_die();
}

static void a_cut_state_file_is_refused(void) {
    CHECK(truncate("state", size_of("state") - 1) == 0);
    start_daemon();
    CHECK(WIFEXITED(await_daemon()) && contains("log", schedlet_status_message(SCHEDLET_ERROR_SNAPSHOT_CUT)));
}

static int remove_entry(const char *name, const struct stat *about, int kind, struct FTW *at) {
    return (void)about, (void)kind, (void)at, remove(name);
}

int main(int argc, char **argv) {
    if (argc == 4) return be_a_job(atoi(argv[1]), atoi(argv[2]), atoi(argv[3]));
    char spool[] = "/tmp/batchd-XXXXXX";
    CHECK(argc == 2 && (self = realpath(argv[0], NULL)) && (batchd = realpath(argv[1], NULL)));
    CHECK(mkdtemp(spool) && chdir(spool) == 0);
    CHECK(mkdir("jobs", 0700) == 0 && mkdir("starts", 0700) == 0 && mkdir("ends", 0700) == 0);
    printf("The spool is %s, and is kept if the test fails.\n", spool);
    fflush(stdout);
    atexit(end_daemon);

    no_job_is_lost_or_runs_twice_at_once();
    jobs_fail_wait_and_are_cancelled();
    a_cut_state_file_is_refused();
    CHECK(nftw(spool, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}
