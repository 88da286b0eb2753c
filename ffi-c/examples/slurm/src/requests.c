/* Turns a pending job into a request: where it may run, and how its tasks fall into members. */

#include "plugin.h"

#include "src/slurmctld/reservation.h"

typedef struct {
    schedlet_selector *items;
    size_t len;
} selectors_t;

/* The tasks are spread evenly over the members. */
typedef struct {
    uint32_t tasks, members;
    bool one_per_node, whole_node;
    node_sizes_t sizes;
} shape_t;

static uint32_t divide_up(uint32_t a, uint32_t b) {
    return a / b + (a % b != 0);
}

static void add_selector(selectors_t *selectors, schedlet_selector selector) {
    xrecalloc(selectors->items, selectors->len + 1, sizeof selector);
    selectors->items[selectors->len++] = selector;
}

/* Names the nodes that are allowed or those that are not, whichever are fewer. */
static void select_by_name(selectors_t *selectors, bitstr_t *partition, bitstr_t *allowed) {
    int count = bit_overlap(partition, allowed);
    bool lists_allowed = count && 2 * count <= bit_set_count(partition);
    size_t first = selectors->len;
    for (int index = 0; index < node_record_count; index++) {
        if (!bit_test(partition, index) || (bool)bit_test(allowed, index) != lists_allowed) continue;
        add_selector(selectors, (schedlet_selector){
            .label = LABEL_NODE, .value = index + 1,
            .test = lists_allowed ? SCHEDLET_SELECTOR_TEST_IS : SCHEDLET_SELECTOR_TEST_IS_NOT,
            .or_else = lists_allowed && selectors->len > first});
    }
}

/* Applies --nodelist, --exclude and reservations. Fails if a reservation bars the job outright. */
static bool select_allowed_nodes(selectors_t *selectors, job_record_t *job, time_t now) {
    bitstr_t *required = job->details->req_node_bitmap, *excluded = job->details->exc_node_bitmap;
    if (!required && !excluded && !list_count(resv_list)) return true;

    bitstr_t *allowed = NULL, *reserved_cores = NULL;
    bool overlaps;
    bool may_run = !job_test_resv(job, &now, false, &allowed, &reserved_cores, &overlaps, false) &&
                   !reserved_cores;
    if (may_run) {
        if (required) bit_and(allowed, required);
        if (excluded) bit_and_not(allowed, excluded);
        select_by_name(selectors, job->part_ptr->node_bitmap, allowed);
    }
    FREE_NULL_BITMAP(allowed);
    FREE_NULL_BITMAP(reserved_cores);
    return may_run;
}

static void select_groups(selectors_t *selectors, const job_record_t *job) {
    schedlet_selector selector = {.label = partition_label(job->part_ptr),
                                  .test = SCHEDLET_SELECTOR_TEST_EXISTS};
    add_selector(selectors, selector);
    FOR_EACH(job_feature_t, feature, job->details->feature_list) {
        selector.label = feature_label(feature->name);
        add_selector(selectors, selector);
        selector.or_else = feature->op_code == FEATURE_OP_OR;
    }
}

/* Whether nothing is asked of each node, so that any task can go anywhere. */
static bool tasks_are_independent(const job_record_t *job, const shape_t *shape) {
    const struct job_details *details = job->details;
    bool has_memory_per_node =
        (slurm_conf.select_type_param & CR_MEMORY) && !(details->pn_min_memory & MEM_PER_CPU);
    return details->min_nodes <= 1 && !details->max_nodes && !details->ntasks_per_node &&
           !details->req_node_bitmap && !job->gres_list_req && !has_memory_per_node &&
           !shape->whole_node && details->pn_min_cpus <= details->cpus_per_task &&
           details->cpus_per_task % shape->sizes.cpus_per_core == 0 &&
           job->part_ptr->min_nodes <= 1 && shape->tasks <= job->part_ptr->max_nodes;
}

/* A member for each task if they are independent, and otherwise for each of the fewest nodes. */
static shape_t shape_of(const job_record_t *job) {
    const struct job_details *details = job->details;
    bool takes_all_memory =
        (slurm_conf.select_type_param & CR_MEMORY) && !(details->pn_min_memory & ~MEM_PER_CPU);
    shape_t shape = {
        .members = MAX(MAX(details->min_nodes, job->part_ptr->min_nodes), 1),
        .whole_node = details->whole_node || !job->part_ptr->max_share || takes_all_memory,
        .sizes = partition_sizes(job->part_ptr)};
    if (details->req_node_bitmap)
        shape.members = MAX(shape.members, (uint32_t)bit_set_count(details->req_node_bitmap));
    shape.tasks = details->num_tasks ? MAX(details->num_tasks, shape.members)
                                     : shape.members * MAX(details->ntasks_per_node, 1);
    shape.one_per_node = !tasks_are_independent(job, &shape);

    uint32_t tasks_per_node = details->ntasks_per_node
                                  ? details->ntasks_per_node
                                  : MAX(shape.sizes.cpus_max / MAX(details->cpus_per_task, 1), 1);
    uint32_t nodes = MAX(shape.members, divide_up(shape.tasks, tasks_per_node));
    shape.members = shape.one_per_node ? nodes : shape.tasks;
    return shape;
}

static asks_t member_asks(const job_record_t *job, const shape_t *shape, uint32_t tasks) {
    const struct job_details *details = job->details;
    uint32_t core = shape->sizes.cpus_per_core;
    uint32_t cpus = divide_up(MAX(tasks * details->cpus_per_task, details->pn_min_cpus), core) * core;
    if (details->whole_node) cpus = MAX(cpus, shape->sizes.cpus_min);
    uint64_t memory = details->pn_min_memory & ~MEM_PER_CPU;
    if (details->pn_min_memory & MEM_PER_CPU) memory *= cpus;

    asks_t asks = asks_for(cpus, memory, shape->whole_node);
    FOR_EACH(gres_state_t, gres, job->gres_list_req) {
        const gres_job_state_t *wanted = gres->gres_data;
        uint64_t part_of_job = (wanted->gres_per_job + shape->members - 1) / shape->members;
        ask_gres(&asks, gres,
                 MAX(MAX(wanted->gres_per_node, wanted->gres_per_task * tasks), part_of_job));
    }
    return asks;
}

static schedlet_status add_members(const job_record_t *job, const shape_t *shape,
                                   const selectors_t *selectors, schedlet_request_id *request) {
    uint32_t tasks = shape->tasks / shape->members, larger_len = shape->tasks % shape->members;
    asks_t smaller = member_asks(job, shape, tasks), larger = member_asks(job, shape, tasks + 1);
    /* Licences are the whole job's, so the first member alone takes them. */
    asks_t first = larger_len ? larger : smaller;
    ask_licences(&first, job);

    gang_t gang = {0};
    uint32_t before_smaller = MAX(larger_len, 1);
    gang_add(&gang, &first, selectors->items, selectors->len, 1);
    gang_add(&gang, &larger, selectors->items, selectors->len, before_smaller - 1);
    gang_add(&gang, &smaller, selectors->items, selectors->len, shape->members - before_smaller);
    return gang_finish(&gang, shape->one_per_node, request);
}

const char *request_for(job_record_t *job, schedlet_request_id *request) {
    const char *unmodelled = unmodelled_part(job);
    if (unmodelled) return unmodelled;
    if (!job->part_ptr->node_bitmap) return "an empty partition";

    shape_t shape = shape_of(job);
    bitstr_t *required = job->details->req_node_bitmap;
    if (required && (uint32_t)bit_set_count(required) < shape.members)
        return "a node list that names only some of its nodes";

    selectors_t selectors = {0};
    select_groups(&selectors, job);
    if (!select_allowed_nodes(&selectors, job, time(NULL)))
        unmodelled = "a reservation of cores, or one that bars the job";
    else if (add_members(job, &shape, &selectors, request))
        unmodelled = "a job of this size";
    xfree(selectors.items);
    return unmodelled;
}
