//! Evicting for the head of a queue, and starting it once its victims have exited.

use bytemuck::{Pod, Zeroable};

use super::admission::Fit;
use super::alarms::Outlook;
use super::backlog::Place;
use super::{Order, Pass, caps};
use crate::Result;
use crate::matching::serves;
use crate::placement::{Planner, SAMPLE_BLOCKS, Task};
use crate::preemption::FairnessTest;
use crate::state::{Capacity, Grant, JobId, JobState, Mark, SLOT, State, Trial, Unpacker, Victim};
use crate::storage::{Column, tables};

/// The last search for victims that a queue's head made in vain.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Setback {
    job: JobId,
    time: u64,
    /// Doubles with each failure.
    pause: u64,
    /// The queues' revision at that time.
    revision: u64,
    /// The stamp of its pass.
    stamp: u64,
    epoch: u64,
}

tables! {
    pub(super) struct Evictors<'a>(capacity: &Capacity) {
        setbacks: Column<'a, Setback> = capacity.queues,
        /// Whether each queue was below its share, and another above, when the turns were listed.
        is_owed: Column<'a, u8> = capacity.queues,
        ;
        epoch: u64,
        pub latest_start: u64,
        /// The block at which the next search starts.
        next_sample: u32,
        /// The queues' revision when a search of all nodes last failed.
        last_in_vain: u64,
    }
}

impl Evictors<'_> {
    pub fn forget(&mut self) {
        self.epoch += 1;
    }
}

impl Pass<'_, '_, '_, '_> {
    #[inline]
    pub(super) fn may_evict(&self) -> bool {
        self.rounds.settings.preempt && !self.state.jobs.yielding.is_empty()
    }

    #[inline]
    pub(super) fn list_evictors(&mut self) -> Result<()> {
        if !self.may_evict() || self.rounds.backlog.queues_by_claim().next().is_none() {
            return Ok(());
        }
        let (ledger, queues) = (&mut self.placer.ledger, self.state.queues.rows.end() as usize);
        ledger.refresh(self.state, None)?;
        let standings = ledger.standings.span(0, queues)?;
        let any_above = standings.iter().any(|queue| queue.cost > queue.share);
        for (is_owed, queue) in self.rounds.evictors.is_owed.iter_mut().zip(standings) {
            let is_short = self.placer.rules.test != FairnessTest::Shares
                || (any_above && queue.cost < queue.share);
            *is_owed = u8::from(is_short && self.rounds.settings.order == Order::FairShare);
        }
        for queue in 0..queues as u32 {
            if self.hopeful_head(queue)?.is_some() {
                self.rounds.order.add(queue, true);
            }
        }
        Ok(())
    }

    /// A queue's head if there is anyone that it could evict, and from when that is worth a search.
    ///
    /// A search costs as much as the cluster is large. One that failed is made again only when
    /// something has changed, and then after a pause or after as much has changed as it costs.
    #[inline]
    fn hopeful_head(&self, queue: u32) -> Result<Option<(u32, u64)>> {
        let (state, evictors) = (&*self.state, &self.rounds.evictors);
        let Some(head) = self.rounds.backlog.head(queue)? else { return Ok(None) };
        let outranks = state.jobs.yielding.any_below(state.jobs.rows.at(head)?.spec.priority);
        if !(outranks || *evictors.is_owed.at(queue)? != 0)
            || !caps::admit(state, queue, head, head)?
        {
            return Ok(None);
        }
        let (last, run_min) = (evictors.setbacks.at(queue)?, self.placer.rules.run_min_ticks);
        if (last.job, last.epoch) != (state.jobs.rows.id(head)?, evictors.epoch) {
            return Ok(Some((head, state.now)));
        }
        let changes = state.queues.revision - last.revision;
        let pause = if changes > u64::from(state.nodes.rows.len() / 2)
            && last.stamp != self.rounds.order.stamp
        {
            0
        } else if last.time < evictors.latest_start.saturating_add(run_min) {
            // Some jobs were too young to evict.
            last.pause.min(run_min.div_ceil(8))
        } else if changes > 0 {
            last.pause
        } else {
            return Ok(None);
        };
        Ok(Some((head, last.time.saturating_add(pause))))
    }

    #[inline]
    pub(super) fn evictor_of(&mut self, queue: u32) -> Result<Option<([u64; 4], u32)>> {
        let head = self.hopeful_head(queue)?.filter(|&(_, due)| due <= self.state.now);
        head.map(|(head, _)| Ok((self.key_of(head, queue)?, head))).transpose()
    }

    #[inline]
    pub(super) fn next_eviction_try(&self) -> Result<Option<u64>> {
        let mut earliest = None;
        for queue in 0..if self.may_evict() { self.state.queues.rows.end() } else { 0 } {
            earliest =
                self.hopeful_head(queue)?.map(|(_, due)| due).into_iter().chain(earliest).min();
        }
        Ok(earliest)
    }

    /// Starts a queue's head in free room, or else gives it the room of victims.
    pub(super) fn consider_evicting(&mut self, job: u32, claimant: Option<u32>) -> Result<()> {
        let row = *self.state.jobs.rows.at(job)?;
        if self.rounds.alarms.outlook(row.request())? != Outlook::BLOCKED {
            self.consider(job, claimant)?;
            if self.rounds.backlog.head(row.queue())? != Some(job) || self.claimant()? != claimant {
                return Ok(());
            }
        }
        let (start, held) =
            (self.rows.mark(), claimant != Some(job) && self.outlasts_reservation(job, None)?);
        let (samples_from, samples_only) =
            (Some(self.rounds.evictors.next_sample), !self.may_search_all(job)?);
        let fit = self.plan_within(job, held, |pass, task| {
            pass.plan_with_victims(Task { samples_from, samples_only, ..task })
        })?;
        self.rounds.evictors.next_sample = (self.rounds.evictors.next_sample + SAMPLE_BLOCKS)
            % self.state.nodes.block_count().max(1);
        let (count, most) =
            ((self.rows.victims.len() - start.victims) as u32, self.rounds.settings.evictions_max);
        if fit == Fit::Yes && (most == 0 || self.rounds.progress.evictions + count <= most) {
            *self.rounds.evictors.setbacks.at_mut(row.queue())? = Setback::zeroed();
            return self.claim(job, start);
        }
        self.rows.truncate(start);
        let (id, evictors) = (self.state.jobs.rows.id(job)?, &mut self.rounds.evictors);
        let last = evictors.setbacks.at_mut(row.queue())?;
        let waits_for_limit = fit == Fit::Yes && count <= most;
        evictors.last_in_vain =
            if samples_only { evictors.last_in_vain } else { self.state.queues.revision };
        *last = Setback {
            job: id,
            time: self.state.now,
            pause: if last.job == id && !waits_for_limit {
                last.pause.saturating_mul(2)
            } else {
                1
            },
            revision: self.state.queues.revision - u64::from(waits_for_limit || samples_only),
            stamp: self.rounds.order.stamp,
            epoch: evictors.epoch,
        };
        Ok(())
    }

    /// Whether a job's search for victims may go past a sample of the nodes. For a fair share, the
    /// searches of all queues that fail must be paid for by changes, unless all is quiet.
    fn may_search_all(&self, job: u32) -> Result<bool> {
        let (state, evictors, row) =
            (&*self.state, &self.rounds.evictors, self.state.jobs.rows.at(job)?);
        Ok(state.nodes.block_count() <= SAMPLE_BLOCKS
            || !self.placer.rules.retry
            || state.jobs.yielding.any_below(row.spec.priority)
            || state.queues.revision - evictors.last_in_vain
                >= u64::from(state.nodes.rows.len() / 8)
            || state.queues.revision - evictors.setbacks.at(row.queue())?.revision <= 1)
    }

    /// Counts on the room of those that are already exiting, so that nobody is evicted twice for it.
    fn plan_with_victims(&mut self, task: Task) -> Result<bool> {
        let mut trial = Trial::new(self.state, self.rows, false);
        let mut next = self.rounds.backlog.first_at(Place::EXITING);
        while let Some(job) = next {
            trial.lift_leaving(job)?;
            next = self.rounds.backlog.after(job);
        }
        let any_exiting = trial.lift_mark() > 0;
        let mut planner = Planner::new(trial.state, self.placer, trial.rows, self.options, task)?;
        Ok((any_exiting && planner.plan_in_free_room()?) || planner.plan_with_evictions()?.is_ok())
    }

    /// Tells the victims from a mark on to exit, and keeps their room for the job.
    fn claim(&mut self, job: u32, planned: Mark) -> Result<()> {
        self.state
            .check_room_for(self.rows.placements.since(planned.placements), &self.rows.grants)?;
        for index in planned.victims..self.rows.victims.len() {
            let victim = self.rows.victims.at_mut(index)?;
            victim.requeued = (!victim.shrinks.is_set()).into();
            let victim = *victim;
            self.tell_to_exit(&victim)?;
        }
        self.seat(job, planned, JobState::CLAIMING)?;
        self.rows.truncate(Mark { victims: self.rows.victims.len(), ..planned });
        // The victims' queues have fallen, so their jobs' turns may have got better.
        (self.rounds.order.is_stale, self.rounds.progress.claims_due) = (true, true);
        self.rounds.backlog.set_place(job, Place::CLAIMING)
    }

    fn tell_to_exit(&mut self, victim: &Victim) -> Result<()> {
        let (Self { rounds, state, .. }, job) = (self, victim.job.slot());
        rounds.progress.evictions += 1;
        rounds.backlog.set_place(job, Place::EXITING)?;
        if victim.shrinks.is_set() {
            return state.mark_leaving(state.member_of(victim)?);
        }
        rounds.backlog.renew_claim(job)?;
        rounds.unbook(state, job)?;
        let mut next = state.first_member(job)?;
        while let Some(member) = next {
            state.mark_leaving(member)?;
            next = state.jobs.of_job.after(member);
        }
        state.jobs.rows.at_mut(job)?.submitted = true.into();
        state.set_job_state(job, JobState::EXITING)?;
        rounds.book(state, job, state.now + 1)
    }

    pub(super) fn start_claiming_jobs(&mut self) -> Result<()> {
        let mut next = self.rounds.backlog.first_at(Place::CLAIMING);
        while let Some(job) = next {
            next = self.rounds.backlog.after(job);
            if has_lost_room(self.state, job)?
                || !still_suits(self.state, &mut self.placer.unpacker, job)?
            {
                self.rounds.requeue(self.state, job)?;
            } else if overdrawn_node(self.state, job)?.is_none() && self.may_start() {
                let start = self.rows.mark();
                self.state
                    .write_placements(job, self.rows)
                    .inspect_err(|_| self.rows.truncate(start))?;
                self.rounds.unbook(self.state, job)?;
                self.state.set_job_state(job, JobState::RUNNING)?;
                self.state.jobs.rows.at_mut(job)?.started = self.state.now;
                self.rounds.book_start(self.state, job)?;
                self.rounds.backlog.set_place(job, Place::NOWHERE)?;
                self.note_start(job)?;
            }
        }
        self.rounds.progress.claims_due = false;
        Ok(())
    }
}

/// The node of one of a job's grants that is over-committed, and whether that grant is a pool.
fn overdrawn_node(state: &State<'_>, job: u32) -> Result<Option<(u32, bool)>> {
    for member in state.members(job)? {
        let member = state.jobs.members.at(member)?;
        let (mut held, mut grant) = (member.held(), Some(Grant::of(SLOT, 1)));
        while let Some(own) = grant {
            let is_gone = own.is_device() && own.slot == Grant::DEVICE_GONE;
            if is_gone
                || ((own.amount > 0 || own.memory > 0) && state.free_for(member.node, &own)? < 0)
            {
                return Ok(Some((
                    member.node,
                    state.resources.kind(own.resource).is_ok_and(|kind| kind.is_pool()),
                )));
            }
            grant = held.next(state)?;
        }
    }
    Ok(None)
}

/// Whether the host has since drained or shrunk a claimed node, so that no exit will make room.
fn has_lost_room(state: &State<'_>, job: u32) -> Result<bool> {
    for member in state.members(job)? {
        if state.nodes.is_drained(state.jobs.members.at(member)?.node)? {
            return Ok(true);
        }
    }
    let is_leaving = |member| state.jobs.members.at(member).is_ok_and(|member| member.leaving != 0);
    Ok(match overdrawn_node(state, job)? {
        Some((_, true)) => state.jobs.leaving == 0,
        Some((node, false)) => !state.members_on(node)?.any(is_leaving),
        None => false,
    })
}

/// Whether a claim's nodes still have the labels, taints and devices that they were chosen for.
fn still_suits(state: &State<'_>, unpacker: &mut Unpacker<'_>, job: u32) -> Result<bool> {
    let label = state.requests.rows.at(state.jobs.rows.at(job)?.request())?.identity.uniform_label;
    let mut first_value = None;
    for member in state.members(job)? {
        let member = state.jobs.members.at(member)?;
        let value =
            label.get().map_or(Ok(&1), |label| state.nodes.labels.at(label, member.node))?;
        let is_uniform = *value != 0 && *first_value.get_or_insert(value) == value;
        if !is_uniform || !serves(state, member, &unpacker.open(state, member.request)?)? {
            return Ok(false);
        }
    }
    Ok(true)
}
