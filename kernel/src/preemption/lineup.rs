//! Each node's possible victims, kept in the order that holds whoever asks: by priority, and then
//! as within a queue. When a node's jobs change, only the entries of those jobs are made again.

use bytemuck::{Pod, Zeroable};

use super::ceiling::{Ceilings, Reckoning};
use super::eligibility::Appraiser;
use super::entry::{Rough, add_frees};
use super::shelf::{Run, Shelf, node_count};
use super::{Eligibility, Reach};
use crate::state::{BLOCK, Capacity, MemberRow, State};
use crate::storage::{Column, Link, bit, ones, sort_by, tables};
use crate::{Error, Result};

/// Entries in order, with those of each queue linked.
#[derive(Clone, Copy, Default)]
pub(super) struct Lineup {
    pub run: Run,
    pub leaders: Leaders,
    /// Its place among the [`Ceilings`].
    pub place: u32,
    /// Whether it may have whole gangs that are out of the search's reach.
    pub skips_gangs: bool,
}

/// Where a lineup's queues start. [`Entry::leader`](super::entry::Entry::leader) lists those that
/// could have a rung by their slots, and then the others.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Leaders {
    /// Those that could have a rung.
    pub queues: u64,
    pub count: u32,
    /// No queue starts from this place on.
    pub end: u32,
}

/// A block's nodes that are worth a closer look.
#[derive(Clone, Copy)]
pub(crate) struct Screened {
    pub hopeful: u64,
    /// Those of them whose lineups are up to date, and all within reach.
    pub(super) plain: u64,
    /// Those whose lineups are kept.
    kept: u64,
    /// Those on which gangs are out of reach.
    skipping: u64,
}

/// A block's nodes whose kept lineups are known to hold, and until when.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Current {
    nodes: u64,
    until: u64,
}

impl Current {
    const NONE: Self = Self { nodes: 0, until: u64::MAX };
}

tables! {
    pub(super) struct Lineups<'a>(capacity: &Capacity) {
        pub shelf: Shelf<'a> = capacity,
        /// By node, with one more place for a lineup that is not kept.
        pub ceilings: Ceilings<'a> = (node_count(capacity), capacity.resources),
        leaders: Column<'a, Leaders> = node_count(capacity),
        /// For each node, when the first job that was too young comes of age.
        untils: Column<'a, u64> = node_count(capacity),
        current: Column<'a, Current> = node_count(capacity).div_ceil(BLOCK as usize),
        pub appraiser: Appraiser<'a> = capacity,
        /// For each queue, its latest entry so far. All none between calls.
        latest: Column<'a, Link> = capacity.queues.saturating_add(1),
        sums: Column<'a, i64> = capacity.resources,
        ;
        /// The costs epoch and least run that the lineups were made with.
        made_with: [u64; 2],
        /// The latest time that any was made at.
        made_at: u64,
        /// A gang's cost is slow to find, so gangs are left out until a search reaches for them.
        has_gangs: bool,
    }
}

/// A block's nodes that use their kept lineups, and those whose lineups cannot be kept: they depend
/// on a judge, an offer or the size of a malleable gang.
#[inline(always)]
fn users_in(state: &State<'_>, block: u32, rule: &Eligibility<'_, '_>) -> Result<(u64, u64)> {
    let (sets, Reach { spare_members, lone_jobs, .. }) =
        (state.nodes.blocks.at(block)?, rule.reach);
    let malleable = if spare_members { sets.with_malleable } else { 0 };
    let all = if lone_jobs { u64::MAX } else { malleable };
    Ok(match (rule.offer, &rule.judge) {
        (Some(offer), _) => (0, all & offer.hopeful().mask(block)),
        (None, Some(_)) => (0, all),
        (None, None) => (all & !malleable, malleable),
    })
}

impl Lineups<'_> {
    /// Call before a search.
    pub fn revalidate(&mut self, state: &State<'_>, rule: &Eligibility<'_, '_>) -> Result<()> {
        let with = [state.resources.costs_epoch + 1, rule.run_min_ticks];
        if self.made_with != with || (rule.run_min_ticks > 0 && rule.now < self.made_at) {
            self.has_gangs = false;
            self.forget()?;
        }
        (self.made_with, self.made_at) = (with, rule.now);
        if rule.reach.whole_gangs && !core::mem::replace(&mut self.has_gangs, true) {
            let blocks = self.current.iter_mut().zip(state.nodes.blocks.iter());
            blocks.for_each(|(current, sets)| current.nodes &= !sets.with_gangs);
        }
        Ok(())
    }

    fn forget(&mut self) -> Result<()> {
        self.current.fill(Current::NONE);
        self.shelf.tidy(|_| Ok(false))
    }

    /// Those of `among` in a block that their ceilings do not rule out.
    #[inline(always)]
    pub fn screen(
        &mut self,
        state: &mut State<'_>,
        (block, among): (u32, u64),
        rule: &Eligibility<'_, '_>,
        reckoning: &Reckoning<'_>,
    ) -> Result<Screened> {
        let current = self.current.get_mut(block as usize).ok_or(Error::VictimsFull)?;
        current.nodes &= !core::mem::take(&mut state.nodes.blocks.at_mut(block)?.reshuffled);
        if rule.now >= current.until {
            let nodes = core::mem::replace(current, Current::NONE).nodes;
            for lane in ones(nodes) {
                let until = *self.untils.at(block * BLOCK + lane)?;
                if rule.now < until {
                    (current.nodes, current.until) =
                        (current.nodes | bit(lane), current.until.min(until));
                }
            }
        }
        let (current, (kept, unkept)) = (current.nodes, users_in(state, block, rule)?);
        let skips = self.has_gangs && !rule.reach.whole_gangs;
        let skipping = if skips { state.nodes.blocks.at(block)?.with_gangs } else { 0 };
        let passing =
            self.ceilings.passing(state, (block, kept & current & among), skipping, reckoning)?;
        Ok(Screened {
            hopeful: passing | (unkept | (kept & !current)) & among,
            plain: passing & !skipping,
            kept,
            skipping,
        })
    }

    /// The lineup of a node whose block has been screened. It lasts until the next is asked for.
    #[inline(always)]
    pub fn of_node(
        &mut self,
        state: &mut State<'_>,
        (node, screened): (u32, &Screened),
        rule: &mut Eligibility<'_, '_>,
    ) -> Result<Lineup> {
        if screened.kept & bit(node) == 0 {
            return match rule.offer {
                Some(offer) => self.make_unkept(state, rule, || offer.members_on(node)),
                None => self.make_unkept(state, rule, || state.members_on(node)),
            };
        }
        if self.current.at(node / BLOCK)?.nodes & bit(node) == 0 {
            self.catch_up(state, node, rule)?;
        }
        Ok(Lineup {
            run: self.shelf.run(node)?,
            leaders: *self.leaders.at(node)?,
            place: node,
            skips_gangs: screened.skipping & bit(node) != 0,
        })
    }

    /// Brings a kept lineup up to date.
    #[inline(never)]
    fn catch_up(
        &mut self,
        state: &mut State<'_>,
        node: u32,
        rule: &Eligibility<'_, '_>,
    ) -> Result<()> {
        self.make_room(state, state.members_on(node)?.count())?;
        let starts_anew = self.shelf.run(node)?.len == 0;
        if starts_anew {
            state.forget_lineup(node)?;
        }
        let gone = self.shelf.retain(node, |entry| {
            let member = state.jobs.members.at_mut(entry.member)?;
            if member.node == node && member.lifted | member.leaving != 0 {
                member.set_lined_up(false);
            }
            Ok(member.node == node && member.is_lined_up())
        })?;

        let reach = Reach { spare_members: false, lone_jobs: true, whole_gangs: self.has_gangs };
        let rule = &mut Eligibility { reach, judge: None, ..*rule };
        let is_new = |&member: &u32| {
            state.jobs.members.at(member).is_ok_and(|it| it.yields() && !it.is_lined_up())
        };
        let (new, until) = self.list(state, rule, || Ok(state.members_on(node)?.filter(is_new)))?;
        // A gang's entry stands for members that come and go apart, so it is made anew each time.
        for entry in self.shelf.entries_of(new)? {
            state.jobs.members.at_mut(entry.member)?.set_lined_up(!entry.is_whole_gang());
        }
        let run = self.shelf.merge(node, new, |a, b| a.goes_before(b, state))?;
        *self.leaders.at_mut(node)? = self.link(run)?;
        if starts_anew || gone + new.len > 0 {
            self.ceilings.set(node, &self.shelf, run)?;
        }
        *self.untils.at_mut(node)? = until;
        let current = self.current.at_mut(node / BLOCK)?;
        (current.nodes, current.until) = (current.nodes | bit(node), current.until.min(until));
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
        if self.current.is_empty() {
            return Err(Error::VictimsFull);
        }
        self.make_room(state, members()?.count())?;
        let ((run, _), place) = (self.list(state, rule, members)?, self.untils.len() as u32);
        self.ceilings.set(place, &self.shelf, run)?;
        Ok(Lineup { run, leaders: self.link(run)?, place, skips_gangs: false })
    }

    /// Leaves spare room for the entries of so many members.
    #[inline]
    fn make_room(&mut self, state: &State<'_>, count: usize) -> Result<()> {
        if count > self.shelf.spare_room() {
            // Only lineups that are out of date can have more entries than there are members.
            let blocks = self.current.iter_mut().zip(state.nodes.blocks.iter());
            blocks.for_each(|(current, sets)| current.nodes &= !sets.reshuffled);
            self.shelf.tidy(|node| Ok(self.current.at(node / BLOCK)?.nodes & bit(node) != 0))?;
        }
        if count > self.shelf.spare_room() { self.forget() } else { Ok(()) }
    }

    /// Writes the entries of some members, in order, in the spare run. Returns that, and until when
    /// it holds.
    fn list<I: Iterator<Item = u32>>(
        &mut self,
        state: &State<'_>,
        rule: &mut Eligibility<'_, '_>,
        members: impl Fn() -> Result<I>,
    ) -> Result<(Run, u64)> {
        let (mut run, mut until) = (self.shelf.spare_run(), u64::MAX);
        for member in members()? {
            let job = state.jobs.rows.at(state.jobs.members.at(member)?.job)?;
            let listed = self.shelf.entries_of(run)?;
            if !job.is_ripe(rule.now, rule.run_min_ticks) {
                until = until.min(job.started.saturating_add(rule.run_min_ticks));
            } else if let Some(entry) = self.appraiser.entry(state, member, listed, rule)? {
                *self.shelf.entries.at_mut(run.start + run.len)? = entry;
                run.len += 1;
            }
        }
        // Of equal jobs the latest yields first, so this leaves them in order already.
        let entries = self.shelf.entries_of_mut(run)?;
        entries.reverse();
        sort_by(entries, |a, b| a.goes_before(b, state));

        for place in run.start..run.start + run.len {
            let entry = self.shelf.entries.at(place)?;
            let own = state.jobs.members.at(entry.member)?;
            if !entry.is_whole_gang() {
                add_frees(state, own, &mut self.sums)?;
            } else {
                for member in members()? {
                    let other = state.jobs.members.at(member)?;
                    if other.job == own.job && other.lifted == 0 {
                        add_frees(state, other, &mut self.sums)?;
                    }
                }
            }
            let frees = self.shelf.frees.line_mut(place)?.iter_mut().zip(self.sums.iter_mut());
            frees.for_each(|(frees, sum)| *frees = Rough::above(core::mem::take(sum)));
        }
        Ok((run, until))
    }

    /// Links the entries of each queue.
    fn link(&mut self, run: Run) -> Result<Leaders> {
        let (entries, mut leaders) = (self.shelf.entries_of_mut(run)?, Leaders::default());
        for (place, entry) in entries.iter_mut().enumerate().rev() {
            let later =
                core::mem::replace(self.latest.at_mut(entry.queue)?, Link::to(place as u32));
            entry.set_distance(later.get().map_or(0, |later| later as usize - place));
            leaders.queues |= 1u64.checked_shl(entry.queue).unwrap_or(0);
        }
        leaders.count = leaders.queues.count_ones();
        for place in 0..run.len {
            let entry = entries.get_mut(place as usize).ok_or(Error::Internal)?;
            if core::mem::take(self.latest.at_mut(entry.queue)?).get().is_some() {
                entry.set_leads();
                let index = match 1u64.checked_shl(entry.queue) {
                    Some(own) => (leaders.queues & (own - 1)).count_ones(),
                    None => {
                        leaders.count += 1;
                        leaders.count - 1
                    }
                };
                entries.get_mut(index as usize).ok_or(Error::Internal)?.leader = place;
                leaders.end = place + 1;
            }
        }
        Ok(leaders)
    }
}
