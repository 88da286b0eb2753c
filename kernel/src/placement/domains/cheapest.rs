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
/// The most entries of a list. A longer one loses some, which larger ones then stand for.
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
    /// A set that holds fewer is of no use, since the other domains could not make up for it.
    least: u64,
    /// The same for each of its domains.
    least_each: u64,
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
            best = if cost.is_below(best.0) { (cost, home) } else { best };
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
        let (first, second) = (start..start.midpoint(end), start.midpoint(end)..end);
        let mut goal = Goal { members, least: 0, least_each: 0, rest: Cost::ZERO };
        if !self.is_growing {
            goal.least_each = self.least_part(start..end, members)?;
            goal.rest = self.scale.one_at(self.scale.tree.depth(start));
        }
        let beside = |solver: &Self, others| Goal {
            least: members.saturating_sub(solver.capacity(others)),
            ..goal
        };
        let len = self.list(first.clone(), beside(self, second.clone()), rows)?;
        let (left, rows) = rows.split_at_mut_checked(len).ok_or(Error::Internal)?;
        let len = self.list(second, beside(self, first), rows)?;
        let (mut right, mut best) = (rows.get(..len).ok_or(Error::Internal)?, None);
        for own in left.iter().rev() {
            while right.first().is_some_and(|other| own.members + other.members < members) {
                right.split_off_first();
            }
            if let Some(cost) = right.first().map(|other| own.cost.plus(other.cost))
                && best.is_none_or(|(least, _)| cost.is_below(least))
            {
                best = Some((cost, own.members));
            }
        }
        best.ok_or(Error::Internal)
    }

    #[inline(always)]
    fn capacity(&self, domains: Range<u32>) -> u64 {
        domains.map(|it| self.scale.tally.capacity(self.scale.tree, it, Slots::All)).sum()
    }

    /// The fewest members that one of the fewest domains which hold so many could take: what the
    /// largest of the others would leave.
    fn least_part(&mut self, domains: Range<u32>, members: u64) -> Result<u64> {
        let Scale { tree, tally, .. } = *self.scale;
        let capacities = domains.map(|it| tally.capacity(tree, it, Slots::All).min(members));
        let counts: &mut [u64] = bytemuck::try_cast_slice_mut(self.by_members).unwrap_or_default();
        let counts = counts.get_mut(..=capacities.clone().max().unwrap_or(0) as usize);
        let (counts, mut left) = (counts.ok_or(Error::Internal)?, members);
        counts.fill(0);
        capacities.for_each(|own| counts.get_mut(own as usize).into_iter().for_each(|it| *it += 1));
        for (capacity, &count) in counts.iter().enumerate().skip(1).rev() {
            let taken = count.min(left.saturating_sub(1) / capacity.max(1) as u64);
            left -= taken * capacity as u64;
            if taken < count {
                break;
            }
        }
        Ok(left)
    }

    /// Writes the list of some domains together at the start of the rows, and returns its length.
    fn list(&mut self, domains: Range<u32>, goal: Goal, rows: &mut [Entry]) -> Result<usize> {
        let ((own, rows), mut ahead) = (goal.split(rows)?, self.capacity(domains.clone()));
        *own.first_mut().ok_or(Error::Internal)? = Entry::zeroed();
        // A domain that changed nothing, so that no smaller and dearer one will.
        let (mut len, mut useless) = (1, Entry { cost: Cost::MAX, members: 0 });
        for domain in domains {
            let capacity = self.capacity(domain..domain + 1);
            ahead -= capacity;
            let least = goal.least.saturating_sub(ahead);
            let held = own.get(len - 1).ok_or(Error::Internal)?.members;
            let least_part = least.saturating_sub(held).max(goal.least_each).max(1);
            if capacity < least_part {
                continue;
            }
            let other = self.list_of(domain, (least_part, goal.members), rows)?;
            let other = rows.get(..other).ok_or(Error::Internal)?;
            if other
                .iter()
                .all(|it| it.members <= useless.members && !it.cost.is_below(useless.cost))
            {
                continue;
            }
            match (self.merge((own, len), other, Goal { least, ..goal })?, other) {
                (Some(merged), _) => len = merged,
                (None, &[only]) => useless = only,
                (None, _) => {}
            }
        }
        Ok(len)
    }

    /// As [`Self::list`] for one domain and a range of members, which starts above 0.
    fn list_of(
        &mut self,
        domain: u32,
        (least, members): (u64, u64),
        rows: &mut [Entry],
    ) -> Result<usize> {
        let Scale { tree, tally, depth, .. } = *self.scale;
        let cost = self.scale.of(domain, self.is_exact);
        if tree.depth(domain) >= depth {
            let members = tally.capacity(tree, domain, Slots::All).min(members);
            *rows.first_mut().ok_or(Error::Internal)? = Entry { cost, members };
            return Ok(1);
        }
        let goal = Goal { members, least, least_each: 0, rest: Cost::ZERO };
        let (len, mut kept, mut most) =
            (self.list(tree.children(domain), goal, rows)?, 0, least - 1);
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
        let most = (last.members + more.members).min(goal.members);
        // The cell of a number of members is counted from the least that is of use.
        let cell = |members: u64| (members + 1).saturating_sub(goal.least) as usize;
        let costs = self.by_members.get_mut(..cell(most)).ok_or(Error::Internal)?;
        let mut filled = 0;
        for entry in own {
            costs.get_mut(filled..cell(entry.members)).unwrap_or_default().fill(entry.cost);
            filled = cell(entry.members);
        }
        costs.get_mut(filled..).unwrap_or_default().fill(Cost::MAX);
        // What costs as much as a set that is enough already is of no use.
        let bound = if last.members == goal.members { last.cost } else { Cost::MAX };
        let (mut first, mut enough, mut is_changed) = (len, len, false);
        for other in other {
            let reaches = |place: usize, members| {
                own.get(place.wrapping_sub(1))
                    .is_some_and(|it| it.members + other.members >= members)
            };
            while reaches(first, goal.least) {
                first -= 1;
            }
            while reaches(enough, goal.members) {
                enough -= 1;
            }
            let mut offer = |entry: &Entry| {
                let members = (entry.members + other.members).min(goal.members);
                let (cost, least) =
                    (entry.cost.plus(other.cost), costs.get_mut(cell(members).wrapping_sub(1)));
                if let Some(least) = least.filter(|least| cost.is_below(**least)) {
                    (*least, is_changed) = (cost, true);
                }
            };
            let (short, more) =
                (own.get(first..enough).unwrap_or_default(), other.cost.plus(goal.rest));
            let hopeful = short.partition_point(|it| it.cost.plus(more).is_below(bound));
            short.iter().take(hopeful).for_each(&mut offer);
            own.get(enough).into_iter().for_each(offer);
        }
        if !is_changed {
            return Ok(None);
        }
        let (mut len, mut bound) = (0, Cost::MAX);
        for (above, &cost) in costs.iter().enumerate().rev() {
            if cost.is_below(bound) {
                len = (len + 1).min(rows.len());
                *rows.get_mut(len.wrapping_sub(1)).ok_or(Error::Internal)? =
                    Entry { cost, members: goal.least + above as u64 };
                bound = cost;
            }
        }
        rows.get_mut(..len).ok_or(Error::Internal)?.reverse();
        Ok(Some(len))
    }
}
