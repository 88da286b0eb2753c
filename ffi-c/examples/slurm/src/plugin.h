/* What the plugin's files share. All but the settings is used by one thread, under Slurm's locks. */

#ifndef SCHEDLET_SLURM_PLUGIN_H
#define SCHEDLET_SLURM_PLUGIN_H

#include "config.h"

#include "src/common/gres.h"
#include "src/common/xmalloc.h"
#include "src/common/xstring.h"
#include "src/slurmctld/job_scheduler.h"
#include "src/slurmctld/licenses.h"
#include "src/slurmctld/slurmctld.h"

#include <schedlet.h>

/* Visits each item of one of Slurm's lists, which may be null. */
#define FOR_EACH(type, item, list)                                                              \
    for (ListIterator item##_at __attribute__((cleanup(end_iteration))) =                       \
             (list) ? list_iterator_create(list) : NULL;                                        \
         item##_at; end_iteration(&item##_at))                                                  \
        for (type *item; (item = list_next(item##_at));)

static inline void end_iteration(ListIterator *at) {
    if (*at) list_iterator_destroy(*at);
    *at = NULL;
}

/* settings.c: what slurm.conf says. */

typedef struct {
    bool preempt;
    uint32_t run_min_seconds;
    uint32_t owed_seconds;
    /* Of "ACCOUNT:WEIGHT". */
    List weights;
} settings_t;

extern settings_t settings;

/* Logs why and changes nothing if the configuration does not suit the plugin. */
bool settings_read(void);
void settings_free(void);
/* In thousandths. */
uint32_t settings_weight(const char *account);

/* kernel.c: the cluster. */

typedef struct {
    schedlet_cluster *cluster;
    /* The first call that should not have failed. The mirror is then built again. */
    schedlet_status fault;
} kernel_t;

extern kernel_t kernel;

/* Makes a call on the cluster that has no reason to fail. Says whether it succeeded. */
#define KERNEL(function, ...) kernel_check(function(kernel.cluster, __VA_ARGS__), #function)

bool kernel_open(void);
void kernel_close(void);
bool kernel_check(schedlet_status status, const char *call);

/* names.c: the kernel's numbers for Slurm's names. */

/* A node has SHARING_WHOLE of SHARING. A job takes 1, or all if it wants the node to itself. */
enum { RESOURCE_CPU, RESOURCE_MEMORY, RESOURCE_SHARING };
enum { SHARING_WHOLE = 1 << 20 };
/* Its value is the node's index plus 1. */
enum { LABEL_NODE };

extern const schedlet_names kernel_names;

void names_open(void);
void names_close(void);
/* With a null type, the count of all types together. */
uint32_t gres_resource(const char *name, const char *type);
uint32_t licence_resource(const char *name);
uint32_t partition_label(const part_record_t *partition);
uint32_t feature_label(const char *name);

/* queues.c: a queue for each account that has jobs. */

schedlet_queue_id account_queue(const char *account);
void queues_prune(void);
void queues_close(void);

/* nodes.c: nodes, partitions and licences. */

typedef struct {
    uint32_t cpus_min, cpus_max, cpus_per_core;
} node_sizes_t;

void nodes_mirror(void);
/* Whether a node that should be up has not been heard from. */
bool nodes_are_awaited(void);
void licences_mirror(void);
void nodes_close(void);
schedlet_node_id node_id(int index);
node_sizes_t partition_sizes(const part_record_t *partition);

/* asks.c: what one member of a job takes, and the gang of them all. */

typedef struct {
    schedlet_ask items[SCHEDLET_ASKS_MAX + 1];
    size_t len;
} asks_t;

typedef struct {
    schedlet_member *members;
    size_t len;
    schedlet_status status;
} gang_t;

asks_t asks_for(uint64_t cpus, uint64_t memory, bool whole_node);
void ask(asks_t *asks, uint32_t resource, uint64_t amount);
/* The type that one of a job's GRES names, or null. */
const char *gres_type(const gres_state_t *gres);
void ask_gres(asks_t *asks, const gres_state_t *gres, uint64_t count);
void ask_licences(asks_t *asks, const job_record_t *job);
void gang_add(gang_t *gang, const asks_t *asks, const schedlet_selector *selectors,
              size_t selectors_len, uint32_t count);
/* Frees the gang. The caller removes the request when it has used it. */
schedlet_status gang_finish(gang_t *gang, bool one_per_node, schedlet_request_id *request);

/* coverage.c: what the kernel's model leaves out. Each gives the cause in words, or null. */

const char *unsupported_part(const job_record_t *job);
const char *unmodelled_part(const job_record_t *job);

/* requests.c: what a pending job needs. Gives what cannot be modelled, or null and a request. */

const char *request_for(job_record_t *job, schedlet_request_id *request);

/* holdings.c: what a running job has. */

bool adopt_holdings(const job_record_t *job, schedlet_job spec, schedlet_job_id *id);

/* jobs.c: how each of Slurm's jobs stands in the kernel. */

typedef enum {
    /* The kernel does not have it. */
    STAGE_OUTSIDE,
    STAGE_WAITING,
    /* A round has chosen its nodes, and Slurm has not yet started it. */
    STAGE_CHOSEN,
    /* It has room in Slurm: it runs, is suspended or is completing. */
    STAGE_HOLDING,
} stage_t;

typedef struct {
    uint32_t job_id;
    stage_t stage;
    schedlet_job_id id;
    schedlet_job spec;
    uint64_t last_seen;

    /* What the kernel cannot model of it. */
    const char *unmodelled;
    /* The kernel finds that it would never fit. */
    bool never_fits;
    time_t explained_at;
    /* Slurm refused it for a reason other than its nodes. */
    time_t paused_until;

    bitstr_t *chosen;
    time_t chosen_at;

    /* The allocation that was adopted. */
    time_t start_time;
    uint32_t restarts, cpus;
    /* Slurm refused to requeue it. */
    bool pinned;
} entry_t;

entry_t *entry_find(uint32_t job_id);
void entry_withdraw(entry_t *entry);
/* `queue` holds the job_queue_rec_t of each pending job that Slurm would let start. */
void jobs_mirror(List queue, time_t now);
/* Follows a start. The job has a new id if it was split from the array that had `old_id`. */
void jobs_note_start(job_record_t *job, uint32_t old_id, time_t now);
void jobs_close(void);
/* In minutes, or INFINITE. */
uint32_t pending_time_limit(const job_record_t *job);

/* launch.c: starts a job on some of these nodes, or gives Slurm's error. */

int launch_within(job_record_t *job, bitstr_t *nodes, time_t now);

/* rounds.c: carries out the kernel's decisions. */

void rounds_run(List queue, time_t now);

/* leftovers.c: lets Slurm place the jobs that the kernel cannot. */

void leftovers_place(List queue, time_t now);

/* reasons.c: what squeue shows. */

void reasons_show(List queue, time_t now);
void reason_set(job_record_t *job, uint32_t reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
