//! Calls of a host that leaves its queue to rounds.

use std::cmp::Reverse;

use schedlet::{JobState, Order, WaitReason};

use super::Simulation;
use crate::cluster::exhaustive::{Decided, Holder, Tenant};

/// A job's key, its promised start and its booked members.
type Booked = (u64, Option<u64>, Vec<Holder>);

impl Simulation<'_> {
    pub(super) fn submit(&mut self) -> Option<()> {
        let waiting = self.site.tenants.iter().filter(|it| it.status.state == JobState::WAITING);
        if waiting.count() > 10 {
            let id = self.any_in(JobState::WAITING)?.id;
            self.change(("cancel", id), |it| it.release(id));
        }
        let (job, now) = (self.draw_job(), self.now);
        self.tell(("submit", job), |it, _| it.submit(&job, now)).expect("a job");
        self.let_go(&job)
    }

    /// A punctual host calls before and after, and misses no time that it is called for.
    pub(super) fn pass_time(&mut self) -> Option<()> {
        let later = self.now + 1 + self.dice.below(8);
        if !self.world.punctual {
            self.now = later;
            return Some(());
        }
        self.round();
        let deadlines = self.site.tenants.iter().filter_map(|it| it.status.deadline);
        self.now = deadlines.chain(self.next_call).fold(later, u64::min).max(self.now);
        self.round()
    }

    pub(super) fn round(&mut self) -> Option<()> {
        let (now, punctual) = (self.now, self.world.punctual);
        let is_due = |it: &Tenant| punctual && it.status.deadline.is_some_and(|end| end <= now);
        while let Some(Tenant { id, .. }) = self.any_job(is_due) {
            self.change(("end", id), |it| it.release(id));
        }
        self.excuse_promises();
        let (before, booked) = (self.site.tenants.clone(), self.bookings());
        let answer = self.tell(("round", ()), |it, rows| {
            let own = it.round(now, rows)?;
            assert!(own.finished, "{own:?}");
            Ok((Decided::new(own.placements, own.grants, own.victims), own.next_call))
        });
        let (rows, next_call) = answer.expect("a round");
        self.next_call = next_call;
        self.audit();
        self.check_starts(&rows, (&before, &booked));
        self.excuse_promises();
        self.check_waiting_jobs()
    }

    fn check_starts(&mut self, rows: &Decided, (before, booked): (&[Tenant], &[Booked])) {
        for members in rows.placements.chunk_by(|a, b| a.job == b.job) {
            let key = members[0].job_key;
            let has_started = |it: &Tenant| it.status.state != JobState::CLAIMING;
            let rooms = &mut self.site.rooms(|it, _| it.status.spec.key != key && has_started(it));
            let members = self.site.holders(key, rows);
            self.site.check_members(&members, rooms);
            self.check_gang(key, &members, &[]);
            let had_claim = before.iter().any(|it| it.status.spec.key == key && !has_started(it));
            let has_cores = members.iter().flat_map(|it| &it.grants).any(|it| it.is_of_zone());
            let was_due = booked.iter().any(|it| it.0 == key && it.1 == Some(self.now));
            let has_topology = self.site.shapes[&key].has_topology();
            self.count_if(had_claim && has_cores, "aligned claims that started");
            self.count_if(had_claim && has_topology, "claims in domains that started");
            self.count_if(was_due && has_cores, "aligned bookings that started");
            self.count_if(was_due && has_topology, "bookings in domains that started");
            let was_promised = self.promises.remove(&key).is_some();
            self.count_if(was_promised, "promises kept in a topology");
        }
    }

    /// Victims that are slow to exit, more urgent jobs and guaranteed ones may delay a booking. Under
    /// the multifactor order, urgency changes by itself.
    fn excuse_promises(&mut self) {
        let tenants = &self.site.tenants;
        let is_exiting =
            tenants.iter().flat_map(|it| &it.members).any(|it| it.placement.exits.is_set());
        let waiting = || tenants.iter().filter(|it| it.status.state == JobState::WAITING);
        let cluster = self.tuned.view();
        let is_guaranteed = |it: &Tenant| {
            cluster.queue(it.status.spec.queue).is_ok_and(|own| own.guarantee.is_some())
        };
        if is_exiting
            || waiting().any(is_guaranteed)
            || cluster.round_settings().order == Order::Multifactor
        {
            return self.promises.clear();
        }
        let urgency = |it: &Tenant| (it.status.spec.priority, Reverse(it.status.spec.rank));
        let highest = waiting().map(urgency).max();
        self.promises.retain(|&key, _| {
            let mut own = waiting().filter(|it| it.status.spec.key == key);
            own.any(|it| Some(urgency(it)) == highest)
        });
    }

    fn bookings(&mut self) -> Vec<Booked> {
        let mut all = Vec::new();
        for id in self.tuned.view().booked_jobs().collect::<Vec<_>>() {
            let [own, quiet] = [&mut self.tuned, &mut self.quiet].map(|it| {
                let own = it.booking(id, &mut self.rows).expect("a job").expect("its booking");
                // A question may have moved a start that has passed.
                (
                    own.start.map(|it| it.max(self.now)),
                    Decided::new(own.placements, own.grants, &[]),
                )
            });
            assert_eq!(own, quiet, "a booking of the tuned and the quiet kernel");
            let key = own.1.placements[0].job_key;
            all.push((key, own.0, self.site.holders(key, &own.1)));
        }
        all
    }

    /// After a round, no promise is overdue, and no job waits that would be in nobody's way.
    fn check_waiting_jobs(&mut self) -> Option<()> {
        let (booked, now) = (self.bookings(), self.now);
        let overdue = self.promises.iter().find(|&(_, &start)| start <= now);
        assert_eq!(overdue, None, "a job has not started by its promise");
        for (key, start, members) in &booked {
            let nodes: Vec<_> = members.iter().map(|it| it.node).collect();
            assert!(self.site.keeps_rules(&self.site.shapes[key], &nodes), "booking of {key}");
            if let Some(start) = start.filter(|_| self.world.punctual) {
                let promise = self.promises.entry(*key).or_insert(start);
                *promise = start.min(*promise);
            }
        }
        self.excuse_promises();

        self.tuned.view().round_settings().backfill.then_some(())?;
        let mut closed = Vec::new();
        for id in self.tuned.view().windows().collect::<Vec<_>>() {
            let parts = self.tuned.window(id, &mut self.rows).expect("a window").placements;
            closed.extend(parts.iter().map(|it| it.node));
        }
        let mut site = self.site.clone();
        site.machines.iter_mut().for_each(|it| it.is_drained |= closed.contains(&it.id));
        let waiting = site.tenants.iter().filter(|it| it.status.state == JobState::WAITING);
        for job in waiting.map(|it| it.status.spec) {
            if Some(&job.queue) == self.queues.last()
                || self.failed_starts.contains(&job.key)
                || booked.iter().any(|it| it.0 == job.key)
            {
                continue;
            }
            let mut rooms = site.rooms(|_, _| true);
            let is_soon = |start| job.time_limit == 0 || start < now + job.time_limit;
            for (_, _, members) in booked.iter().filter(|it| is_soon(it.1.unwrap_or(u64::MAX))) {
                members.iter().for_each(|it| rooms[it.node].take(&it.way, &it.grants));
            }
            let fits = site.surely_fits(job.key, &rooms);
            assert_ne!(fits, Some(true), "job {} waits although it fits", job.key);
            self.count_if(fits.is_some(), "waiting jobs found not to fit a topology");
        }
        Some(())
    }

    pub(super) fn confirm_exit(&mut self) -> Option<()> {
        let id = self.any_job(|it| it.members.iter().any(|it| it.placement.exits.is_set()))?.id;
        self.change(("confirm_exit", id), |it| it.confirm_exit(id))
    }

    pub(super) fn fail_start(&mut self) -> Option<()> {
        let (Tenant { id, status, members }, now) = (self.any_in(JobState::RUNNING)?, self.now);
        let node = self.dice.any(members)?.placement.node;
        self.failed_starts.insert(status.spec.key);
        self.tell(("fail_start", (id, node)), |it, _| it.fail_start(id, node, now)).ok()?;
        self.audit()
    }

    pub(super) fn why_waiting(&mut self) -> Option<()> {
        let Tenant { id, status, .. } = self.any_in(JobState::WAITING)?;
        let wait = self.ask(("why_waiting", id), |it, _| it.why_waiting(id)).expect("a reason");
        if wait.reason == WaitReason::Never {
            let fits = self.site.surely_fits(status.spec.key, &self.site.rooms(|_, _| false));
            assert_ne!(fits, Some(true), "job {} is said never to fit", status.spec.key);
        }
        self.count_if(wait.domain.is_some(), "waits for a domain");
        Some(())
    }
}
