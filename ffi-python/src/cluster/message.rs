//! Python's names for the kernel's messages.

use std::fmt::{self, Write};

use pyo3::prelude::*;
use schedlet::Names;

use super::callbacks::Raised;
use super::convert::{Name, call};
use super::resources::Resources;
use super::words::{Meaning, Vocabulary};

/// For an explanation or a wait, each of which names at most one node, job and window, and one
/// limit or queue.
pub(super) struct RequestNames<'n> {
    pub py: Python<'n>,
    pub resources: &'n Resources,
    pub vocabulary: &'n Vocabulary,
    pub nearest: Option<&'n Name>,
    pub other_job: Option<&'n Name>,
    pub window: Option<&'n Name>,
    pub bounded_by: Option<&'n Name>,
    pub raised: &'n Raised,
}

impl RequestNames<'_> {
    fn quantity(&self, name: &str, amount: u64, out: &mut dyn Write) -> fmt::Result {
        let text = call(self.py, "schedlet.quantities", "format_quantity", (name, amount));
        write!(out, "{}", self.raised.keep(text, fmt::Error)?)
    }

    fn attribute_name(&self, resource: u32, attribute: u32) -> &str {
        &self.resources.get(resource).attributes[attribute as usize]
    }
}

impl Names for RequestNames<'_> {
    fn node(&self, _: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.nearest.ok_or(fmt::Error)?)
    }

    fn job(&self, _: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "job {}", self.other_job.ok_or(fmt::Error)?)
    }

    fn window(&self, _: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "window {}", self.window.ok_or(fmt::Error)?)
    }

    fn queue(&self, _: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "queue {}", self.bounded_by.ok_or(fmt::Error)?)
    }

    fn limit(&self, _: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "limit {}", self.bounded_by.ok_or(fmt::Error)?)
    }

    fn ticks(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_str("seconds")
    }

    fn resource(&self, resource: u32, out: &mut dyn Write) -> fmt::Result {
        out.write_str(&self.resources.get(resource).name)
    }

    fn amount(&self, resource: u32, amount: u64, out: &mut dyn Write) -> fmt::Result {
        match self.resources.get(resource) {
            pool if pool.kind == schedlet::ResourceKind::MACHINE_POOL => write!(out, "{amount}"),
            resource => self.quantity(&resource.name, amount, out),
        }
    }

    fn attribute(&self, resource: u32, attribute: u32, out: &mut dyn Write) -> fmt::Result {
        out.write_str(self.attribute_name(resource, attribute))
    }

    fn attribute_value(
        &self,
        resource: u32,
        attribute: u32,
        value: u64,
        out: &mut dyn Write,
    ) -> fmt::Result {
        self.quantity(self.attribute_name(resource, attribute), value, out)
    }

    fn label(&self, label: u32, out: &mut dyn Write) -> fmt::Result {
        match self.vocabulary.meaning(label) {
            Meaning::Label(name) => out.write_str(name),
            Meaning::Group(name) | Meaning::Pattern(name) => write!(out, "group {name}"),
        }
    }

    fn label_value(&self, _: u32, value: u32, out: &mut dyn Write) -> fmt::Result {
        out.write_str(self.vocabulary.text(value))
    }
}

/// For an eviction.
pub(super) struct VictimNames<'n> {
    pub key: u64,
    pub victim: &'n Name,
    pub displacer: Option<&'n Name>,
    pub node: &'n Name,
}

impl Names for VictimNames<'_> {
    fn node(&self, _: u64, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.node)
    }

    fn job(&self, key: u64, out: &mut dyn Write) -> fmt::Result {
        let name = if key == self.key { Some(self.victim) } else { self.displacer };
        write!(out, "{}", name.ok_or(fmt::Error)?)
    }
}
