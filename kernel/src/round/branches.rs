//! The tree as the order sees it: each queue's levels, and the first front beneath it. A search for
//! the next turn goes down it, and so visits few leaves however many there are.

use core::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::turns::Key;
use super::{Pass, Rounds};
use crate::backlog::Order;
use crate::fairness::{COST_MAX, level_above};
use crate::storage::{Column, Link, tables};
use crate::{Error, Result};

/// One look at a queue's children finds this many of the first.
const CHILDREN_AT_ONCE: usize = 16;

/// Each pair is for a leaf that is not below its share, and for one that is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Branch {
    /// What its leaves use, and the same with each counted only up to its share.
    used: [u64; 2],
    /// No job of such a leaf beneath it has an earlier turn.
    firsts: [Key; 2],
    /// False only if none of its own waiting jobs is guaranteed.
    may_claim: u32,
    is_stale: u32,
}

/// All that a comparison of two leaves reads of a queue, kept small so that it stays in the cache.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Step {
    levels: [u64; 2],
    parent: Link,
    depth: u16,
    is_below: u16,
}

tables! {
    pub(super) struct Branches<'a>(queues: usize) {
        rows: Column<'a, Branch> = queues,
steps: Column<'a, Step> = queues,
        ;
        /// What all of them were worked out from; see [`Pass::branches_epoch`].
        epoch: Option<[u64; 2]>,
        /// The revision of the queues, and the refresh of the ledger, that they have caught up with.
        revision: u64,
        refresh: u64,
    }
}

impl Branches<'_> {
    /// Call when the ledger is another, or the settings are.
    pub fn forget(&mut self) {
        self.epoch = None;
    }
}

impl Pass<'_, '_, '_, '_> {
    /// Whether a leaf's place in the order takes more than one number.
    #[inline(always)]
    pub(super) fn is_branching(&self) -> bool {
        self.state.queues.is_branching() && self.rounds.settings.order == Order::FairShare
    }

    /// A leaf's place in the fair order, for [`Self::compare_levels`]. In a cluster that branches it is
    /// the leaf's slot, which stands for its levels until anything changes.
    #[inline(always)]
    pub(super) fn level(&mut self, queue: u32) -> Result<u64> {
        match self.rounds.settings.order {
            Order::FairShare if self.state.queues.is_branching() => {
                self.update_branches().map(|()| queue.into())
            }
            Order::FairShare if self.state.queues.rows.len() > 1 => {
                self.rounds.usage.level(self.state, &mut self.placer.ledger, queue)
            }
            _ => Ok(0),
        }
    }

    #[inline]
    pub(super) fn compare_levels(&self, a: u64, b: u64) -> Ordering {
        if !self.is_branching() {
            return a.cmp(&b);
        }
        let step = |queue: Link| self.rounds.branches.steps.get(queue.get()? as usize);
        let (mut a, mut b, mut order) = (Link::to(a as u32), Link::to(b as u32), Ordering::Equal);
        let way = |leaf| step(leaf).map_or(0, |it| usize::from(it.is_below) % 2);
        let ways = (way(a), way(b));
        // It climbs, so the highest difference has the last word. Queues above both can differ only by way.
        while (a != b || ways.0 != ways.1)
            && let (Some(own), Some(other)) = (step(a), step(b))
        {
            let mut levels = (0, 0);
            if own.depth >= other.depth {
                (levels.0, a) = (own.levels[ways.0], own.parent);
            }
            if other.depth >= own.depth {
                (levels.1, b) = (other.levels[ways.1], other.parent);
            }
            order = levels.0.cmp(&levels.1).then(order);
        }
        order
    }

    #[inline(always)]
    pub(super) fn is_before(&self, a: &Key, b: &Key) -> bool {
        if self.is_branching() { self.is_before_in_tree(a, b) } else { a < b }
    }

    fn is_before_in_tree(&self, a: &Key, b: &Key) -> bool {
        let order = (a.urgency, a.stage()).cmp(&(b.urgency, b.stage()));
        let is_before =
            || self.compare_levels(a.level, b.level).then(a.precedence.cmp(&b.precedence));
        order.then_with(is_before).is_lt()
    }

    #[inline(always)]
    fn branches_epoch(&self) -> [u64; 2] {
        let (state, usage) = (&*self.state, &self.rounds.usage);
        [state.queues.epoch + state.resources.costs_epoch, usage.epoch]
    }

    #[inline(always)]
    pub(super) fn update_branches(&mut self) -> Result<()> {
        let Rounds { branches, backlog, .. } = &*self.rounds;
        let is_current = branches.epoch == Some(self.branches_epoch())
            && branches.revision == self.state.queues.revision
            && backlog.lanes.moved.is_empty();
        if is_current { Ok(()) } else { self.catch_up_with_branches() }
    }

    #[inline(never)]
    fn catch_up_with_branches(&mut self) -> Result<()> {
        if self.is_branching() {
            self.placer.ledger.refresh(self.state, None)?;
        }
        let (epoch, queues) = (Some(self.branches_epoch()), &self.state.queues);
        let Rounds { branches, backlog, .. } = &mut *self.rounds;
        while let Some(leaf) = backlog.lanes.moved.pop()? {
            for queue in queues.path(leaf).take_while(|&queue| queues.rows.is_live(queue)) {
                if core::mem::replace(&mut branches.rows.at_mut(queue)?.is_stale, 1) != 0 {
                    break;
                }
            }
        }
        let is_all_stale = core::mem::replace(&mut branches.epoch, epoch) != epoch;
        let mut last = None;
        while let Some(top) = self.state.queues.next_child(None, last) {
            self.update_branch(top, is_all_stale)?;
            last = Some(top);
        }
        let branches = &mut self.rounds.branches;
        (branches.revision, branches.refresh) =
            (self.state.queues.revision, self.placer.ledger.refreshes);
        Ok(())
    }

    #[inline(always)]
    fn update_branch(&mut self, queue: u32, is_all_stale: bool) -> Result<()> {
        let branches = &self.rounds.branches;
        let has_changed = match self.rounds.settings.order {
            _ if is_all_stale || branches.rows.at(queue)?.is_stale != 0 => true,
            Order::FairShare if self.is_branching() => {
                self.placer.ledger.changed_in(queue)? > branches.refresh
            }
            Order::FairShare => self.state.queues.rows.at(queue)?.revision > branches.revision,
            _ => false,
        };
        if has_changed { self.work_out_branch(queue, is_all_stale) } else { Ok(()) }
    }

    fn work_out_branch(&mut self, queue: u32, is_all_stale: bool) -> Result<()> {
        let (mut own, mut last) = (Branch { firsts: [Key::LAST; 2], ..Branch::zeroed() }, None);
        while let Some(child) = self.state.queues.next_child(Some(queue), last) {
            self.update_branch(child, is_all_stale)?;
            let child_row = self.rounds.branches.rows.at(child)?;
            for way in 0..2 {
                own.used[way] = (own.used[way] + child_row.used[way]).min(COST_MAX);
                if self.is_before(&child_row.firsts[way], &own.firsts[way]) {
                    own.firsts[way] = child_row.firsts[way];
                }
            }
            last = Some(child);
        }
        let is_below = self.state.queues.is_leaf(queue) && self.work_out_leaf(queue, &mut own)?;
        if self.is_branching() {
            let (floor, row) =
                (self.placer.ledger.floor(queue)?, self.state.queues.rows.at(queue)?);
            *self.rounds.branches.steps.at_mut(queue)? = Step {
                levels: own.used.map(|used| level_above(used, floor, row.weight)),
                parent: row.parent,
                depth: row.depth as u16,
                is_below: is_below.into(),
            };
        }
        self.rounds.branches.rows.at_mut(queue).map(|row| *row = own)
    }

    /// Says whether it is below its share.
    fn work_out_leaf(&mut self, leaf: u32, own: &mut Branch) -> Result<bool> {
        let mut is_below = false;
        let (mut level, mut stage, mut last) = (leaf.into(), Key::USUAL, None);
        if self.is_branching() {
            let (state, ledger) = (&*self.state, &mut self.placer.ledger);
            let used = self.rounds.usage.of(state, ledger, leaf)?.min(COST_MAX);
            let share = ledger.standings.at(leaf)?.share;
            (own.used, is_below) = ([used, used.min(share)], used < share);
            own.may_claim = (ledger.has_room_in_guarantee(state, leaf)?
                && self.has_line_in_guarantee(leaf)?)
            .into();
            stage = if own.may_claim != 0 { Key::GUARANTEED } else { stage };
        } else {
            level = self.level(leaf)?;
        }
        let (backlog, first) = (&self.rounds.backlog, &mut own.firsts[usize::from(is_below)]);
        while let Some(lane) = backlog.lanes.next_of_queue(leaf, last)? {
            if let Some((precedence, _)) = backlog.lanes.rows.at(lane)?.first_waiting() {
                *first = self.key_with(precedence, level, stage).min(*first);
            }
            last = Some(lane);
        }
        Ok(is_below)
    }

    fn has_line_in_guarantee(&mut self, leaf: u32) -> Result<bool> {
        let (mut has_any, mut last) = (false, None);
        while let Some(lane) = self.rounds.backlog.lanes.next_of_queue(leaf, last)? {
            self.for_each_line_of(lane, |pass, line| {
                let least =
                    *pass.rounds.backlog.lines.jobs.least(line.root()).ok_or(Error::Internal)?;
                has_any = has_any || pass.might_have_a_turn(line, (&least, None), true)?;
                Ok(!has_any)
            })?;
            last = Some(lane);
        }
        Ok(has_any)
    }

    /// False only if no waiting job of the leaf with a [level](Self::level) is guaranteed.
    #[inline(always)]
    pub(super) fn might_be_guaranteed(&self, level: u64) -> bool {
        self.has_guarantees()
            && self.rounds.branches.rows.at(level as u32).is_ok_and(|row| row.may_claim != 0)
    }

    /// Visits each leaf that could have a turn before a bound, which `visit` may lower. The likeliest
    /// come first. It says whether `visit` has let it finish.
    pub(super) fn for_each_leaf_before(
        &mut self,
        bound: &mut Key,
        visit: &mut dyn FnMut(&mut Self, u32, &mut Key) -> Result<bool>,
    ) -> Result<bool> {
        self.update_branches()?;
        Ok(self.descend(None, 1, bound, visit)? && self.descend(None, 0, bound, visit)?)
    }

    fn descend(
        &mut self,
        parent: Option<u32>,
        way: usize,
        bound: &mut Key,
        visit: &mut dyn FnMut(&mut Self, u32, &mut Key) -> Result<bool>,
    ) -> Result<bool> {
        let (mut last, mut has_more) = (None, way == 0 || self.is_branching());
        while has_more {
            let (children, count) = self.next_children((parent, way), last, bound)?;
            for &child in children.iter().take(count) {
                let key = self.rounds.branches.rows.at(child)?.firsts[way % 2];
                if !self.is_before(&key, bound) {
                    return Ok(true);
                }
                let goes_on = match self.state.queues.is_leaf(child) {
                    true => visit(self, child, bound)?,
                    false => self.descend(Some(child), way, bound, visit)?,
                };
                if !goes_on {
                    return Ok(false);
                }
                last = Some(key);
            }
            has_more = count == CHILDREN_AT_ONCE;
        }
        Ok(true)
    }

    /// The first few children whose keys lie between two others, in order, and how many those are.
    fn next_children(
        &self,
        (parent, way): (Option<u32>, usize),
        after: Option<Key>,
        before: &Key,
    ) -> Result<([u32; CHILDREN_AT_ONCE], usize)> {
        let key_of =
            |child: u32| self.rounds.branches.rows.at(child).map(|row| &row.firsts[way % 2]);
        let (mut firsts, mut count, mut before) = ([0; CHILDREN_AT_ONCE], 0, before);
        for child in self.state.queues.children(parent) {
            let key = key_of(child)?;
            if !self.is_before(key, before)
                || after.is_some_and(|after| !self.is_before(&after, key))
            {
                continue;
            }
            count = (count + 1).min(CHILDREN_AT_ONCE);
            let mut place = count - 1;
            while place > 0 && self.is_before(key, key_of(firsts[(place - 1) % CHILDREN_AT_ONCE])?)
            {
                firsts[place % CHILDREN_AT_ONCE] = firsts[(place - 1) % CHILDREN_AT_ONCE];
                place -= 1;
            }
            firsts[place % CHILDREN_AT_ONCE] = child;
            if count == CHILDREN_AT_ONCE {
                before = key_of(firsts[CHILDREN_AT_ONCE - 1])?;
            }
        }
        Ok((firsts, count))
    }
}
