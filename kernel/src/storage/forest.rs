//! Ordered sets of another table's slots, as treaps.

use bytemuck::{Pod, Zeroable};

use super::{Carver, Column, Link, Spent};
use crate::Result;

const LEFT: bool = false;
const RIGHT: bool = true;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Branch {
    children: [Link; 2],
    parent: Link,
}

impl Branch {
    #[inline(always)]
    fn child(&mut self, side: bool) -> &mut Link {
        &mut self.children[usize::from(side)]
    }
}

/// Trees over slots; a tree's owner keeps its root, and a slot is in at most one. Calls take
/// O(log n). Each slot has `WEIGHTS` weights, by which a search can skip whole subtrees.
pub(crate) struct Forest<'a, const WEIGHTS: usize = 0> {
    branches: Column<'a, Branch>,
    /// A slot's own weights, and the least of each in its subtree.
    weights: Column<'a, [[u64; WEIGHTS]; 2]>,
}

impl<const WEIGHTS: usize> Default for Forest<'_, WEIGHTS> {
    /// With no slots, to stand in for a forest that is lent out.
    #[inline(always)]
    fn default() -> Self {
        Self { branches: Column::empty(), weights: Column::empty() }
    }
}

#[inline(always)]
fn lower<const WEIGHTS: usize>(least: &mut [u64; WEIGHTS], other: &[u64; WEIGHTS]) {
    least.iter_mut().zip(other).for_each(|(least, other)| *least = *other.min(least));
}

/// A slot's place in the heap order. Scrambling makes it unrelated to any order of keys.
#[inline(always)]
fn height(index: u32) -> u32 {
    let mixed = (index ^ (index >> 16)).wrapping_mul(0x7FEB_352D);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x846C_A68B)
}

impl<'a, const WEIGHTS: usize> Forest<'a, WEIGHTS> {
    pub const fn bytes(slots: usize) -> usize {
        Column::<Branch>::bytes(slots).saturating_add(Column::<[[u64; WEIGHTS]; 2]>::bytes(slots))
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, slots: usize) -> Self {
        Self { branches: Column::carve(carver, slots), weights: Column::carve(carver, slots) }
    }

    pub fn copy_from(&mut self, source: &Forest<'_, WEIGHTS>) -> Result<()> {
        self.branches.copy_from(&source.branches)?;
        self.weights.copy_from(&source.weights)
    }

    pub fn move_from(&mut self, source: &mut Forest<'_, WEIGHTS>, spent: Spent<'_>) -> Result<()> {
        self.branches.move_from(&mut source.branches, spent)?;
        self.weights.move_from(&mut source.weights, spent)
    }

    /// `goes_before(other)` says whether the new slot sorts before `other`.
    #[inline]
    pub fn insert(
        &mut self,
        root: &mut Link,
        index: u32,
        weights: [u64; WEIGHTS],
        mut goes_before: impl FnMut(u32) -> Result<bool>,
    ) -> Result<()> {
        let (mut parent, mut side, mut next) = (Link::NONE, LEFT, *root);
        while let Some(branch) = self.branches.get_mut(next.place()) {
            if let Some([_, least]) = self.weights.get_mut(next.place()) {
                lower(least, &weights);
            }
            (parent, side) = (next, !goes_before(next.place() as u32)?);
            next = *branch.child(side);
        }
        *self.branches.at_mut(index)? = Branch { children: [Link::NONE; 2], parent };
        if let Some(own) = self.weights.get_mut(index as usize) {
            *own = [weights; 2];
        }
        *self.branches.get_mut(parent.place()).map_or(&mut *root, |parent| parent.child(side)) =
            Link::to(index);
        while parent.get().is_some_and(|parent| height(parent) < height(index)) {
            parent = self.rotate_up(root, index)?;
        }
        Ok(())
    }

    #[inline]
    pub fn remove(&mut self, root: &mut Link, index: u32) -> Result<()> {
        loop {
            let Branch { children: [left, right], parent } = *self.branches.at(index)?;
            if let (Some(left), Some(right)) = (left.get(), right.get()) {
                self.rotate_up(root, if height(left) > height(right) { left } else { right })?;
            } else {
                self.replace(
                    root,
                    parent,
                    Link::to(index),
                    if left.is_none() { right } else { left },
                );
                return self.reweigh_upwards(parent);
            }
        }
    }

    /// Hangs `new` where `old` hangs from `parent`.
    #[inline(always)]
    fn replace(&mut self, root: &mut Link, parent: Link, old: Link, new: Link) {
        if let Some(new) = self.branches.get_mut(new.place()) {
            new.parent = parent;
        }
        let hook = self
            .branches
            .get_mut(parent.place())
            .map(|parent| parent.child(parent.children[1] == old));
        *hook.unwrap_or(root) = new;
    }

    /// Swaps a slot with its parent, and returns its new parent.
    #[inline]
    fn rotate_up(&mut self, root: &mut Link, index: u32) -> Result<Link> {
        let own = *self.branches.at(index)?;
        let parent = own.parent.place() as u32;
        let above = self.branches.at_mut(parent)?;
        let side = *above.child(RIGHT) == Link::to(index);
        let (inner, grandparent) = (own.children[usize::from(!side)], above.parent);
        (*above.child(side), above.parent) = (inner, Link::to(index));
        *self.branches.at_mut(index)?.child(!side) = own.parent;
        if let Some(inner) = self.branches.get_mut(inner.place()) {
            inner.parent = own.parent;
        }
        self.replace(root, grandparent, own.parent, Link::to(index));
        if WEIGHTS > 0 {
            self.reweigh(parent)?;
            self.reweigh(index)?;
        }
        Ok(grandparent)
    }

    /// Says whether the subtree's least weights changed.
    #[inline(always)]
    fn reweigh(&mut self, index: u32) -> Result<bool> {
        let [mut least, before] = *self.weights.at(index)?;
        for child in self.branches.at(index)?.children {
            if let Some([_, below]) = self.weights.get(child.place()) {
                lower(&mut least, below);
            }
        }
        self.weights.at_mut(index)?[1] = least;
        Ok(least != before)
    }

    #[inline(always)]
    fn reweigh_upwards(&mut self, mut next: Link) -> Result<()> {
        while let Some(index) = next.get()
            && WEIGHTS > 0
            && self.reweigh(index)?
        {
            next = self.branches.at(index)?.parent;
        }
        Ok(())
    }

    /// The least of each weight in a tree that is not empty.
    #[inline(always)]
    pub fn least(&self, root: Link) -> Option<&[u64; WEIGHTS]> {
        self.weights.get(root.place()).map(|[_, least]| least)
    }

    #[inline(always)]
    pub fn weights(&self, index: u32) -> Result<&[u64; WEIGHTS]> {
        self.weights.at(index).map(|[own, _]| own)
    }

    #[inline(always)]
    fn branch(&self, index: u32) -> Option<Branch> {
        self.branches.get(index as usize).copied()
    }

    #[inline(always)]
    fn outermost(&self, root: Link, side: bool) -> Option<u32> {
        let (mut outermost, mut next) = (Link::NONE, root);
        while let Some(branch) = self.branches.get(next.place()) {
            (outermost, next) = (next, branch.children[usize::from(side)]);
        }
        outermost.get()
    }

    /// The nearest ancestor on the given side.
    #[inline(always)]
    fn ancestor(&self, mut index: u32, side: bool) -> Option<u32> {
        loop {
            let parent = self.branch(index)?.parent.get()?;
            if *self.branch(parent)?.child(side) != Link::to(index) {
                return Some(parent);
            }
            index = parent;
        }
    }

    #[inline(always)]
    fn neighbour(&self, index: u32, side: bool) -> Option<u32> {
        self.outermost(*self.branch(index)?.child(side), !side)
            .or_else(|| self.ancestor(index, side))
    }

    #[inline]
    pub fn first(&self, root: Link) -> Option<u32> {
        self.outermost(root, LEFT)
    }

    #[inline]
    pub fn last(&self, root: Link) -> Option<u32> {
        self.outermost(root, RIGHT)
    }

    #[inline]
    pub fn after(&self, index: u32) -> Option<u32> {
        self.neighbour(index, RIGHT)
    }

    #[inline]
    pub fn before(&self, index: u32) -> Option<u32> {
        self.neighbour(index, LEFT)
    }

    /// The first slot that passes `reached`, which must fail on none after it.
    #[inline]
    pub fn first_where(
        &self,
        mut next: Link,
        mut reached: impl FnMut(u32) -> Result<bool>,
    ) -> Result<Option<u32>> {
        let mut found = None;
        while let Some(index) = next.get() {
            let passes = reached(index)?;
            found = if passes { Some(index) } else { found };
            next = self.branches.at(index)?.children[usize::from(!passes)];
        }
        Ok(found)
    }

    /// The first slot, past `after` if given, whose weights pass a test that lower weights pass
    /// too. The test is also given the slot, or `None` with the least weights of a subtree.
    #[inline(always)]
    pub fn first_passing(
        &self,
        root: Link,
        mut after: Option<u32>,
        mut passes: impl FnMut(&[u64; WEIGHTS], Option<u32>) -> Result<bool>,
    ) -> Result<Option<u32>> {
        loop {
            let mut below =
                after.map_or(Ok(root), |after| Ok(self.branches.at(after)?.children[1]))?;
            let mut leftmost = None;
            while let Some(least) = self.least(below)
                && passes(least, None)?
            {
                leftmost = below.get();
                below = self.branches.at(below.place() as u32)?.children[0];
            }
            after = leftmost.or_else(|| self.ancestor(after?, RIGHT));
            match after {
                Some(index) if !passes(self.weights(index)?, after)? => {}
                found => return Ok(found),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use core::iter::successors;
    use std::{collections::BTreeMap, vec};

    use super::*;

    #[test]
    fn agrees_with_a_sorted_map_as_slots_come_and_go() {
        let bytes = Forest::<2>::bytes(200) + Carver::SLACK;
        let mut buffer = vec![0; bytes];
        let mut forest = Forest::<2>::carve(&mut Carver::new(&mut buffer, bytes).unwrap(), 200);
        let (mut root, mut model) = (Link::NONE, BTreeMap::new());
        for step in 0..4000 {
            let slot = height(step) % 200;
            let weight = [!step, step ^ 77].map(|seed| u64::from(height(seed) % 50));
            if model.remove(&slot).is_some() {
                forest.remove(&mut root, slot).unwrap();
            } else {
                model.insert(slot, weight);
                forest.insert(&mut root, slot, weight, |other| Ok(slot < other)).unwrap();
            }
            assert!(successors(forest.first(root), |&i| forest.after(i)).eq(model.keys().copied()));
            let backwards = successors(forest.last(root), |&i| forest.before(i));
            assert!(backwards.eq(model.keys().rev().copied()));
            let is_light = |own: &[u64; 2]| own[0] <= weight[0] && own[1] <= weight[1];
            let next =
                |after| forest.first_passing(root, after, |own, _| Ok(is_light(own))).unwrap();
            let light = model.iter().filter(|entry| is_light(entry.1)).map(|entry| *entry.0);
            assert!(successors(next(None), |&slot| next(Some(slot))).eq(light));
            let found = forest.first_where(root, |other| Ok(other >= 100)).unwrap();
            assert_eq!(found, model.range(100..).next().map(|entry| *entry.0));
        }
    }
}
