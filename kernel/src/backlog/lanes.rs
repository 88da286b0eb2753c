//! The waiting jobs by where they could run. A *class* is a set of nodes, and a *lane* has one
//! queue's jobs of one class and group of limits. Only a lane's *front*, its first job without a
//! booking, may book.

use bytemuck::{Pod, Zeroable};

use super::Precedence;
use super::lines::{LINE_KINDS, line_count};
use crate::Result;
use crate::calendar::Claim;
use crate::state::{Capacity, Flag, Spec, least};
use crate::storage::{Column, Directory, Forest, Link, List, Lists, SlotSet, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Class {
    /// Its lanes that have a front, by that job's claim.
    pub(super) fronts: Link,
    /// Scratch space for a caller that goes through the classes.
    pub note: u32,
    pub step: u64,
}

/// The cap or limit that last held a lane up. A new job makes the lane forget it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bar {
    /// None of the lane's jobs counts for less in it.
    pub least: u64,
    /// Its place among their bounds.
    pub place: Link,
    /// Whether no job has left since `least` was worked out.
    pub is_tight: Flag,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Lane {
    /// Its lines of each kind, by their first jobs.
    pub(super) lines: [Link; LINE_KINDS],
    pub(super) booked: List,
    pub front: Link,
    pub queue: u32,
    pub class: u32,
    limits: Link,
    /// That of its front.
    pub claim: Claim,
    /// The first job of each kind of line, and the precedence that its ticket has.
    pub(super) firsts: [Link; LINE_KINDS],
    pub(super) precedences: [Precedence; LINE_KINDS],
    /// Under the multifactor order, what is taken off the standings of the tickets in each kind of line.
    pub(super) points: [u64; LINE_KINDS],
    /// Scratch space, as a class's.
    pub step: u64,
    pub bar: Bar,
}

impl Lane {
    /// Its first job without a booking, and that job's precedence.
    #[inline(always)]
    pub fn first_waiting(&self) -> Option<(Precedence, u32)> {
        let first = |kind: usize| {
            Some((self.precedences[kind].less(self.points[kind]), self.firsts[kind].get()?))
        };
        match (first(0), first(1)) {
            (Some(a), Some(b)) => Some(a.min(b)),
            (a, b) => a.or(b),
        }
    }
}

pub(super) const fn lane_count(capacity: &Capacity) -> usize {
    least(
        capacity.jobs,
        capacity
            .requests
            .saturating_mul(capacity.queues)
            .saturating_mul(capacity.limits.saturating_add(1)),
    )
}

tables! {
    pub(crate) struct Lanes<'a>(capacity: &Capacity) {
        pub classes: Directory<'a, Class> = least(capacity.jobs, capacity.requests),
        pub rows: Directory<'a, Lane> = lane_count(capacity),
        pub(super) by_claim: Forest<'a> = lane_count(capacity),
        pub(super) lines: Forest<'a> = line_count(capacity),
        of_queue: Lists<'a> = lane_count(capacity),
        queues: Column<'a, List> = capacity.queues,
        of_group: Lists<'a> = if capacity.limits > 0 { lane_count(capacity) } else { 0 },
        groups: Column<'a, List> = capacity.limits,
        /// The queues in which a front has changed, or a job has come that might be guaranteed.
        pub moved: SlotSet<'a> = capacity.queues,
    }
}

impl Lanes<'_> {
    /// Adds a line or a booked job to a lane's users.
    #[inline(always)]
    pub(super) fn enter(
        &mut self,
        lane: u32,
        &Spec { queue, limits, .. }: &Spec,
        class: u32,
        points: [u64; LINE_KINDS],
    ) -> Result<()> {
        if self.rows.enter(lane)? {
            *self.rows.at_mut(lane)? = Lane { queue, class, limits, points, ..Lane::zeroed() };
            limits
                .get()
                .map_or(Ok(()), |group| self.of_group.push(self.groups.at_mut(group)?, lane))?;
            self.of_queue.push(self.queues.at_mut(queue)?, lane)?;
            self.classes.enter(class)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn leave(&mut self, lane: u32) -> Result<()> {
        if self.rows.leave(lane)? {
            let Lane { queue, class, limits, .. } = *self.rows.at(lane)?;
            limits
                .get()
                .map_or(Ok(()), |group| self.of_group.remove(self.groups.at_mut(group)?, lane))?;
            self.of_queue.remove(self.queues.at_mut(queue)?, lane)?;
            self.classes.leave(class)?;
        }
        Ok(())
    }

    /// A class's lane whose front has the best claim, or the one after another.
    #[inline(always)]
    pub fn next_of(&self, class: u32, after: Option<u32>) -> Result<Option<u32>> {
        Ok(match after {
            Some(lane) => self.by_claim.after(lane),
            None => self.by_claim.first(self.classes.at(class)?.fronts),
        })
    }

    /// A lane's first line of one of the [`LINE_KINDS`], or the one after another.
    #[inline(always)]
    pub fn next_line(&self, (lane, kind): (u32, usize), after: Option<u32>) -> Result<Option<u32>> {
        Ok(match after {
            Some(line) => self.lines.after(line),
            None => self.lines.first(self.rows.at(lane)?.lines[kind % LINE_KINDS]),
        })
    }

    /// A queue's first lane, or the one after another.
    #[inline(always)]
    pub fn next_of_queue(&self, queue: u32, after: Option<u32>) -> Result<Option<u32>> {
        Ok(after.map_or(self.queues.at(queue)?.first.get(), |lane| self.of_queue.after(lane)))
    }

    /// The same for a group of limits.
    pub fn next_of_group(&self, group: u32, after: Option<u32>) -> Result<Option<u32>> {
        Ok(after.map_or(self.groups.at(group)?.first.get(), |lane| self.of_group.after(lane)))
    }
}
