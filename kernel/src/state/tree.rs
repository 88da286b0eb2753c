//! The tree of queues: paths through it, and the sums that go up it.

use core::iter::successors;

use super::queues::{Queues, WideSum};
use crate::Result;

/// The most queues on a path from the top of the tree to a leaf.
pub const DEPTH_MAX: u32 = 16;

impl Queues<'_> {
    #[inline(always)]
    pub fn is_leaf(&self, queue: u32) -> bool {
        self.rows
            .at(queue)
            .is_ok_and(|row| row.children.first.is_none() && !row.is_account.is_set())
    }

    #[inline(always)]
    fn parent(&self, queue: u32) -> Option<u32> {
        self.rows.at(queue).ok()?.parent.get()
    }

    #[inline(always)]
    fn depth(&self, queue: u32) -> u32 {
        self.rows.at(queue).map_or(0, |row| row.depth)
    }

    /// A queue's first child, or the one after another. `None` stands for the top of the tree.
    #[inline(always)]
    pub fn next_child(&self, parent: Option<u32>, after: Option<u32>) -> Option<u32> {
        match (after, parent) {
            (Some(child), _) => self.siblings.after(child),
            (None, Some(parent)) => self.rows.at(parent).ok()?.children.first.get(),
            (None, None) => self.tops.first.get(),
        }
    }

    /// In the order in which they came to their parent.
    #[inline(always)]
    pub fn children(&self, parent: Option<u32>) -> impl Iterator<Item = u32> {
        successors(self.next_child(parent, None), |&child| self.siblings.after(child))
    }

    /// The queue after one that is in a branch, going depth first. `None` is the whole tree.
    pub fn next_in(&self, branch: Option<u32>, queue: u32) -> Option<u32> {
        let mut inside = self.path(queue).take_while(|&above| Some(above) != branch);
        self.next_child(Some(queue), None)
            .or_else(|| inside.find_map(|above| self.siblings.after(above)))
    }

    /// Every queue, depth first.
    pub fn top_down(&self) -> impl Iterator<Item = u32> {
        successors(self.tops.first.get(), |&queue| self.next_in(None, queue))
    }

    /// A queue, and then each above it.
    #[inline(always)]
    pub fn path(&self, queue: u32) -> impl Iterator<Item = u32> {
        successors(Some(queue), |&queue| self.parent(queue))
    }

    /// A queue's path, short of the first queue that is on another's too.
    #[inline]
    pub fn path_apart_from(&self, queue: u32, other: u32) -> impl Iterator<Item = u32> {
        let mut other = Some(other);
        self.path(queue).take_while(move |&own| {
            while let Some(deeper) = other.filter(|&other| self.depth(other) > self.depth(own)) {
                other = self.parent(deeper);
            }
            other != Some(own)
        })
    }

    /// Whether a queue, or with `None` a new one, may have a parent.
    pub(super) fn may_hang(&self, queue: Option<u32>, parent: u32) -> Result<bool> {
        let branch = successors(queue, |&inside| self.next_in(queue, inside));
        let height = branch.map(|inside| self.depth(inside)).max().unwrap_or(0)
            - queue.map_or(0, |queue| self.depth(queue));
        Ok(parent != 0
            && self.rows.at(parent)?.jobs == 0
            && self.depth(parent) + 1 + height < DEPTH_MAX
            && !self.path(parent).any(|above| Some(above) == queue))
    }

    /// Puts a branch under a parent. Call [`Self::inherit`] afterwards.
    pub(super) fn hang(&mut self, queue: u32, parent: Option<u32>) -> Result<()> {
        if let Some(leaf) = parent.filter(|&parent| self.is_leaf(parent)) {
            self.set_allocation(leaf, None)?;
        }
        let children = parent
            .map_or(Ok(&mut self.tops), |it| self.rows.at_mut(it).map(|row| &mut row.children))?;
        self.siblings.push(children, queue)?;
        self.rows.at_mut(queue)?.parent = parent.into();
        self.count_above(queue, 1)
    }

    pub(super) fn unhang(&mut self, queue: u32) -> Result<()> {
        self.count_above(queue, -1)?;
        let parent = core::mem::take(&mut self.rows.at_mut(queue)?.parent).get();
        let children = parent
            .map_or(Ok(&mut self.tops), |it| self.rows.at_mut(it).map(|row| &mut row.children))?;
        self.siblings.remove(children, queue)
    }

    /// Counts what a branch holds in the queues above it, or with -1 takes it out.
    pub(super) fn count_above(&mut self, queue: u32, sign: i32) -> Result<()> {
        let (running, mut next) = (self.touch(queue)?.running as i32, self.parent(queue));
        while let Some(above) = next {
            for resource in 0..self.held.width() as u32 {
                let held = self.held.at(queue, resource)?.wrapping_mul(sign.into());
                self.held.at_mut(above, resource).map(|sum| *sum = sum.wrapping_add(held))?;
                let outside = self.outside.at(queue, resource)?.get().wrapping_mul(sign.into());
                let sum = self.outside.at_mut(above, resource)?;
                *sum = WideSum::of(sum.get().wrapping_add(outside));
            }
            let row = self.rows.at_mut(above)?;
            (row.running, next) =
                (row.running.wrapping_add_signed(running * sign), row.parent.get());
        }
        Ok(())
    }

    /// Works out, for a branch, what follows from the queues above.
    pub(super) fn inherit(&mut self, branch: u32) -> Result<()> {
        let mut next = Some(branch);
        while let Some(queue) = next {
            let above =
                self.parent(queue).map(|parent| self.rows.at(parent).copied()).transpose()?;
            let row = self.rows.at_mut(queue)?;
            row.depth = above.map_or(0, |above| above.depth + 1);
            row.is_capped =
                (row.has_caps.is_set() || above.is_some_and(|it| it.is_capped.is_set())).into();
            next = self.next_in(Some(branch), queue);
        }
        Ok(())
    }

    pub(super) fn set_allocation(&mut self, leaf: u32, allocation: Option<&[u64]>) -> Result<()> {
        self.count_above(leaf, -1)?;
        let cells = self.outside.line_mut(leaf)?.iter_mut().zip(self.held.line(leaf)?);
        for (resource, (outside, held)) in cells.enumerate() {
            let given = allocation.map(|given| *given.get(resource).unwrap_or(&0) as i64);
            *outside = WideSum::of(given.map_or(0, |given| given - held).into());
        }
        self.count_above(leaf, 1)
    }
}
