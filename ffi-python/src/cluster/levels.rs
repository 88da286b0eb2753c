//! Levels by name, and what a gang asks of them.

use pyo3::prelude::*;
use schedlet::{DomainRoom, Level, PerDomain, Topology};

use super::NamedCluster;
use super::convert::{exception, record, unknown};
use crate::errors::StateError;

/// The last level of every cluster.
const NODE: &str = "node";

/// A [`Topology`] with the names of its levels.
#[derive(FromPyObject)]
pub(crate) struct TopologySpec(
    Option<String>,
    Option<String>,
    Option<(String, u32)>,
    Option<(String, u32)>,
);

impl TopologySpec {
    /// A level that it names, and that a cluster with these would lack.
    pub(super) fn level_outside(&self, levels: &[String]) -> Option<&String> {
        let Self(required, preferred, segment, spread) = self;
        let with_numbers = segment.iter().chain(spread).map(|(level, _)| level);
        let mut named = required.iter().chain(preferred).chain(with_numbers);
        named.find(|&level| level != NODE && !levels.contains(level))
    }
}

/// The fields of Python's `DomainRoom`.
pub(super) type NamedRoom = (Option<String>, u32, u32);

pub(super) fn room_record(py: Python<'_>, room: NamedRoom) -> PyResult<Bound<'_, PyAny>> {
    record(py, "DomainRoom", room)
}

impl NamedCluster {
    pub(super) fn level_name(&self, level: Level) -> &str {
        if level == Level::NODE { NODE } else { self.vocabulary.meaning(level.0).parts().1 }
    }

    /// Without the last, which every cluster has.
    pub(super) fn level_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.storage.kernel().levels().iter().map(|&label| self.level_name(Level(label)))
    }

    pub(super) fn named_room(&self, room: DomainRoom) -> NamedRoom {
        (room.level.map(|level| self.level_name(level).into()), room.members, room.needed)
    }

    fn level(&self, name: &str) -> PyResult<Level> {
        let labels = self.storage.kernel().levels().iter();
        let levels = labels.map(|&label| Level(label)).chain([Level::NODE]);
        levels.clone().find(|&level| self.level_name(level) == name).ok_or_else(|| {
            let known: Vec<_> = levels.map(|level| self.level_name(level)).collect();
            let message = format!("the cluster has no level '{name}', only {}", known.join(", "));
            unknown(message, name, known.iter())
        })
    }

    pub(super) fn topology(&self, spec: &TopologySpec) -> PyResult<Topology> {
        let TopologySpec(required, preferred, segment, spread) = spec;
        let level = |name: &Option<String>| name.as_ref().map(|it| self.level(it)).transpose();
        let per_domain = |&(ref name, members): &(String, u32)| {
            self.level(name).map(|level| PerDomain { level, members })
        };
        Ok(Topology {
            required: level(required)?,
            preferred: level(preferred)?,
            segment: segment.as_ref().map(per_domain).transpose()?,
            spread: spread.as_ref().map(per_domain).transpose()?,
        })
    }

    pub(super) fn set_levels(&mut self, names: &[String]) -> PyResult<()> {
        for (_, job) in self.jobs.in_slots() {
            if let Some(level) = job.terms.prepared.level_outside(names) {
                let message = format!("job {:?} still names the level '{level}'", job.name);
                return Err(StateError::new_err(message));
            }
        }
        self.vocabulary.make_room(names.len())?;
        self.forget_requests_outside(names)?;
        let mut holds = Vec::new();
        let labels: Vec<_> = names.iter().map(|it| self.vocabulary.label(it, &mut holds)).collect();
        self.storage.call(|kernel, _| kernel.set_levels(&labels)).map_err(exception)?;
        self.vocabulary.levels = holds;
        Ok(())
    }
}
