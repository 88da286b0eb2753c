//! What exists? Resources, nodes, devices, queues, requests and jobs, and who holds what.

mod abilities;
mod bounds;
mod capacity;
mod changes;
mod check;
mod devices;
mod grants;
mod growth;
mod holdings;
mod ids;
mod job;
mod jobs;
mod labels;
mod levels;
mod limits;
mod node;
mod nodes;
mod once;
mod plan;
mod queues;
mod request;
mod requests;
mod resources;
mod room;
mod saved;
mod suspension;
mod tree;
mod trial;
mod zones;

pub use capacity::*;
pub use growth::PlanCapacity;
pub use ids::{Flag, JobId, LimitId, NodeId, QueueId, RequestId, WindowId};
pub use job::{Job, JobState};
pub use levels::{LEVELS_MAX, Level, PerDomain, Topology};
pub use limits::{LIMIT_GROUP_MAX, Limit, LimitUse, Measure};
pub use node::{Device, Label, Node, Taint};
pub use plan::{Grant, Placement, Plan, PlanBuffer, PlanRows, Victim, VictimReason};
pub use queues::Queue;
pub use request::{Align, Alternative, Ask, Gang, Member, Need, Request, Selector, SelectorTest};
pub use resources::{Resource, ResourceKind};
pub use tree::DEPTH_MAX;
pub use zones::{CORE_WORDS, CORES_MAX, CoreUnit, ZONE_AMOUNTS_MAX, ZONES_MAX, Zone, ZoneAmount};

pub(crate) use bounds::{Bound, Owner};
pub(crate) use changes::Changes;
pub(crate) use check::NodeLimits;
pub(crate) use devices::{DeviceSets, deal_slots, share_of_memory};
pub(crate) use grants::{Direction, SLOT, column};
pub(crate) use holdings::{MemberRow, links_to_spell};
pub(crate) use jobs::{Spec, Trait};
pub(crate) use labels::Labels;
pub(crate) use levels::Closeness;
pub(crate) use nodes::{BLOCK, Nodes};
pub(crate) use plan::Mark;
#[cfg(feature = "alloc")]
pub(crate) use plan::Rows;
pub(crate) use requests::{Form, Part, Unpacker};
pub(crate) use room::{Place, cell_count};
pub(crate) use trial::Trial;
pub(crate) use zones::{Division, PARTS, ZoneView, Zones};

use crate::storage::{Chains, Stack, tables};

tables! {
    /// Everything that a decision is made from.
    pub(crate) struct State<'a>(capacity: &Capacity) {
        pub resources: resources::Resources<'a> = capacity,
        pub nodes: Nodes<'a> = capacity,
        pub devices: devices::Devices<'a> = capacity,
pub zones: zones::Zones<'a> = capacity,
pub levels: levels::Levels<'a> = capacity,
        pub changes: changes::Changes<'a> = capacity,
        pub queues: queues::Queues<'a> = capacity,
        pub limits: limits::Limits<'a> = capacity,
        pub requests: requests::Requests<'a> = capacity,
        pub jobs: jobs::Jobs<'a> = capacity,
        pub chains: Chains<'a> = capacity.data_bytes,
        /// The members that trials have lifted off their nodes.
        lifted: Stack<'a, u32> = capacity.members,
        journal: trial::Journal<'a> = &capacity.of_rounds(),
        ;
        /// The latest time that the host has given. It never steps back.
        pub now: u64,
    }
}
