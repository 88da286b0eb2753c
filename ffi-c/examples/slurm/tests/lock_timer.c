/*
 * Preloaded into slurmctld, this notes each time that the thread named $TIMED_THREAD holds the
 * controller's locks. It appends the microseconds, and whether any was a write lock, to $HOLDS_FILE.
 */

#define _GNU_SOURCE

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

typedef int lock_call(pthread_rwlock_t *);

static lock_call *real_read, *real_write, *real_unlock;
/* The controller's locks are the only ones in the program's own data. */
static const char *data_start, *data_end;
static __thread struct { int depth; bool writes; long long since; } hold;

__attribute__((constructor)) static void set_up(void) {
    real_read = dlsym(RTLD_NEXT, "pthread_rwlock_rdlock");
    real_write = dlsym(RTLD_NEXT, "pthread_rwlock_wrlock");
    real_unlock = dlsym(RTLD_NEXT, "pthread_rwlock_unlock");
    data_start = dlsym(RTLD_DEFAULT, "__data_start");
    data_end = dlsym(RTLD_DEFAULT, "_end");
}

static bool is_timed(const void *lock) {
    if ((const char *)lock < data_start || (const char *)lock >= data_end) return false;
    char name[16];
    prctl(PR_GET_NAME, name);
    return !strcmp(name, getenv("TIMED_THREAD"));
}

static long long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ll + now.tv_nsec / 1000;
}

/* The time counts from when the thread has all the locks that it asked for. */
static int take(lock_call **real, pthread_rwlock_t *lock, bool writes) {
    if (!*real) set_up();
    int status = (*real)(lock);
    if (is_timed(lock)) {
        hold.writes = writes || (hold.depth && hold.writes);
        hold.depth++;
        hold.since = microseconds();
    }
    return status;
}

int pthread_rwlock_rdlock(pthread_rwlock_t *lock) {
    return take(&real_read, lock, false);
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock) {
    return take(&real_write, lock, true);
}

int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    static FILE *holds;
    bool is_last = is_timed(lock) && !--hold.depth;
    long long held = is_last ? microseconds() - hold.since : 0;
    int status = real_unlock(lock);
    if (is_last && (holds || (holds = fopen(getenv("HOLDS_FILE"), "a")))) {
        fprintf(holds, "%lld %d\n", held, hold.writes);
        fflush(holds);
    }
    return status;
}
