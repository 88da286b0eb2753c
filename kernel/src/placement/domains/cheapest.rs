//! The cheapest set of domains that holds a gang, exactly.
//!
//! A *list* has the least cost of holding each number of members, without the entries that a larger,
//! no dearer one covers. A domain's list is its children's, merged. Only a few lists are kept at a
//! time: the set is found by halving, as the best split of the members between two runs of domains.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::cost::{Cost, Scale};
use super::tally::Slots;
use crate::placement::planner::gang_len;
use crate::state::{Capacity, least};
use crate::storage::{Column, Stack, tables};
use crate::{Error, Result};

/// Within the one domain that holds a larger gang, only the numbers of domains count.
const EXACT_MEMBERS_MAX: u32 = 1024;
/// The most entries of a list. A longer one loses its smallest, which larger ones then stand for.
const LIST_MAX: usize = 2049;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    cost: Cost,
    members: u64,
}

const fn entry_count(capacity: &Capacity) -> usize {
    let lists = if capacity.levels > 0 { capacity.levels.saturating_add(3) } else { 0 };
    least(gang_len(capacity) + 1, LIST_MAX).saturating_mul(lists)
}

tables! {
    pub(super) struct Lists<'a>(capacity: &Capacity) {
        entries: Column<'a, Entry> = entry_count(capacity),
        /// The least cost of each number of members, during one merge.
        by_members: Column<'a, Cost> = gang_len(capacity) + least(capacity.levels, 1),
        /// The answer: domains of the narrowest counted level.
        pub chosen: Stack<'a, u32> = least(gang_len(capacity), capacity.nodes),
    }
}

struct Solver<'s> {
    scale: &'s Scale<'s>,
    by_members: &'s mut [Cost],
    is_exact: bool,
    is_growing: bool,
}

/// Some members that are to be held.
#[derive(Clone, Copy)]
struct Goal {
    members: u64,
    /// The least that it costs to go on from a set that holds too few.
    rest: Cost,
}

impl Goal {
    /// The rows of a list, and the rest.
    fn split<'r>(&self, rows: &'r mut [Entry]) -> Result<(&'r mut [Entry], &'r mut [Entry])> {
        rows.split_at_mut_checked((self.members as usize + 1).min(LIST_MAX)).ok_or(Error::Internal)
    }
}

impl Lists<'_> {
    /// Chooses the domains for so many members, below one of `homes`, of which one must hold them.
    pub fn choose(&mut self, scale: &Scale<'_>, homes: Range<u32>, members: u32) -> Result<()> {
        let Scale { tree, tally, depth, .. } = *scale;
        let holds = |&domain: &u32| {
            tally.of(domain).room >= members.into() && tally.reach(tree, domain) >= members.into()
        };
        // Several domains that a gang uses already may be cheaper than one that it does not.
        let (mut homes, is_growing) = (homes, tally.of(super::tree::ROOT).held > 0);
        while !is_growing
            && tree.depth(homes.start) < depth
            && let below = (tree.children(homes.start).start..tree.children(homes.end - 1).end)
            && below.clone().any(|it| holds(&it))
        {
            homes = below;
        }
        let is_exact = members <= EXACT_MEMBERS_MAX;
        let solver = &mut Solver { scale, by_members: &mut self.by_members, is_exact, is_growing };
        let (mut best, is_only) = ((Cost::MAX, 0), homes.clone().filter(holds).nth(1).is_none());
        for home in homes.filter(holds) {
            let mut cost = scale.of_path(home);
            if tree.depth(home) < depth && !is_only {
                let below = (tree.children(home), members.into());
                cost = cost.plus(solver.best_split(below, &mut self.entries)?.0);
            }
            best = best.min((cost, home));
        }
        self.chosen.clear();
        solver.choose((best.1..best.1 + 1, members.into()), &mut self.entries, &mut self.chosen)
    }
}

impl Solver<'_> {
    fn choose(
        &mut self,
        (domains, members): (Range<u32>, u64),
        rows: &mut [Entry],
        chosen: &mut Stack<'_, u32>,
    ) -> Result<()> {
        let (Range { start, end }, tree) = (domains.clone(), self.scale.tree);
        match domains.len() {
            _ if members == 0 => Ok(()),
            1 if tree.depth(start) >= self.scale.depth => chosen.push(start).ok_or(Error::Internal),
            1 => self.choose((tree.children(start), members), rows, chosen),
            _ => {
                let (_, left) = self.best_split((domains, members), rows)?;
                self.choose((start..start.midpoint(end), left), rows, chosen)?;
                self.choose((start.midpoint(end)..end, members - left), rows, chosen)
            }
        }
    }

    /// The least cost of some members in some domains, and how many of them the first half takes.
    fn best_split(
        &mut self,
        (Range { start, end }, members): (Range<u32>, u64),
        rows: &mut [Entry],
    ) -> Result<(Cost, u64)> {
        let one_more = self.scale.one_at(self.scale.tree.depth(start));
        let goal = Goal { members, rest: if self.is_growing { Cost::ZERO } else { one_more } };
        let len = self.list(start..start.midpoint(end), goal, rows)?;
        let (left, rows) = rows.split_at_mut_checked(len).ok_or(Error::Internal)?;
        let len = self.list(start.midpoint(end)..end, goal, rows)?;
        let (mut right, mut best) = (rows.get(..len).ok_or(Error::Internal)?, None);
        for own in left.iter().rev() {
            while right.first().is_some_and(|other| own.members + other.members < members) {
                right.split_off_first();
            }
            if let Some(cost) = right.first().map(|other| own.cost.plus(other.cost))
                && best.is_none_or(|(least, _)| cost < least)
            {
                best = Some((cost, own.members));
            }
        }
        best.ok_or(Error::Internal)
    }

    /// Writes the list of some domains together at the start of the rows, and returns its length.
    fn list(&mut self, domains: Range<u32>, goal: Goal, rows: &mut [Entry]) -> Result<usize> {
        let (&Scale { tree, tally, .. }, (own, rows)) = (self.scale, goal.split(rows)?);
        *own.first_mut().ok_or(Error::Internal)? = Entry::zeroed();
        // A domain that changed nothing, so that no smaller and dearer one will.
        let (mut len, mut useless) = (1, Entry { cost: Cost::MAX, members: 0 });
        for domain in domains.filter(|&it| tally.capacity(tree, it, Slots::All) > 0) {
            let other = self.list_of(domain, goal.members, rows)?;
            let other = rows.get(..other).ok_or(Error::Internal)?;
            if other.iter().all(|it| it.members <= useless.members && it.cost >= useless.cost) {
                continue;
            }
            match (self.merge((own, len), other, goal)?, other) {
                (Some(merged), _) => len = merged,
                (None, &[only]) => useless = only,
                (None, _) => {}
            }
        }
        Ok(len)
    }

    /// As [`Self::list`] for one domain, without the entry for no members.
    fn list_of(&mut self, domain: u32, members: u64, rows: &mut [Entry]) -> Result<usize> {
        let Scale { tree, tally, depth, .. } = *self.scale;
        let cost = self.scale.of(domain, self.is_exact);
        if tree.depth(domain) >= depth {
            let members = tally.capacity(tree, domain, Slots::All).min(members);
            *rows.first_mut().ok_or(Error::Internal)? = Entry { cost, members };
            return Ok(1);
        }
        let len = self.list(tree.children(domain), Goal { members, rest: Cost::ZERO }, rows)?;
        let (mut kept, mut most) = (0, 0);
        for place in 0..len {
            let entry = *rows.get(place).ok_or(Error::Internal)?;
            let members = tally.cut(tree, domain, entry.members);
            if members > most {
                *rows.get_mut(kept).ok_or(Error::Internal)? =
                    Entry { cost: entry.cost.plus(cost), members };
                (kept, most) = (kept + 1, members);
            }
        }
        Ok(kept)
    }

    /// Merges another domain's list into one, and returns its new length if that changed it.
    fn merge(
        &mut self,
        (rows, len): (&mut [Entry], usize),
        other: &[Entry],
        goal: Goal,
    ) -> Result<Option<usize>> {
        let own = rows.get(..len).ok_or(Error::Internal)?;
        let (last, more) = own.last().zip(other.last()).ok_or(Error::Internal)?;
        let most = (last.members + more.members).min(goal.members) as usize;
        let least = self.by_members.get_mut(..=most).ok_or(Error::Internal)?;
        // What costs as much as a set that is enough already is of no use.
        let bound = if last.members == goal.members { last.cost } else { Cost::MAX };
        let (mut upper, mut is_changed) = (&mut *least, false);
        for (&Entry { cost, members }, done) in own.iter().zip(ends_before(own)) {
            upper.split_off_mut(..(members + 1 - done) as usize).unwrap_or_default().fill(cost);
        }
        upper.fill(Cost::MAX);
        for other in other {
            let short = own.partition_point(|it| it.members + other.members < goal.members);
            let (short, enough) = own.split_at_checked(short).ok_or(Error::Internal)?;
            let is_hopeful = |it: &&Entry| it.cost.plus(other.cost).plus(goal.rest) < bound;
            for entry in short.iter().take_while(is_hopeful).chain(enough.first()) {
                let members = (entry.members + other.members).min(goal.members) as usize;
                let (cost, least) = (entry.cost.plus(other.cost), least.get_mut(members));
                if let Some(least) = least.filter(|least| cost < **least) {
                    (*least, is_changed) = (cost, true);
                }
            }
        }
        if !is_changed {
            return Ok(None);
        }
        let (mut len, mut bound) = (0, Cost::MAX);
        for (members, &cost) in least.iter().enumerate().rev() {
            if cost < bound {
                len = (len + 1).min(rows.len());
                *rows.get_mut(len.wrapping_sub(1)).ok_or(Error::Internal)? =
                    Entry { cost, members: members as u64 };
                bound = cost;
            }
        }
        rows.get_mut(..len).ok_or(Error::Internal)?.reverse();
        Ok(Some(len))
    }
}

/// For each entry of a list, how many numbers of members, from 0 on, those before it cover.
fn ends_before(list: &[Entry]) -> impl Iterator<Item = u64> {
    core::iter::once(0).chain(list.iter().map(|entry| entry.members + 1))
}
