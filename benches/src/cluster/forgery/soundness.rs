//! What holds for any cluster, whatever its past.

use std::collections::BTreeMap;

use schedlet::{Error, JobState, ResourceKind, Result, RowsInUse, Snapshot, TIME_MAX};

use crate::cluster::{Kernel, Memory};

/// Reads all of a cluster back, runs rounds on it, and empties it.
///
/// # Panics
/// If its accounts do not add up, a call finds an internal error, or it does not load again.
pub fn check_soundness(kernel: &mut Kernel) {
    check_accounts(kernel);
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
    cluster.queues().collect::<Vec<_>>().into_iter().for_each(|id| sound(cluster.standing(id)));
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
    // The host's requests stay, with their data.
    let RowsInUse { nodes, jobs, members, bookings, rare_labels, .. } = cluster.rows_in_use();
    assert_eq!([nodes, jobs, members, bookings, rare_labels], [0; 5]);
}
