//! The sets of nodes that jobs connect. Each learns alone, so that what happens in one cannot change
//! a choice in another.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::learns;
use super::mix::Mix;
use crate::matching::{block_range, lanes};
use crate::placement::reach::{Finder, for_each_reached};
use crate::state::{Capacity, RequestId, State, least};
use crate::storage::{Carver, Column, Spent, Stack, bit, ones, tables};
use crate::{Error, Result};

/// The most partitions. Any more nodes join the one that has learned least.
const PARTITIONS_MAX: usize = 16;
/// Stands for the nodes that are in no partition. Its mix stays blank.
const LOOSE: u32 = 0;
/// The partitions, with the loose nodes.
pub(crate) const LENSES: usize = PARTITIONS_MAX + 1;

/// A mix for each partition. A partition has at least two nodes, so a small cluster needs few.
struct Mixes<'a>([Mix<'a>; LENSES]);

impl<'a> Mixes<'a> {
    const fn len(capacity: &Capacity) -> usize {
        least(capacity.nodes / 2, PARTITIONS_MAX) + 1
    }

    const fn bytes(capacity: &Capacity) -> usize {
        Mix::bytes(capacity).saturating_mul(Self::len(capacity))
    }

    fn carve(carver: &mut Carver<'a>, capacity: &Capacity) -> Self {
        let sized = |index| if index < Self::len(capacity) { capacity } else { &Capacity::NONE };
        Self(core::array::from_fn(|index| Mix::carve(carver, sized(index))))
    }

    fn copy_from(&mut self, source: &Mixes<'_>) -> Result<()> {
        self.0.iter_mut().zip(&source.0).try_for_each(|(own, source)| own.copy_from(source))
    }

    fn move_from(&mut self, source: &mut Mixes<'_>, _: Spent<'_>) -> Result<()> {
        self.copy_from(source)
    }

    #[inline(always)]
    fn at_mut(&mut self, partition: u32) -> Result<&mut Mix<'a>> {
        self.0.get_mut(partition as usize).ok_or(Error::Internal)
    }
}

/// The nodes that a request's selectors and tolerations allow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Footprint {
    request: RequestId,
    /// The sum of the epochs that it depends on, which only rise.
    epoch: u64,
    /// A bit for each partition that has any of them.
    partitions: u32,
    /// Whether there are several.
    is_wide: u32,
}

const fn if_learning(capacity: &Capacity, len: usize) -> usize {
    if learns(capacity) { len } else { 0 }
}

tables! {
    pub(crate) struct Learner<'a>(capacity: &Capacity) {
        mixes: Mixes<'a> = capacity,
        /// For each node, its partition.
        homes: Column<'a, u8> = if_learning(capacity, capacity.nodes),
        footprints: Column<'a, Footprint> = if_learning(capacity, capacity.requests),
        /// Room to list one partition's nodes.
        listed: Stack<'a, u32> = if_learning(capacity, capacity.nodes),
        ;
        /// Rises whenever a node changes its partition.
        epoch: u64,
        /// The partition whose mix the plan in the making goes by.
        pub focus: u32,
        /// Whether that partition has every node that the plan may use.
        pub is_at_home: bool,
    }
}

impl<'a> Learner<'a> {
    /// The mix in focus.
    #[inline(always)]
    pub fn mix(&self) -> &Mix<'a> {
        let [blank, ..] = &self.mixes.0;
        self.mixes.0.get(self.focus as usize).unwrap_or(blank)
    }

    /// Whether a node is in another partition than all that the plan may use.
    #[inline(always)]
    pub fn is_foreign(&self, node: u32) -> bool {
        self.is_at_home && self.home_of(node) != self.focus
    }

    /// Turns to the partition that a job would teach.
    #[inline]
    pub fn focus_on(
        &mut self,
        state: &State<'_>,
        finder: Finder<'_, '_>,
        request: u32,
    ) -> Result<()> {
        let partitions = self.footprint(state, finder, request)?.partitions;
        self.focus = self.leader(partitions);
        self.is_at_home = self.focus != LOOSE && partitions.is_power_of_two();
        Ok(())
    }

    /// Learns from a job that has just come.
    pub fn learn(
        &mut self,
        state: &State<'_>,
        (unpacker, pins): Finder<'_, '_>,
        request: u32,
        simd: bool,
    ) -> Result<()> {
        let Footprint { partitions, is_wide, .. } =
            self.footprint(state, (unpacker, pins), request)?;
        let mut home = self.leader(partitions);
        if home == LOOSE && is_wide == 0 {
            return Ok(());
        } else if home == LOOSE || !partitions.is_power_of_two() {
            home = self.connect(state, (unpacker, pins), request, partitions)?;
        }
        if self.mixes.at_mut(home)?.count(state, unpacker, request)? {
            self.list(state, home)?;
            self.mixes.at_mut(home)?.review(state, &self.listed)?;
        }
        self.mixes.at_mut(home)?.price_next(simd)
    }

    /// Call when a node has a new description.
    pub fn note_update(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        match self.home_of(node) {
            LOOSE => Ok(()),
            home => self.mixes.at_mut(home)?.measure(state, node),
        }
    }

    /// Call just before a node is removed.
    pub fn note_removal(&mut self, state: &State<'_>, node: u32) -> Result<()> {
        let home = self.home_of(node);
        self.rehome(state, node, LOOSE)?;
        if home != LOOSE && self.mixes.at_mut(home)?.nodes < 2 {
            self.dissolve(state, home, LOOSE)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn home_of(&self, node: u32) -> u32 {
        self.homes.get(node as usize).map_or(LOOSE, |&home| home.into())
    }

    /// The order in which partitions give way: the one with fewer jobs, and then the younger.
    fn standing(&self, partition: u32) -> Option<(u64, u64)> {
        self.mixes.0.get(partition as usize).map(|mix| (mix.jobs, !mix.serial))
    }

    /// The one of some partitions that the others would join.
    #[inline(always)]
    fn leader(&self, partitions: u32) -> u32 {
        match u64::from(partitions) & !bit(LOOSE) {
            only if only.is_power_of_two() => only.trailing_zeros(),
            several => ones(several).max_by_key(|&it| self.standing(it)).unwrap_or(LOOSE),
        }
    }

    #[inline(always)]
    fn footprint(
        &mut self,
        state: &State<'_>,
        finder: Finder<'_, '_>,
        request: u32,
    ) -> Result<Footprint> {
        let (id, epoch) = (state.requests.rows.id(request)?, state.nodes.shape_epoch + self.epoch);
        match self.footprints.get(request as usize) {
            Some(&known) if (known.request, known.epoch) == (id, epoch) => Ok(known),
            Some(_) => {
                self.survey(state, finder, Footprint { request: id, epoch, ..Zeroable::zeroed() })
            }
            None => Ok(Footprint::zeroed()),
        }
    }

    #[inline(never)]
    fn survey(
        &mut self,
        state: &State<'_>,
        finder: Finder<'_, '_>,
        mut found: Footprint,
    ) -> Result<Footprint> {
        let mut first = None;
        for_each_reached(state, finder, found.request.slot(), |block, mut nodes| {
            let ((start, len), lowest) = (block_range(state, block), nodes.trailing_zeros());
            let is_first = *first.get_or_insert(start + lowest) == start + lowest;
            found.is_wide |= u32::from(!is_first || !nodes.is_power_of_two());
            let homes = self.homes.span(start as usize, len)?;
            while let Some(&home) = homes.get(nodes.trailing_zeros() as usize) {
                found.partitions |= 1 << (home % 32);
                nodes &= !lanes(homes, |other| other == home);
            }
            // Usually one partition has every node, or none has any, and the rest holds no news.
            let all = state.nodes.rows.len();
            let is_whole = |mix: &Mix<'_>| mix.nodes == all;
            Ok(match self.home_of(start + lowest) {
                LOOSE => found.is_wide == 0 || self.mixes.0.iter().any(|mix| mix.nodes > 0),
                home => !self.mixes.0.get(home as usize).is_some_and(is_whole),
            })
        })?;
        self.footprints.at_mut(found.request.slot()).map(|known| *known = found)?;
        Ok(found)
    }

    /// Makes one partition of a request's nodes and of the partitions that they are in.
    #[cold]
    fn connect(
        &mut self,
        state: &State<'_>,
        finder: Finder<'_, '_>,
        request: u32,
        partitions: u32,
    ) -> Result<u32> {
        let home = match self.leader(partitions) {
            LOOSE => self.found()?,
            leader => leader,
        };
        for other in ones(u64::from(partitions) & !bit(LOOSE) & !bit(home)) {
            self.dissolve(state, other, home)?;
        }
        for_each_reached(state, finder, request, |block, nodes| {
            let (first, len) = block_range(state, block);
            let loose = lanes(self.homes.span(first as usize, len)?, |it| u32::from(it) == LOOSE);
            ones(nodes & loose).try_for_each(|lane| self.rehome(state, first + lane, home))?;
            Ok(true)
        })?;
        Ok(home)
    }

    /// A partition for nodes that are in none.
    fn found(&mut self) -> Result<u32> {
        let [blank, mixes @ ..] = &mut self.mixes.0;
        let Some((home, mix)) = (1..).zip(mixes).find(|(_, mix)| mix.nodes == 0) else {
            return (1..LENSES as u32).min_by_key(|&it| self.standing(it)).ok_or(Error::Internal);
        };
        let revision = mix.snapshot.revision + 1;
        mix.copy_from(blank)?;
        (mix.snapshot.revision, mix.serial) = (revision, self.epoch);
        Ok(home)
    }

    /// Moves all of a partition's nodes to another. What it has learned is lost.
    fn dissolve(&mut self, state: &State<'_>, partition: u32, heir: u32) -> Result<()> {
        self.list(state, partition)?;
        while let Some(node) = self.listed.pop() {
            self.rehome(state, node, heir)?;
        }
        Ok(())
    }

    fn rehome(&mut self, state: &State<'_>, node: u32, home: u32) -> Result<()> {
        let Some(known) = self.homes.get_mut(node as usize) else { return Ok(()) };
        let before = core::mem::replace(known, home as u8).into();
        self.epoch += 1;
        if before != LOOSE {
            self.mixes.at_mut(before)?.remove_node(state, node)?;
        }
        if home == LOOSE { Ok(()) } else { self.mixes.at_mut(home)?.add_node(state, node) }
    }

    fn list(&mut self, state: &State<'_>, partition: u32) -> Result<()> {
        self.listed.clear();
        let homes = (0..state.nodes.rows.end()).zip(self.homes.iter());
        let mut own = homes.filter(|&(_, &home)| u32::from(home) == partition);
        own.try_for_each(|(node, _)| self.listed.push(node)).ok_or(Error::Internal)
    }
}
