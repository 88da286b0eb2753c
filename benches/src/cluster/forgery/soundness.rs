//! What holds for any cluster, whatever its past.

use std::collections::BTreeMap;

use schedlet::{
    DEPTH_MAX, Error, JobState, JobStatus, Limit, LimitUse, Measure, QueueId, ResourceKind, Result,
    RowsInUse, Snapshot, TIME_MAX,
};

use crate::cluster::{Kernel, Memory};

/// Reads all of a cluster back, runs rounds on it, and empties it.
///
/// # Panics
/// If its accounts do not add up, a call finds an internal error, or it does not load again.
pub fn check_soundness(kernel: &mut Kernel) {
    check_accounts(kernel);
    check_policy(kernel);
    check_loads_again(kernel);
    for (step, ticks) in [0, 1, 50, 5000].into_iter().enumerate() {
        let Kernel { cluster, rows } = kernel;
        sound(cluster.round((cluster.now() + ticks).min(TIME_MAX), rows));
        for id in cluster.jobs().collect::<Vec<_>>() {
            match cluster.job(id).expect("a job").state {
                JobState::EXITING => sound(cluster.confirm_exit(id)),
                JobState::SUSPENDED => sound(cluster.resume(id, true, cluster.now())),
                JobState::RUNNING if id.slot() as usize % 4 == step => sound(cluster.release(id)),
                JobState::WAITING if step == 0 => sound(cluster.why_waiting(id, rows)),
                _ => {}
            }
        }
        if let Some(node) = { cluster.nodes().next() }.filter(|_| step == 2) {
            sound(cluster.remove_node(node, rows));
        }
    }
    check_accounts(kernel);
    check_policy(kernel);
    check_loads_again(kernel);
    check_empties(kernel);
}

#[track_caller]
fn sound<T>(outcome: Result<T>) {
    assert_ne!(outcome.err(), Some(Error::Internal));
}

/// What is free on each node is what it has, less what its jobs hold.
fn check_accounts(Kernel { cluster, rows }: &mut Kernel) {
    let mut held = BTreeMap::new();
    for id in cluster.jobs() {
        sound(cluster.booking(id, rows));
        let holdings = cluster.holdings(id, rows).expect("its holdings");
        for placement in holdings.placements {
            for grant in placement.grants(holdings.grants).expect("its grants") {
                *held.entry((placement.node, grant.resource)).or_insert(0) += grant.amount as i64;
            }
        }
    }
    for resource in 0..cluster.capacity().resources as u32 {
        if cluster.resource(resource).expect("a resource").spec.kind == ResourceKind::AMOUNT {
            for node in cluster.nodes() {
                let capacity = cluster.node_capacity(node, resource).expect("a node") as i64;
                let free = capacity - held.get(&(node, resource)).unwrap_or(&0);
                assert_eq!(cluster.node_free(node, resource), Ok(free));
            }
        }
    }
    cluster.windows().for_each(|id| sound(cluster.window(id, rows)));
    cluster.jobs().collect::<Vec<_>>().into_iter().for_each(|id| sound(cluster.priority(id)));
}

/// The queues form a tree whose leaves hold the jobs, and its counts and the limits' add up.
fn check_policy(Kernel { cluster, rows }: &mut Kernel) {
    let mut top_down: Vec<_> = cluster.tree().take(cluster.capacity().queues + 2).collect();
    top_down.sort_by_key(|id| id.slot());
    assert!(cluster.queues().eq(top_down.iter().copied()), "the tree has each queue once");
    let (mut running, mut used) = (BTreeMap::new(), BTreeMap::new());
    for id in cluster.jobs() {
        let JobStatus { spec, members, .. } = cluster.job(id).expect("a job");
        let parent =
            |&id: &QueueId| Some(cluster.queue(id).ok()?.parent).filter(|it| it.slot() > 0);
        let is_leaf = !cluster.queue(spec.queue).expect("its queue").is_account
            && top_down.iter().all(|other| parent(other) != Some(spec.queue));
        assert!(is_leaf, "{id:?} is not in a leaf");
        for queue in std::iter::successors(Some(spec.queue), parent) {
            *running.entry(queue.slot()).or_insert(0) += u32::from(members > 0);
        }
        let holdings = cluster.holdings(id, rows).expect("its holdings");
        let is_whole = holdings.placements.len() == members as usize;
        for LimitUse { limit, .. } in cluster.limit_group(spec.limits).into_iter().flatten() {
            let Limit { measure, resource, .. } = cluster.limit(limit).expect("a limit").spec;
            let grants = holdings.grants.iter().filter(|grant| grant.resource == resource);
            let amount: u64 = grants.map(|grant| grant.amount).sum();
            // The read-back does not say which members are exiting, nor how long jobs have left.
            let (least, most) = match measure {
                Measure::Jobs => ((members > 0).into(), (members > 0).into()),
                Measure::Amount => (if is_whole { amount } else { 0 }, amount),
                Measure::AmountTicks if amount > 0 => (0, u64::MAX),
                _ => (0, 0),
            };
            let sums: &mut (u64, u64) = used.entry(limit.slot()).or_default();
            *sums = (sums.0 + least, sums.1.saturating_add(most));
        }
    }
    for id in cluster.limits() {
        let (least, most) = used.remove(&id.slot()).unwrap_or_default();
        assert!((least..=most).contains(&cluster.limit(id).expect("a limit").used), "{id:?}");
    }
    for id in top_down {
        sound(cluster.standing(id));
        sound(cluster.assured(id));
        match cluster.tree_standing(id) {
            Ok(own) => {
                assert_eq!(own.running_jobs, running.remove(&id.slot()).unwrap_or(0), "{id:?}");
                assert!(own.depth < DEPTH_MAX && own.usage >= 0.0 && own.fair_share_factor <= 1.0);
            }
            Err(error) => assert_eq!(error, Error::NoRounds),
        }
    }
}

fn check_loads_again(kernel: &Kernel) {
    let (bytes, memory) = (kernel.saved(), &mut Memory::default());
    let snapshot = Snapshot::new(&bytes).expect("a snapshot");
    let loaded = Kernel::load(memory, snapshot.capacity(), &snapshot).expect("its own snapshot");
    assert!(loaded.saved() == bytes, "a cluster that was loaded saves other bytes");
}

fn check_empties(Kernel { cluster, rows }: &mut Kernel) {
    for id in cluster.jobs().collect::<Vec<_>>() {
        cluster.release(id).expect("a job");
    }
    for id in cluster.windows().collect::<Vec<_>>() {
        cluster.remove_window(id).expect("a window");
    }
    for resource in 0..cluster.capacity().resources as u32 {
        assert_eq!(cluster.resource(resource).expect("a resource").held, 0);
    }
    for id in cluster.nodes().collect::<Vec<_>>() {
        assert_eq!(cluster.remove_node(id, rows).map(<[_]>::len), Ok(0));
    }
    for id in cluster.limit_groups().chain(cluster.limits()).collect::<Vec<_>>() {
        assert!(cluster.limit(id).ok().is_none_or(|limit| limit.used == 0), "{id:?} is still used");
        cluster.remove_limit(id).expect("a limit that nothing names");
    }
    for id in cluster.tree().filter(|id| id.slot() > 0).collect::<Vec<_>>().into_iter().rev() {
        cluster.remove_queue(id).expect("a queue with no jobs or children");
    }
    // The host's requests stay, with their data.
    let RowsInUse { nodes, jobs, members, bookings, rare_labels, queues, limits, .. } =
        cluster.rows_in_use();
    assert_eq!([nodes, jobs, members, bookings, rare_labels, queues, limits], [0; 7]);
}
