/* All that differs between Slurm 22.05 and 24.11. No other file asks which release it is built for. */

#ifndef SCHEDLET_SLURM_RELEASE_H
#define SCHEDLET_SLURM_RELEASE_H

#include "config.h"

#include "src/common/assoc_mgr.h"
#include "src/common/xhash.h"
#include "src/common/xmalloc.h"
#include "src/common/xstring.h"
#include "src/slurmctld/slurmctld.h"

#include "src/slurmctld/acct_policy.h"
#include "src/slurmctld/job_scheduler.h"
#include "src/slurmctld/licenses.h"
#include "src/slurmctld/locks.h"
#include "src/slurmctld/node_scheduler.h"
#include "src/slurmctld/reservation.h"
#include "src/slurmctld/state_save.h"

#define RELEASE_IS(year, month) (SLURM_VERSION_NUMBER >> 8 == SLURM_VERSION_NUM(year, month, 0) >> 8)

#if RELEASE_IS(22, 5)

#include "src/common/gres.h"
#include "src/common/select.h"
#include "src/common/slurm_topology.h"
#include "src/slurmctld/preempt.h"
#include "src/slurmctld/srun_comm.h"

typedef struct xlist list_t;
typedef struct listIterator list_itr_t;
typedef struct job_details job_details_t;

#define cluster_license_list license_list
#define topology_g_get_node_addr slurm_topo_get_node_addr

/* The QOS among which a job lets Slurm choose, if there are several. */
static inline list_t *qos_choices(const job_record_t *job) {
    return NULL;
}

/* A job's priority for each partition and QOS in turn, if it has a choice. */
static inline const uint32_t *choice_priorities(const job_record_t *job) {
    return job->part_ptr_list ? job->priority_array : NULL;
}

/* What only this release lets a job ask for, and the kernel does not model. */
static inline const char *unmodelled_in_release(const job_record_t *job) {
    return NULL;
}

/* The number of nodes that must lie in one block, or 0. */
static inline uint32_t segment_size(const job_record_t *job) {
    return 0;
}

static inline const char *preempt_parameters(void) {
    return NULL;
}

static inline bool partition_allows_qos(job_record_t *job) {
    return !part_policy_valid_qos(job->part_ptr, job->qos_ptr, job);
}

static inline int select_job_nodes(job_record_t *job, bool test_only) {
    return select_nodes(job, test_only, NULL, NULL, false, SLURMDB_JOB_FLAG_SCHED);
}

/* Whether the hardware of some of these nodes suits the job. If so, only those are left. */
static inline bool narrow_nodes(job_record_t *job, bitstr_t *nodes, uint32_t least, uint32_t most) {
    return !select_g_job_test(job, nodes, least, most, least, SELECT_MODE_TEST_ONLY, NULL, NULL, NULL);
}

#elif RELEASE_IS(24, 11)

#include "src/common/job_features.h"
#include "src/common/node_features.h"
#include "src/interfaces/gres.h"
#include "src/interfaces/preempt.h"
#include "src/interfaces/select.h"
#include "src/interfaces/topology.h"
#include "src/slurmctld/proc_req.h"

static inline list_t *qos_choices(const job_record_t *job) {
    return job->qos_list;
}

static inline const uint32_t *choice_priorities(const job_record_t *job) {
    return job->part_prio ? job->part_prio->priority_array : NULL;
}

static inline const char *unmodelled_in_release(const job_record_t *job) {
    if (job->extra_constraints) return "extra constraints";
    if (job->details->job_size_bitmap) return "a list of sizes";
    if (job->part_ptr->max_cpus_per_socket != INFINITE) return "MaxCPUsPerSocket";
    if (IS_JOB_WHOLE_TOPO(job)) return "a block kept for one job";
    return NULL;
}

static inline uint32_t segment_size(const job_record_t *job) {
    return job->details->segment_size;
}

static inline const char *preempt_parameters(void) {
    return slurm_conf.preempt_params;
}

static inline bool partition_allows_qos(job_record_t *job) {
    return !part_policy_valid_qos(job->part_ptr, job->qos_ptr, job->user_id, job);
}

static inline int select_job_nodes(job_record_t *job, bool test_only) {
    job_node_select_t selection = {.job_ptr = job};
    return select_nodes(&selection, test_only, false, SLURMDB_JOB_FLAG_SCHED);
}

static inline bool narrow_nodes(job_record_t *job, bitstr_t *nodes, uint32_t least, uint32_t most) {
    resv_exc_t no_reservation = {0};
    return !select_g_job_test(job, nodes, least, most, least, SELECT_MODE_TEST_ONLY, NULL, NULL,
                              &no_reservation, NULL);
}

#else
#error "sched/schedlet is written for Slurm 22.05 and 24.11. Add your release to this file."
#endif

#endif
