//! Telling "never" from "not now", by bounds that are certain.

use schedlet::{RefusalReason, ResourceKind};

use super::planner::Planner;
use super::{Group, Machine, Way};

impl Planner<'_> {
    /// Why the job could not be placed even on an empty cluster, if that is so.
    pub fn never(&mut self) -> Option<RefusalReason> {
        if let Some(label) = self.shape.uniform_label
            && self.plain.nodes.iter().all(|node| node.label(label).is_none())
        {
            return Some(RefusalReason::NoNodeHasLabel);
        }
        let could_fit = (0..self.plain.resources.len()).all(|resource| self.has_enough(resource))
            && self.scopes().into_iter().any(|scope| {
                self.scope = scope;
                self.groups.iter().all(|(group, numbers)| self.could_hold(group, numbers.len()))
            });
        (!could_fit).then_some(RefusalReason::Never)
    }

    /// Whether the whole cluster has what the members are certain to take.
    fn has_enough(&self, resource: usize) -> bool {
        let least =
            self.groups.iter().map(|(g, n)| u128::from(g.least(resource)) * n.len() as u128);
        let once = self.once().map_or(0, |once| once.least[resource]);
        let (least, stock) =
            (least.sum::<u128>() + u128::from(once), &self.plain.resources[resource]);
        let nodes = self.plain.nodes.iter().filter(|node| node.live);
        match stock.spec.kind {
            ResourceKind::POOL => least <= stock.spec.total.into(),
            _ if least <= stock.offered.into() => true,
            _ => least <= nodes.map(|node| u128::from(node.capacity[resource])).sum(),
        }
    }

    fn could_hold(&self, group: &Group, count: usize) -> bool {
        let mut copies = 0;
        group.ways.iter().any(|way| {
            (0..self.scope_len()).any(|place| {
                copies += self.copies_max(&self.plain.nodes[self.in_scope(place)], way);
                copies >= count as u64
            })
        })
    }

    /// No more copies than this of a request could share an empty node.
    pub fn copies_max(&self, node: &Machine, way: &Way) -> u64 {
        if !node.live || !self.plain.fits_empty(node, way) {
            return 0;
        } else if self.shape.one_per_node || way.exclusive {
            return 1;
        }
        let slots = if node.jobs_max == 0 { u32::MAX } else { node.jobs_max };
        let on_node = (0..node.capacity.len()).filter(|&r| !self.plain.resources[r].is_pool());
        let by_amount = on_node.filter_map(|r| node.capacity[r].checked_div(way.least[r]));
        let by_count = way.needs.iter().filter_map(|need| {
            let devices = || node.room.devices.iter().filter(|d| d.spec.resource == need.resource);
            let all_whole = devices().all(|device| !device.is_shareable());
            (devices().count() as u64).checked_div(need.min.into()).filter(|_| all_whole)
        });
        by_amount.chain(by_count).fold(slots.into(), u64::min)
    }
}
