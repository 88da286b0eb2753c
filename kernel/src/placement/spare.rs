//! Finishing a plan: sparing the victims that it can do without, and handing out what is left.

use bytemuck::{Pod, Zeroable};

use super::planner::{Planner, gang_len};
use super::score::Score;
use crate::matching::{Extent, Tightest, fit, for_each_grant_on, short_pools};
use crate::state::{Capacity, Grant, ResourceKind, Victim};
use crate::storage::{Column, Link, Stack, bit, sort_by, tables};
use crate::{Error, Result};

/// A placement that a victim's return would disturb, and the devices that it had.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Disturbed {
    index: u64,
    slots: u64,
}

tables! {
    /// The plan's placements by node, counted from its first.
    pub(crate) struct Seats<'a>(capacity: &Capacity) {
        /// All none between plans.
        first_on: Column<'a, Link> = capacity.nodes,
        next: Column<'a, Link> = gang_len(capacity),
        disturbed: Stack<'a, Disturbed> = gang_len(capacity),
    }
}

impl Planner<'_, '_, '_, '_> {
    /// A gang that one member shrank and a later one evicts is named once.
    pub(super) fn drop_needless_shrinks(&mut self) {
        let jobs = &self.trial.state.jobs.rows;
        let is_gone = |victim: &Victim| jobs.at(victim.job.slot()).is_ok_and(|job| job.size == 0);
        self.trial.rows.victims.retain_from(self.trial.start.victims, |victim| {
            !(victim.shrinks.is_set() && is_gone(victim))
        });
    }

    /// Spares victims from the last to the first. False if the plan could not be put together
    /// again, which takes several shared needs in each of several members on one node.
    pub(super) fn spare_victims(&mut self, score: Score) -> Result<bool> {
        let victims = self.trial.start.victims..self.trial.rows.victims.len();
        if victims.is_empty() {
            return Ok(true);
        }
        let (placements, seats) =
            (self.trial.rows.placements.since(self.trial.start.placements), &mut self.placer.seats);
        for (place, placement) in placements.iter().enumerate() {
            let first = seats.first_on.at_mut(placement.node.slot())?;
            *seats.next.at_mut(place as u32)? = core::mem::replace(first, Link::to(place as u32));
        }
        let mut whole = Ok(true);
        for index in victims.rev() {
            if whole == Ok(true) {
                whole = self.spare(index, score);
            }
        }
        for placement in self.trial.rows.placements.since(self.trial.start.placements) {
            *self.placer.seats.first_on.at_mut(placement.node.slot())? = Link::NONE;
        }
        self.trial
            .rows
            .victims
            .retain_from(self.trial.start.victims, |victim| *victim != Victim::default());
        whole
    }

    /// How many of the victims from `first` on could stay, with a request on a node.
    #[inline(never)]
    pub(super) fn count_needless(
        &mut self,
        (request, node): (u32, u32),
        first: usize,
    ) -> Result<usize> {
        let (trial, is_waiting) = (&mut self.trial, self.task.is_waiting);
        let request = &self.placer.unpacker.open(trial.state, request)?;
        let (victims, mut needless) = (first..trial.rows.victims.len(), 0);
        for index in victims.clone().rev() {
            let victim = *trial.rows.victims.at(index)?;
            trial.set_victim_lifted(&victim, false, is_waiting)?;
            let fits = short_pools(trial.state, request, ResourceKind::POOL)? == 0
                && fit(trial.state, node, request, (Extent::Minimum, u64::MAX), &Tightest)?
                    .is_some();
            trial.set_victim_lifted(&victim, !fits, is_waiting)?;
            needless += usize::from(fits);
        }
        for index in victims {
            let victim = *trial.rows.victims.at(index)?;
            trial.set_victim_lifted(&victim, true, is_waiting)?;
        }
        Ok(needless)
    }

    /// Blanks a victim's row if the members around it can be seated with it back in place.
    fn spare(&mut self, index: usize, score: Score) -> Result<bool> {
        let victim = *self.trial.rows.victims.at(index)?;
        self.unseat_around(&victim)?;
        self.trial.set_victim_lifted(&victim, false, self.task.is_waiting)?;
        if self.reseat(score, false)? && !self.overdraws_a_pool() {
            *self.trial.rows.victims.at_mut(index)? = Victim::default();
            return Ok(true);
        }
        for place in 0..self.placer.seats.disturbed.len() {
            self.trial.set_seated(self.placer.seats.disturbed.at(place)?.index as usize, false)?;
        }
        self.trial.set_victim_lifted(&victim, true, self.task.is_waiting)?;
        self.reseat(score, true)
    }

    fn unseat_around(&mut self, victim: &Victim) -> Result<()> {
        let (trial, seats) = (&mut self.trial, &mut self.placer.seats);
        seats.disturbed.clear();
        let shrinks = victim.shrinks.is_set();
        let mut members = if shrinks {
            Some(trial.state.member_of(victim)?)
        } else {
            trial.state.first_member(victim.job.slot())?
        };
        while let Some(member) = members {
            let mut next = *seats.first_on.at(trial.state.jobs.members.at(member)?.node)?;
            while let Some(place) = next.get() {
                let index = trial.start.placements + place as usize;
                let placement = trial.rows.placements.at(index)?;
                if placement.seated.is_set() {
                    let devices =
                        trial.rows.grants_of(placement)?.iter().filter(|grant| grant.is_device());
                    let slots = devices.fold(0, |slots, grant| slots | bit(grant.slot.into()));
                    seats
                        .disturbed
                        .push(Disturbed { index: index as u64, slots })
                        .ok_or(Error::Internal)?;
                    trial.set_seated(index, false)?;
                }
                next = *seats.next.at(place)?;
            }
            members = trial.state.jobs.of_job.after(member).filter(|_| !shrinks);
        }
        sort_by(&mut seats.disturbed, |a, b| a.index < b.index);
        Ok(())
    }

    /// Seats the disturbed members again at their minimums, on any devices or on those they had.
    fn reseat(&mut self, score: Score, as_before: bool) -> Result<bool> {
        for place in 0..self.placer.seats.disturbed.len() {
            let Disturbed { index, slots } = *self.placer.seats.disturbed.at(place)?;
            let (state, rows) = (&*self.trial.state, &mut *self.trial.rows);
            let placement = *rows.placements.at(index as usize)?;
            let (node, request) = (
                placement.node.slot(),
                self.placer.unpacker.open(state, placement.request.slot())?,
            );
            let terms = (Extent::Minimum, if as_before { slots } else { u64::MAX });
            let Some(found) =
                fit(state, node, &request, terms, &self.placer.search.scorer.device_choice(score))?
            else {
                return Ok(false);
            };
            let terms = (&found, Extent::Minimum);
            if found.zones == 0 {
                let mut own = rows.grants.iter_mut().skip(placement.first_grant as usize);
                let overwrite = |grant| own.next().map(|row| *row = grant).ok_or(Error::Internal);
                for_each_grant_on(state, node, &request, terms, overwrite)?;
            } else {
                // Other zones may take another number of grants.
                let first = rows.grants.len();
                for_each_grant_on(state, node, &request, terms, |grant| rows.push_grant(grant))?;
                self.write_once_for(placement.member)?;
                self.trial.rows.replace_grants(index as usize, first)?;
            }
            self.trial.set_seated(index as usize, true)?;
        }
        Ok(true)
    }

    fn overdraws_a_pool(&self) -> bool {
        let grants = self.trial.rows.grants.since(self.trial.start.grants);
        let is_drawn_on =
            |pool| grants.iter().any(|grant| grant.resource == pool && grant.amount > 0);
        (0..)
            .zip(self.trial.state.resources.rows.iter())
            .any(|(pool, row)| row.free < 0 && is_drawn_on(pool))
    }

    /// Gives each member in turn as much of its preferred amounts as is still free.
    pub(super) fn top_up(&mut self, score: Score) -> Result<()> {
        let (start, placements) = (self.trial.start.grants, self.trial.placements());
        let mut old_grants = self.trial.rows.grants.len() - start;
        for index in placements.clone() {
            self.trial.set_seated(index, false)?;
            let (state, rows) = (&*self.trial.state, &mut *self.trial.rows);
            let placement = *rows.placements.at(index)?;
            if placements.len() == 1 {
                old_grants = 0;
                rows.grants.truncate(start);
            }
            let (node, request) = (
                placement.node.slot(),
                self.placer.unpacker.open(state, placement.request.slot())?,
            );
            let choice = &self.placer.search.scorer.device_choice(score);
            let found = fit(state, node, &request, (Extent::Preferred, u64::MAX), choice)?
                .ok_or(Error::Internal)?;
            let first_grant = rows.grants.len();
            for_each_grant_on(
                state,
                node,
                &request,
                (&found, Extent::Preferred),
                |grant: Grant| rows.push_grant(grant),
            )?;
            self.write_once_for(placement.member)?;
            let rows = &mut *self.trial.rows;
            let grant_count = (rows.grants.len() - first_grant) as u32;
            let row = rows.placements.at_mut(index)?;
            (row.first_grant, row.grant_count) = (first_grant as u32, grant_count);
            self.trial.set_seated(index, true)?;
        }
        let (rows, mut seen) = (&mut *self.trial.rows, 0);
        rows.grants.retain_from(start, |_| {
            seen += 1;
            seen > old_grants
        });
        rows.placements
            .iter_mut()
            .skip(placements.start)
            .for_each(|row| row.first_grant -= old_grants as u32);
        Ok(())
    }
}
