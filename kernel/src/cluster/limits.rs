//! Limits, and the groups of them that jobs name.

use super::Cluster;
use crate::state::{Limit, LimitId, LimitUse};
use crate::{Error, Result};

/// A limit, and how much of it is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LimitStatus {
    /// What it is.
    pub spec: Limit,
    /// What the jobs that count in it hold, apart from members that were told to exit.
    pub used: u64,
}

impl Cluster<'_> {
    /// Adds a limit. Rounds keep to it; a job that the host places itself only counts in it.
    pub fn add_limit(&mut self, limit: &Limit) -> Result<LimitId> {
        let index = self.state.add_limit(limit)?;
        self.state.limits.rows.id(index)
    }

    /// Adds a group of up to [`LIMIT_GROUP_MAX`](crate::LIMIT_GROUP_MAX) limits, for jobs that count in
    /// them all. Make one group for all such jobs.
    pub fn add_limit_group(&mut self, limits: &[LimitUse]) -> Result<LimitId> {
        let index = self.state.limits.add_group(limits)?;
        self.state.limits.rows.id(index)
    }

    /// Changes the most that a limit allows. Jobs that run go on, even if they now pass it.
    pub fn set_limit_max(&mut self, id: LimitId, max: u64) -> Result<()> {
        let row = self.state.limits.rows.at_mut(self.state.limits.find(id)?)?;
        if core::mem::replace(&mut row.max, max) != max {
            self.rounds.note_reshaped();
        }
        Ok(())
    }

    /// Removes a limit or a group that no job or group names.
    pub fn remove_limit(&mut self, id: LimitId) -> Result<()> {
        self.state.limits.remove(id)
    }

    /// Every limit, by slot.
    pub fn limits(&self) -> impl Iterator<Item = LimitId> {
        self.state.limits.rows.ids().filter(|&id| self.state.limits.find(id).is_ok())
    }

    /// Every group of limits, by slot.
    pub fn limit_groups(&self) -> impl Iterator<Item = LimitId> {
        let limits = &self.state.limits;
        limits.rows.ids().filter(|&id| limits.find_group(id).is_ok() && limits.find(id).is_err())
    }

    /// One limit.
    pub fn limit(&self, id: LimitId) -> Result<LimitStatus> {
        let row = self.state.limits.rows.at(self.state.limits.find(id)?)?;
        Ok(LimitStatus { spec: row.spec(), used: row.used().min(u64::MAX.into()) as u64 })
    }

    /// The limits of a group. A limit is the group of itself alone.
    pub fn limit_group(&self, id: LimitId) -> Result<impl Iterator<Item = LimitUse>> {
        let limits = &self.state.limits;
        let group = Some(limits.find_group(id)?)
            .filter(|group| !group.is_none())
            .ok_or(Error::StaleLimit)?;
        Ok(limits.places(group).filter_map(|place| {
            Some(LimitUse {
                limit: limits.rows.id(place.limit).ok()?,
                is_exempt: place.is_exempt.is_set(),
            })
        }))
    }
}
