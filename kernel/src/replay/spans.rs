//! The domains that a gang spans, and how much they slow it.

use super::{Replay, ReplayOptions};
use crate::Result;
use crate::cluster::Cluster;
use crate::state::{Capacity, GANG_MAX, LEVELS_MAX, Placement};
use crate::storage::sort_by;

/// No gang is slowed more than this many times, since the factors of many domains would overflow time.
const SLOWDOWN_MAX: f64 = 1000.0;

/// The rows in which a gang's nodes are sorted.
pub(super) const fn sorted_len(capacity: &Capacity) -> usize {
    if capacity.levels > 0 { GANG_MAX } else { 0 }
}

impl Replay<'_> {
    /// Reports the domains of a gang that starts, and says how many times as long it runs for them.
    #[inline(never)]
    pub(super) fn span(
        &mut self,
        cluster: &Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        (job, placements): (u32, &[Placement]),
    ) -> Result<f64> {
        // Unlike members are in no order of domains.
        let nodes = self.tables.sorted_nodes.span_mut(0, placements.len())?;
        nodes.iter_mut().zip(placements).for_each(|(node, row)| *node = row.node.slot());
        sort_by(nodes, |&one, &other| cluster.path_of(one).lt(cluster.path_of(other)));
        let mut counts = [1; LEVELS_MAX];
        for (&one, &next) in nodes.iter().zip(nodes.iter().skip(1)) {
            let shared =
                cluster.path_of(one).zip(cluster.path_of(next)).take_while(|(a, b)| a == b);
            counts.iter_mut().skip(shared.count()).for_each(|count| *count += 1);
        }
        let counts = counts.get(..cluster.levels().len()).unwrap_or_default();
        if let Some(observer) = options.observer.as_mut() {
            observer.domains(job.into(), counts);
        }
        let further = 1..counts.last().copied().unwrap_or(1);
        Ok(further.fold(1.0, |factor, _| (factor * self.settings.slowdown).min(SLOWDOWN_MAX)))
    }
}
