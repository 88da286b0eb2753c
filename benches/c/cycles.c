/* Times a step through the C interface, with the loop that plays the cycles included. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <schedlet.h>

enum { STEPS = 100, WORKERS = 16, VARIANTS = 12, CYCLES = 20000 };

static double normal(void) {
    double u = (rand() + 1.0) / (RAND_MAX + 2.0), v = rand() / (double)RAND_MAX;
    return sqrt(-2 * log(u)) * cos(6.283185307179586 * v);
}

int main(void) {
    static double work[VARIANTS][STEPS];
    static unsigned char buffer[1 << 16];
    for (int step = 0; step < STEPS; step++) {
        double base = 1e9 * exp(normal());
        for (int variant = 0; variant < VARIANTS; variant++) work[variant][step] = base * exp(0.1 * normal());
    }

    schedlet_dispatcher *d;
    schedlet_dispatcher_capacity capacity = {.steps = STEPS, .workers = WORKERS};
    if (schedlet_dispatcher_init(buffer, sizeof buffer, capacity, NULL, &d)) return 1;
    schedlet_assignment running[WORKERS], next;
    schedlet_status failed = 0;
    uint64_t ends[WORKERS], now = 0;
    for (uint32_t worker = 0; worker < WORKERS; worker++) {
        failed |= schedlet_dispatcher_join(d, worker, 0, now);
        ends[worker] = UINT64_MAX;
    }

    clock_t start = clock();
    for (int cycle = 0; cycle < CYCLES && !failed; cycle++) {
        failed |= schedlet_dispatcher_begin_cycle(d, now);
        for (uint32_t step = 0; step < STEPS; step++) failed |= schedlet_dispatcher_submit(d, step);
        for (int results = 0; results < STEPS; results++) {
            bool found;
            while (!(failed |= schedlet_dispatcher_next_assignment(d, now, &next, &found)) && found) {
                running[next.worker] = next;
                ends[next.worker] = now + (uint64_t)(work[cycle % VARIANTS][next.step] / (1 + 0.2 * next.worker));
            }
            int first = 0;
            for (int worker = 1; worker < WORKERS; worker++) first = ends[worker] < ends[first] ? worker : first;
            now = ends[first];
            ends[first] = UINT64_MAX;
            failed |= schedlet_dispatcher_finish(d, running[first], 0, now, &found);
        }
        failed |= schedlet_dispatcher_end_cycle(d, now);
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("%dx%d: %.0f ns a step\n", STEPS, WORKERS, seconds * 1e9 / CYCLES / STEPS);
    return failed != 0;
}
