/*
 * Runs each job under a shepherd, which is a process that records the job's end even if the daemon has gone.
 *
 * The shepherd and the job hold a named pipe open. So any later daemon can tell whether they live, and can
 * ask them to stop, without trusting a process id that may have been reused.
 */
#include "batchd.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* How long a job has between SIGTERM and SIGKILL. */
enum { GRACE_TICKS = 10 * 1000 / TICK_MILLISECONDS };

bool process_is_alive(uint64_t job) {
    int line = open(PATH("pipes", job), O_WRONLY | O_NONBLOCK);
    if (line >= 0) return close(line), true;
    require(errno == ENXIO || errno == ENOENT, PATH("pipes", job), NULL);
    return false;
}

void process_stop(uint64_t job) {
    /* Opening it for reading too avoids SIGPIPE. If it is full, the job has been asked already. */
    int line = open(PATH("pipes", job), O_RDWR | O_NONBLOCK);
    SYSTEM(line >= 0 && (write(line, "", 1) == 1 || errno == EAGAIN));
    close(line);
}

/* Leaves the child unreaped, so that no other process group can get its number. */
static bool has_exited(pid_t child) {
    siginfo_t info = {0};
    SYSTEM(waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0);
    return info.si_pid != 0;
}

static void shepherd(uint64_t job, int line) {
    setsid();
    signal(SIGCHLD, SIG_DFL);
    SYSTEM(freopen("/dev/null", "r", stdin) && freopen(PATH("output", job), "a", stdout));
    SYSTEM(dup2(STDOUT_FILENO, STDERR_FILENO) >= 0);
    pid_t child = fork();
    SYSTEM(child >= 0);
    setpgid(child, child);
    if (child == 0) SYSTEM(execl("/bin/sh", "sh", PATH("jobs", job), (char *)NULL) == 0);

    bool is_stopped = false;
    while (!is_stopped && !has_exited(child))
        is_stopped = poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, TICK_MILLISECONDS) > 0 && !has_exited(child);
    if (is_stopped) kill(-child, SIGTERM);
    for (int tick = 0; tick < GRACE_TICKS && !has_exited(child); tick++) poll(NULL, 0, TICK_MILLISECONDS);
    kill(-child, SIGKILL);

    int status;
    SYSTEM(waitpid(child, &status, 0) == child);
    /* A job that was cancelled has no file left to move. */
    if (!is_stopped) SYSTEM(rename(PATH("jobs", job), PATH(status ? "failed" : "done", job)) == 0 || errno == ENOENT);
    exit(0);
}

void process_start(uint64_t job) {
    SYSTEM(mkfifo(PATH("pipes", job), 0600) == 0 || errno == EEXIST);
    /* It is open before the fork, so there is no moment when the job lives and seems not to. */
    int line = open(PATH("pipes", job), O_RDWR);
    SYSTEM(line >= 0);
    pid_t child = fork();
    SYSTEM(child >= 0);
    if (child == 0) shepherd(job, line);
    close(line);
}
