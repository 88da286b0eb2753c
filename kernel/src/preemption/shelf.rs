//! Where entries lie: a run for each node, in the order that they were put there, and after the
//! last of them the run that is being made.

use bytemuck::{Pod, Zeroable};

use super::entry::{Entry, Rough};
use crate::Result;
use crate::state::Capacity;
use crate::storage::{Column, Grid, List, Lists, tables};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Run {
    pub start: u32,
    pub len: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Berth {
    run: Run,
    /// The most entries that it can have without moving; 0 if it is not on the shelf.
    room: u32,
}

/// Every member's entry fits, with enough to spare that the shelf is seldom tidied.
const fn entry_count(capacity: &Capacity) -> usize {
    if capacity.victims > 0 { capacity.members.saturating_add(capacity.members / 32) } else { 0 }
}

pub(super) const fn node_count(capacity: &Capacity) -> usize {
    if capacity.victims > 0 { capacity.nodes } else { 0 }
}

tables! {
    pub(super) struct Shelf<'a>(capacity: &Capacity) {
        pub entries: Column<'a, Entry> = entry_count(capacity),
        /// For each entry and resource, no less than it frees.
        pub frees: Grid<'a, Rough> = (entry_count(capacity), capacity.resources),
        berths: Column<'a, Berth> = node_count(capacity),
        neighbours: Lists<'a> = node_count(capacity),
        ;
        /// The nodes that have room, by their starts.
        order: List,
        end: u32,
    }
}

impl Shelf<'_> {
    /// Empty if the node has none.
    #[inline(always)]
    pub fn run(&self, node: u32) -> Result<Run> {
        Ok(self.berths.at(node)?.run)
    }

    /// An empty run, for new entries.
    #[inline(always)]
    pub fn spare_run(&self) -> Run {
        Run { start: self.end, len: 0 }
    }

    #[inline(always)]
    pub fn spare_room(&self) -> usize {
        self.entries.len() - self.end as usize
    }

    #[inline(always)]
    pub fn entries_of(&self, run: Run) -> Result<&[Entry]> {
        self.entries.span(run.start as usize, run.len as usize)
    }

    #[inline(always)]
    pub fn entries_of_mut(&mut self, run: Run) -> Result<&mut [Entry]> {
        self.entries.span_mut(run.start as usize, run.len as usize)
    }

    /// The lines of a run's frees, end to end.
    #[inline(always)]
    pub fn frees_of(&self, run: Run) -> Result<&[Rough]> {
        self.frees.block(run.start, run.len)
    }

    #[inline(always)]
    fn copy(&mut self, from: u32, to: u32) -> Result<()> {
        if from != to {
            *self.entries.at_mut(to)? = *self.entries.at(from)?;
            self.frees.copy_line(from, to)?;
        }
        Ok(())
    }

    /// Empties the runs of the nodes that fail a test, and closes up the others.
    pub fn tidy(&mut self, mut keeps: impl FnMut(u32) -> Result<bool>) -> Result<()> {
        let mut next = self.order.first.get();
        self.end = 0;
        while let Some(node) = next {
            next = self.neighbours.after(node);
            let Run { start, len } = self.run(node)?;
            let len = if keeps(node)? { len } else { 0 };
            (0..len).try_for_each(|place| self.copy(start + place, self.end + place))?;
            *self.berths.at_mut(node)? = Berth { run: Run { start: self.end, len }, room: len };
            self.end += len;
            if len == 0 {
                self.neighbours.remove(&mut self.order, node)?;
            }
        }
        Ok(())
    }

    /// Drops a node's entries that fail a test, unlinks the others, and says how many went.
    #[inline]
    pub fn retain(
        &mut self,
        node: u32,
        mut keeps: impl FnMut(&Entry) -> Result<bool>,
    ) -> Result<u32> {
        let (Run { start, len }, mut kept) = (self.run(node)?, 0);
        for place in start..start + len {
            let entry = self.entries.at_mut(place)?;
            *entry = entry.unlinked();
            if keeps(entry)? {
                self.copy(place, start + kept)?;
                kept += 1;
            }
        }
        self.berths.at_mut(node)?.run.len = kept;
        Ok(len - kept)
    }

    /// Adds the spare run to a node's. Both are in order, and the spare room must hold them both.
    #[inline]
    pub fn merge(
        &mut self,
        node: u32,
        new: Run,
        goes_before: impl Fn(&Entry, &Entry) -> bool,
    ) -> Result<Run> {
        let Berth { run: old, mut room } = *self.berths.at(node)?;
        let (len, (mut stays, mut comes)) = (old.len + new.len, (old, new));
        if len > room {
            if room > 0 {
                self.neighbours.remove(&mut self.order, node)?;
            }
            self.neighbours.push(&mut self.order, node)?;
            (stays, comes, room) = (new, old, len);
            self.end += len;
        }
        while comes.len > 0 {
            let last = |run: Run| (run.start + run.len).wrapping_sub(1);
            let is_passed = stays.len > 0
                && goes_before(self.entries.at(last(comes))?, self.entries.at(last(stays))?);
            let to = last(stays).wrapping_add(comes.len);
            let source = if is_passed { &mut stays } else { &mut comes };
            self.copy(last(*source), to)?;
            source.len -= 1;
        }
        let run = Run { start: stays.start, len };
        *self.berths.at_mut(node)? = Berth { run, room };
        Ok(run)
    }
}
