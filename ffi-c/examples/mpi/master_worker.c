/*
 * Master-worker cycles over MPI, run by `make test-mpi`. Rank 0 is the master.
 *
 * Step i sums i * i * TERMS_PER_UNIT terms, so the last steps are by far the longest and first-come
 * order is at its worst. Workers report the terms that they summed as the duration, where a real
 * program would report CPU time, so that what is learned does not depend on the machine's load.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include <schedlet.h>

enum { MASTER = 0, STEPS = 12, CYCLES = 4, TERMS_PER_UNIT = 1000 };
enum { TAG_STARTUP, TAG_BEGIN_CYCLE, TAG_END_CYCLE, TAG_STEP, TAG_RESULT, TAG_STOP };

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void ok(schedlet_status status) {
    require(status == SCHEDLET_OK, schedlet_status_message(status));
}

static void send_number(uint64_t number, uint32_t rank, int tag) {
    MPI_Send(&number, 1, MPI_UINT64_T, (int)rank, tag, MPI_COMM_WORLD);
}

static void work(void) {
    uint64_t terms_per_unit = 0, factor = 0, number;
    for (;;) {
        MPI_Status status;
        MPI_Recv(&number, 1, MPI_UINT64_T, MASTER, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        switch (status.MPI_TAG) {
        case TAG_STARTUP: terms_per_unit = number; break;
        case TAG_BEGIN_CYCLE: factor = number; break;
        case TAG_END_CYCLE: factor = 0; break;
        case TAG_STOP: return;
        default: {
            uint64_t terms = number * number * terms_per_unit, sum = 0;
            for (uint64_t term = 1; term <= terms; term++) sum += factor * term;
            uint64_t reply[2] = {sum, terms};
            MPI_Send(reply, 2, MPI_UINT64_T, MASTER, TAG_RESULT, MPI_COMM_WORLD);
        }
        }
    }
}

/* The master's clock is the number of terms summed so far, shared among the workers. */
struct master {
    schedlet_dispatcher *dispatcher;
    schedlet_assignment *running; /* By rank, which is also the worker's number. */
    uint32_t workers;
    uint64_t now;
};

/* The dispatcher knows who lacks which message; their contents are the program's own. */
static void send_messages(struct master *master) {
    for (;;) {
        schedlet_worker_message message;
        bool found;
        ok(schedlet_dispatcher_next_message(master->dispatcher, &message, &found));
        if (!found) return;
        if (message.kind == SCHEDLET_WORKER_MESSAGE_KIND_STARTUP) {
            send_number(TERMS_PER_UNIT, message.worker, TAG_STARTUP);
        } else {
            bool begins = message.kind == SCHEDLET_WORKER_MESSAGE_KIND_BEGIN_CYCLE;
            send_number(message.cycle, message.worker, begins ? TAG_BEGIN_CYCLE : TAG_END_CYCLE);
        }
    }
}

/* Returns the first step that it started, or 0. */
static uint32_t start_steps(struct master *master) {
    for (uint32_t first = 0;;) {
        schedlet_assignment assignment;
        bool found;
        ok(schedlet_dispatcher_next_assignment(master->dispatcher, master->now, &assignment, &found));
        if (!found) return first;
        master->running[assignment.worker] = assignment;
        send_number(assignment.step, assignment.worker, TAG_STEP);
        if (first == 0) first = assignment.step;
    }
}

static void take_result(struct master *master, uint64_t cycle) {
    uint64_t reply[2];
    MPI_Status status;
    bool counts;
    MPI_Recv(reply, 2, MPI_UINT64_T, MPI_ANY_SOURCE, TAG_RESULT, MPI_COMM_WORLD, &status);
    schedlet_assignment assignment = master->running[status.MPI_SOURCE];
    master->now += reply[1] / master->workers;
    ok(schedlet_dispatcher_finish(master->dispatcher, assignment, reply[1], master->now, &counts));
    uint64_t terms = (uint64_t)assignment.step * assignment.step * TERMS_PER_UNIT;
    require(counts && reply[0] == cycle * terms * (terms + 1) / 2, "the sum is right");
}

static void run_cycle(struct master *master, uint64_t cycle) {
    ok(schedlet_dispatcher_begin_cycle(master->dispatcher, master->now));
    for (uint32_t step = 1; step <= STEPS; step++) ok(schedlet_dispatcher_submit(master->dispatcher, step));
    send_messages(master);
    uint32_t first = start_steps(master);
    for (int results = 0; results < STEPS; results++) {
        take_result(master, cycle);
        start_steps(master);
    }
    ok(schedlet_dispatcher_end_cycle(master->dispatcher, master->now));
    send_messages(master);
    printf("cycle %d began with step %u\n", (int)cycle, (unsigned)first);
    require(cycle == 1 ? first == 1 : first > STEPS / 2, "once they are known, long steps go first");
}

static void lead(uint32_t ranks) {
    schedlet_dispatcher_capacity capacity = {.steps = STEPS + 1, .workers = ranks};
    size_t len = schedlet_dispatcher_bytes(capacity);
    void *buffer = malloc(len);
    struct master master = {.running = calloc(ranks, sizeof *master.running), .workers = ranks - 1};
    require(ranks > 1 && master.running, "there are workers, and memory for them");
    ok(schedlet_dispatcher_init(buffer, len, capacity, NULL, &master.dispatcher));
    for (uint32_t rank = 1; rank < ranks; rank++) ok(schedlet_dispatcher_join(master.dispatcher, rank, 0, 0));
    for (uint64_t cycle = 1; cycle <= CYCLES; cycle++) run_cycle(&master, cycle);
    for (uint32_t rank = 1; rank < ranks; rank++) send_number(0, rank, TAG_STOP);
    free(master.running);
    free(buffer);
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == MASTER) {
        lead((uint32_t)ranks);
    } else {
        work();
    }
    return MPI_Finalize();
}
