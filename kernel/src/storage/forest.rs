//! Ordered sets of another table's slots, as treaps.

use bytemuck::{Pod, Zeroable};

use super::{Column, Link, tables};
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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Weight {
    own: u64,
    /// The least weight in the subtree.
    least: u64,
}

tables! {
    /// Trees over slots; a tree's owner keeps its root, and a slot is in at most one. Calls take
    /// O(log n). Its size is `(slots, weighted)`: a weighted forest can find its first slot
    /// that is light enough.
    pub(crate) struct Forest<'a>(size: (usize, bool)) {
        branches: Column<'a, Branch> = size.0,
        weights: Column<'a, Weight> = if size.1 { size.0 } else { 0 },
    }
}

/// A slot's place in the heap order. Scrambling makes it unrelated to any order of keys.
#[inline(always)]
fn height(index: u32) -> u32 {
    let mixed = (index ^ (index >> 16)).wrapping_mul(0x7FEB_352D);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x846C_A68B)
}

impl Forest<'_> {
    /// `goes_before(other)` says whether the new slot sorts before `other`.
    #[inline]
    pub fn insert(
        &mut self,
        root: &mut Link,
        index: u32,
        weight: u64,
        mut goes_before: impl FnMut(u32) -> Result<bool>,
    ) -> Result<()> {
        let (mut parent, mut side, mut next) = (Link::NONE, LEFT, *root);
        while let Some(branch) = self.branches.get_mut(next.place()) {
            if let Some(above) = self.weights.get_mut(next.place()) {
                above.least = above.least.min(weight);
            }
            (parent, side) = (next, !goes_before(next.place() as u32)?);
            next = *branch.child(side);
        }
        *self.branches.at_mut(index)? = Branch { children: [Link::NONE; 2], parent };
        if let Some(own) = self.weights.get_mut(index as usize) {
            *own = Weight { own: weight, least: weight };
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
        if !self.weights.is_empty() {
            self.reweigh(parent)?;
            self.reweigh(index)?;
        }
        Ok(grandparent)
    }

    /// Says whether the subtree's least weight changed.
    #[inline(always)]
    fn reweigh(&mut self, index: u32) -> Result<bool> {
        let [left, right] = self.branches.at(index)?.children;
        let below = self.least(left).min(self.least(right));
        let weight = self.weights.at_mut(index)?;
        let least = weight.own.min(below);
        Ok(core::mem::replace(&mut weight.least, least) != least)
    }

    #[inline(always)]
    fn reweigh_upwards(&mut self, mut next: Link) -> Result<()> {
        while let Some(index) = next.get()
            && !self.weights.is_empty()
            && self.reweigh(index)?
        {
            next = self.branches.at(index)?.parent;
        }
        Ok(())
    }

    /// The least weight in a tree; `u64::MAX` in an empty one.
    #[inline(always)]
    pub fn least(&self, root: Link) -> u64 {
        self.weights.get(root.place()).map_or(u64::MAX, |weight| weight.least)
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

    /// The first slot whose weight is at most `bound`.
    #[inline]
    pub fn first_within(&self, mut next: Link, bound: u64) -> Option<u32> {
        if self.least(next) > bound {
            return None;
        }
        loop {
            let index = next.get()?;
            let [left, right] = self.branch(index)?.children;
            next = if !left.is_none() && self.least(left) <= bound {
                left
            } else if self.weights.get(index as usize)?.own <= bound {
                return Some(index);
            } else {
                right
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use core::iter::successors;
    use std::{collections::BTreeMap, vec};

    use super::*;
    use crate::storage::Carver;

    #[test]
    fn agrees_with_a_sorted_map_as_slots_come_and_go() {
        let size = (200, true);
        let mut buffer = vec![0; Forest::bytes(size) + Carver::SLACK];
        let mut forest = Forest::carve_from(&mut buffer, size).unwrap();
        let (mut root, mut model) = (Link::NONE, BTreeMap::new());
        for step in 0..4000 {
            let (slot, weight) = (height(step) % 200, u64::from(height(!step) % 50));
            if model.remove(&slot).is_some() {
                forest.remove(&mut root, slot).unwrap();
            } else {
                model.insert(slot, weight);
                forest.insert(&mut root, slot, weight, |other| Ok(slot < other)).unwrap();
            }
            assert!(successors(forest.first(root), |&i| forest.after(i)).eq(model.keys().copied()));
            let backwards = successors(forest.last(root), |&i| forest.before(i));
            assert!(backwards.eq(model.keys().rev().copied()));
            let light = model.iter().find(|entry| *entry.1 <= weight).map(|entry| *entry.0);
            assert_eq!(forest.first_within(root, weight), light);
            let found = forest.first_where(root, |other| Ok(other >= 100)).unwrap();
            assert_eq!(found, model.range(100..).next().map(|entry| *entry.0));
        }
    }
}
