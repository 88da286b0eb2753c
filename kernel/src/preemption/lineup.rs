//! Each node's possible victims, kept in the order that holds whoever asks: by priority, and then
//! as within a queue. A lineup is redone only when its node's jobs or the costs change.

use bytemuck::{Pod, Zeroable};

use super::ceiling::{Ceilings, Reckoning};
use super::eligibility::Appraiser;
use super::{Candidate, Eligibility, Reach};
use crate::state::{BLOCK, Capacity, MemberRow, SLOT, State, column};
use crate::storage::{Column, Grid, bit, sort_by, tables};
use crate::{Error, Result};

/// A run of entries.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Lineup {
    pub(super) start: u32,
    pub(super) len: u32,
    /// Its place among the [`Ceilings`].
    pub(super) place: u32,
}

/// What a search reads of every entry, apart from the rest so that it is dense.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Step {
    pub fall: i64,
    /// The cost of its queue's entries before it.
    pub cost_before: u64,
    pub queue: u32,
    pub priority: i32,
}

/// Each node keeps a lineup of each kind. One that depends on a judge, an offer or the size of a
/// malleable gang, is not kept.
#[derive(Clone, Copy)]
enum Kind {
    LoneJobs,
    WithGangs,
}

const KINDS: [Kind; 2] = [Kind::LoneJobs, Kind::WithGangs];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Kept {
    lineup: Lineup,
    /// The most entries that it can have without moving.
    room: u32,
    /// The node's roster and its lift stamp.
    stamp: [u64; 2],
    epoch: u64,
    /// When the first job that was too young comes of age.
    until: u64,
}

/// A block's nodes whose kept lineups of each kind are known to hold, and until when.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Current {
    nodes: [u64; KINDS.len()],
    until: u64,
}

impl Current {
    const NONE: Self = Self { nodes: [0; KINDS.len()], until: u64::MAX };
}

const fn node_count(capacity: &Capacity) -> usize {
    if capacity.victims > 0 { capacity.nodes } else { 0 }
}

tables! {
    pub(super) struct Lineups<'a>(capacity: &Capacity) {
        /// By kind and then by node, as are the ceilings. Their last place is for those not kept.
        kept: Column<'a, Kept> = node_count(capacity).saturating_mul(KINDS.len()),
        pub ceilings: Ceilings<'a> = (node_count(capacity).saturating_mul(KINDS.len()), capacity.resources),
        current: Column<'a, Current> = node_count(capacity).div_ceil(BLOCK as usize),
        /// A candidate's index is its member.
        pub candidates: Column<'a, Candidate> = capacity.victims,
        pub steps: Column<'a, Step> = capacity.victims,
        /// For each entry and [`column`], what it frees.
        pub frees: Grid<'a, i64> = (capacity.victims, capacity.resources.saturating_add(1)),
        appraiser: Appraiser<'a> = capacity,
        /// All zero between calls.
        so_far: Column<'a, u64> = capacity.queues.saturating_add(1),
        ;
        /// No entry from here on is in use.
        end: u32,
        /// Rises to forget every lineup.
        epoch: u64,
        /// The costs epoch and least run that the lineups were made with.
        made_with: [u64; 2],
        /// The latest time that any was made at.
        made_at: u64,
    }
}

/// A block's nodes that use each kind of lineup, and those whose lineups cannot be kept.
#[inline(always)]
fn kinds_in(state: &State<'_>, block: u32, rule: &Eligibility<'_, '_>) -> Result<([u64; 2], u64)> {
    let (sets, Reach { spare_members, lone_jobs, whole_gangs }) =
        (state.nodes.blocks.at(block)?, rule.reach);
    let malleable = if spare_members { sets.with_malleable } else { 0 };
    let gangs = if whole_gangs { sets.with_gangs & !malleable } else { 0 };
    let lone = if lone_jobs { !(gangs | malleable) } else { 0 };
    Ok(match (rule.offer, &rule.judge) {
        (Some(offer), _) => ([0, 0], (lone | gangs | malleable) & offer.hopeful().mask(block)),
        (None, Some(_)) => ([0, 0], lone | gangs | malleable),
        (None, None) => ([lone, gangs], malleable),
    })
}

impl Lineups<'_> {
    /// Call before a search.
    pub fn revalidate(&mut self, state: &State<'_>, rule: &Eligibility<'_, '_>) {
        let with = [state.resources.costs_epoch + 1, rule.run_min_ticks];
        if self.made_with != with || (rule.run_min_ticks > 0 && rule.now < self.made_at) {
            self.forget();
        }
        (self.made_with, self.made_at) = (with, rule.now);
    }

    fn forget(&mut self) {
        (self.epoch, self.end) = (self.epoch + 1, 0);
        self.current.fill(Current::NONE);
    }

    #[inline(always)]
    fn place(&self, kind: Kind, node: u32) -> u32 {
        (self.kept.len() / KINDS.len()) as u32 * kind as u32 + node
    }

    /// Those of `among` in a block that their ceilings do not rule out.
    #[inline(always)]
    pub fn screen(
        &mut self,
        state: &mut State<'_>,
        (block, among): (u32, u64),
        rule: &Eligibility<'_, '_>,
        reckoning: &Reckoning<'_>,
    ) -> Result<u64> {
        let current = self.current.get_mut(block as usize).ok_or(Error::VictimsFull)?;
        let reshuffled = core::mem::take(&mut state.nodes.blocks.at_mut(block)?.reshuffled);
        if rule.now >= current.until {
            *current = Current::NONE;
        }
        current.nodes = current.nodes.map(|nodes| nodes & !reshuffled);
        let (current, (users, mut hopeful)) = (current.nodes, kinds_in(state, block, rule)?);
        for ((kind, users), current) in KINDS.into_iter().zip(users).zip(current) {
            hopeful |= users & !current;
            if users & current & among != 0 {
                let place = self.place(kind, block * BLOCK);
                hopeful |= users & self.ceilings.passing(state, block, place, reckoning)?;
            }
        }
        Ok(hopeful & among)
    }

    /// A node's lineup, which lasts until the next one is asked for.
    #[inline(always)]
    pub fn of_node(
        &mut self,
        state: &State<'_>,
        node: u32,
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Lineup> {
        let kind = match kinds_in(state, node / BLOCK, rule)? {
            ([lone, _], _) if lone & bit(node) != 0 => Kind::LoneJobs,
            ([_, gangs], _) if gangs & bit(node) != 0 => Kind::WithGangs,
            _ if let Some(offer) = rule.offer => {
                return self.make_unkept(state, rule, || offer.members_on(node));
            }
            _ => return self.make_unkept(state, rule, || state.members_on(node)),
        };
        let (place, block) = (self.place(kind, node), node / BLOCK);
        let is_current = self.current.at(block)?.nodes[kind as usize]
            & !state.nodes.blocks.at(block)?.reshuffled
            & bit(node);
        if is_current == 0 {
            self.catch_up(state, (kind, node), rule)?;
        }
        Ok(self.kept.at(place)?.lineup)
    }

    /// Redoes a kept lineup, unless what changed on its node has changed back.
    #[inline(never)]
    fn catch_up(
        &mut self,
        state: &State<'_>,
        (kind, node): (Kind, u32),
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<()> {
        let (place, row) = (self.place(kind, node), state.nodes.rows.at(node)?);
        let stamp = [row.roster, if row.lifted == 0 { 0 } else { row.lift_stamp }];
        let mut kept = *self.kept.at(place)?;
        if (kept.stamp, kept.epoch) != (stamp, self.epoch) || rule.now >= kept.until {
            let members = || state.members_on(node);
            let (len, until) = self.list(state, rule, members()?, members()?.count())?;
            if kept.epoch != self.epoch || len > kept.room {
                (kept.lineup.start, kept.room) = (self.end, len);
            }
            let lineup = Lineup { start: kept.lineup.start, len, place };
            self.fill(state, lineup, members)?;
            self.end = self.end.max(lineup.start + len);
            kept = Kept { lineup, stamp, epoch: self.epoch, until, ..kept };
            *self.kept.at_mut(place)? = kept;
        }
        let current = self.current.at_mut(node / BLOCK)?;
        current.nodes[kind as usize] |= bit(node);
        current.until = current.until.min(kept.until);
        Ok(())
    }

    /// The lineup of a pool's holders on some nodes, which lasts until the next one is asked for.
    pub fn of_holders(
        &mut self,
        state: &State<'_>,
        pool: u32,
        nodes: core::ops::Range<u32>,
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Lineup> {
        let holds = |&member: &u32| {
            let mut held = state.jobs.members.at(member).map(MemberRow::held);
            core::iter::from_fn(|| held.as_mut().ok()?.next(state).ok()?)
                .any(|grant| grant.resource == pool && grant.amount > 0)
        };
        let holding =
            nodes.filter(|&node| state.nodes.free(pool, node).is_ok_and(|taken| taken > 0));
        let members = || {
            Ok(holding
                .clone()
                .filter_map(|node| state.members_on(node).ok())
                .flatten()
                .filter(&holds))
        };
        self.make_unkept(state, rule, members)
    }

    #[inline(never)]
    fn make_unkept<I: Iterator<Item = u32>>(
        &mut self,
        state: &State<'_>,
        rule: &mut Eligibility<'_, '_>,
        members: impl Fn() -> Result<I>,
    ) -> Result<Lineup> {
        if self.kept.is_empty() {
            return Err(Error::VictimsFull);
        }
        let (len, _) = self.list(state, rule, members()?, members()?.count())?;
        let lineup = Lineup { start: self.end, len, place: self.kept.len() as u32 };
        self.fill(state, lineup, members).map(|()| lineup)
    }

    /// Writes the candidates among `count` members, in order, after the entries in use. Returns
    /// their number, and until when that holds.
    fn list(
        &mut self,
        state: &State<'_>,
        rule: &mut Eligibility<'_, '_>,
        members: impl Iterator<Item = u32>,
        count: usize,
    ) -> Result<(u32, u64)> {
        if count > self.candidates.len() - self.end as usize {
            self.forget();
        }
        let (start, mut len, mut until) = (self.end as usize, 0, u64::MAX);
        for member in members {
            let job = state.jobs.rows.at(state.jobs.members.at(member)?.job)?;
            let (of_age, listed) =
                (job.started.saturating_add(rule.run_min_ticks), self.candidates.span(start, len)?);
            if !job.is_ripe(rule.now, rule.run_min_ticks) {
                until = until.min(of_age);
            } else if let Some(candidate) = self.appraiser.candidate(state, member, listed, rule)? {
                *self.candidates.get_mut(start + len).ok_or(Error::VictimsFull)? = candidate;
                len += 1;
            }
        }
        sort_by(self.candidates.span_mut(start, len)?, |a, b| a.goes_before(b, state));
        Ok((len as u32, until))
    }

    /// Makes a lineup's entries of the candidates just listed.
    fn fill<I: Iterator<Item = u32>>(
        &mut self,
        state: &State<'_>,
        lineup: Lineup,
        members: impl Fn() -> Result<I>,
    ) -> Result<()> {
        for (entry, listed) in (lineup.start..).zip(self.end..self.end + lineup.len) {
            let mut candidate = *self.candidates.at(listed)?;
            let Candidate { queue, priority, index, cost, .. } = candidate;
            let so_far = self.so_far.at_mut(queue)?;
            *so_far = candidate.follow(*so_far);
            let fall = candidate.fall(state.queues.rows.at(queue)?.weight);
            *self.steps.at_mut(entry)? =
                Step { fall, cost_before: *so_far - cost, queue, priority };
            *self.candidates.at_mut(entry)? = candidate;

            let (frees, own) = (self.frees.line_mut(entry)?, state.jobs.members.at(index)?);
            frees.fill(0);
            if own.in_yielding_gang == 0 || candidate.shrinks() {
                add_frees(state, own, frees)?;
            } else {
                for member in members()? {
                    let other = state.jobs.members.at(member)?;
                    if other.job == own.job && other.lifted == 0 {
                        add_frees(state, other, frees)?;
                    }
                }
            }
        }
        let steps = self.steps.span(lineup.start as usize, lineup.len as usize)?;
        steps.iter().try_for_each(|step| self.so_far.at_mut(step.queue).map(|sum| *sum = 0))?;
        self.ceilings.set(lineup, steps, &self.frees)
    }
}

pub(super) fn add_frees(state: &State<'_>, member: &MemberRow, frees: &mut [i64]) -> Result<()> {
    let mut add = |resource, amount| {
        frees.get_mut(column(resource) as usize).map(|sum| *sum += amount).ok_or(Error::Internal)
    };
    let mut held = member.held();
    while let Some(grant) = held.next(state)? {
        // This must not be too little, and the device's memory may have changed since the grant.
        let amount = match grant.memory {
            0 => grant.amount,
            memory => {
                1 + u64::from(state.devices.share_of_memory(member.node, grant.slot.into(), memory))
            }
        };
        add(grant.resource, amount as i64)?;
    }
    add(SLOT, 1)
}
