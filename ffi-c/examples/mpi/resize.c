/*
 * A malleable MPI program, run by `make test-mpi`. Each rank stands for a node.
 *
 * The first few ranks form the active communicator and share a sum; the others are spares. The
 * policy's populate is an allreduce of the active ranks' costs, so every rank learns the same
 * efficiency and reaches the same decision alone: no decision is ever sent. Costs are counted, not
 * timed, so that the run repeats exactly. Halfway through, the problem becomes too small to share.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include <schedlet.h>

enum { STEPS = 48, LARGE_PROBLEM = 12000, SMALL_PROBLEM = 120, COST_PER_PEER = 100 };

struct application {
    int rank;
    MPI_Comm active, retired;
    /* This rank's costs since the last reading: of computing, and of everything. */
    int64_t costs[2];
    schedlet_builtin_policy policy;
};

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void ok(schedlet_status status) {
    require(status == SCHEDLET_OK, schedlet_status_message(status));
}

/* Sums 1 to `terms` over the active ranks, and returns how many of them took part. */
static int compute(struct application *app, int64_t terms) {
    int size;
    int64_t sum = 0;
    MPI_Comm_size(app->active, &size);
    for (int64_t term = app->rank + 1; term <= terms; term += size) {
        sum += term;
        app->costs[0]++;
        app->costs[1]++;
    }
    app->costs[1] += COST_PER_PEER * (size - 1);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, app->active);
    require(sum == terms * (terms + 1) / 2, "the active ranks cover the whole problem");
    return size;
}

static int32_t populate(void *user, const schedlet_resize_context *context) {
    struct application *app = user;
    int64_t total[2];
    MPI_Allreduce(app->costs, total, 2, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    app->costs[0] = app->costs[1] = 0;
    int32_t efficiency_milli = (int32_t)(1000 * total[0] / total[1]);
    return schedlet_builtin_policy_observe_efficiency(&app->policy, context->nodes, efficiency_milli);
}

static int activate(struct application *app, int ranks) {
    int colour = app->rank < ranks ? 0 : MPI_UNDEFINED;
    return MPI_Comm_split(MPI_COMM_WORLD, colour, app->rank, &app->active);
}

static int32_t restart(void *user, const schedlet_resize_decision *change, schedlet_resize_grant *grant) {
    struct application *app = user;
    (void)grant;
    app->retired = app->active;
    return activate(app, change->nodes_after);
}

static int32_t clean_up(void *user, const schedlet_resize_decision *change) {
    struct application *app = user;
    (void)change;
    return app->retired == MPI_COMM_NULL ? 0 : MPI_Comm_free(&app->retired);
}

/* The proof, made once the run is over: every rank kept the same record. */
static void require_agreement(int record[STEPS][4]) {
    int least[STEPS][4], most[STEPS][4];
    MPI_Allreduce(record, least, STEPS * 4, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    MPI_Allreduce(record, most, STEPS * 4, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    require(memcmp(least, most, sizeof least) == 0, "all ranks reach the same decisions");
}

int main(int argc, char **argv) {
    struct application app = {.retired = MPI_COMM_NULL};
    int ranks, record[STEPS][4], sizes[STEPS] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &app.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    schedlet_resizer resizer;
    schedlet_resizer_options every_other_step = {.inhibitor = 1};
    schedlet_builtin_policy_options options = {.max_nodes = ranks, .cooldown = 2};
    ok(schedlet_resizer_init(&resizer, 1, &every_other_step));
    ok(schedlet_builtin_policy_init(&app.policy, SCHEDLET_RESIZE_POLICY_KIND_DAMPED, &options));
    schedlet_resize_policy policy = {.builtin = &app.policy, .user = &app, .populate = populate};
    schedlet_resize_hooks hooks = {.user = &app, .restart = restart, .clean_up = clean_up};
    activate(&app, 1);

    for (int step = 0; step < STEPS; step++) {
        if (app.active != MPI_COMM_NULL) {
            sizes[step] = compute(&app, step < STEPS / 2 ? LARGE_PROBLEM : SMALL_PROBLEM);
            require(sizes[step] == (step ? record[step - 1][3] : 1), "the size is the one decided");
        }
        schedlet_resize_decision decision;
        ok(schedlet_resizer_reconfigure(&resizer, SCHEDLET_RESIZE_REQUEST_USE_POLICY, &policy, &hooks, 0, &decision));
        require(!decision.populate_failed, "populate succeeds");
        record[step][0] = (int)decision.outcome;
        record[step][1] = (int)decision.reason;
        record[step][2] = decision.nodes;
        record[step][3] = decision.nodes_after;
        if (app.rank == 0 && decision.nodes) {
            char text[128];
            ok(schedlet_resize_decision_text(&decision, text, sizeof text, NULL));
            printf("step %2d, %d active: %s\n", step, sizes[step], text);
        }
    }

    require_agreement(record);
    if (app.rank == 0) {
        require(sizes[STEPS / 2] == ranks, "the communicator grows to every rank");
        require(sizes[STEPS - 1] == 1, "the communicator shrinks back to one");
        printf("%d ranks agreed on all %d decisions\n", ranks, STEPS);
    }
    if (app.active != MPI_COMM_NULL) MPI_Comm_free(&app.active);
    MPI_Finalize();
    return 0;
}
