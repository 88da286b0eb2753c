/* Queues, rules and eviction, with a cluster and without. */
#include "fixture.h"

static schedlet_queue_id add_queue(schedlet_queue queue) {
    schedlet_queue_id id;
    CHECK_OK(schedlet_cluster_add_queue(cluster, &queue, &id));
    return id;
}

static int spare_all_but(void *key, schedlet_job_id id, const schedlet_job *job, schedlet_verdict *verdict) {
    CHECK(id.generation != 0 && !verdict->veto);
    verdict->veto = job->key != *(uint64_t *)key;
    return 0;
}

static const char *job_name(void *user, uint64_t key) { return (void)user, key == 9 ? "urgent" : NULL; }

static void a_starved_queue_evicts(void) {
    start(NULL);
    add_node(1, 4);
    schedlet_queue_id hog = add_queue((schedlet_queue){.key = 1}), starved = add_queue((schedlet_queue){.key = 2});
    for (uint64_t key = 1; key <= 4; key++) place((schedlet_job){.key = key, .request = cpus(1), .queue = hog, .preemptible = 1});
    schedlet_job job = {.key = 9, .request = cpus(1), .queue = starved};
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, &(schedlet_plan_options){.never_evict = 1}, &rows, &plan));
    CHECK(!plan.placed);

    uint64_t key = 3;
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 0, &(schedlet_plan_options){.judge = spare_all_but, .user = &key}, &rows, &plan));
    CHECK(plan.victims_len == 1 && victims[0].key == 3 && victims[0].reason == SCHEDLET_VICTIM_REASON_FAIR_SHARE);
    char text[200];
    CHECK_OK(schedlet_victim_text(victims, &(schedlet_names){.job = job_name}, text, sizeof text, NULL));
    CHECK(strstr(text, "job 3 is evicted from node 1") && strstr(text, "urgent"));

    schedlet_job_id id;
    schedlet_standing standing;
    CHECK_OK(schedlet_cluster_commit(cluster, &plan, &id));
    CHECK_OK(schedlet_cluster_standing(cluster, starved, &standing));
    CHECK(standing.weight == 1000 && standing.cost == SCHEDLET_ONE / 4);
    CHECK_STATUS(schedlet_cluster_remove_queue(cluster, starved), SCHEDLET_ERROR_QUEUE_IN_USE);

    CHECK_OK(schedlet_cluster_set_rules(cluster, &(schedlet_rules){.run_min_ticks = 10}));
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 9, NULL, &rows, &plan));
    CHECK(!plan.placed);
    CHECK_OK(schedlet_cluster_plan(cluster, &job, 10, NULL, &rows, &plan));
    CHECK(plan.placed);
}

static void a_queue_is_read_changed_and_written_back(void) {
    uint64_t caps[] = {3}, demand[] = {5, 6}, amounts[8];
    schedlet_queue queue;
    size_t len;
    start(NULL);
    schedlet_queue_id id = add_queue((schedlet_queue){.key = 4, .has_share = 1, .caps = caps, .caps_len = 1, .demand = demand, .demand_len = 2});
    CHECK_STATUS(schedlet_cluster_queue(cluster, id, amounts, 2, &queue), SCHEDLET_ERROR_BUFFER_TOO_SMALL);
    CHECK_OK(schedlet_cluster_queue(cluster, id, amounts, LEN(amounts), &queue));
    queue.weight = 2000;
    CHECK_OK(schedlet_cluster_update_queue(cluster, id, &queue));
    CHECK_OK(schedlet_cluster_queue(cluster, id, amounts, LEN(amounts), &queue));
    CHECK(queue.key == 4 && queue.weight == 2000 && queue.has_share && queue.caps[0] == 3 && queue.demand[1] == 6);

    CHECK_OK(schedlet_cluster_set_allocation(cluster, id, demand, 2));
    CHECK_OK(schedlet_cluster_allocation(cluster, id, amounts, LEN(amounts), &len));
    CHECK(len == 4 && amounts[1] == 6);
    CHECK_OK(schedlet_cluster_set_allocation(cluster, id, NULL, 0));
    CHECK_OK(schedlet_cluster_allocation(cluster, id, amounts, LEN(amounts), &len));
    CHECK(amounts[1] == 0);
    CHECK_OK(schedlet_cluster_remove_queue(cluster, id));
    CHECK_OK(schedlet_cluster_queues(cluster, NULL, 0, &len));
    CHECK(len == 1);
}

static void zeroed_rules_are_the_defaults(void) {
    schedlet_rules zeroed = {0}, armada = {0}, read = {0};
    start(NULL);
    CHECK_OK(schedlet_cluster_rules(cluster, &read));
    CHECK(SAME(read, zeroed));
    CHECK_OK(schedlet_rules_armada(&armada));
    CHECK(armada.ranking == SCHEDLET_RANKING_LEAST_IMPACT && armada.test == SCHEDLET_FAIRNESS_TEST_MEMBER_GAIN && armada.no_spare);
    CHECK_OK(schedlet_cluster_set_rules(cluster, &armada));
    CHECK_OK(schedlet_cluster_rules(cluster, &read));
    CHECK(SAME(read, armada));
}

static void needs_no_cluster(void) {
    const uint64_t eighth = SCHEDLET_ONE / 8, amounts[] = {1, 1}, totals[] = {4, 8};
    uint64_t part;
    CHECK_OK(schedlet_cost(amounts, totals, NULL, 2, &part));
    CHECK(part == 2 * eighth);
    CHECK_OK(schedlet_cost(amounts, totals, (uint32_t[]){0, 3000}, 2, &part));
    CHECK(part == 3 * eighth);

    schedlet_standing queues[] = {{.weight = 1000, .cost = 8 * eighth, .demand = 8 * eighth}, {.weight = 1000, .demand = 2 * eighth}};
    CHECK_OK(schedlet_fair_shares(queues, 2));
    CHECK(queues[0].share == 6 * eighth && queues[1].share == 2 * eighth);

    schedlet_candidate jobs[] = {{.key = 1, .cost = eighth, .priority = 1}, {.key = 2, .cost = 4 * eighth}, {.key = 3, .cost = eighth}};
    size_t may_yield;
    CHECK_OK(schedlet_order_victims(jobs, 3, queues, 2, 0, 1, &may_yield));
    CHECK(may_yield == 2 && jobs[0].key == 3 && jobs[0].price == 0 && jobs[1].price == 4 * eighth);
    CHECK_OK(schedlet_candidate_impact(&jobs[1], &queues[0], &part));
    CHECK(part == 5 * eighth);
    CHECK_STATUS(schedlet_order_victims(jobs, 3, NULL, 0, 0, 1, &may_yield), SCHEDLET_ERROR_STALE_QUEUE);
}

int main(void) {
    a_starved_queue_evicts();
    a_queue_is_read_changed_and_written_back();
    zeroed_rules_are_the_defaults();
    needs_no_cluster();
}
