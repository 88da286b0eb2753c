//! When each placed member is expected to leave, in order of time for each place.

use bytemuck::{Pod, Zeroable};

use super::{NEVER, Stay, add};
use crate::Result;
use crate::matching::{block_range, lanes};
use crate::state::{BLOCK, Capacity, Place, State};
use crate::storage::{Column, Forest, Link, List, Lists, ones, tables};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    stay: Stay,
    is_sorted: u32,
    in_pools: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Members {
    sorted: Link,
    /// Those that have come since anyone asked for the order. Most leave before anyone does.
    unsorted: List,
}

tables! {
    pub(super) struct Stays<'a>(capacity: &Capacity) {
        rows: Column<'a, Row> = capacity.members,
        unsorted: Lists<'a> = capacity.members,
        on_nodes: Forest<'a> = capacity.members,
        in_pools: Forest<'a> = capacity.members,
        places: Column<'a, Members> = Place::count(capacity),
        /// For each node, a time before which no member is expected to leave it.
        pub first_ends: Column<'a, u64> = capacity.nodes,
        /// The least of those in each block.
        block_ends: Column<'a, u64> = capacity.nodes.div_ceil(BLOCK as usize),
        ;
        /// The least of all.
        pub first_end: u64,
        /// A member that is known to leave just then.
        first_to_leave: Link,
    }
}

impl Stays<'_> {
    #[inline(always)]
    pub fn of(&self, member: u32) -> Result<Stay> {
        Ok(self.rows.at(member)?.stay)
    }

    #[inline(always)]
    pub fn is_in_pools(&self, member: u32) -> Result<bool> {
        Ok(self.rows.at(member)?.in_pools != 0)
    }

    #[inline(always)]
    pub fn insert(&mut self, member: u32, node: u32, stay: Stay, in_pools: bool) -> Result<()> {
        *self.rows.at_mut(member)? = Row { stay, is_sorted: 0, in_pools: in_pools.into() };
        let first = self.first_ends.at_mut(node)?;
        if stay.end < *first {
            let of_block = self.block_ends.at_mut(node / BLOCK)?;
            (*first, *of_block) = (stay.end, stay.end.min(*of_block));
            if stay.end < self.first_end {
                (self.first_end, self.first_to_leave) = (stay.end, Link::to(member));
            }
        }
        if in_pools {
            let root = &mut self.places.at_mut(Place::POOLS.0)?.sorted;
            self.in_pools
                .insert(root, member, [], |other| Ok(stay.end < self.rows.at(other)?.stay.end))?;
        }
        self.unsorted.push(&mut self.places.at_mut(Place::of(node).0)?.unsorted, member)
    }

    #[inline(always)]
    pub fn remove(&mut self, member: u32, node: u32) -> Result<()> {
        if self.first_to_leave == Link::to(member) {
            self.first_to_leave = Link::NONE;
        }
        let row = self.rows.at(member)?;
        if row.in_pools != 0 {
            self.in_pools.remove(&mut self.places.at_mut(Place::POOLS.0)?.sorted, member)?;
        }
        let members = self.places.at_mut(Place::of(node).0)?;
        match row.is_sorted {
            0 => self.unsorted.remove(&mut members.unsorted, member),
            _ => self.on_nodes.remove(&mut members.sorted, member),
        }
    }

    /// Call before asking for the members of a place.
    #[inline]
    pub fn sort(&mut self, place: Place) -> Result<()> {
        let members = self.places.at_mut(place.0)?;
        for member in self.unsorted.iter(core::mem::take(&mut members.unsorted)) {
            let row = self.rows.at_mut(member)?;
            row.is_sorted = 1;
            let end = row.stay.end;
            self.on_nodes.insert(&mut members.sorted, member, [], |other| {
                Ok(end < self.rows.at(other)?.stay.end)
            })?;
        }
        Ok(())
    }

    /// Each member of a place that leaves after a time, and when, from the first on.
    #[inline(always)]
    pub fn after(&self, place: Place, time: u64) -> Result<impl Iterator<Item = (u32, u64)>> {
        let forest = if place == Place::POOLS { &self.in_pools } else { &self.on_nodes };
        let mut next = forest.first_where(self.places.at(place.0)?.sorted, |member| {
            Ok(self.of(member)?.end > time)
        })?;
        Ok(core::iter::from_fn(move || {
            let member = next?;
            next = forest.after(member);
            Some((member, self.of(member).ok()?.end))
        }))
    }

    /// When the last member of a place leaves; 0 if there is none.
    pub fn last_end(&self, place: Place) -> Result<u64> {
        let forest = if place == Place::POOLS { &self.in_pools } else { &self.on_nodes };
        forest
            .last(self.places.at(place.0)?.sorted)
            .map_or(Ok(0), |member| Ok(self.of(member)?.end))
    }

    /// Adds to some cells what the members give back that leave after one time and by another.
    #[inline(always)]
    pub fn give_back(
        &self,
        state: &State<'_>,
        place: Place,
        (after, by): (u64, u64),
        cells: &mut [i64],
    ) -> Result<()> {
        for (member, _) in self.after(place, after)?.take_while(|&(_, end)| end <= by) {
            let row = state.jobs.members.at(member)?;
            state.for_each_cell_and_slot(row, place, |cell, size| add(cells, cell, size))?;
        }
        Ok(())
    }

    /// A member that should have left by now. The search goes on from the block that it is given.
    #[inline(always)]
    pub fn overdue(&mut self, state: &State<'_>, block: &mut u32) -> Result<Option<u32>> {
        if self.first_end > state.now { Ok(None) } else { self.find_overdue(state, block) }
    }

    fn find_overdue(&mut self, state: &State<'_>, block: &mut u32) -> Result<Option<u32>> {
        while *block < state.nodes.block_count() {
            if *self.block_ends.at(*block)? <= state.now {
                let (first, len) = block_range(state, *block);
                let ends = self.first_ends.span(first as usize, len)?;
                for node in ones(lanes(ends, |end| end <= state.now)).map(|lane| first + lane) {
                    if let Some((member, end)) = self.first_on(node)?
                        && end <= state.now
                    {
                        return Ok(Some(member));
                    }
                }
                *self.block_ends.at_mut(*block)? =
                    least(self.first_ends.span(first as usize, len)?);
            }
            *block += 1;
        }
        self.first_end = least(self.block_ends.span(0, *block as usize)?);
        Ok(None)
    }

    /// When the first member is expected to leave, or `bound` if that is sooner.
    #[inline(always)]
    pub fn next_end(&mut self, state: &State<'_>, bound: u64) -> Result<u64> {
        while self.first_end < bound && self.first_to_leave.is_none() {
            self.tighten(state)?;
        }
        Ok(self.first_end.min(bound))
    }

    /// Makes the lowest of the nodes' bounds exact.
    fn tighten(&mut self, state: &State<'_>) -> Result<()> {
        let blocks = self.block_ends.span(0, state.nodes.block_count() as usize)?;
        self.first_end = least(blocks);
        let Some(block) = blocks.iter().position(|&end| end == self.first_end) else {
            return Ok(());
        };
        let (first, len) = block_range(state, block as u32);
        let ends = self.first_ends.span(first as usize, len)?;
        if let Some(lane) = ones(lanes(ends, |end| end == self.first_end)).next() {
            let leaver = self.first_on(first + lane)?.filter(|&(_, end)| end == self.first_end);
            self.first_to_leave = leaver.map(|(member, _)| member).into();
        }
        let of_block = least(self.first_ends.span(first as usize, len)?);
        self.block_ends.at_mut(block as u32).map(|end| *end = of_block)
    }

    /// A node's first member to leave, and when, which becomes the node's bound.
    #[inline(always)]
    fn first_on(&mut self, node: u32) -> Result<Option<(u32, u64)>> {
        self.sort(Place::of(node))?;
        let first = self.after(Place::of(node), 0)?.next();
        *self.first_ends.at_mut(node)? = first.map_or(NEVER, |(_, end)| end);
        Ok(first)
    }

    /// Call when a node is added, so that the bounds above it take it in.
    pub fn note_node(&mut self, node: u32) -> Result<()> {
        (*self.first_ends.at_mut(node)?, *self.block_ends.at_mut(node / BLOCK)?) = (0, 0);
        (self.first_end, self.first_to_leave) = (0, Link::NONE);
        Ok(())
    }
}

fn least(times: &[u64]) -> u64 {
    times.iter().copied().fold(NEVER, u64::min)
}
