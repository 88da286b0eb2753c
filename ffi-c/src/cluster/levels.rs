//! How near nodes are to each other, and what a gang asks of that.

use schedlet::{DomainRoom, Flag, Level, PerDomain, Topology};

use super::handle::{ClusterForC, change, inspect};
use crate::pointers::{array, write_list};
use crate::status::Status;

/// How near to each other a gang's members must be. A domain is the nodes that agree on a level's
/// label and on all wider ones. A gang that sets any of these keeps off nodes that lack such a label.
/// Unlike members may set only `required`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TopologyForC {
    /// Whether `required` counts even if it is label 0.
    pub has_required: Flag,
    /// All members lie in one domain of this level.
    pub required: Level,
    /// Whether `preferred` counts even if it is label 0.
    pub has_preferred: Flag,
    /// The gang takes the fewest domains at each level down to this one. That never makes it wait.
    pub preferred: Level,
    /// Each domain of the level holds a multiple of so many members; all zeros for no such rule.
    pub segment: PerDomain,
    /// No domain of the level holds more than so many members; all zeros for no such rule.
    pub spread: PerDomain,
}

impl From<TopologyForC> for Topology {
    fn from(given: TopologyForC) -> Self {
        let level = |has: Flag, level: Level| (has.is_set() || level.0 != 0).then_some(level);
        let rule = |rule| (rule != PerDomain::default()).then_some(rule);
        Self {
            required: level(given.has_required, given.required),
            preferred: level(given.has_preferred, given.preferred),
            segment: rule(given.segment),
            spread: rule(given.spread),
        }
    }
}

impl From<Topology> for TopologyForC {
    fn from(Topology { required, preferred, segment, spread }: Topology) -> Self {
        Self {
            has_required: required.is_some().into(),
            required: required.unwrap_or_default(),
            has_preferred: preferred.is_some().into(),
            preferred: preferred.unwrap_or_default(),
            segment: segment.unwrap_or_default(),
            spread: spread.unwrap_or_default(),
        }
    }
}

/// The most members that a gang's required level, segments and spread leave room for.
#[repr(C)]
pub struct DomainRoomForC {
    /// Whether that is too few. If not, or if the job has no such rules, the rest is zero.
    pub is_short: Flag,
    /// Whether the gang requires `level`. If not, its one domain is the whole cluster.
    pub has_level: Flag,
    /// That level.
    pub level: Level,
    /// The most members that one domain could hold: now, or for "never" if nothing ran.
    pub members: u32,
    /// How many it must hold.
    pub needed: u32,
    /// Whether more would fit but for the gang's segments or spread.
    pub is_cut: Flag,
}

impl From<Option<DomainRoom>> for DomainRoomForC {
    fn from(room: Option<DomainRoom>) -> Self {
        let DomainRoom { level, members, needed, is_cut } = room.unwrap_or_default();
        Self {
            is_short: room.is_some().into(),
            has_level: level.is_some().into(),
            level: level.unwrap_or_default(),
            members,
            needed,
            is_cut: is_cut.into(),
        }
    }
}

/// Names the labels that are levels, from the widest, such as a hall, to the narrowest, such as a rack.
/// From then on jobs are packed into few domains, and gangs may have a topology. Running jobs stay
/// where they are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_set_levels(
    cluster: *mut ClusterForC,
    labels: *const u32,
    labels_len: usize,
) -> Status {
    unsafe { change(cluster, |cluster| Ok(cluster.set_levels(array(labels, labels_len)?)?)) }
}

/// Lists the labels that are levels, from the widest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn schedlet_cluster_levels(
    cluster: *const ClusterForC,
    labels: *mut u32,
    capacity: usize,
    len: *mut usize,
) -> Status {
    unsafe {
        inspect(cluster, |cluster| {
            write_list(labels, capacity, len, cluster.levels().iter().copied())
        })
    }
}
