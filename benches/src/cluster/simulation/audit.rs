//! The invariants, checked through the public read-back.

use schedlet::{JobId, JobState, NodeId, ResourceKind, RowsInUse};

use super::Simulation;
use crate::cluster::plain::{Grant, Placement, Plain};

/// Seats members, and checks that nothing is granted twice.
pub fn seat_in_free_room(plain: &mut Plain, job: usize, placements: Vec<Placement>) {
    plain.seat(job, placements.clone());
    for placement in placements {
        let node = &plain.nodes[placement.node];
        assert!(node.live && !node.drained, "{placement:?} is on a closed node");
        assert!(node.jobs_max == 0 || node.room.jobs <= node.jobs_max, "{placement:?} has no slot");
        assert!(
            node.room.exclusive_jobs == 0 || node.room.jobs == 1,
            "{placement:?} shares its node"
        );
        for grant in &placement.grants {
            let stock = &plain.resources[grant.resource];
            let fits = match (grant.device, stock.spec.kind) {
                (Some(held), _) => node.room.devices.iter().any(|device| {
                    (device.spec.key, device.spec.resource) == (held.key, grant.resource as u32)
                        && device.free() >= 0
                }),
                _ if grant.amount == 0 => true,
                (_, ResourceKind::AMOUNT) => node.room.free[grant.resource] >= 0,

                _ => stock.left() >= 0,
            };
            assert!(fits, "{grant:?} of job {job} is granted twice on node {}", placement.node);
        }
    }
}

impl Simulation<'_> {
    /// Compares the read-back with the reference: all totals, and one node and job in `stride`.
    pub(super) fn audit(&mut self, stride: usize) {
        let (cluster, plain) = (&mut self.tuned.cluster, &self.plain);
        let (mut used, quiet) = (cluster.rows_in_use(), self.quiet.cluster.rows_in_use());
        // A copy may have given rare labels a column.
        used.rare_labels = quiet.rare_labels;
        assert_eq!(used, quiet);
        let members: usize = plain.nodes.iter().map(|node| node.members.len()).sum();
        let nodes = plain.nodes.iter().filter(|node| node.live).count();
        let expected = [nodes, plain.jobs.iter().flatten().count(), members].map(|n| n as u64);
        assert_eq!([used.nodes, used.jobs, used.members], expected, "rows in use");
        assert_eq!(cluster.now(), self.now, "the time");

        for (resource, stock) in plain.resources.iter().enumerate() {
            let status = cluster.resource(resource as u32).expect("a resource");
            let on_nodes = plain
                .nodes
                .iter()
                .filter(|node| node.live)
                .map(|node| node.room.free[resource].max(0));
            let free = if stock.is_pool() { stock.left() } else { on_nodes.sum() };
            let held: i64 = plain.queues.iter().filter_map(|queue| queue.held.get(resource)).sum();
            assert_eq!((status.spec, status.free, status.held), (stock.spec, free, held as u64));
        }
        self.audit_shares();
        self.audit_limits();
        let is_due = |slot: u32| (slot as usize + self.step as usize).is_multiple_of(stride);
        let cluster = &self.tuned.cluster;
        cluster.nodes().filter(|id| is_due(id.slot())).for_each(|id| self.audit_node(id));
        let jobs: Vec<_> = cluster.jobs().filter(|id| is_due(id.slot())).collect();
        jobs.into_iter().for_each(|id| self.audit_job(id));
    }

    fn audit_node(&self, id: NodeId) {
        let (cluster, node) = (&self.tuned.cluster, &self.plain.nodes[id.slot() as usize]);
        let status = cluster.node(id).expect("a node");
        assert_eq!(
            (status.key, status.drained.is_set(), status.members, status.devices as usize),
            (node.key, node.drained, node.room.jobs, node.room.devices.len()),
        );
        for (resource, stock) in self.plain.resources.iter().enumerate() {
            let free = if stock.is_pool() { 0 } else { node.room.free[resource] };
            assert_eq!(cluster.node_free(id, resource as u32), Ok(free), "{id:?}");
            assert_eq!(cluster.node_capacity(id, resource as u32), Ok(node.capacity[resource]));
        }
        for device in &node.room.devices {
            let status = cluster.node_device(id, device.position as u32).expect("a node");
            let status = status.map(|status| (status.spec, status.free_share));
            assert_eq!(status, Some((device.spec, device.left() as u64)), "{id:?}");
        }
        assert!(cluster.node_labels(id).expect("a node").eq(node.labels.iter().copied()));
        assert!(cluster.node_taints(id).expect("a node").eq(node.taints.iter().copied()));
    }

    fn audit_job(&mut self, id: JobId) {
        let (cluster, job) = (&self.tuned.cluster, id.slot() as usize);
        let (status, record) = (cluster.job(id).expect("a job"), self.plain.job(job));
        assert_eq!((status.spec, status.state), (record.spec, record.shown_state()));
        assert_eq!(
            (status.held, (status.submitted, status.begin)),
            (record.held, self.rounds.times(job))
        );
        if self.rounds.is_in_use {
            let end = (record.state == JobState::RUNNING).then(|| self.end_of(job));
            assert_eq!(status.deadline, end.filter(|&end| end < u64::MAX), "{id:?}");
        }
        assert_eq!(status.members, self.plain.size(job), "{id:?}");
        for resource in
            (0..self.plain.resources.len()).filter(|&it| record.shape.taken_once(it) > 0)
        {
            let grants = self.plain.members(job).flat_map(|member| &member.grants);
            let held: u64 = grants.filter(|it| it.resource == resource).map(|it| it.amount).sum();
            let once = if record.seats.is_empty() { 0 } else { record.shape.taken_once(resource) };
            assert_eq!(held, once, "{id:?} holds its pool once");
        }
        let held = cluster.holdings(id, &mut self.tuned.rows).expect("a job");
        let seats = held.placements.iter().map(|own| (own.node.slot() as usize, own.member));
        assert!(seats.eq(record.seats.iter().copied()), "{id:?} sits at {:?}", record.seats);
        for (placement, member) in held.placements.iter().zip(self.plain.members(job)) {
            let grants = placement.grants(held.grants).expect("its grants").iter().map(Grant::from);
            assert!(grants.eq(member.grants.iter().copied()), "{id:?} holds {member:?}");
            assert_eq!(status.started, record.started);
        }
    }

    /// Removes everything, and checks that no row is left in use.
    pub(super) fn clear_out(&mut self) {
        while self.release().is_some() {}
        while self.remove_window().is_some() {}
        while self.remove_request().is_some() {}
        while let Some(id) = self.any_node() {
            self.lose_node(id);
        }
        let cluster = &self.tuned.cluster;
        let limits: Vec<_> = cluster.limit_groups().chain(cluster.limits()).collect();
        let queues: Vec<_> = cluster.tree().filter(|id| id.slot() > 0).collect();
        queues.into_iter().rev().for_each(|id| self.drop_queue(id).expect("no jobs"));
        limits.into_iter().for_each(|id| self.drop_limit(id).expect("no jobs"));
        assert_eq!(self.tuned.cluster.rows_in_use(), RowsInUse::default());
    }
}
