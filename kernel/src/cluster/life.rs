//! What a host does to a job between its submission and its end. None of it costs the job its age.

use super::{Cluster, Decision};
use crate::placement::Refusal;
use crate::state::{Job, JobId, JobState, ResourceKind, TIME_MAX, Trait};
use crate::{Error, Result};

impl Cluster<'_> {
    /// Holds a job, or lets it go again. No round starts a held job, and it has no booking and is
    /// not its queue's demand. A job that runs goes on, and is held once it waits again.
    pub fn set_held(&mut self, id: JobId, held: bool) -> Result<()> {
        let job = self.state.jobs.rows.find(id)?;
        self.check_rounds()?;
        self.rounds.set_held(&mut self.state, job, held)
    }

    /// Holds a job until a time, apart from any hold by [`Self::set_held`].
    pub fn set_begin(&mut self, id: JobId, begin: u64) -> Result<()> {
        let job = self.find_job_for(id, begin)?;
        self.rounds.set_begin(&mut self.state, job, begin)
    }

    /// Says when a job was first submitted, as after a restart. It gets the age and the place that
    /// it would have had. The clock does not move.
    pub fn set_submitted(&mut self, id: JobId, submitted: u64) -> Result<()> {
        let job = self.find_job_for(id, submitted)?;
        self.rounds.set_submitted(&mut self.state, job, submitted)
    }

    fn find_job_for(&self, id: JobId, time: u64) -> Result<u32> {
        let job = self.state.jobs.rows.find(id)?;
        if time > TIME_MAX { Err(Error::BadTime) } else { self.check_rounds().map(|()| job) }
    }

    /// Replaces a job's description, whether it waits or runs. Its key and request must stay the
    /// same. It keeps its booking unless it gets a longer time limit or another access.
    pub fn update_job(&mut self, id: JobId, job: &Job) -> Result<()> {
        let index = self.state.jobs.rows.find(id)?;
        let (queue, request) = self.state.check_job(job)?;
        let old = self.state.jobs.rows.at(index)?.spec;
        if (job.key, request) != (old.key, old.request) {
            return Err(Error::FixedField);
        } else if queue != old.queue {
            self.state.check_demand(queue, request)?;
        }
        self.rounds.update_job(&mut self.state, index, job)
    }

    /// [`Self::update_job`], for only the priority and the rank.
    pub fn reorder(&mut self, id: JobId, priority: i32, rank: i32) -> Result<()> {
        let job = self.state.job(self.state.jobs.rows.find(id)?)?;
        self.update_job(id, &Job { priority, rank, ..job })
    }

    /// Suspends a running job. It gives back the resources in `freed`, such as its cores, and keeps
    /// the rest. Its time limit stops running. A node that it has to itself stays so, and a gang keeps
    /// what it takes once.
    pub fn suspend(&mut self, id: JobId, freed: &[u32], now: u64) -> Result<()> {
        let (job, now) = (self.find_started(id, false)?, self.state.check_time(now)?);
        for &resource in freed {
            if self.state.resources.find_kind(resource)? == ResourceKind::DEVICE {
                return Err(Error::WrongKind);
            }
        }
        self.check_rounds()?;
        self.state.check_room_to_suspend(job)?;
        self.state.now = now;
        self.rounds.set_suspended(&mut self.state, job, Some(freed))
    }

    /// Gives a suspended job back what it freed, or refuses if that is taken. With `force` it is
    /// never refused, and its nodes may be left over-committed.
    pub fn resume(&mut self, id: JobId, force: bool, now: u64) -> Result<Decision<()>> {
        let (job, now) = (self.find_started(id, true)?, self.state.check_time(now)?);
        if !force && !self.state.could_resume(job)? {
            return Ok(Err(Refusal::default()));
        }
        self.state.now = now;
        self.rounds.set_suspended(&mut self.state, job, None).map(Ok)
    }

    fn find_started(&self, id: JobId, is_suspended: bool) -> Result<u32> {
        let job = self.find_job(id, JobState::RUNNING)?;
        let is_so = self.state.jobs.rows.at(job)?.is(Trait::Suspended) == is_suspended;
        if is_so { Ok(job) } else { Err(Error::WrongState) }
    }

    /// Frees the room of the member with a number, and leaves the rest of its gang as it is. For a
    /// member that was told to exit, this confirms that it has.
    pub fn release_member(&mut self, id: JobId, member: u32) -> Result<()> {
        let job = self.state.jobs.rows.find(id)?;
        let row = self.state.jobs.rows.at(job)?;
        if !matches!(row.state(), JobState::RUNNING | JobState::EXITING) {
            return Err(Error::WrongState);
        }
        let own = self.state.member_rows(job)?.find(|own| own.number == member);
        if own.ok_or(Error::NoSuchMember)?.leaving == 0 && row.size == 1 {
            Err(Error::LastMember)
        } else if self.state.members(job)?.nth(1).is_none() {
            self.stop(job)
        } else {
            self.resize(job, |state| state.detach_where(job, |own| own.number == member))
        }
    }
}
