//! Jobs in a snapshot, and then each node's members from the oldest on.

use super::Trait;
use crate::snapshot::{Decoder, Encoder, ensure};
use crate::state::{
    Direction, Form, GANG_MAX, Job, JobState, MemberRow, State, TIME_MAX, TOTAL_MAX,
};
use crate::storage::{Link, Table, sort_by};
use crate::{Error, Result};

/// In the order of their bits in a snapshot.
const TRAITS: [Trait; 7] = [
    Trait::Preemptible,
    Trait::Submitted,
    Trait::Adopted,
    Trait::Held,
    Trait::Deferred,
    Trait::Suspended,
    Trait::ClaimsAShare,
];

/// What jobs may hold of a resource in all. Nodes that shrank under them can take it past the total.
const HELD_MAX: i64 = (TOTAL_MAX + TOTAL_MAX / 2) as i64;

impl State<'_> {
    pub(in crate::state) fn save_jobs(&self, out: &mut Encoder<'_>) -> Result<()> {
        let rows = &self.jobs.rows;
        rows.save(out, rows.slots(), |out, job| {
            let row = rows.at(job)?;
            let traits = TRAITS.iter().rfold(0, |bits, &own| bits << 1 | u32::from(row.is(own)));
            let spec = &row.spec;
            out.put(spec.key).put(spec.request).put(spec.queue).put(spec.priority).put(spec.rank);
            out.put(spec.time_limit)
                .put(spec.time_limit_min)
                .put(spec.members_min)
                .put(spec.access);
            out.put(row.state).put(traits).put(row.started).put(row.evictions).put(row.revision);
            if !spec.limits.is_none() || spec.billing().is_some() {
                out.put(spec.limits.get()).put(spec.billing());
            }
            Ok(())
        })?;
        out.records(self.placed_members(), |out, member| {
            let member = self.jobs.members.at(member)?;
            out.put(member.node).put(member.job).put(member.leaving != 0).put(member.carries());
            self.save_member(out, member)
        })?;
        out.put(self.jobs.yielding.priority_min);
        Ok(())
    }

    pub(in crate::state) fn load_jobs(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        Table::load(self, |state| &mut state.jobs.rows, input, Self::load_job)?;
        input.records(|input| self.load_placed(input))?;
        for job in 0..self.jobs.rows.end() {
            if self.jobs.rows.is_live(job) {
                self.settle_members(job)?;
            }
        }
        self.jobs.yielding.priority_min = input.take()?;
        self.placed_members().try_for_each(|member| {
            let member = self.jobs.members.at(member)?;
            let job = self.jobs.rows.at(member.job)?;
            let could_yield = job.is_preemptible() || member.in_yielding_gang != 0;
            let is_covered = job.spec.priority >= self.jobs.yielding.priority_min;
            ensure(is_covered || !could_yield || member.leaving != 0)
        })
    }

    fn load_job(&mut self, input: &mut Decoder<'_>) -> Result<u32> {
        let job = &Job {
            key: input.take()?,
            request: self.requests.rows.id(input.take()?)?,
            queue: self.queues.id(input.take()?)?,
            priority: input.take()?,
            rank: input.take()?,
            time_limit: input.take()?,
            time_limit_min: input.take()?,
            members_min: input.take()?,
            access: input.take()?,
            ..Job::default()
        };
        let (state, traits) = (JobState(input.take()?), input.up_to((1u32 << TRAITS.len()) - 1)?);
        let past = (input.up_to(TIME_MAX)?, input.take()?, input.take()?);
        let limits = self.limits.id(input.take::<Option<u32>>()?.into())?;
        let job = &Job { limits, billing: input.take()?, ..*job };
        self.check_job(job)?;
        // A running job is nobody's demand, so its traits can be set freely.
        let index = self.add_job(job, JobState::RUNNING)?;
        let row = self.jobs.rows.at_mut(index)?;
        (0..).zip(TRAITS).for_each(|(place, own)| row.set(own, traits >> place & 1 != 0));
        (row.started, row.evictions, row.revision) = past;
        ensure(match state {
            JobState::WAITING | JobState::CLAIMING => {
                row.is(Trait::Submitted) && !row.is(Trait::Suspended)
            }
            JobState::RUNNING | JobState::EXITING => true,
            _ => false,
        })?;
        ensure(!row.is(Trait::Deferred) || (state == JobState::WAITING && !row.is(Trait::Held)))?;
        self.set_job_state(index, state).map(|()| index)
    }

    fn load_placed(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let (node, job, is_leaving) = (input.take()?, input.take()?, input.take()?);
        ensure(self.nodes.rows.is_live(node) && self.jobs.rows.is_live(job))?;
        let carries = input.take()?;
        let member = self.load_member(input, job, node)?.carrying(carries);
        self.check_totals_with(&member)?;
        let row = self.jobs.rows.at_mut(job)?;
        let in_gang = self.requests.rows.at(row.request())?.identity.form == Form::GANG;
        let member = self.jobs.members.insert(member.yielding(row.yields(), in_gang))?;
        let revision = row.revision;
        self.jobs.of_job.push_on_ring(&mut row.members, member)?;
        self.jobs.on_node.push(&mut self.nodes.rows.at_mut(node)?.members, member)?;
        self.apply_member(member, Direction::Take)?;
        self.account_member(member, Direction::Take)?;
        if is_leaving {
            self.mark_leaving(member)?;
        }
        self.jobs.rows.at_mut(job).map(|row| row.revision = revision)
    }

    /// Nothing else bounds what is held, since it need not fit.
    fn check_totals_with(&self, member: &MemberRow) -> Result<()> {
        let mut held = member.held();
        while let Some(grant) = held.next(self)? {
            let total = self.resources.rows.at(grant.resource)?.held;
            ensure(total <= HELD_MAX && self.free_for(member.node, &grant)? >= -HELD_MAX)?;
        }
        Ok(())
    }

    /// Puts a job's members in order, and checks that they suit its state.
    fn settle_members(&mut self, job: u32) -> Result<()> {
        let (row, count) = (*self.jobs.rows.at(job)?, self.members(job)?.count());
        ensure(match row.state() {
            JobState::WAITING => count == 0,
            JobState::CLAIMING => {
                count == row.size as usize && row.size == self.requests.rows.at(row.request())?.size
            }
            JobState::RUNNING => (1..=GANG_MAX).contains(&(row.size as usize)),
            _ => count > 0 && row.size == 0,
        })?;
        let has_carrier = count > 0 && self.once_of(row.request())?.is_some();
        ensure(
            self.member_rows(job)?.filter(|it| it.carries()).count() == usize::from(has_carrier),
        )?;
        if count > 1 { self.sort_members(job) } else { Ok(()) }
    }

    /// No trial is under way, so the stack of lifted members is free to sort in.
    fn sort_members(&mut self, job: u32) -> Result<()> {
        let Self { jobs, lifted, .. } = self;
        let ring = &mut jobs.rows.at_mut(job)?.members;
        let mut next = core::mem::replace(ring, Link::NONE).get();
        while let Some(member) = next {
            lifted.push(member).ok_or(Error::Internal)?;
            next = jobs.of_job.after(member);
        }
        let number = |member: &u32| jobs.members.at(*member).map(|row| row.number).ok();
        sort_by(lifted, |a, b| number(a) > number(b));
        let mut last = None;
        while let Some(member) = lifted.pop() {
            ensure(core::mem::replace(&mut last, number(&member)) < last)?;
            jobs.of_job.push_on_ring(ring, member)?;
        }
        Ok(())
    }
}
