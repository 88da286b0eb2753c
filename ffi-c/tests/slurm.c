/* Slurm's policy in a cluster's terms, with no cluster. */
#include <schedlet/slurm.h>

#include "fixture.h"

#define KIND(name) SCHEDLET_SLURM_LIMIT_KIND_##name
#define ON(name) SCHEDLET_SLURM_SET_ON_##name

static void a_qos_replaces_limits_of_its_kind(void) {
    schedlet_slurm_limit limits[] = {
        {KIND(GRP_TRES), ON(ASSOCIATION), CPU}, {KIND(GRP_TRES), ON(ASSOCIATION), GPU}, {KIND(GRP_TRES), ON(JOB_QOS), GPU},
        {KIND(MAX_WALL), ON(JOB_QOS)},          {KIND(MAX_WALL), ON(PARTITION_QOS)},
    };
    for (unsigned over_partition = 0; over_partition < 2; over_partition++) {
        CHECK_OK(schedlet_slurm_select_limits(limits, LEN(limits), over_partition));
        CHECK(!limits[0].is_exempt && limits[1].is_exempt && !limits[2].is_exempt);
        CHECK(limits[3].is_exempt == !over_partition && limits[4].is_exempt == over_partition);
    }
}

static void a_kind_says_what_to_count(void) {
    schedlet_measure measure;
    schedlet_slurm_counter counter;
    char name[32];
    CHECK_OK(schedlet_slurm_limit_measure(KIND(MAX_JOBS_PER_USER), &measure));
    CHECK_OK(schedlet_slurm_limit_counter(KIND(MAX_JOBS_PER_USER), &counter));
    CHECK_OK(schedlet_slurm_limit_name(KIND(GRP_TRES_RUN_MINS), name, sizeof name, NULL));
    CHECK(measure == SCHEDLET_MEASURE_JOBS && counter == SCHEDLET_SLURM_COUNTER_PER_USER && !strcmp(name, "GrpTRESRunMins"));
}

static void a_priority_has_each_term(void) {
    schedlet_slurm_priority_settings settings = {
        .age_weight = 1000, .fair_share_weight = 4000, .job_size_weight = 800, .partition_weight = 100, .qos_weight = 60, .association_weight = 16};
    schedlet_slurm_job_facts job = {
        .age = {1, 2}, .fair_share = {3, 4}, .nodes = {1, 4}, .cpus = {8, 16}, .partition = {2, 8}, .qos = {5, 10}, .association = {3, 4},
        .minutes = 2, .nice = 7};
    schedlet_slurm_resource_factor gpus = {200, {2, 8}};
    schedlet_slurm_priority_terms terms;
    CHECK_OK(schedlet_slurm_priority(&settings, &job, &gpus, 1, &terms));
    CHECK(terms.age == 500 && terms.fair_share == 3000 && terms.job_size == 300 && terms.partition == 25 && terms.qos == 30);
    CHECK(terms.association == 12 && terms.resources == 50 && terms.priority == 3910 && terms.rank == -410);

    settings.favor_small = settings.raw_partition = settings.raw_association = true;
    CHECK_OK(schedlet_slurm_priority(&settings, &job, &gpus, 1, &terms));
    CHECK(terms.job_size == 500 && terms.partition == 200 && terms.qos == 30 && terms.association == 48 && terms.resources == 50);
    settings.size_relative_to_time = settings.raw_qos = settings.raw_resources = true;
    CHECK_OK(schedlet_slurm_priority(&settings, &job, &gpus, 1, &terms));
    CHECK(terms.job_size == 600 && terms.qos == 300 && terms.resources == 400);
    CHECK_OK(schedlet_slurm_priority(NULL, &job, NULL, 0, &terms));
    CHECK(terms.priority == 1 && terms.rank == 7);
}

static void a_billing_rate_is_the_sum_or_the_largest(void) {
    schedlet_slurm_billed weighted[] = {{4, 1}, {2, 8}, {1, 3, .is_global = true}};
    double plain, sum, largest;
    CHECK_OK(schedlet_slurm_billing_rate(4, NULL, 0, false, 0.5, &plain));
    CHECK_OK(schedlet_slurm_billing_rate(4, weighted, LEN(weighted), false, 1, &sum));
    CHECK_OK(schedlet_slurm_billing_rate(4, weighted, LEN(weighted), true, 1, &largest));
    CHECK(plain == 2 && sum == 23 && largest == 19);
}

static void misuse_is_refused(void) {
    static schedlet_slurm_limit limits[SCHEDLET_LIMIT_GROUP_MAX + 1] = {{.is_exempt = true}, {.kind = 99}, {.on = 99}};
    CHECK_STATUS(schedlet_slurm_select_limits(limits, 2, false), SCHEDLET_CALL_ERROR_BAD_ENUM);
    limits[1].kind = 0;
    CHECK_STATUS(schedlet_slurm_select_limits(limits, 3, false), SCHEDLET_CALL_ERROR_BAD_ENUM);
    limits[2].on = 0;
    CHECK_STATUS(schedlet_slurm_select_limits(limits, LEN(limits), false), SCHEDLET_ERROR_BAD_SIZE);
    CHECK(limits[0].is_exempt);
    CHECK_STATUS(schedlet_slurm_select_limits(NULL, 1, false), SCHEDLET_CALL_ERROR_NULL_POINTER);
    CHECK_STATUS(schedlet_slurm_limit_measure(99, &(schedlet_measure){0}), SCHEDLET_CALL_ERROR_BAD_ENUM);
    CHECK_STATUS(schedlet_slurm_priority(NULL, NULL, NULL, 0, &(schedlet_slurm_priority_terms){0}), SCHEDLET_CALL_ERROR_NULL_POINTER);

    static schedlet_slurm_billed weighted[SCHEDLET_SLURM_BILLED_MAX + 1];
    CHECK_STATUS(schedlet_slurm_billing_rate(1, weighted, LEN(weighted), false, 1, &(double){0}), SCHEDLET_ERROR_BAD_SIZE);
    CHECK_STATUS(schedlet_slurm_billing_rate(1, NULL, 0, false, 1, NULL), SCHEDLET_CALL_ERROR_NULL_POINTER);
}

int main(void) {
    a_qos_replaces_limits_of_its_kind();
    a_kind_says_what_to_count();
    a_priority_has_each_term();
    a_billing_rate_is_the_sum_or_the_largest();
    misuse_is_refused();
}
