//! The cheapest set of victims that leaves one domain room for a gang.
//!
//! All who may yield there begin off their nodes. Then each in turn, the least worth evicting first,
//! comes back if the gang still fits. That gives a set of which none could be spared. While steps are
//! left, the search goes back over those who were spared, for a cheaper set.

use bytemuck::{Pod, Zeroable};

use super::slots::Like;
use super::tally::Slots;
use crate::placement::gang::{Attempt, Failure};
use crate::placement::planner::{Placer, Planner};
use crate::preemption::{Reach, Suspect};
use crate::state::{BLOCK, Capacity, MemberRow, State, Victim, WHOLE};
use crate::storage::{Column, Stack, sort_by, tables};
use crate::{Error, Result};

/// The most steps that one gang spends on looking for cheaper victims, once it has a set for each
/// domain. A step takes one member off its node or puts it back. A cluster of more than 64 nodes gets
/// fewer, in proportion.
pub const VICTIM_STEPS_MAX: u32 = 1 << 19;

/// The price of some victims, and then their number of members.
type Toll = (u64, u64);

/// A job, or one member of a malleable gang, that could yield in the domain.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    suspect: Suspect,
    /// While it is evicted, its price; otherwise [`SPARED`].
    price: u64,
    /// Its places in the list of members.
    members: [u32; 2],
    /// The place of its job's first member.
    job: u32,
    /// All the members that go with it, here or elsewhere.
    weight: u32,
    /// It frees no more slots than this.
    gain: u32,
    /// 0 if it would be free beside those that are more worth evicting, 1 if it would have a price,
    /// and 2 if it could not yield as well.
    tier: u32,
    /// Its first node's leaf.
    leaf: u32,
    padding: u32,
}

const SPARED: u64 = u64::MAX;

impl Row {
    fn is_more_worth_evicting(&self, other: &Self) -> bool {
        let key = |own: &Self, rival: &Self| {
            let Suspect { priority, order, cost, .. } = own.suspect;
            let per_slot = u64::from(own.weight) * u64::from(rival.gain);
            (own.tier, per_slot, own.weight, priority, order, cost, own.leaf, !own.members[0])
        };
        key(self, other) < key(other, self)
    }
}

const fn member_count(capacity: &Capacity) -> usize {
    if capacity.victims > 0 { capacity.members } else { 0 }
}

tables! {
    pub(super) struct Suspects<'a>(capacity: &Capacity) {
        /// The domains to look at, each after the slots that it lacks.
        homes: Stack<'a, [u32; 2]> = capacity.nodes,
        /// The domain's members that might yield. Those of a gang are together.
        members: Stack<'a, u32> = member_count(capacity),
        /// At the place of a gang's first member, how many more it can do without.
        spare: Column<'a, u32> = member_count(capacity),
        rows: Stack<'a, Row> = member_count(capacity),
        best: Stack<'a, Suspect> = member_count(capacity),
    }
}

/// One search of all the domains.
struct Search<'s> {
    like: &'s Like,
    home: u32,
    /// The slots that the home lacks.
    lack: u64,
    best: Option<(Toll, u32)>,
    steps: u32,
}

/// No more slots than this come free on a node when one member leaves it.
fn gain_max(state: &State<'_>, like: &Like, member: &MemberRow) -> Result<u32> {
    let Some(way) = like.way.filter(|_| like.is_counted && !member.is_exclusive()) else {
        return Ok(u32::MAX);
    };
    let demand = state.requests.demand.line(way)?;
    let mut most = if state.is_exclusive(way)? { u64::MAX } else { 1 };
    for (resource, &each) in (0..).zip(state.requests.least.line(way)?) {
        let (mut held, mut frees) = (member.held(), 0u64);
        while demand.get(resource as usize) > Some(&0)
            && let Some(grant) = held.next(state)?
        {
            let amount = if grant.is_device() { WHOLE.into() } else { grant.amount };
            frees += if grant.resource == resource { amount } else { 0 };
        }
        // A device's share can hang on its memory, and then nothing is certain.
        let each = if each > 0 { each as u64 } else { 1 };
        most = most.max(frees.div_ceil(each));
    }
    Ok(most.min(u32::MAX.into()) as u32)
}

impl Planner<'_, '_, '_, '_> {
    /// Evicts from the domain where that takes the least, tallies its slots and returns it.
    pub(super) fn clear_a_domain(
        &mut self,
        like: &Like,
        attempt: &Attempt,
    ) -> Result<Result<u32, Failure>> {
        let Some(reach) = attempt.reach else { return Ok(Err(Failure::NoRoom)) };
        if self.placer.packer.suspects.rows.capacity() == 0 {
            return Err(Error::VictimsFull);
        }
        self.count_idle_slots(like, false)?;
        let (homes, packer) = (self.homes()?, &mut self.placer.packer);
        packer.suspects.homes.clear();
        for home in homes {
            let lack = u64::from(self.size).saturating_sub(packer.tally.of(home).room).max(1);
            packer.suspects.homes.push([lack as u32, home]).ok_or(Error::Internal)?;
        }
        sort_by(&mut packer.suspects.homes, |a, b| a < b);
        let steps = VICTIM_STEPS_MAX / self.trial.state.nodes.rows.len().div_ceil(BLOCK).max(1);
        let search = &mut Search { like, home: 0, lack: 0, best: None, steps };
        for place in 0..self.placer.packer.suspects.homes.len() {
            let [lack, home] = *self.placer.packer.suspects.homes.at(place)?;
            (search.lack, search.home) = (lack.into(), home);
            // A gang that may be evicted whole is not also shrunk, so each way has its own search.
            if reach.spare_members && reach.whole_gangs {
                self.search_home(search, Reach { whole_gangs: false, ..reach })?;
            }
            self.search_home(search, reach)?;
            if attempt.is_probe && search.best.is_some() {
                break;
            }
        }
        let Some(((price, _), home)) = search.best else { return Ok(Err(Failure::NoRoom)) };
        if !self.is_worth(like.request, price / u64::from(self.size.max(1)), attempt)? {
            return Ok(Err(Failure::Unfair));
        }
        let cause = &Victim { displacer_key: self.task.job.key, ..Victim::default() };
        let Placer { packer, evictor, ledger, .. } = &mut *self.placer;
        let mut victims = packer.suspects.best.iter();
        victims.try_for_each(|it| evictor.evict_suspect(&mut self.trial, ledger, it, cause))?;
        self.recount_home(like, home)?;
        // The search misses what a spared job's part of a pool takes from the slots of other nodes.
        Ok(if self.fits(home) { Ok(home) } else { Err(Failure::NoRoom) })
    }

    fn recount_home(&mut self, like: &Like, home: u32) -> Result<()> {
        for place in self.placer.search.scope.tree.places(home) {
            let tree = &self.placer.search.scope.tree;
            let node = tree.node_at(place);
            if tree.leaf(node).is_some_and(|leaf| self.placer.packer.tally.of(leaf).idle > 0) {
                self.recount(like, node)?;
            }
        }
        Ok(())
    }

    fn search_home(&mut self, search: &mut Search<'_>, reach: Reach) -> Result<()> {
        let (tally, tree) = (&mut self.placer.packer.tally, &self.placer.search.scope.tree);
        let (mut idle, mut gain_max) = (0u64, 1);
        for leaf in tree.nodes(search.home).filter_map(|node| tree.leaf(node)) {
            let count = tally.touch(leaf)?;
            count.before = count.room as u32;
            idle += u64::from(count.idle);
            gain_max = gain_max.max(count.idle.saturating_sub(count.before));
        }
        let floor = (0, search.lack.div_ceil(gain_max.max(1).into()));
        if idle < self.size.into() || search.best.is_some_and(|(best, _)| best <= floor) {
            return Ok(());
        }
        self.list_suspects(search.home, reach)?;
        let (mark, suspects) = (self.trial.lift_mark(), &self.placer.packer.suspects);
        if suspects.rows.is_empty() {
            return Ok(());
        }
        for row in suspects.rows.iter() {
            for place in row.members[0]..row.members[1] {
                self.trial.lift(*suspects.members.at(place as usize)?)?;
            }
        }
        self.recount_home(search.like, search.home)?;
        if self.fits(search.home) {
            self.order_suspects(search.like)?;
            self.spare_suspects(search)?;
        }
        self.trial.lower_to(mark)?;
        let (tally, tree) = (&mut self.placer.packer.tally, &self.placer.search.scope.tree);
        let mut leaves = tree.nodes(search.home).filter_map(|node| tree.leaf(node));
        leaves.try_for_each(|leaf| tally.set_slots(tree, leaf, tally.of(leaf).before))
    }

    fn fits(&self, home: u32) -> bool {
        let (tally, tree) = (&self.placer.packer.tally, &self.placer.search.scope.tree);
        tree.path(home).all(|it| tally.capacity(tree, it, Slots::All) >= self.size.into())
    }

    /// Lists those that may each yield on the nodes of a domain that could gain a slot.
    fn list_suspects(&mut self, home: u32, reach: Reach) -> Result<()> {
        let Self { trial, placer, options, task, .. } = self;
        let state = &*trial.state;
        let Placer { packer, search, evictor, rules, offer, .. } = &mut **placer;
        let rule = &mut task.eligibility(reach, offer, rules, options);
        let (tree, Suspects { members, spare, rows, .. }) =
            (&search.scope.tree, &mut packer.suspects);
        let could_gain = |&node: &u32| {
            tree.leaf(node).map(|leaf| packer.tally.of(leaf)).is_some_and(|it| it.idle > it.before)
        };
        members.clear();
        rows.clear();
        for in_gangs in [0, 1] {
            let first = members.len();
            for node in tree.nodes(home).filter(could_gain) {
                for member in state.members_on(node)? {
                    let own = state.jobs.members.at(member)?;
                    if own.yields()
                        && own.in_yielding_gang == in_gangs
                        && own.lifted | own.leaving == 0
                    {
                        members.push(member).ok_or(Error::Internal)?;
                    }
                }
            }
            let key = |&it: &u32| state.jobs.members.at(it).map(|own| (own.job, own.number)).ok();
            let own = members.get_mut(first..).filter(|_| in_gangs == 1).unwrap_or_default();
            sort_by(own, |a, b| key(a) < key(b));
        }
        let (mut job, mut is_listed_whole) = ((u32::MAX, 0), false);
        for (place, &member) in (0..).zip(members.iter()) {
            let own = state.jobs.members.at(member)?;
            let row = state.jobs.rows.at(own.job)?;
            if own.job != job.0 {
                (job, is_listed_whole) = ((own.job, place), false);
                *spare.at_mut(place)? = row.size.saturating_sub(row.spec.members_min);
            }
            let leaf = tree.leaf(own.node).unwrap_or(0);
            if let Some(whole) = rows.last_mut().filter(|_| is_listed_whole) {
                (whole.members[1], whole.leaf) = (place + 1, whole.leaf.min(leaf));
            } else if let Some(suspect) = evictor.suspect(state, member, rule)? {
                is_listed_whole = !suspect.shrinks.is_set();
                let (weight, members) =
                    (if is_listed_whole { row.size } else { 1 }, [place, place + 1]);
                let row = Row {
                    suspect,
                    price: SPARED,
                    members,
                    job: job.1,
                    weight,
                    leaf,
                    ..Row::zeroed()
                };
                rows.push(row).ok_or(Error::Internal)?;
            }
        }
        Ok(())
    }

    /// Puts the suspects, who must all be lifted, in order from the least worth evicting.
    fn order_suspects(&mut self, like: &Like) -> Result<()> {
        let (state, Placer { packer, search, .. }) = (&*self.trial.state, &mut *self.placer);
        for row in packer.suspects.rows.iter_mut() {
            for place in row.members[0]..row.members[1] {
                let member =
                    state.jobs.members.at(*packer.suspects.members.at(place as usize)?)?;
                let count = packer.tally.of(search.scope.tree.leaf(member.node).unwrap_or(0));
                let gain = match (count.room as u32).saturating_sub(count.before) {
                    gain @ (0 | 1) => gain,
                    gain => gain.min(gain_max(state, like, member)?),
                };
                row.gain = row.gain.saturating_add(gain);
            }
        }
        sort_by(&mut packer.suspects.rows, Row::is_more_worth_evicting);
        let count = packer.suspects.rows.len();
        for index in 0..count {
            let tier = self.take(index)?.map_or(2, |price| u32::from(price > 0));
            self.placer.packer.suspects.rows.at_mut(index)?.tier = tier;
        }
        (0..count).rev().try_for_each(|index| self.give_back(index).map(drop))?;
        sort_by(&mut self.placer.packer.suspects.rows, Row::is_more_worth_evicting);
        self.placer.packer.suspects.rows.reverse();
        Ok(())
    }

    /// Counts a suspect as evicted, and returns its price; `None` if it may not yield as well.
    fn take(&mut self, index: usize) -> Result<Option<u64>> {
        let Placer { packer, evictor, .. } = &mut *self.placer;
        let row = packer.suspects.rows.at_mut(index)?;
        let (spare, shrinks) =
            (packer.suspects.spare.at_mut(row.job)?, row.suspect.shrinks.is_set());
        let price = evictor.terms.price_of(&row.suspect)?.filter(|_| !shrinks || *spare > 0);
        if let Some(price) = price {
            (row.price, *spare) = (price, *spare - u32::from(shrinks));
            evictor.terms.adjust(row.suspect.queue, -(row.suspect.cost as i64))?;
        }
        Ok(price)
    }

    /// Undoes [`Self::take`], and returns the suspect as it was if it had been taken.
    fn give_back(&mut self, index: usize) -> Result<Option<Row>> {
        let Placer { packer, evictor, .. } = &mut *self.placer;
        let own = packer.suspects.rows.at_mut(index)?;
        let row = *own;
        if core::mem::replace(&mut own.price, SPARED) == SPARED {
            return Ok(None);
        }
        *packer.suspects.spare.at_mut(row.job)? += u32::from(row.suspect.shrinks.is_set());
        evictor.terms.adjust(row.suspect.queue, row.suspect.cost as i64).map(|()| Some(row))
    }

    /// Puts a suspect back on its nodes or takes it off again, and returns the steps that took.
    fn set_lifted(&mut self, like: &Like, index: usize, is_lifted: bool) -> Result<u32> {
        let [first, end] = self.placer.packer.suspects.rows.at(index)?.members;
        for place in first..end {
            let member = *self.placer.packer.suspects.members.at(place as usize)?;
            self.trial.set_member_lifted(member, is_lifted)?;
            self.recount(like, self.trial.state.jobs.members.at(member)?.node)?;
        }
        Ok(end - first)
    }

    /// Goes through the sets that leave room, and keeps the best. Those before `next` are decided, and
    /// the rest are lifted.
    fn spare_suspects(&mut self, search: &mut Search<'_>) -> Result<()> {
        let rows = &self.placer.packer.suspects.rows;
        // No suspect frees slots for fewer members each than this one.
        let (weight, gain) = rows.iter().fold((1, 0), |(weight, gain), it| {
            let (own_weight, own_gain) = (u64::from(it.weight), u64::from(it.gain));
            if own_weight * gain < weight * own_gain {
                (own_weight, own_gain)
            } else {
                (weight, gain)
            }
        });
        let (lack, count) = (search.lack, rows.len());
        let floor = |(price, members): Toll, freed: u64| {
            (price, members + (lack.saturating_sub(freed) * weight).div_ceil(gain.max(1)))
        };
        // A hard domain must leave steps for the later ones. The first way down is not counted.
        let (mut steps, mut has_turned) = (search.steps / 2, false);
        search.steps -= steps;
        let (mut next, mut toll, mut freed, mut goes_on) = (0, (0, 0), 0, true);
        loop {
            let beats = |toll| search.best.is_none_or(|(best, _)| toll < best);
            let mut spent = 0;
            goes_on &= beats(floor(toll, freed));
            if goes_on && next == count {
                let Suspects { rows, best, .. } = &mut self.placer.packer.suspects;
                best.clear();
                let mut taken = rows.iter().filter(|it| it.price != SPARED);
                taken.try_for_each(|it| best.push(it.suspect)).ok_or(Error::Internal)?;
                (search.best, goes_on) = (Some((toll, search.home)), false);
                continue;
            } else if goes_on {
                spent += self.set_lifted(search.like, next, false)?;
                if self.fits(search.home) {
                    (next, steps) =
                        (next + 1, steps.saturating_sub(if has_turned { spent } else { 0 }));
                    continue;
                }
            } else if next == 0 || steps == 0 || !beats(floor((0, 0), 0)) {
                break;
            } else {
                (next, has_turned) = (next - 1, true);
                if let Some(row) = self.give_back(next)? {
                    toll = (toll.0 - row.price, toll.1 - u64::from(row.weight));
                    freed -= u64::from(row.gain);
                    continue;
                }
            }
            spent += self.set_lifted(search.like, next, true)?;
            steps = steps.saturating_sub(if has_turned { spent } else { 0 });
            let price = self.take(next)?;
            goes_on = price.is_some();
            if let Some(price) = price {
                let row = self.placer.packer.suspects.rows.at(next)?;
                toll = (toll.0 + price, toll.1 + u64::from(row.weight));
                (freed, next) = (freed + u64::from(row.gain), next + 1);
            }
        }
        search.steps += steps;
        (0..next).rev().try_for_each(|index| self.give_back(index).map(drop))
    }
}
