/*
 * What the plugin's files share. One thread uses all of it.
 *
 * The kernel's cluster and the plugin's own records are the *mirror*, which needs no lock. Slurm's
 * records may be touched only between `locks_take` and the next call of either lock function. So the
 * mirror names them, and never points to them.
 */

#ifndef SCHEDLET_SLURM_PLUGIN_H
#define SCHEDLET_SLURM_PLUGIN_H

#include "release.h"

#include <schedlet.h>

/* Visits each item of one of Slurm's lists, which may be null. */
#define FOR_EACH(type, item, list)                                                              \
    for (list_itr_t *item##_at __attribute__((cleanup(end_iteration))) =                        \
             (list) ? list_iterator_create(list) : NULL;                                        \
         item##_at; end_iteration(&item##_at))                                                  \
        for (type *item; (item = list_next(item##_at));)

static inline void end_iteration(list_itr_t **at) {
    if (*at) list_iterator_destroy(*at);
    *at = NULL;
}

/* Visits the index of each node in a set. */
#define FOR_EACH_NODE(index, nodes)                                                             \
    for (int index = bit_ffs(nodes), index##_last = bit_fls(nodes);                             \
         index >= 0 && index <= index##_last; index++)                                          \
        if (bit_test(nodes, index))

/* A set of nodes that is freed at the end of its block. */
#define SCOPED_NODES __attribute__((cleanup(free_nodes))) bitstr_t

static inline void free_nodes(bitstr_t **nodes) {
    FREE_NULL_BITMAP(*nodes);
}

/* Makes room for one more item at the end of an array from xmalloc, and gives that item. */
#define APPEND(items, len)                                                                      \
    (*({ if (!(items) || xsize(items) <= (len) * sizeof *(items))                               \
             xrecalloc(items, 2 * (len) + 4, sizeof *(items));                                  \
         &(items)[(len)++]; }))

/* settings.c: what slurm.conf says. */

/* The most competing jobs that get a booking. Each job that ends early may move them all up. */
enum { DEPTH_MAX = 100 };

typedef enum { PREEMPTION_OFF, PREEMPTION_BY_TIER, PREEMPTION_BY_QOS } preemption_t;

typedef struct {
    preemption_t preemption;
    /* schedlet_preempt: the kernel's fair order, with its evictions. */
    bool is_fair;
    bool limits_stop, counts_memory, spreads;
    uint32_t depth, half_life_seconds, run_min_seconds, owed_seconds;
} settings_t;

extern settings_t settings;

/* Logs why and changes nothing if the configuration does not suit the plugin. */
bool settings_read(void);
/* Whether `settings_read` follows this one of the SchedulerParameters. */
bool settings_follow(const char *parameter);

/* ignored.c: logs each option of the site that the plugin does not follow. */

void ignored_log(void);

/* kernel.c: the cluster. */

typedef struct {
    schedlet_cluster *cluster;
    /* The first call that should not have failed. */
    schedlet_status fault;
    /* The mirror must be built again before anything more is decided. */
    bool is_outdated;
    /* Counts the changes to it. */
    uint64_t changes;
} kernel_t;

extern kernel_t kernel;

/* Makes a call on the cluster that has no reason to fail. Says whether it succeeded. */
#define KERNEL(function, ...) kernel_check(function(kernel.cluster, __VA_ARGS__), #function)

bool kernel_open(void);
void kernel_close(void);
bool kernel_check(schedlet_status status, const char *call);

/* locks.c: the controller's locks. */

extern _Atomic bool is_stopping, is_reconfigured;

/*
 * Each fails, holding nothing, if the mirror is outdated. Call `locks_take` before each small piece
 * of work: it lets other threads in whenever the locks have been held for long enough.
 */
bool locks_take(void);
bool locks_take_to_read(void);
void locks_release(void);
/* Since the last call. */
uint64_t locks_held_microseconds(void);
uint64_t microseconds(void);

/* prints.c: fingerprints, by which changes to Slurm's records are noticed. */

uint64_t mix(uint64_t print, uint64_t value);
uint64_t mix_text(uint64_t print, const char *text);
uint64_t mix_bits(uint64_t print, bitstr_t *bits);
/* Of all that the mirror takes from the job, but for its priority. */
uint64_t job_print(const job_record_t *job);
uint64_t priority_print(const job_record_t *job);
uint64_t node_print(const node_record_t *node);

/* names.c: the kernel's numbers for Slurm's names. */

enum { RESOURCE_CPU, RESOURCE_MEMORY };
/* Its value is the node's index plus 1. */
enum { LABEL_NODE };

extern const schedlet_names kernel_names;

void names_open(void);
void names_close(void);
/* With a null type, the count of all types together. */
uint32_t gres_resource(const char *name, const char *type);
uint32_t licence_resource(const char *name);
/* Finds a resource by the name of its TRES, such as "gres/gpu". */
bool find_resource(const char *tres, uint32_t *resource);
/* The label of a "partition", a "feature", a "reservation" or a "level". */
uint32_t label_of(const char *kind, const char *name);

/* nodes.c: nodes and licences. */

typedef struct {
    uint32_t cpus_min, cpus_max, cpus_per_core;
} node_sizes_t;

/* Each says whether what is on offer has changed. `regroups` if partitions or reservations have. */
bool nodes_mirror(bool regroups);
bool licences_mirror(void);
void nodes_close(void);
int nodes_len(void);
/* Whether a node that should be up has not been heard from. */
bool nodes_are_awaited(void);
schedlet_node_id node_id(int index);
int node_index(uint64_t key);
const char *node_name(int index);
bool node_is_drained(int index);
node_sizes_t partition_sizes(const part_record_t *partition);
/* Null if the nodes have one weight and are all powered up. */
schedlet_score_callback nodes_score(void);

/* topology.c: the switches or blocks of topology.conf. */

/* Needs the locks, at least to read. */
void topology_open(void);
/* Writes the node's label for each level, and gives their number. */
size_t topology_labels(const node_record_t *node, schedlet_label labels[SCHEDLET_LEVELS_MAX]);
/* How near to each other the job's nodes must be. If they never could be, `is_relaxed` asks for less. */
schedlet_topology topology_for(const job_record_t *job, bool is_relaxed);
/* When the job stops waiting for its --switches, or 0 if it does not wait for any. */
time_t switches_deadline(const job_record_t *job);
void topology_close(void);

/* windows.c: reservations. */

typedef struct {
    time_t start, end;
} span_t;

span_t reservation_span(const slurmctld_resv_t *reservation, time_t now);
/* Gives the time at which they must be looked at again. */
time_t windows_mirror(time_t now);
void windows_close(void);

/* accounts.c: associations and QOS. All but `accounts_check` need Slurm's locks. */

/* Outdates the mirror if sacctmgr has changed something that it holds. */
void accounts_check(void);
/* Notes that the mirror holds something of this association. */
void accounts_watch(const slurmdb_assoc_rec_t *association);
/* A QOS has a higher level than those that it may preempt. */
uint32_t qos_level(const slurmdb_qos_rec_t *qos);
void accounts_open(void);
void accounts_close(void);

/* queues.c: the account tree. */

schedlet_queue_id queue_of(const job_record_t *job);
void queues_close(void);

/* asks.c: what one member of a job takes, and the gang of them all. */

typedef struct {
    schedlet_ask items[SCHEDLET_ASKS_MAX + 1];
    size_t len;
    bool is_whole_node;
} asks_t;

typedef struct {
    schedlet_selector *items;
    size_t len;
} selectors_t;

typedef struct {
    schedlet_member *members;
    size_t len;
    schedlet_status status;
} gang_t;

void ask(asks_t *asks, uint32_t resource, uint64_t amount);
/* The type that one of a job's GRES names, or null. */
const char *gres_type(const gres_state_t *gres);
void ask_gres(asks_t *asks, const gres_state_t *gres, uint64_t count);
void ask_licences(asks_t *asks, list_t *licences);
void gang_add(gang_t *gang, const asks_t *asks, const selectors_t *selectors, uint32_t count);
/* Frees the gang, which takes the licences once. The caller removes the request when it has used it. */
schedlet_status gang_finish(gang_t *gang, schedlet_gang rules, list_t *licences, schedlet_request_id *request);

/* coverage.c: what the kernel's model leaves out. Each gives the cause in words, or null. */

const char *unsupported_part(const job_record_t *job);
const char *unmodelled_part(const job_record_t *job);
bool is_set(uint16_t value);

/* requests.c: what a pending job needs. */

/* The amounts of which the kernel's request takes more than Slurm will charge to a limit. */
enum { OVERSTATES_MEMORY = 1, OVERSTATES_OTHERS = 2 };

typedef struct {
    /* What cannot be modelled. There is then no request. */
    const char *unmodelled;
    /* Slurm could also spread it over more nodes than the request has. */
    bool is_flexible;
    /* Slurm could start it on CPUs that other jobs hold. */
    bool shares_cpus;
    uint32_t overstates;
    /* The least that it takes in all, or 0 if that is not known. */
    uint64_t cpus, memory, nodes;
    /* Likewise of its first GRES, which is this resource. */
    uint64_t gres;
    uint32_t gres_resource;
} needs_t;

/* With a null `request`, the job is left to Slurm even if it could be modelled. */
needs_t request_for(const job_record_t *job, schedlet_request_id *request);

/* limits.c: the limits of associations and QOS. */

schedlet_limit_id limits_of(const job_record_t *job, uint32_t overstates);
/* Asks Slurm, which knows every limit. If one bars the job, Slurm names it as the job's reason. */
bool limits_bar(job_record_t *job, const needs_t *needs);
void limits_close(void);

/* tickets.c: the kernel's jobs. */

/*
 * A job that holds room in Slurm has one ticket. A pending job has one for each *choice* of
 * partition, QOS, reservation and preferred features, and gives up the others when one starts.
 */
typedef struct ticket {
    uint64_t key;
    struct entry *entry;
    struct ticket *next;

    char *partition, *reservation;
    uint32_t qos_id;
    bool prefers;

    schedlet_job spec;
    needs_t needs;
    time_t submit_time;
    bool is_in_kernel;
    schedlet_job_id id;

    /* The last review found this choice open. */
    bool is_offered;
    /* The value of `starts` when Slurm last found it within its limits. */
    uint64_t checked_at;
    /* When Slurm's own node selection last tried it. */
    time_t tried_at;
    /* The nodes that the kernel keeps for it if it cannot be modelled, and when they were to fall idle. */
    bitstr_t *stand_in;
    time_t stand_in_idle_at;
    /* No such nodes were found, and none are looked for until then. */
    time_t unplaceable_until;
} ticket_t;

/* One of Slurm's jobs that has not finished. */
typedef struct entry {
    uint32_t job_id;
    ticket_t *tickets;
    bool holds_room;

    /* As of the last review. */
    uint64_t print, priority_print;
    /* As of the last scan. */
    uint64_t scan;
    uint32_t priority;
    bool is_queued;
    /* When it needs a review even if nothing happens, or 0. */
    time_t review_at;
    /* The start or the end of any other job may set it free. */
    bool awaits_others;
    /* Slurm found that a limit bars it. */
    bool is_barred;
    time_t paused_until;
    uint32_t refusals;

    /* The ticket that claims the room of victims, or has been given nodes. The others are held. */
    ticket_t *engaged;
    bitstr_t *chosen;
    time_t chosen_at;
    uint64_t shortened_seconds;

    /* Slurm refused to requeue it. */
    bool is_pinned;
} entry_t;

static inline int32_t rank_of(uint32_t priority) {
    return (int64_t)INT32_MAX - priority;
}

ticket_t *ticket_add(entry_t *entry);
ticket_t *ticket_find(uint64_t key);
/* All of a ticket's description that comes from the job, as its choice stands. */
schedlet_job ticket_terms(const ticket_t *ticket, const job_record_t *job, uint32_t overstates);
bool have_same_terms(const schedlet_job *a, const schedlet_job *b);
/* Puts `ticket->spec` into the kernel as a waiting job. */
void ticket_submit(ticket_t *ticket, time_t now);
/* Takes it out of the kernel. */
void ticket_withdraw(ticket_t *ticket);
void ticket_remove(ticket_t *ticket);
/* Makes this the entry's engaged ticket. Null frees them all again. */
void tickets_engage(entry_t *entry, ticket_t *engaged);
void tickets_remove_all(entry_t *entry);
/* Negative if `a` goes first. */
int tickets_compare(const ticket_t *a, const ticket_t *b);
/* Lists the tickets of pending jobs that pass a test, the first to go first. The caller frees it. */
ticket_t **tickets_in_order(bool (*test)(const ticket_t *), size_t *len);
/* The same for those that have a booking, from the best claim to the worst. */
ticket_t **tickets_booked(size_t *len);
void tickets_close(void);

/* jobs.c: notices which of Slurm's jobs have changed, and reviews them. */

entry_t *entry_find(uint32_t job_id);
entry_t *entry_add(uint32_t job_id);
void entry_rename(entry_t *entry, uint32_t job_id);
void entry_queue_review(entry_t *entry);
void entry_review_by(entry_t *entry, time_t time);
/* The entry's job, or null if that has changed. It then gets a review. */
job_record_t *entry_job(entry_t *entry);
/* Needs the locks, at least to read. */
void jobs_scan(void);
/* As of the last scan. */
bool jobs_are_completing(void);
/* Acts on a scan, and on the passing of time. */
void jobs_settle(time_t now);
void jobs_queue_all(void);
/* Says whether any job needed one. */
bool jobs_review(time_t now);
void jobs_close(void);

/* offers.c: pending jobs. */

void offers_review(entry_t *entry, job_record_t *job, time_t now);
/* In minutes, or INFINITE. */
uint32_t pending_time_limit(const job_record_t *job);

/* choices.c: a pending job's choices of partition, QOS, reservation and features. */

static inline bool has_deadline(const job_record_t *job) {
    return job->deadline && job->deadline != NO_VAL;
}

/* Whether Slurm lets the job start at all. If not, the job has its reason. */
bool job_is_eligible(job_record_t *job, time_t now);
/* Calls `visit` for each open choice, with the job's record set to it. */
void choices_visit(entry_t *entry, job_record_t *job, time_t now,
                   void (*visit)(ticket_t *, job_record_t *, uint32_t priority, time_t now));
/* Gives the ticket's job, set to its choice, or null if that is no longer open. */
job_record_t *choice_enter(ticket_t *ticket);
void choice_leave(job_record_t *job);

/* holdings.c: jobs that run, are suspended or are completing. */

bool job_holds_room(const job_record_t *job);
void holdings_review(entry_t *entry, job_record_t *job, time_t now);

/* launch.c: has Slurm start jobs. */

/* Counts the jobs that were started, from 1. */
extern uint64_t starts;

/* Starts the ticket's job on some of these nodes, or gives Slurm's error. */
int launch_within(ticket_t *ticket, bitstr_t *nodes, time_t now);
/* Whether it could run on some of these nodes if they were idle. The job is set to a choice. */
bool could_run_within(job_record_t *job, bitstr_t *nodes);

/* rounds.c: carries out the kernel's decisions. */

/* Says whether the kernel has decided all that it can. */
bool rounds_run(time_t now);
/* Follows a ticket that claims room or has been given nodes, until it starts or gives up. */
void rounds_engage(ticket_t *ticket);
void rounds_close(void);

/* evictions.c: who may yield, and making them. */

bool can_yield(const job_record_t *job);
/* Under PreemptMode=SUSPEND, which Slurm's node selection and its gang scheduler carry out. */
bool may_suspend_others(const job_record_t *job);
void evictions_begin_round(void);
int evictions_judge(void *unused, const schedlet_case *candidate, schedlet_verdict *verdict);
void evictions_carry_out(const schedlet_victim *victims, size_t len);
/* Ends a victim whose grace time is over. */
void evictions_follow_grace(entry_t *entry, job_record_t *job, time_t now);

/* leftovers.c, stand_ins.c: jobs that Slurm's own node selection places. */

void leftovers_place(time_t now);
/* Has the kernel keep room for a job that it cannot model. */
void stand_in_submit(ticket_t *ticket, time_t now);
/* Whether one of its nodes has gone down, or will be busy for longer than it seemed. */
bool stand_in_is_lost(const ticket_t *ticket, time_t now);
/* The nodes that are up, and that the job's choice, features and exclusions allow. */
bitstr_t *suitable_nodes(job_record_t *job);
/* Whether the hardware of some of these nodes suits the job. If so, only those are left. */
bool narrow_to_job(job_record_t *job, bitstr_t *nodes);

/* reasons.c: what squeue shows. */

void reasons_show(time_t now);
/* A null format leaves Slurm's own word for the reason. */
void reason_set(job_record_t *job, uint32_t reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
