
#ifndef SCHEDLET_H
#define SCHEDLET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * An initialiser is meant to leave out fields, since structs grow. This turns off the warning about
 * that for the rest of your file, unless you define SCHEDLET_KEEP_WARNINGS.
 */
#if defined(__GNUC__) && !defined(SCHEDLET_KEEP_WARNINGS)
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** The release that this header belongs to. */
#define SCHEDLET_LIBRARY_VERSION "@RELEASE@"

/** Its three parts, and all of them as one number that rises with each release. */
#define SCHEDLET_LIBRARY_VERSION_MAJOR @MAJOR@
#define SCHEDLET_LIBRARY_VERSION_MINOR @MINOR@
#define SCHEDLET_LIBRARY_VERSION_PATCH @PATCH@
#define SCHEDLET_LIBRARY_VERSION_NUMBER                                                      \
    (SCHEDLET_LIBRARY_VERSION_MAJOR * 1000000 + SCHEDLET_LIBRARY_VERSION_MINOR * 1000 +      \
     SCHEDLET_LIBRARY_VERSION_PATCH)

/** The number in the shared library's soname. It rises when programs must be compiled again. */
#define SCHEDLET_ABI_VERSION 1

/* =================================================================================================
 * 1. Statuses
 *
 * Versions, resizing and cycles list further errors in their own headers.
 */
//: ffi-c/src/status.rs kernel/src/error.rs

/* =================================================================================================
 * 2. Making a cluster
 *
 * A cluster is a set of tables. schedlet_cluster_create makes one that grows through your
 * allocator. schedlet_cluster_init makes one in a buffer that you lend: when a table is full, a call
 * fails with its SCHEDLET_ERROR_..._FULL, and you can copy the cluster into a larger buffer.
 *
 * Amounts are integers in units that you choose. Times are in your own ticks, and a clock that
 * steps back is held at the latest time given. Nodes, queues and jobs each have an id, which the
 * cluster gives out and checks, and a key, which is yours and comes back in every result. An id's
 * `slot` is a small number, unique among the live ids of its type, for indexing your own arrays.
 */
//: kernel/src/state/capacity.rs ffi-c/src/cluster/capacity.rs ffi-c/src/cluster/handle.rs
//: ffi-c/src/cluster/growing.rs

/**
 * A constant that is no less than `schedlet_cluster_bytes` gives, for a static buffer. It suits a
 * capacity with these three fields, and with the others at their defaults or below.
 */
#define SCHEDLET_CLUSTER_BYTES(nodes, jobs, resources)                                       \
    SCHEDLET_CLUSTER_BYTES_USUAL_(nodes, jobs, resources, 1ull * (nodes) + (jobs),           \
                                  ((jobs) < 4096 ? (jobs) : 4096) + 16ull)
#define SCHEDLET_CLUSTER_BYTES_USUAL_(nodes, jobs, resources, members, requests)             \
    SCHEDLET_CLUSTER_BYTES_FOR(nodes, jobs, members, requests, 16, resources, 4, 8, 4, 2,    \
                               1024, 128 * SCHEDLET_LEAST_(members, (nodes) / 2 + 4096) +    \
                               256 * (requests), members,                                    \
                               (nodes) > 64 ? 256ull * (nodes) + 65536 : 0, 1)

/**
 * The same for any capacity, given its sizes in the order of its fields and then 1 if it has
 * rounds. Here 0 means none. It allows for the default `bookings`.
 */
#define SCHEDLET_CLUSTER_BYTES_FOR(nodes, jobs, members, requests, queues, resources,        \
                                   labels, devices, attributes, taints, request_bytes,       \
                                   data_bytes, victims, cache_bytes, rounds)                 \
    (4096 + 1120 * sizeof(void *) + 280ull * (resources) +                                   \
     (request_bytes) + (data_bytes) + (cache_bytes) +                                        \
     94ull * (jobs) + 56ull * (members) + 64 * SCHEDLET_LEAST_(members, 65536) +             \
     (requests) * (200 + 16ull * (resources)) +                                              \
     ((queues) + 1ull) * (420 + 96ull * (resources)) +                                       \
     (nodes) * (446 + 88ull * (resources) + 5ull * (labels) + 8ull * (taints) +              \
                40ull * (devices)) +                                                         \
     ((nodes) > 1 ? 16384 + (resources) * (2560 + 32ull * (resources)) : 0) +                \
     SCHEDLET_LEAST_((nodes) / 2, 16) * (9856 + (resources) * (1872 + 16ull * (resources))) +\
     ((victims) > 0 ? 24ull * (victims) + (members) * (36 + 3ull * (resources)) +            \
                      ((nodes) + 1ull) * (128 + 16ull * (resources)) : 0) +                  \
     ((rounds) ? 1280 + 112ull * (resources) + 80ull * (devices) + (cache_bytes) +           \
                 392ull * (jobs) +                                                           \
                 448 * SCHEDLET_LEAST_(jobs, (requests) * ((queues) + 1ull) + 1024) +        \
                 136ull * (members) + 112 * SCHEDLET_LEAST_(members, 65536) +                \
                 704 * ((queues) + 1ull) +                                                   \
                 (requests) * (792 + 8ull * (resources)) +                                   \
                 (nodes) * (192 + 8ull * (resources) + 8ull * (devices)) +                   \
                 SCHEDLET_BOOKINGS_BYTES(2 * SCHEDLET_LEAST_(SCHEDLET_LEAST_(members, 65536),\
                                                             2ull * (nodes) + 256),          \
                                         resources, devices)                                 \
               : 0))
#define SCHEDLET_LEAST_(a, b) (1ull * (a) < 1ull * (b) ? 1ull * (a) : 1ull * (b))

/** What to add to either of those for a capacity that sets `bookings`. */
#define SCHEDLET_BOOKINGS_BYTES(bookings, resources, devices) \
    ((bookings) * (400 + 32ull * (resources) + 32ull * (devices)))

/** Likewise for `rare_labels`. */
#define SCHEDLET_RARE_LABELS_BYTES(rare_labels, nodes) (28ull * (rare_labels) + 17ull * (nodes) + 24)

/** Likewise for `limits`. Rounds keep apart the jobs that name different ones, so `jobs` counts too. */
#define SCHEDLET_LIMITS_BYTES(limits, jobs) (128ull * (limits) + 480ull * (jobs) + 64)

/** Likewise for `levels`. By default, `members` is `jobs` plus `nodes`. */
#define SCHEDLET_LEVELS_BYTES(levels, nodes, members)                                        \
    (1024 + (nodes) * (108 + 88ull * (levels)) + 120ull * (members) +                        \
     32 * SCHEDLET_LEAST_(nodes, 512) + 48 * SCHEDLET_LEAST_(members, 65536) +               \
     44 * ((levels) + 3ull) * (SCHEDLET_LEAST_(members, 2048) + 1))

/**
 * Likewise for `zones_per_node` and `cores_per_node`, given `devices_per_node`. If you set `bookings`
 * too, count each zone as four more resources in SCHEDLET_BOOKINGS_BYTES.
 */
#define SCHEDLET_ZONES_BYTES(zones, cores, nodes, members, devices)                          \
    ((nodes) * (24 + 104ull * (zones) + 3 * ((cores) + 63ull) + 8ull * (devices)) +          \
     (zones) * (1024 + 256 * SCHEDLET_LEAST_(SCHEDLET_LEAST_(members, 65536),                \
                                             2ull * (nodes) + 256)))

/* =================================================================================================
 * 3. Resources and nodes
 *
 * You number the resources from 0: amounts such as cores, device types such as GPUs, and pools
 * such as licences. Each is an amount until you say otherwise. You also number labels and values.
 */
//: ffi-c/src/cluster/resources.rs kernel/src/state/zones.rs ffi-c/src/cluster/nodes.rs

/* =================================================================================================
 * 4. Requests
 *
 * A request says what a job needs. Add it once, and use its id for any number of jobs.
 */
//: kernel/src/state/levels.rs kernel/src/state/request.rs ffi-c/src/cluster/requests.rs

/* =================================================================================================
 * 5. Planning
 *
 * A plan says where a job would go and who would have to yield, in arrays that you lend. It holds
 * nothing. A commit checks it again, then applies all of it or none.
 */

/** Initialises a `schedlet_plan_buffer` from three arrays. */
#define SCHEDLET_PLAN_BUFFER(placements, grants, victims)     \
    {(placements), sizeof(placements) / sizeof *(placements), \
     (grants),     sizeof(grants) / sizeof *(grants),         \
     (victims),    sizeof(victims) / sizeof *(victims)}
//: ffi-c/src/cluster/plan.rs

/* =================================================================================================
 * 6. Jobs
 */
//: ffi-c/src/cluster/jobs.rs ffi-c/src/cluster/life.rs ffi-c/src/cluster/keys.rs

/* =================================================================================================
 * 7. Topology
 *
 * Levels are labels, such as a hall and a rack, that say how near nodes are to each other. A gang's
 * `topology` names them. Zones say which of a node's cores, memory and devices are near each other,
 * and a request with `align` is granted cores by number. A cluster in your buffer has room for these
 * only if its capacity sets `levels`, or `zones_per_node` and `cores_per_node`.
 */
//: ffi-c/src/cluster/levels.rs ffi-c/src/cluster/zones.rs

/* =================================================================================================
 * 8. Explanations
 *
 * A refusal is quick and says only "not now", "not fair" or "never". These calls find the numbers.
 */
//: kernel/src/matching ffi-c/src/cluster/explain.rs

/* =================================================================================================
 * 9. Queues, rules and fairness
 *
 * A job's cost is its largest part of any one resource. Each queue is entitled to a share of the
 * cluster by its weight. A preemptible job yields to a higher priority, and to an equal one if the
 * rules find that fair. The last four calls work on your own arrays, with no cluster.
 *
 * Queues may form a tree, with weights, guarantees and caps at every level. Only leaves hold jobs.
 */
//: ffi-c/src/cluster/queues.rs kernel/src/state/tree.rs ffi-c/src/cluster/tree.rs
//: kernel/src/placement kernel/src/preemption
//: ffi-c/src/cluster/rules.rs kernel/src/fairness ffi-c/src/cluster/fairness.rs

/* =================================================================================================
 * 10. Limits
 *
 * A limit is a counter that cuts across the queues, such as one user's GPUs. A job names the one
 * limit, or the one group of limits, that it counts in. A cluster in your buffer has room for them
 * only if its capacity sets `limits`.
 */
//: kernel/src/state/limits.rs ffi-c/src/cluster/limits.rs

/* =================================================================================================
 * 11. Rounds
 *
 * Submit jobs, and call for a round whenever something has happened. Start what it placed, stop its
 * victims, confirm their exits, and release each job that ends. A job that must wait may be given a
 * booking, and your windows keep room free for maintenance or for chosen jobs.
 */
//: kernel/src/backlog ffi-c/src/cluster/rounds.rs ffi-c/src/cluster/calendar.rs
//: kernel/src/round kernel/src/state kernel/src/cluster

/* =================================================================================================
 * 12. Snapshots
 *
 * A snapshot holds all that a later answer depends on, and any processor and any later release can
 * load it. Bytes that are cut short, damaged or inconsistent are refused. A host that keeps its own
 * state can instead read and set each queue's past use.
 */
//: kernel/src/snapshot ffi-c/src/cluster/snapshot.rs ffi-c/src/cluster

/* =================================================================================================
 * 13. Replay
 *
 * A virtual clock drives a cluster through a trace, with the calls that a host would make. A job
 * that is evicted or loses a node starts again from the beginning.
 */
//: kernel/src/replay/policy.rs ffi-c/src/replay.rs kernel/src/replay

/**
 * A constant that is no less than `schedlet_replay_bytes` gives for so many arrivals, on a cluster
 * with this capacity for queues and resources.
 */
#define SCHEDLET_REPLAY_BYTES(arrivals, queues, resources) \
    (768 + (arrivals) * (216 + 8ull * (resources)) + ((queues) + 1ull) * (16 + 16ull * (resources)))

/* =================================================================================================
 * 14. A single node
 *
 * For firmware: one node that admits its own jobs. Its grants and its order of victims are those of
 * a cluster of that node alone with first fit and one queue, in far less code and memory. A program
 * links only the calls that it makes.
 */
//: ffi-c/src/single_node.rs kernel/src/single_node

/** A constant that is no less than `schedlet_single_node_bytes` gives. */
#define SCHEDLET_SINGLE_NODE_BYTES(jobs, resources, devices, attributes)                     \
    (160 + 32 * sizeof(void *) + 104ull * (resources) +                                      \
     (devices) * (80 + 8ull * (attributes)) +                                                \
     (jobs) * (92 + 8ull * (resources) + 8ull * (devices)))

/** Likewise for `schedlet_single_node_zoned_bytes`. Count at least one zone. */
#define SCHEDLET_SINGLE_NODE_ZONED_BYTES(jobs, resources, devices, attributes, zones, cores) \
    (SCHEDLET_SINGLE_NODE_BYTES(jobs, resources, devices, attributes) +                      \
     64 + 8ull * (devices) + (zones) * (192 + 32ull * (jobs)) +                              \
     ((cores) + 63ull) / 64 * (192 + 40ull * (zones) + 8ull * (jobs)))

#ifdef __cplusplus
}
#endif

#include "schedlet/cycles.h"
#include "schedlet/resize.h"
#include "schedlet/slurm.h"
#include "schedlet/versions.h"

#endif
