//! Asking where a job would go. Nothing here changes a later answer.

use super::Cluster;
use crate::matching::{Causes, Extent, Tightest, fit, for_each_grant_on, serving};
use crate::placement::{DomainRoom, PlanOptions, Planner, Refusal, RefusalReason, Task};
use crate::state::{
    BLOCK, Form, GANG_MAX, Job, JobId, JobState, NodeId, Placement, Plan, PlanBuffer, Trait,
    Victim, VictimReason,
};
use crate::storage::bit;
use crate::{Error, Result};

/// A yes, or a no. Misuse is neither: it is an [`Error`] around this.
pub type Decision<T> = core::result::Result<T, Refusal>;

/// The numbers behind a refusal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Explanation {
    /// The refusal.
    pub refusal: Refusal,
    /// The job's number of members.
    pub members: u32,
    /// How many of them fit in free room before the one that `causes` is about.
    pub members_that_fit: u32,
    /// What keeps the job out of free room, or for "never" off the empty nodes.
    pub causes: Causes,
    /// What a gang's topology leaves room for, if that is too little.
    pub domain: Option<DomainRoom>,
}

impl Cluster<'_> {
    /// Finds the best place for a job, evicting if it must and may.
    #[inline]
    pub fn plan<'p>(
        &mut self,
        job: &Job,
        now: u64,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<Plan<'p>>> {
        self.plan_with(job, now, &mut PlanOptions::default(), rows)
    }

    /// [`Self::plan`], with options.
    #[inline]
    pub fn plan_with<'p>(
        &mut self,
        job: &Job,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<Plan<'p>>> {
        let task = self.task_for(job, now)?;
        Ok(self
            .decide(task, options, rows)?
            .map(|()| rows.as_plan(job, JobId::default(), task.now)))
    }

    #[inline]
    pub(super) fn task_for(&self, job: &Job, now: u64) -> Result<Task> {
        self.state.check_job(job)?;
        Ok(Task::new(job, self.state.check_time(now)?))
    }

    pub(super) fn decide(
        &mut self,
        task: Task,
        options: &mut PlanOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<Decision<()>> {
        rows.clear();
        Planner::new(&mut self.state, &mut self.placer, rows, options, task)?.plan()
    }

    /// Plans a lone job in the free room of one node.
    pub fn plan_on<'p>(
        &mut self,
        node: NodeId,
        job: &Job,
        now: u64,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<Plan<'p>>> {
        let now = self.task_for(job, now)?.now;
        let (state, unpacker) = (&self.state, &mut self.placer.unpacker);
        let node = state.nodes.rows.find(node)?;
        if state.requests.rows.at(job.request.slot())?.identity.form == Form::GANG {
            return Err(Error::NotLone);
        }
        rows.clear();
        let (mut parts, mut alternative) = (state.alternatives_of(job.request.slot())?, 0);
        let mut reason = RefusalReason::Never;
        while let Some(part) = parts.next(state)? {
            if rows.placements.first().is_none_or(|best| part.speed > best.speed) {
                let request = unpacker.open(state, part.request)?;
                let found = fit(state, node, &request, (Extent::Preferred, u64::MAX), &Tightest)?;
                if let Some(found) = &found
                    && !state.nodes.is_drained(node)?
                {
                    rows.clear();
                    for_each_grant_on(
                        state,
                        node,
                        &request,
                        (found, Extent::Preferred),
                        |grant| rows.push_grant(grant),
                    )?;
                    let placement = state.placement_on(node, part.request)?;
                    rows.push_placement(
                        Placement { job_key: job.key, speed: part.speed, alternative, ..placement },
                        0,
                    )?;
                } else if serving(state, &request, node / BLOCK, bit(node))? != 0 {
                    reason = RefusalReason::NotNow;
                }
            }
            alternative += 1;
        }
        Ok(match rows.placements.is_empty() {
            true => Err(Refusal { reason, members_placed: 0 }),
            false => Ok(rows.as_plan(job, JobId::default(), now)),
        })
    }

    /// Plans for a running gang of like members to have `size` of them. To grow, the plan has the
    /// new members' placements. To shrink, its victims are the gang's own newest members. A gang
    /// keeps the hard rules of its topology, and moves by whole segments.
    pub fn plan_resize<'p>(
        &mut self,
        id: JobId,
        size: u32,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<Plan<'p>>> {
        let (job, task) = self.task_for_resize(id, size, now)?;
        let row = *self.state.jobs.rows.at(job)?;
        let decision = if task.growth.is_some() {
            self.exclude_nodes_of(job, true)?;
            let decision = self.decide(task, options, rows);
            self.exclude_nodes_of(job, false)?;
            rows.placements
                .iter_mut()
                .for_each(|placement| (placement.job, placement.job_revision) = (id, row.revision));
            decision?
        } else {
            rows.clear();
            self.placer.for_each_leaver(&self.state, (job, size), |member| {
                let (reason, shrinks, requeued) = (VictimReason::RESIZE, true.into(), false.into());
                let victim = Victim { reason, shrinks, requeued, ..self.state.victim_for(member)? };
                rows.victims.push(victim).ok_or(Error::PlanFull)
            })?;
            Ok(())
        };
        Ok(decision.map(|()| rows.as_plan(&task.job, id, task.now)))
    }

    /// The gang's slot, and a task that has a growth if it is to grow.
    fn task_for_resize(&self, id: JobId, size: u32, now: u64) -> Result<(u32, Task)> {
        let job = self.state.jobs.rows.find(id)?;
        let row = self.state.jobs.rows.at(job)?;
        self.state.like_members(row.request())?;
        let task = Task::new(&self.state.job(job)?, self.state.check_time(now)?);
        let segment = self.state.closeness(row.request())?.segment_size.max(1);
        if row.state() != JobState::RUNNING || row.is(Trait::Suspended) {
            return Err(Error::WrongState);
        } else if size == 0 || size as usize > GANG_MAX {
            return Err(Error::BadSize);
        } else if !(size.is_multiple_of(segment) && row.size.min(size).is_multiple_of(segment)) {
            return Err(Error::PartOfSegment);
        }
        Ok((job, Task { growth: (size > row.size).then(|| (job, size - row.size)), ..task }))
    }

    /// Rules out the nodes of a gang that wants one member a node, or rules them back in.
    fn exclude_nodes_of(&mut self, job: u32, excluded: bool) -> Result<()> {
        let request = self.state.requests.rows.at(self.state.jobs.rows.at(job)?.request())?;
        let mut next =
            self.state.first_member(job)?.filter(|_| request.identity.one_per_node.is_set());
        while let Some(member) = next {
            self.state.set_excluded(self.state.jobs.members.at(member)?.node, excluded)?;
            next = self.state.jobs.of_job.after(member);
        }
        Ok(())
    }

    /// Why a job would be refused; `None` if it would not be. It looks at every node, and uses the
    /// rows as scratch space. [`Self::write_explanation`] puts it in words.
    pub fn explain(
        &mut self,
        job: &Job,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<Option<Explanation>> {
        let task = self.task_for(job, now)?;
        let members = self.state.requests.rows.at(job.request.slot())?.size;
        self.explain_task(task, members, options, rows)
    }

    /// [`Self::explain`] for [`Self::plan_resize`]. Its members are those to be added.
    pub fn explain_resize(
        &mut self,
        id: JobId,
        size: u32,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<Option<Explanation>> {
        let (job, task) = self.task_for_resize(id, size, now)?;
        let Some((_, members)) = task.growth else { return Ok(None) };
        self.exclude_nodes_of(job, true)?;
        let explanation = self.explain_task(task, members, options, rows);
        self.exclude_nodes_of(job, false)?;
        explanation
    }

    fn explain_task(
        &mut self,
        task: Task,
        members: u32,
        options: &mut PlanOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<Option<Explanation>> {
        rows.clear();
        let mut planner = Planner::new(&mut self.state, &mut self.placer, rows, options, task)?;
        let Err(refusal) = planner.plan()? else { return Ok(None) };
        let mut causes = Causes::default();
        let (members_that_fit, domain) = planner.explain(&mut causes, refusal.is_never())?;
        Ok(Some(Explanation { refusal, members, members_that_fit, causes, domain }))
    }
}
