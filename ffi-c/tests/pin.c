/* The example that pins commands. This program plays the example, its commands, and the judge of both. */
#define main pin
#include "../examples/pin.c"
#undef main

#include "check.h"

static const char *self;

static cpu_set_t affinity(void) {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    return set;
}

/* Prints where the system lets it run, in the words in which the example announces it. */
static int report(const char *number) {
    cpu_set_t set = affinity();
    printf("cores");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) if (CPU_ISSET(cpu, &set)) printf(" %d", cpu);
    printf(": %s report %s\n", self, number);
    return 0;
}

/* Runs a command for each count, and reads back its cores. Returns whether the example succeeded. */
static bool pins(const int *counts, int len, cpu_set_t *sets) {
    char line[8192], *end = line + sprintf(line, "2>/dev/null %s pin", self);
    for (int i = 0; i < len; i++) end += sprintf(end, " %d '%s report %d'", counts[i], self, i);
    memset(sets, 0, len * sizeof *sets);
    FILE *output = popen(line, "r");
    int mentions[3] = {0};
    CHECK(output && len <= 3);
    while (fgets(line, sizeof line, output)) {
        int i = atoi(strrchr(line, ' '));
        cpu_set_t set;
        CPU_ZERO(&set);
        for (end = line + strlen("cores"); *end != ':';) {
            long cpu = strtol(end, &end, 10);
            CPU_SET(cpu, &set);
        }
        /* First comes what was granted, and then what the command found. */
        CHECK(CPU_COUNT(&set) == counts[i] && (mentions[i]++ == 0 || CPU_EQUAL(&set, &sets[i])));
        sets[i] = set;
    }
    if (pclose(output) != 0) return false;
    for (int i = 0; i < len; i++) CHECK(mentions[i] == 2);
    return true;
}

static void commands_run_on_their_own_cores(void) {
    cpu_set_t allowed = affinity(), sets[3], both;
    int all = CPU_COUNT(&allowed);
    CHECK(!pins((int[]){all + 1}, 1, sets) && CPU_COUNT(&sets[0]) == 0);
    CHECK(pins((int[]){all, all}, 2, sets) && CPU_EQUAL(&sets[0], &allowed) && CPU_EQUAL(&sets[1], &allowed));
    if (all == 1) return;
    /* The first two fill the machine, so they share no core, and the third has to wait. */
    CHECK(pins((int[]){1, all - 1, 1}, 3, sets));
    CPU_OR(&both, &sets[0], &sets[1]);
    CHECK(CPU_EQUAL(&both, &allowed));
}

int main(int argc, char **argv) {
    self = argv[0];
    if (argc > 1) return strcmp(argv[1], "pin") == 0 ? pin(argc - 1, argv + 1) : report(argv[2]);
    commands_run_on_their_own_cores();

    /* As in a container that has only the last CPU. */
    cpu_set_t set = affinity();
    for (int cpu = 0; CPU_COUNT(&set) > 1; cpu++) CPU_CLR(cpu, &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
    commands_run_on_their_own_cores();
}
