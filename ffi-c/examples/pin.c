/*
 * Runs shell commands side by side, each pinned to cores of its own in as few NUMA nodes as can be.
 * A command waits until there are enough. Pinning needs Linux.
 *
 *     pin 4 'make -j4' 2 './simulate input'
 */
#define _GNU_SOURCE
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <schedlet.h>

#define TRY(call) do { schedlet_status s = (call); if (s) fprintf(stderr, "pin: %s\n", schedlet_status_message(s)), exit(1); } while (0)
#define NEED(condition) do { if (!(condition)) perror("pin"), exit(1); } while (0)

enum { CPU };

static schedlet_cluster *cluster;
/* A running job has at least one core, so no more can run. */
static struct { pid_t pid; schedlet_job_id job; } children[SCHEDLET_CORES_MAX];
static size_t running;
static bool has_failed;

/* A system that does not say has one. */
static int numa_node_of(int cpu) {
    char pattern[64];
    glob_t found;
    sprintf(pattern, "/sys/devices/system/cpu/cpu%d/node[0-9]*", cpu);
    int node = glob(pattern, 0, NULL, &found) ? 0 : atoi(strrchr(found.gl_pathv[0], '/') + strlen("/node"));
    globfree(&found);
    return node;
}

/* The node has only the CPUs that this process may use, which in a container or a batch job are not all. */
static void add_this_machine(void) {
    cpu_set_t allowed;
    NEED(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    schedlet_zone zones[SCHEDLET_ZONES_MAX] = {0};
    int numa_nodes[SCHEDLET_ZONES_MAX];
    uint64_t cores = CPU_COUNT(&allowed);
    schedlet_node node = {.amounts = &cores, .amounts_len = 1, .zones = zones, .core = {.resource = CPU}};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        size_t zone = 0;
        int own = numa_node_of(cpu);
        /* NUMA nodes past the last zone share it. */
        while (zone < node.zones_len && zone < SCHEDLET_ZONES_MAX - 1 && numa_nodes[zone] != own) zone++;
        if (zone == node.zones_len) numa_nodes[node.zones_len++] = own;
        TRY(schedlet_zone_add_core(&zones[zone], cpu));
    }
    TRY(schedlet_cluster_add_node(cluster, &node, &(schedlet_node_id){0}));
}

static void wait_for_one(void) {
    int status;
    pid_t pid = wait(&status);
    NEED(pid > 0);
    for (size_t i = 0; i < running; i++) {
        if (children[i].pid != pid) continue;
        has_failed |= status != 0;
        TRY(schedlet_cluster_release(cluster, children[i].job));
        children[i] = children[--running];
    }
}

/* The child pins itself before the command starts, so all of the command's threads stay on its cores. */
static pid_t start(const char *command, const schedlet_plan *plan) {
    uint32_t cores[SCHEDLET_CORES_MAX];
    size_t len;
    cpu_set_t granted;
    TRY(schedlet_granted_cores(plan->grants, plan->grants_len, cores, SCHEDLET_CORES_MAX, &len));
    CPU_ZERO(&granted);
    printf("cores");
    for (size_t i = 0; i < len; i++) CPU_SET(cores[i], &granted), printf(" %u", (unsigned)cores[i]);
    printf(": %s\n", command), fflush(stdout);
    pid_t pid = fork();
    NEED(pid >= 0);
    if (pid > 0) return pid;
    if (sched_setaffinity(0, sizeof granted, &granted) == 0) execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    perror("pin"), _exit(1);
}

static void run(unsigned long cores, const char *command) {
    schedlet_job job = {0};
    schedlet_job_id id;
    schedlet_plan plan;
    schedlet_request request = {.amounts = &(schedlet_ask){.resource = CPU, .min = cores}, .amounts_len = 1, .align = SCHEDLET_ALIGN_PREFER};
    TRY(schedlet_cluster_add_request(cluster, &request, &job.request));
    for (;; wait_for_one()) {
        TRY(schedlet_cluster_place(cluster, &job, 0, NULL, NULL, &plan, &id));
        if (plan.placed) break;
        if (plan.refusal.reason == SCHEDLET_REFUSAL_REASON_NEVER) {
            fprintf(stderr, "pin: this process may use fewer than %lu cores\n", cores), has_failed = true;
            return;
        }
    }
    children[running].job = id;
    children[running++].pid = start(command, &plan);
}

static unsigned long cores_in(const char *text) {
    return text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
}

static void *allocate(void *user, size_t bytes) { return (void)user, malloc(bytes); }
static void release(void *user, void *block, size_t bytes) { (void)user, (void)bytes, free(block); }

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc || cores_in(argv[i]) == 0) return fputs("usage: pin [CORES COMMAND]...\n", stderr), 2;
    }
    TRY(schedlet_cluster_create(&(schedlet_allocator){.allocate = allocate, .release = release}, NULL, &cluster));
    add_this_machine();
    for (int i = 1; i < argc; i += 2) run(cores_in(argv[i]), argv[i + 1]);
    while (running > 0) wait_for_one();
    TRY(schedlet_cluster_destroy(cluster));
    return has_failed;
}
