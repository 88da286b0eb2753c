/* Turns a pending job into a request: where it may run, and how its tasks fall into members. */

#include "plugin.h"

/* The tasks, and the GRES that are the whole job's, are spread evenly over the members. */
typedef struct {
    const job_record_t *job;
    selectors_t selectors;
    schedlet_topology topology;
    node_sizes_t sizes;
    uint32_t members_min, members_max;
    bool one_per_node, is_exclusive, takes_all_memory;
} shape_t;

static uint64_t divide_up(uint64_t a, uint64_t b) {
    return a / b + (a % b != 0);
}

/* Names the nodes that are allowed or those that are not, whichever are fewer. */
static void select_by_name(selectors_t *selectors, const job_record_t *job) {
    bitstr_t *partition = job->part_ptr->node_bitmap;
    bitstr_t *required = job->details->req_node_bitmap, *excluded = job->details->exc_node_bitmap;
    if (!required && !excluded) return;
    SCOPED_NODES *allowed = bit_copy(required ? required : partition);
    if (excluded) bit_and_not(allowed, excluded);

    int count = bit_overlap(partition, allowed);
    bool lists_allowed = count && 2 * count <= bit_set_count(partition);
    size_t first = selectors->len;
    FOR_EACH_NODE(index, partition) {
        if ((bool)bit_test(allowed, index) != lists_allowed) continue;
        const schedlet_selector selector = {
            .label = LABEL_NODE, .value = index + 1,
            .test = lists_allowed ? SCHEDLET_SELECTOR_TEST_IS : SCHEDLET_SELECTOR_TEST_IS_NOT,
            .or_else = lists_allowed && selectors->len > first};
        APPEND(selectors->items, selectors->len) = selector;
    }
}

static void select_group(selectors_t *selectors, const char *kind, const char *name, bool or_else) {
    APPEND(selectors->items, selectors->len) = (schedlet_selector){
        .label = label_of(kind, name), .test = SCHEDLET_SELECTOR_TEST_EXISTS, .or_else = or_else};
}

static void select_groups(selectors_t *selectors, const job_record_t *job) {
    select_group(selectors, "partition", job->part_ptr->name, false);
    if (job->resv_ptr && !(job->resv_ptr->flags & (RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES)))
        select_group(selectors, "reservation", job->resv_ptr->name, false);
    bool or_else = false;
    FOR_EACH(job_feature_t, feature, job->details->feature_list_use) {
        select_group(selectors, "feature", feature->name, or_else);
        or_else = feature->op_code == FEATURE_OP_OR;
    }
}

/* DefCpuPerGPU or DefMemPerGPU: the partition's, or else the cluster's. */
static uint64_t gres_default(const job_record_t *job, const gres_state_t *gres, uint16_t kind) {
    if (strcmp(gres->gres_name, "gpu")) return 0;
    FOR_EACH(job_defaults_t, own, job->part_ptr->job_defaults_list) if (own->type == kind) return own->value;
    FOR_EACH(job_defaults_t, usual, slurm_conf.job_defaults_list) if (usual->type == kind) return usual->value;
    return 0;
}

static uint64_t cpus_per_gres(const job_record_t *job, const gres_state_t *gres) {
    uint64_t own = ((const gres_job_state_t *)gres->gres_data)->cpus_per_gres;
    return own || job->details->orig_cpus_per_task != NO_VAL16 ? own : gres_default(job, gres, JOB_DEF_CPU_PER_GPU);
}

static uint64_t memory_per_gres(const job_record_t *job, const gres_state_t *gres) {
    uint64_t own = ((const gres_job_state_t *)gres->gres_data)->mem_per_gres;
    if (job->bit_flags & JOB_MEM_SET) return 0;
    return own ? own : gres_default(job, gres, JOB_DEF_MEM_PER_GPU);
}

/* Whether nothing is asked of each node, so that any task can go anywhere. */
static bool tasks_are_independent(const shape_t *shape) {
    const job_record_t *job = shape->job;
    const job_details_t *details = job->details;
    bool has_memory_per_node = settings.counts_memory && !(details->pn_min_memory & MEM_PER_CPU);
    return details->min_nodes <= 1 && !details->max_nodes && !details->ntasks_per_node &&
           !details->req_node_bitmap && !job->gres_list_req && !has_memory_per_node &&
           !shape->is_exclusive && !shape->takes_all_memory && details->pn_min_cpus <= details->cpus_per_task &&
           details->cpus_per_task % shape->sizes.cpus_per_core == 0 && job->part_ptr->min_nodes <= 1 &&
           details->num_tasks <= job->part_ptr->max_nodes;
}

/* A member for each task if they are independent, and otherwise for each node. */
static shape_t shape_of(const job_record_t *job) {
    const job_details_t *details = job->details;
    const part_record_t *partition = job->part_ptr;
    shape_t shape = {.job = job, .sizes = partition_sizes(partition),
                     .is_exclusive = details->whole_node || !partition->max_share,
                     .takes_all_memory = settings.counts_memory && !(details->pn_min_memory & ~MEM_PER_CPU)};
    uint64_t divisible = details->num_tasks;
    FOR_EACH(gres_state_t, gres, job->gres_list_req) {
        if (memory_per_gres(job, gres)) shape.takes_all_memory = false;
        if (!details->num_tasks) divisible = MAX(divisible, ((gres_job_state_t *)gres->gres_data)->gres_per_job);
    }
    shape.one_per_node = !tasks_are_independent(&shape);
    if (!shape.one_per_node) {
        shape.members_min = shape.members_max = MAX(details->num_tasks, 1);
        return shape;
    }

    bool may_be_narrow = job->qos_ptr && (job->qos_ptr->flags & QOS_FLAG_PART_MIN_NODE);
    uint32_t tasks_per_node = details->ntasks_per_node ? details->ntasks_per_node
                                                       : MAX(shape.sizes.cpus_max / MAX(details->cpus_per_task, 1), 1);
    uint32_t least = MAX(MAX(details->min_nodes, may_be_narrow ? 0 : partition->min_nodes), 1);
    uint32_t named = details->req_node_bitmap ? bit_set_count(details->req_node_bitmap) : 0;
    uint32_t most = details->max_nodes ? details->max_nodes : MIN(divisible, partition->max_nodes);
    shape.members_min = MAX(MAX(least, named), divide_up(details->num_tasks, tasks_per_node));
    shape.members_max = MAX(shape.members_min, named ? 0 : MIN(most, (uint32_t)bit_set_count(partition->node_bitmap)));
    return shape;
}

/* One member's part of a total. `next` is lowered to the first member that gets another. */
static uint64_t part_of(uint64_t total, uint32_t member, uint32_t members, uint32_t *next) {
    uint32_t larger_len = total % members;
    if (member < larger_len) *next = MIN(*next, larger_len);
    return total / members + (member < larger_len);
}

/* Adds the members that are like this one, and gives the number of the next. */
static uint32_t add_members(gang_t *gang, const shape_t *shape, uint32_t member, uint32_t members, needs_t *needs) {
    const job_record_t *job = shape->job;
    const job_details_t *details = job->details;
    uint32_t next = members;
    uint64_t tasks = details->num_tasks ? MAX(part_of(details->num_tasks, member, members, &next), 1)
                                        : MAX(details->ntasks_per_node, 1);
    uint64_t cpus = MAX(tasks * details->cpus_per_task, details->pn_min_cpus), gres_cpus = 0, memory = 0;

    asks_t asks = {.is_whole_node = shape->is_exclusive || shape->takes_all_memory};
    FOR_EACH(gres_state_t, gres, job->gres_list_req) {
        const gres_job_state_t *wanted = gres->gres_data;
        uint64_t of_job = part_of(wanted->gres_per_job, member, members, &next);
        uint64_t count = MAX(MAX(wanted->gres_per_node, wanted->gres_per_task * tasks), of_job);
        ask_gres(&asks, gres, count);
        gres_cpus += count * cpus_per_gres(job, gres);
        memory += count * memory_per_gres(job, gres);
        if (is_set(wanted->ntasks_per_gres)) cpus = MAX(cpus, count * wanted->ntasks_per_gres * details->cpus_per_task);
    }
    cpus = divide_up(MAX(cpus, gres_cpus), shape->sizes.cpus_per_core) * shape->sizes.cpus_per_core;
    if (shape->is_exclusive) cpus = MAX(cpus, shape->sizes.cpus_min);
    if (!memory) memory = (details->pn_min_memory & ~MEM_PER_CPU) * (details->pn_min_memory & MEM_PER_CPU ? cpus : 1);
    ask(&asks, RESOURCE_CPU, cpus);
    ask(&asks, RESOURCE_MEMORY, memory);
    if (members == 1) ask_licences(&asks, job->license_list);

    gang_add(gang, &asks, &shape->selectors, next - member);
    needs->cpus += cpus * (next - member);
    needs->memory += memory * (next - member);
    return next;
}

/* Fails if the kernel takes no such request, or finds that it would never fit. */
static bool add_request(const shape_t *shape, uint32_t members, needs_t *needs, schedlet_request_id *request) {
    gang_t gang = {0};
    schedlet_gang rules = {.one_per_node = shape->one_per_node, .topology = shape->topology};
    needs->cpus = needs->memory = 0;
    for (uint32_t member = 0; member < members;) member = add_members(&gang, shape, member, members, needs);
    if (gang_finish(&gang, rules, members > 1 ? shape->job->license_list : NULL, request)) return false;

    const schedlet_plan_options options = {.size = sizeof options, .never_evict = true};
    const schedlet_job job = {.request = *request};
    schedlet_plan plan;
    if (!schedlet_cluster_plan(kernel.cluster, &job, time(NULL), &options, NULL, &plan) &&
        (plan.placed || plan.refusal.reason != SCHEDLET_REFUSAL_REASON_NEVER))
        return true;
    KERNEL(schedlet_cluster_remove_request, *request);
    return false;
}

/* Gives the fewest members with which the job could ever run, or 0. */
static uint32_t add_narrowest(const shape_t *shape, needs_t *needs, schedlet_request_id *request) {
    uint32_t members = shape->members_min;
    while (!add_request(shape, members, needs, request)) {
        if (members == shape->members_max) return 0;
        members = MIN(members + 1 + (members - shape->members_min) / 8, shape->members_max);
    }
    return members;
}

static const char *model(const job_record_t *job, needs_t *needs, schedlet_request_id *request) {
    shape_t shape = shape_of(job);
    bitstr_t *required = job->details->req_node_bitmap;
    if (required && (uint32_t)bit_set_count(required) < shape.members_min)
        return "a node list that names only some of its nodes";

    select_groups(&shape.selectors, job);
    select_by_name(&shape.selectors, job);
    shape.topology = topology_for(job, false);
    uint32_t members = add_narrowest(&shape, needs, request);
    if (!members && shape.topology.has_required) {
        shape.topology = topology_for(job, true);
        members = add_narrowest(&shape, needs, request);
    }
    xfree(shape.selectors.items);

    needs->nodes = shape.one_per_node ? members : 0;
    bool may_be_uneven = members > 1 && job->details->num_tasks > members && !job->details->ntasks_per_node;
    needs->is_flexible = shape.one_per_node && (members < shape.members_max || may_be_uneven);
    if (shape.is_exclusive != shape.takes_all_memory)
        needs->overstates = shape.is_exclusive ? OVERSTATES_MEMORY : OVERSTATES_OTHERS;
    return members ? NULL : "a job that fits no nodes in even parts";
}

needs_t request_for(const job_record_t *job, schedlet_request_id *request) {
    needs_t needs = {0};
    const char *unmodelled = job->part_ptr->node_bitmap ? unmodelled_part(job) : "an empty partition";
    if (!unmodelled) unmodelled = request ? model(job, &needs, request) : "why Slurm refuses the nodes that it chose";
    if (unmodelled) needs = (needs_t){.unmodelled = unmodelled, .overstates = OVERSTATES_MEMORY | OVERSTATES_OTHERS};
    const gres_state_t *gres = job->gres_list_req ? list_peek(job->gres_list_req) : NULL;
    if (gres) {
        const gres_job_state_t *wanted = gres->gres_data;
        needs.gres = MAX(wanted->gres_per_job, MAX(wanted->gres_per_node, wanted->gres_per_task));
        needs.gres_resource = gres_resource(gres->gres_name, NULL);
    }
    needs.shares_cpus = (job->part_ptr->max_share & ~SHARED_FORCE) > 1 || may_suspend_others(job);
    return needs;
}
