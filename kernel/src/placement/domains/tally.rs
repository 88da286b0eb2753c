//! How many members each domain could hold under one gang's hard rules.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::tree::{ROOT, Tree};
use crate::state::Closeness;
use crate::storage::{Column, Stack, tables};
use crate::{Error, Result};

/// Which slots count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slots {
    All,
    /// Those of the domains that have been chosen.
    Chosen,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Count {
    /// Its nodes' slots.
    pub room: u64,
    /// The sum of its children's capacities, for each of [`Slots`].
    sums: [u64; 2],
    /// The members that the gang has there already.
    pub held: u32,
    is_touched: u32,
    /// While it shrinks, how many more of those complete a segment.
    pub kept: u32,
    padding: u32,
    /// For a leaf in a search for victims: no fewer slots than it has when idle, and those that it had
    /// before any victim was lifted.
    pub idle: u32,
    pub before: u32,
}

tables! {
    pub(super) struct Tally<'a>(domains: usize) {
        counts: Column<'a, Count> = domains,
        touched: Stack<'a, u32> = domains,
        ;
        pub rules: Closeness,
    }
}

impl Tally<'_> {
    /// Starts again with no slots.
    pub fn reset(&mut self, rules: Closeness) -> Result<()> {
        self.rules = rules;
        while let Some(domain) = self.touched.pop() {
            *self.counts.at_mut(domain)? = Count::zeroed();
        }
        Ok(())
    }

    #[inline(always)]
    pub fn of(&self, domain: u32) -> Count {
        self.counts.get(domain as usize).copied().unwrap_or(Count::zeroed())
    }

    #[inline(always)]
    pub fn touch(&mut self, domain: u32) -> Result<&mut Count> {
        let count = self.counts.at_mut(domain)?;
        if core::mem::replace(&mut count.is_touched, 1) == 0 {
            self.touched.push(domain).ok_or(Error::Internal)?;
        }
        Ok(count)
    }

    /// The most of so many members that the hard rules let a domain take.
    #[inline(always)]
    pub fn cut(&self, tree: &Tree<'_>, domain: u32, mut members: u64) -> u64 {
        let rules = &self.rules;
        if !rules.has_quotas() {
            return members;
        }
        let depth = tree.depth(domain);
        if rules.spread > 0 && depth == rules.spread {
            members = members.min(rules.spread_max.saturating_sub(self.of(domain).held).into());
        }
        match rules.segment > 0 && depth <= rules.segment {
            true => members - members % u64::from(rules.segment_size.max(1)),
            false => members,
        }
    }

    #[inline(always)]
    pub fn capacity(&self, tree: &Tree<'_>, domain: u32, slots: Slots) -> u64 {
        self.cut(tree, domain, self.of(domain).sums[slots as usize])
    }

    /// The most members that could all lie in one domain, given the rules of those above it.
    #[inline]
    pub fn reach(&self, tree: &Tree<'_>, domain: u32) -> u64 {
        tree.path(domain).map(|it| self.capacity(tree, it, Slots::All)).min().unwrap_or(0)
    }

    /// The greatest reach of some domains.
    pub fn best_reach(&self, tree: &Tree<'_>, domains: Range<u32>) -> u64 {
        let better = |best, it| if self.of(it).room > best { self.reach(tree, it) } else { 0 };
        domains.fold(0, |best, domain| better(best, domain).max(best))
    }

    /// Adds to a domain's sum, and passes on what that does to its capacity. It wraps, to subtract.
    #[inline(always)]
    fn add(&mut self, tree: &Tree<'_>, from: u32, slots: Slots, mut more: u64) -> Result<()> {
        let room = if slots == Slots::All { more } else { 0 };
        for domain in tree.path(from) {
            let count = self.touch(domain)?;
            let old = count.sums[slots as usize];
            let new = old.wrapping_add(more);
            (count.room, count.sums[slots as usize]) = (count.room.wrapping_add(room), new);
            more = self.cut(tree, domain, new).wrapping_sub(self.cut(tree, domain, old));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn set_slots(&mut self, tree: &Tree<'_>, leaf: u32, slots: u32) -> Result<()> {
        match u64::from(slots).wrapping_sub(self.of(leaf).room) {
            0 => Ok(()),
            more => self.add(tree, leaf, Slots::All, more),
        }
    }

    /// Gives a leaf that has none its slots, and tells only its parent until [`Self::add_up`].
    #[inline(always)]
    pub fn put_slots(&mut self, tree: &Tree<'_>, leaf: u32, slots: u32) -> Result<()> {
        let count = self.touch(leaf)?;
        (count.room, count.sums[Slots::All as usize]) = (slots.into(), slots.into());
        self.tell_parent(tree, leaf)
    }

    #[inline(always)]
    fn tell_parent(&mut self, tree: &Tree<'_>, domain: u32) -> Result<()> {
        let (room, capacity) = (self.of(domain).room, self.capacity(tree, domain, Slots::All));
        let parent = self.touch(tree.parent(domain))?;
        parent.room += room;
        parent.sums[Slots::All as usize] += capacity;
        Ok(())
    }

    pub fn add_up(&mut self, tree: &Tree<'_>, leaf_depth: u8) -> Result<()> {
        for domain in (ROOT + 1..tree.at_depth(leaf_depth).start).rev() {
            if self.of(domain).room > 0 {
                self.tell_parent(tree, domain)?;
            }
        }
        Ok(())
    }

    pub fn choose(&mut self, tree: &Tree<'_>, domain: u32) -> Result<()> {
        self.add(tree, domain, Slots::Chosen, self.of(domain).sums[Slots::All as usize])
    }

    /// Counts a member that the gang has already. Call it before any slots are set.
    pub fn hold(&mut self, tree: &Tree<'_>, leaf: u32) -> Result<()> {
        tree.path(leaf).try_for_each(|domain| self.touch(domain).map(|count| count.held += 1))
    }

    /// Whether the members that are held keep the hard rules.
    pub fn is_kept(&self, tree: &Tree<'_>) -> bool {
        let (rules, all) = (&self.rules, self.of(ROOT).held);
        self.touched.iter().all(|&domain| {
            let (depth, held) = (tree.depth(domain), self.of(domain).held);
            depth == 0
                || ((depth != rules.required || held == all)
                    && (depth != rules.segment || held.is_multiple_of(rules.segment_size))
                    && (depth != rules.spread || held <= rules.spread_max))
        })
    }
}
