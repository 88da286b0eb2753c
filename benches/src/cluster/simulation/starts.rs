//! What the host's own books say of each job that a round starts.

use schedlet::{JobId, JobState, Measure, NodeId};

use super::Simulation;
use crate::cluster::plain::round::Outcome;
use crate::cluster::plain::{Grant, Member, Owner, Placement, ticks_asked};

fn sum<'g>(grants: impl IntoIterator<Item = &'g Grant>, resource: usize) -> u64 {
    grants.into_iter().filter(|grant| grant.resource == resource).map(|grant| grant.amount).sum()
}

impl Simulation<'_> {
    /// A job starts on open nodes that it does not avoid, and in free room.
    pub(super) fn check_start(&mut self, job: usize, placements: &[Placement]) {
        let record = self.plain.job(job);
        assert!(!record.held && self.rounds.times(job).1 <= self.now, "job {job} may not start");
        for own in placements {
            let avoids = |&(id, node, until): &(JobId, NodeId, u64)| {
                let is_live =
                    self.tuned.cluster.job(id).is_ok() && self.tuned.cluster.node(node).is_ok();
                is_live
                    && (id.slot() as usize, node.slot() as usize) == (job, own.node)
                    && until > self.now
            };
            assert!(
                !self.books.avoided.iter().any(avoids),
                "job {job} must avoid node {}",
                own.node
            );
            let node = &self.plain.nodes[own.node];
            assert!(
                !node.drained && node.allows(record.shape.way_of(own)),
                "job {job} may not use its node"
            );
            for &Grant { resource, .. } in own.grants.iter().filter(|grant| grant.amount > 0) {
                let held = |test: &dyn Fn(usize, &Member) -> bool| {
                    let members = self.occupants().filter(|&(node, member)| test(node, member));
                    sum(members.flat_map(|(_, member)| &member.grants), resource)
                };
                let (used, most) = match &self.plain.resources[resource] {
                    pool if pool.spec.kind == schedlet::ResourceKind::MACHINE_POOL => {
                        let holders =
                            self.occupants().filter(|(_, m)| sum(&m.grants, resource) > 0);
                        let mut nodes: Vec<_> = holders.map(|(node, _)| node).collect();
                        nodes.dedup();
                        (nodes.len() as u64, pool.spec.total)
                    }
                    pool if pool.is_pool() => (held(&|_, _| true), pool.spec.total),
                    _ if own
                        .grants
                        .iter()
                        .any(|g| g.resource == resource && g.device.is_some()) =>
                    {
                        (0, 0)
                    }
                    _ => (held(&|node, _| node == own.node), node.capacity[resource]),
                };
                assert!(used <= most, "resource {resource} of job {job} is granted twice");
            }
            let here = || {
                node.members.iter().filter(|m| self.plain.job(m.job).state != JobState::CLAIMING)
            };
            assert!(
                node.jobs_max == 0 || here().count() <= node.jobs_max as usize,
                "job {job} has no slot"
            );
            if here().any(|member| member.exclusive) {
                assert_eq!(here().count(), 1, "job {job} shares a node that is wanted whole");
                *self.tally.entry("exclusive starts").or_default() += 1;
            }
            if record.shape.is_carried_by(&own.grants) {
                *self.tally.entry("starts that take a pool once").or_default() += 1;
            }
            for device in &node.room.devices {
                let used: i64 = here().flat_map(|m| &m.grants).map(|g| device.taken_by(g)).sum();
                let is_taken = own.grants.iter().any(|grant| device.taken_by(grant) > 0);
                assert!(
                    !is_taken || used <= device.whole(),
                    "a device of job {job} is granted twice"
                );
            }
        }
    }

    /// A job is within its caps, beside the jobs that started before it.
    pub(super) fn check_caps(&mut self, job: usize, outcome: &Outcome) {
        let later = outcome.starts.iter().skip_while(|start| start.0 != job).skip(1);
        let is_there = |member: &Member| {
            self.plain.job(member.job).state != JobState::CLAIMING
                && later.clone().all(|start| start.0 != member.job)
        };
        let spec = self.plain.job(job).spec;
        for cap in self.plain.caps_of(&spec) {
            let amount = cap.amount_in(self.plain.members(job).flat_map(|it| &it.grants));
            let own = cap.count(amount, ticks_asked(&spec));
            let used = self.plain.placed_use(&cap, is_there).max(own);
            assert!(own == 0 || used <= cap.max.into(), "job {job} passes {cap:?} with {used}");
            let event = match (cap.owner, cap.measure) {
                (Owner::Queue(queue), _) if queue != spec.queue.slot() as usize => {
                    "starts under a parent's cap"
                }
                (Owner::Queue(_), Measure::Jobs) => "starts under a cap on jobs",
                (Owner::Queue(_), _) => "starts under a cap",
                (_, Measure::Amount) => "starts under a limit on amounts",
                (_, Measure::Jobs) => "starts under a limit on jobs",
                (_, Measure::AmountTicks) => "starts under a limit on amount × ticks",
                (_, Measure::JobAmount) => "starts under a limit on a job's amount",
                (_, Measure::JobTicks) => "starts under a limit on a job's ticks",
            };
            *self.tally.entry(event).or_default() += u64::from(own > 0);
        }
    }

    /// While a job runs, each window that it may not use has its room beside the jobs that may not.
    pub(super) fn check_windows(&mut self, job: usize, placements: &[Placement]) {
        let (access, end) = (self.plain.job(job).spec.access, self.books.ends[&job]);
        for window in self.rounds.windows.iter().filter(|window| window.start < end) {
            let may_use = |access| window.access != 0 && window.access == access;
            if may_use(access) {
                *self.tally.entry("starts with access to a window").or_default() += 1;
                continue;
            }
            *self.tally.entry("starts beside a window").or_default() += 1;
            for (place, kept) in &window.parts {
                let is_there = |node| place.is_none_or(|place| place == node);
                let mut own = placements.iter().filter(|own| is_there(own.node)).peekable();
                assert!(
                    own.peek().is_none() || !kept.is_empty(),
                    "job {job} starts into {window:?}"
                );
                for grant in own.flat_map(|own| &own.grants).filter(|grant| grant.amount > 0) {
                    let stays = self.occupants().filter(|&(node, member)| {
                        let is_in_time = !member.leaving && self.end_of(member.job) > window.start;
                        is_there(node)
                            && is_in_time
                            && !may_use(self.plain.job(member.job).spec.access)
                    });
                    let all = stays.flat_map(|(_, member)| &member.grants).chain(kept);
                    let fits = match (place.map(|node| &self.plain.nodes[node]), grant.device) {
                        _ if sum(kept, grant.resource) == 0 => true,
                        (None, _) => {
                            sum(all, grant.resource)
                                <= self.plain.resources[grant.resource].spec.total
                        }
                        (Some(node), None) => {
                            sum(all, grant.resource) <= node.capacity[grant.resource]
                        }
                        (Some(node), Some(_)) => {
                            let device = node.room.devices.iter().find(|d| d.taken_by(grant) > 0);
                            device.is_none_or(|d| {
                                all.map(|g| d.taken_by(g)).sum::<i64>() <= d.whole()
                            })
                        }
                    };
                    assert!(fits, "job {job} starts into {window:?}");
                }
            }
        }
    }
}
