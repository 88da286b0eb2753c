//! Making a plan so, and ending jobs.

use super::{Cluster, Decision};
use crate::placement::PlanOptions;
use crate::round::Event;
use crate::state::{
    AMOUNT_MAX, DEVICES_MAX, Direction, GANG_MAX, Grant, Job, JobId, JobState, Placement, Plan,
    PlanBuffer, ResourceKind, SLOT, State, Trait, Trial, Victim, WHOLE,
};
use crate::storage::{bit, runs_by};
use crate::{Error, Result};

fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::StalePlan) }
}

impl Cluster<'_> {
    /// Evicts a plan's victims at once and starts its job, or fails with [`Error::StalePlan`] if it
    /// no longer fits or names something that has changed.
    pub fn commit(&mut self, plan: &Plan<'_>) -> Result<JobId> {
        let now = self.state.check_time(plan.now)?;
        if plan.resizes == JobId::default() {
            let (_, request) = self.state.check_job(&plan.job)?;
            require(plan.placements.len() == self.state.requests.rows.at(request)?.size as usize)?;
        } else {
            self.check_resize(plan)?;
        }
        check_members(&self.state, plan)?;
        self.check_fit(plan, true)?;
        if self.state.closeness(plan.job.request.slot())?.is_set() {
            self.check_domains(plan)?;
        }
        self.state.now = now;
        self.carry_out(plan, false)
    }

    /// [`Self::plan`] and [`Self::commit`] in one step.
    #[inline]
    pub fn place<'p>(
        &mut self,
        job: &Job,
        now: u64,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<(JobId, Plan<'p>)>> {
        self.place_with(job, now, &mut PlanOptions::default(), rows)
    }

    /// [`Self::place`], with options.
    pub fn place_with<'p>(
        &mut self,
        job: &Job,
        now: u64,
        options: &mut PlanOptions<'_>,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Decision<(JobId, Plan<'p>)>> {
        let task = self.task_for(job, now)?;
        if let Err(refusal) = self.decide(task, options, rows)? {
            return Ok(Err(refusal));
        }
        let plan = rows.as_plan(job, JobId::default(), task.now);
        self.check_fit(&plan, false)?;
        self.state.now = task.now;
        let id = self.carry_out(&plan, false)?;
        rows.placements.iter_mut().for_each(|placement| placement.job = id);
        Ok(Ok((id, rows.as_plan(job, JobId::default(), task.now))))
    }

    /// Ends a job, whatever its state: one that has finished, or that is cancelled.
    pub fn release(&mut self, id: JobId) -> Result<()> {
        let job = self.state.jobs.rows.find(id)?;
        self.rounds.note_release(&self.state, job)?;
        self.end(job)
    }

    #[inline]
    fn end(&mut self, job: u32) -> Result<()> {
        self.rounds.tell(&mut self.state, Event::Ending(job))?;
        self.state.unseat(job)?;
        self.state.remove_job(job)
    }

    /// Takes a job's room away. It waits again if it was submitted, and otherwise ends.
    pub(super) fn stop(&mut self, job: u32) -> Result<()> {
        match self.state.jobs.rows.at(job)?.is(Trait::Submitted) {
            true => self.rounds.tell(&mut self.state, Event::SentBack(job)),
            false => self.end(job),
        }
    }

    fn check_resize(&self, plan: &Plan<'_>) -> Result<()> {
        let job = self.state.jobs.rows.find(plan.resizes).or(Err(Error::StalePlan))?;
        let row = self.state.jobs.rows.at(job)?;
        self.state.like_members(row.request())?;
        require(row.state() == JobState::RUNNING && self.state.job(job)? == plan.job)?;
        require(
            !row.is(Trait::Suspended) && row.size as usize + plan.placements.len() <= GANG_MAX,
        )?;
        require(plan.placements.iter().all(|placement| placement.job_revision == row.revision))?;
        require(
            plan.victims.iter().all(|victim| victim.job != plan.resizes || victim.shrinks.is_set()),
        )
    }

    /// The levels may have changed since a plan was made, and so may the nodes that a gang has already.
    #[inline(never)]
    fn check_domains(&mut self, plan: &Plan<'_>) -> Result<()> {
        let (state, placer, request) = (&self.state, &mut self.placer, plan.job.request.slot());
        let new = || plan.placements.iter().map(|placement| placement.node.slot());
        require(placer.keeps_topology(state, request, core::iter::empty(), new())?)?;
        if plan.resizes == JobId::default() {
            return Ok(());
        }
        let staying = || {
            state
                .member_rows(plan.resizes.slot())
                .map(|it| it.filter(|it| it.leaving == 0).map(|it| it.node))
        };
        // A host that has broken the rules itself may still resize the gang.
        require(
            placer.keeps_topology(state, request, staying()?, new())?
                || !placer.keeps_topology(state, request, staying()?, core::iter::empty())?,
        )
    }

    /// Checks that the tables have room for a plan, and for one from the host that its rows are
    /// sound and fit.
    #[inline]
    pub(super) fn check_fit(&mut self, plan: &Plan<'_>, from_host: bool) -> Result<()> {
        let mut no_rows = PlanBuffer::new(&mut [], &mut [], &mut []);
        let mut trial = Trial::new(&mut self.state, &mut no_rows, false);
        let mut needs_a_row = plan.resizes == JobId::default();
        for victim in plan.victims {
            let submitted = check_victim(trial.state, victim)?;
            trial.lift_victim(victim)?;
            needs_a_row &= submitted || victim.shrinks.is_set();
        }
        trial.state.jobs.rows.check_room(needs_a_row.into())?;
        trial.state.check_room_for(plan.placements, plan.grants)?;
        if from_host { try_placements(trial.state, plan) } else { Ok(()) }
    }

    /// Applies a checked plan.
    #[inline]
    pub(super) fn carry_out(&mut self, plan: &Plan<'_>, is_adopted: bool) -> Result<JobId> {
        // A victim may be the request's last user.
        let request = plan.job.request.slot();
        self.state.hold_request(request)?;
        for victims in runs_by(plan.victims, |victim| victim.job) {
            let Victim { job, shrinks, .. } = victims.last().ok_or(Error::Internal)?;
            match shrinks.is_set() {
                true => self.resize(job.slot(), |state| {
                    victims.iter().try_for_each(|victim| state.detach(state.member_of(victim)?))
                })?,
                false => {
                    self.state.count_eviction(job.slot())?;
                    self.stop(job.slot())?;
                }
            }
        }
        let mut job = plan.resizes.slot();
        if plan.resizes == JobId::default() {
            job = self.state.add_job(&plan.job, JobState::RUNNING)?;
            let row = self.state.jobs.rows.at_mut(job)?;
            row.started = plan.now;
            row.set(Trait::Adopted, is_adopted);
            self.state.seat(job, plan.placements, plan.grants)?;
            self.rounds.tell(&mut self.state, Event::Placed(job))?;
            self.placer.note_job(&self.state, request)?;
        } else {
            self.resize(job, |state| state.seat(job, plan.placements, plan.grants))?;
        }
        self.state.unhold_request(request)?;
        self.state.jobs.rows.id(job)
    }

    pub(super) fn resize(
        &mut self,
        job: u32,
        change: impl FnOnce(&mut State<'_>) -> Result<()>,
    ) -> Result<()> {
        self.rounds.tell(&mut self.state, Event::Resizing(job))?;
        change(&mut self.state)?;
        // Its cost as a victim has changed everywhere. That of a malleable gang is never kept.
        if self.state.jobs.rows.at(job)?.spec.members_min == 0 {
            self.state.touch_rosters_of(job)?;
        }
        self.rounds.tell(&mut self.state, Event::Resized(job))
    }
}

/// Checks that the placements are the job's members in turn, each as one of its alternatives.
#[inline]
fn check_members(state: &State<'_>, plan: &Plan<'_>) -> Result<()> {
    let is_new = plan.resizes == JobId::default();
    let mut number = if is_new { 0 } else { state.next_member_number(plan.resizes.slot())? };
    let request = plan.job.request.slot();
    let (mut groups, mut placements) = (state.members_of(request)?, plan.placements.iter());
    while let Some(group) = groups.next(state)? {
        for placement in
            placements.by_ref().take(if is_new { group.count as usize } else { GANG_MAX })
        {
            let part =
                state.alternative(group.request, placement.alternative)?.ok_or(Error::StalePlan)?;
            let expected = (number, part.request, part.speed);
            require((placement.member, placement.request.slot(), placement.speed) == expected)?;
            if let Some(once) = state.once_of(request)? {
                let grants = placement.grants(plan.grants).ok_or(Error::StalePlan)?;
                let own = match is_new && number == 0 {
                    true => state.before_once(once, grants)?.ok_or(Error::StalePlan)?,
                    false => grants,
                };
                let is_own = |it: &Grant| state.amount_once(request, it.resource) == Ok(0);
                require(own.iter().all(is_own))?;
            }
            number = number.wrapping_add(1);
        }
    }
    Ok(())
}

/// Checks that a victim still runs as it did and is named once. Says whether it was submitted.
fn check_victim(state: &State<'_>, victim: &Victim) -> Result<bool> {
    let job = state.jobs.rows.at(state.jobs.rows.find(victim.job).or(Err(Error::StalePlan))?)?;
    require(job.state() == JobState::RUNNING && job.revision == victim.job_revision)?;
    if victim.shrinks.is_set() {
        state.nodes.rows.find(victim.node).or(Err(Error::StalePlan))?;
        let member = state.jobs.members.at(state.member_of(victim)?)?;
        require(job.size > 1 && member.lifted == 0 && !member.carries())?;
    }
    require(job.size > 0).map(|()| job.is(Trait::Submitted))
}

/// Checks that the placements fit together, and leaves the state as it was.
#[inline]
fn try_placements(state: &mut State<'_>, plan: &Plan<'_>) -> Result<()> {
    let grants_of = |placement: &Placement| placement.grants(plan.grants).unwrap_or_default();
    // The grants of one member draw on different things, so they can be tested one by one.
    let fits = |state: &State<'_>, placement: &Placement| {
        let node = placement.node.slot();
        for grant in grants_of(placement)
            .iter()
            .filter(|it| it.amount > 0 || it.is_device() || it.is_of_zone())
        {
            require(state.size_of(node, grant)? <= state.free_for(node, grant)?)?;
        }
        require(state.slots_of(placement)? <= state.nodes.free(SLOT, node)?)
    };
    for placement in plan.placements {
        check_placement(state, placement, plan.grants)?;
    }
    if let [only] = plan.placements {
        return fits(state, only);
    }
    let mut applied = 0;
    let outcome = plan.placements.iter().try_for_each(|placement| {
        fits(state, placement)?;
        applied += 1;
        state.apply_all(placement, grants_of(placement), Direction::Take)
    });
    for placement in plan.placements.iter().take(applied) {
        state.apply_all(placement, grants_of(placement), Direction::Give)?;
    }
    outcome
}

/// The rows are the host's to change, so nothing in them is trusted.
#[inline]
fn check_placement(state: &State<'_>, placement: &Placement, grants: &[Grant]) -> Result<()> {
    let node = state.nodes.rows.find(placement.node).or(Err(Error::StalePlan))?;

    require(
        state.nodes.rows.at(node)?.revision == placement.node_revision
            && !state.nodes.is_drained(node)?,
    )?;

    let (grants, mut slots) = (placement.grants(grants).ok_or(Error::StalePlan)?, 0);
    for (position, grant) in grants.iter().enumerate() {
        let resource = state.resources.find(grant.resource).or(Err(Error::StalePlan))?;
        let kind = resource.spec.kind;
        require(grant.is_device() == (kind == ResourceKind::DEVICE) && resource.named.is_set())?;
        if grant.is_device() {
            let slot = bit(grant.slot.into());
            require(
                usize::from(grant.slot) < DEVICES_MAX
                    && state.devices.of_type.at(grant.resource, node)? & slot & !slots != 0,
            )?;
            check_device(state, node, grant)?;
            slots |= slot;
        } else if grant.is_of_zone() {
            let is_same = |it: &Grant| {
                (it.slot, it.position, it.key) == (grant.slot, grant.position, grant.key)
                    && it.is_of_zone()
                    && (it.has_cores() || it.resource == grant.resource)
            };
            let is_core = grant.resource == state.describe_core(node).resource;
            require(state.zones.check_grant(grant).is_ok() && (is_core || !grant.has_cores()))?;
            require(!grants.iter().take(position).any(is_same))?;
        } else {
            let most = if kind == ResourceKind::MACHINE_POOL { 1 } else { AMOUNT_MAX };
            require(grant.amount <= most && *grant == Grant::of(grant.resource, grant.amount))?;
            require(grants.iter().take(position).all(|other| other.resource != grant.resource))?;
        }
    }
    Ok(())
}

/// Checks that a grant names the device in its slot, and takes a part that the device can give.
#[inline]
fn check_device(state: &State<'_>, node: u32, grant: &Grant) -> Result<()> {
    let (devices, slot) = (&state.devices, grant.slot.into());
    let row = devices.rows.at(node, slot)?;
    require((row.key, row.tags, row.position()) == (grant.key, grant.tags, grant.position.into()))?;
    let is_shareable = devices.sets.at(node)?.shareable & bit(slot) != 0;
    require(match grant.memory {
        0 if is_shareable => (1..=WHOLE.into()).contains(&grant.amount),
        0 => grant.amount == WHOLE.into(),
        memory => {
            is_shareable
                && memory <= devices.memory(node, slot)
                && grant.amount == devices.share_of_memory(node, slot, memory).into()
        }
    })
}
