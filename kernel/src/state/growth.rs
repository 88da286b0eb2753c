//! The rules for growing a cluster whose table is full, and plan rows that are too few.

use super::{
    ATTRIBUTES_MAX, CORES_MAX, Capacity, DEVICES_MAX, LEVELS_MAX, RESOURCES_MAX, ROWS_MAX,
    ZONES_MAX, least,
};
use crate::Error;
use crate::storage::Chains;

/// Growth gives no more labels than this a column. Later ones are rare.
const LABEL_COLUMNS: usize = 8;

const DATA_BYTES_MAX: usize = ROWS_MAX.saturating_mul(Chains::LINK_BYTES);

/// Doubles a size, up to its limit; `None` if it is there already.
fn double(size: &mut usize, (least, limit): (usize, usize)) -> Option<()> {
    (*size < limit).then(|| *size = size.saturating_mul(2).max(least).min(limit))
}

/// The lengths of the arrays of a [`PlanBuffer`](crate::PlanBuffer).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlanCapacity {
    /// Placements.
    pub placements: usize,
    /// Grants.
    pub grants: usize,
    /// Victims.
    pub victims: usize,
}

impl PlanCapacity {
    /// The lengths to try after [`Error::PlanFull`]; `None` if one is at its limit.
    #[must_use]
    pub fn grown(&self) -> Option<Self> {
        let mut new = *self;
        double(&mut new.placements, (16, ROWS_MAX))?;
        double(&mut new.grants, (64, ROWS_MAX))?;
        double(&mut new.victims, (16, ROWS_MAX))?;
        Some(new)
    }
}

impl Capacity {
    /// A start for a cluster that grows. It has nothing spare that would cost every node something.
    pub const fn small() -> Self {
        Self {
            resources: 1,
            labels: 1,
            devices_per_node: 0,
            taints_per_node: 0,
            rounds: false,
            ..Self::new(16, 64)
        }
    }

    /// Whether to go back to the cluster from before growing for `error`, if the call fails even
    /// so. Otherwise one wrong number would leave every node with [`RESOURCES_MAX`] resources.
    pub const fn is_grown_on_trial(error: Error) -> bool {
        matches!(error, Error::UnknownResource | Error::TooManyLevels | Error::TooManyZones)
    }

    /// The capacity to [copy](crate::Cluster::copy_into) a cluster into after a call has failed with
    /// `error`; `None` if no capacity would help. Repeat the call, and grow again if need be.
    ///
    /// The table that was full doubles. The sizes whose defaults follow from it keep up, so that the
    /// cluster is as fast as one made at that size, unless they were set below their defaults.
    #[must_use]
    pub fn grown(&self, error: Error) -> Option<Self> {
        let (mut new, rows) = (*self, (16, ROWS_MAX));
        match error {
            Error::NodesFull => double(&mut new.nodes, rows)?,
            Error::JobsFull => double(&mut new.jobs, rows)?,
            Error::MembersFull => double(&mut new.members, rows)?,
            Error::RequestsFull => double(&mut new.requests, rows)?,
            Error::QueuesFull => double(&mut new.queues, rows)?,
            Error::LimitsFull => double(&mut new.limits, rows)?,
            Error::VictimsFull => double(&mut new.victims, rows)?,
            Error::BookingsFull => double(&mut new.bookings, rows)?,
            Error::LabelsFull => double(&mut new.rare_labels, rows)?,
            Error::RequestTooLarge => double(&mut new.request_bytes, (256, ROWS_MAX))?,
            Error::DataFull => double(&mut new.data_bytes, (1024, DATA_BYTES_MAX))?,
            Error::TooManyDevices => double(&mut new.devices_per_node, (1, DEVICES_MAX))?,
            Error::TooManyLevels => double(&mut new.levels, (1, LEVELS_MAX))?,
            Error::TooManyZones => double(&mut new.zones_per_node, (1, ZONES_MAX))?,
            Error::TooManyCores => double(&mut new.cores_per_node, (64, CORES_MAX))?,
            Error::TooManyTaints => double(&mut new.taints_per_node, (1, ROWS_MAX))?,
            Error::UnknownAttribute => double(&mut new.attributes, (1, ATTRIBUTES_MAX))?,
            Error::UnknownLabel if self.rare_labels == 0 => {
                double(&mut new.labels, (1, LABEL_COLUMNS))
                    .or_else(|| double(&mut new.rare_labels, rows))?;
            }
            // A search reads a column for each resource, so few are left spare.
            Error::UnknownResource if self.resources < RESOURCES_MAX => {
                new.resources = (self.resources + self.resources / 4 + 1).min(RESOURCES_MAX);
            }
            Error::NoRounds if !self.rounds => new.rounds = true,
            _ => return None,
        }
        // Members and requests come first, since the other defaults follow from them.
        new.keep_up(self, |capacity| &mut capacity.members);
        new.keep_up(self, |capacity| &mut capacity.requests);
        new.keep_up(self, |capacity| &mut capacity.data_bytes);
        new.keep_up(self, |capacity| &mut capacity.victims);
        new.keep_up(self, |capacity| &mut capacity.bookings);
        new.keep_up(self, |capacity| &mut capacity.cache_bytes);
        Some(new)
    }

    /// Raises a size to its default, if it was no less than that before.
    fn keep_up(&mut self, old: &Self, size: fn(&mut Self) -> &mut usize) {
        if *size(&mut { *old }) >= *size(&mut old.defaults()) {
            let usual = *size(&mut self.defaults());
            *size(self) = usual.max(*size(self));
        }
    }

    fn defaults(&self) -> Self {
        let usual = Self::new(self.nodes, self.jobs);
        let Self { members, requests, .. } = usual;
        let usual = usual.with_rows(self.members, self.requests);
        let data_bytes = least(usual.data_bytes, DATA_BYTES_MAX);
        Self { members: members.min(ROWS_MAX), requests, data_bytes, ..usual }
    }
}
