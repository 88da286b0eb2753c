//! The labels that say how near nodes are to each other, and what a gang may ask of them.

use bytemuck::{Pod, Zeroable};

use super::{Capacity, State};
use crate::storage::{Stack, tables};
use crate::{Error, Result};

/// The most labels that are levels.
pub const LEVELS_MAX: usize = 8;

/// One of a cluster's levels: the number of its label, or [`Level::NODE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Level(pub u32);

impl Level {
    /// The last level of every cluster, at which each node is a domain.
    pub const NODE: Level = Level(0xFFFF_FFFF);
}

/// A number of members for each domain of a level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct PerDomain {
    /// The level.
    pub level: Level,
    /// The number, from 1 up.
    pub members: u32,
}

/// How near to each other a gang's members must be. A *domain* is the nodes that agree on a level's
/// label and on all wider ones. A gang that sets any of these keeps off nodes that lack such a label.
/// Unlike members may set only `required`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    /// All members lie in one domain of this level.
    pub required: Option<Level>,
    /// The gang takes the fewest domains at each level down to this one. That never makes it wait.
    pub preferred: Option<Level>,
    /// Each domain of the level holds a multiple of so many members.
    pub segment: Option<PerDomain>,
    /// No domain of the level holds more than so many members.
    pub spread: Option<PerDomain>,
}

/// A [`Topology`] whose levels are depths: 1 for the widest, and 0 for the whole cluster or for none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Closeness {
    pub required: u8,
    pub preferred: u8,
    pub segment: u8,
    pub spread: u8,
    pub segment_size: u32,
    pub spread_max: u32,
}

impl Closeness {
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        self.required | self.preferred | self.segment | self.spread != 0
    }

    /// Whether it bounds how many members a domain holds.
    pub fn has_quotas(&self) -> bool {
        self.segment | self.spread != 0
    }
}

tables! {
    pub(crate) struct Levels<'a>(capacity: &Capacity) {
        /// From the widest on.
        pub labels: Stack<'a, u32> = capacity.levels,
    }
}

impl Levels<'_> {
    pub fn node_depth(&self) -> u8 {
        self.labels.len() as u8 + 1
    }

    /// `None` for the whole cluster.
    pub fn at(&self, depth: u8) -> Option<Level> {
        let label = self.labels.get(usize::from(depth.checked_sub(1)?));
        Some(label.map_or(Level::NODE, |&label| Level(label)))
    }

    pub fn describe(&self, own: &Closeness) -> Topology {
        let per_domain = |depth, members| self.at(depth).map(|level| PerDomain { level, members });
        Topology {
            required: self.at(own.required),
            preferred: self.at(own.preferred),
            segment: per_domain(own.segment, own.segment_size),
            spread: per_domain(own.spread, own.spread_max),
        }
    }
}

fn resolve(labels: &[u32], topology: &Topology) -> Result<Closeness> {
    let depth = |level: Option<Level>| match level {
        None => Ok(0),
        Some(Level::NODE) => Ok(labels.len() as u8 + 1),
        Some(Level(label)) => {
            let place = labels.iter().position(|&own| own == label);
            place.map(|place| place as u8 + 1).ok_or(Error::UnknownLevel)
        }
    };
    Ok(Closeness {
        required: depth(topology.required)?,
        preferred: depth(topology.preferred)?,
        segment: depth(topology.segment.map(|it| it.level))?,
        spread: depth(topology.spread.map(|it| it.level))?,
        segment_size: topology.segment.map_or(0, |it| it.members),
        spread_max: topology.spread.map_or(0, |it| it.members),
    })
}

impl State<'_> {
    /// Checks the topology of a gang that has so many groups of like members, and so many in all.
    pub(super) fn check_topology(
        &self,
        topology: &Topology,
        (groups, size): (usize, u32),
    ) -> Result<Closeness> {
        let own = resolve(&self.levels.labels, topology)?;
        if groups > 1 && (own.has_quotas() || own.preferred > 0) {
            Err(Error::UnlikeMembers)
        } else if (own.segment > 0 && !size.is_multiple_of(own.segment_size))
            || (own.spread > 0 && own.spread_max == 0)
        {
            Err(Error::BadSegment)
        } else if own.is_set() && self.levels.labels.capacity() == 0 {
            Err(Error::TooManyLevels)
        } else {
            Ok(own)
        }
    }

    pub fn set_levels(&mut self, labels: &[u32]) -> Result<()> {
        if labels.len() > self.levels.labels.capacity() {
            return Err(Error::TooManyLevels);
        }
        for (place, &label) in labels.iter().enumerate() {
            if Level(label) == Level::NODE {
                return Err(Error::UnknownLevel);
            } else if label as usize >= self.nodes.labels.end() {
                return Err(Error::UnknownLabel);
            } else if labels.iter().take(place).any(|&earlier| earlier == label) {
                return Err(Error::Duplicate);
            }
        }
        // Gangs keep their levels' labels, at whatever depths those now have.
        for is_checked in [false, true] {
            for request in 0..self.requests.rows.end() {
                if self.requests.rows.is_live(request) {
                    let own = &mut self.requests.rows.at_mut(request)?.identity.closeness;
                    let moved = resolve(labels, &self.levels.describe(own));
                    let moved = moved.or(Err(Error::LevelInUse))?;
                    *own = if is_checked { moved } else { *own };
                }
            }
        }
        self.levels.labels.clear();
        self.nodes.shape_epoch += 1;
        labels.iter().try_for_each(|&label| self.levels.labels.push(label)).ok_or(Error::Internal)
    }

    #[inline(always)]
    pub fn closeness(&self, request: u32) -> Result<Closeness> {
        Ok(self.requests.rows.at(request)?.identity.closeness)
    }
}
