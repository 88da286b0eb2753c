//! Windows by name, and the bookings that rounds make.

use std::collections::{BTreeMap, HashMap, HashSet};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use schedlet::{JobId, NodeId, ResourceKind, Window, WindowId};

use super::NamedCluster;
use super::convert::{Name, exception, exception_about, record, seconds, ticks, unknown};
use super::plan::Rows;
use crate::errors::{InputError, StateError};
use crate::memory::{self, Many, NAME_BYTES, RECORD_BYTES};

#[derive(FromPyObject)]
pub(crate) struct WindowSpec {
    name: Name,
    /// `None` for now.
    start: Option<f64>,
    end: f64,
    nodes: Many<Name>,
    access: Option<Name>,
    amounts: Vec<(String, u64)>,
}

#[derive(Clone, Default)]
pub(super) struct Windows {
    /// Each one's name and access. Keys rise in the order added.
    pub by_key: BTreeMap<u64, (Name, Option<Name>)>,
    pub by_name: HashMap<Name, (u64, WindowId)>,
    pub last_key: u64,
    /// The kernel's number for each name of an access.
    pub accesses: HashMap<Name, u32>,
    last_access: u32,
}

impl Windows {
    pub fn name(&self, key: u64) -> Option<&Name> {
        self.by_key.get(&key).map(|(name, _)| name)
    }

    /// A job may name an access before any window does.
    #[inline]
    pub fn access_number(&mut self, access: Option<&Name>) -> u32 {
        let next = || {
            self.last_access += 1;
            self.last_access
        };
        access.map_or(0, |name| *self.accesses.entry(name.clone()).or_insert_with(next))
    }

    /// Another host's numbers may be hashes, after the largest of which is no room.
    pub fn restore_accesses(&mut self, accesses: &[(u32, Name)]) {
        self.accesses = accesses.iter().map(|(number, name)| (name.clone(), *number)).collect();
        self.last_access =
            accesses.iter().map(|it| it.0).filter(|&it| it < 1 << 31).max().unwrap_or(0);
    }

    /// Forgets those that the kernel no longer has.
    fn follow(&mut self, kernel: &schedlet::Cluster<'_>) {
        let live: HashSet<_> = kernel.windows().collect();
        for (_, (key, _)) in self.by_name.extract_if(|_, (_, id)| !live.contains(id)) {
            self.by_key.remove(&key);
        }
    }
}

impl NamedCluster {
    pub(super) fn add_window(&mut self, spec: &WindowSpec) -> PyResult<()> {
        let start = spec.start.map_or(self.now(None), |start| ticks("start", start))?;
        let (end, now) = (ticks("end", spec.end)?, self.now(None)?);
        if end <= start.max(now) {
            let (name, least) = (&spec.name, seconds(start.max(now)));
            let bound = if start < now { "the cluster's time" } else { "its start" };
            return Err(InputError::new_err(format!(
                "window {name:?} must end after {bound}, {least}, not at {}",
                spec.end
            )));
        }
        self.keep_window(spec, start, end)
    }

    /// For a replay, whose ticks are seconds from `origin`.
    pub(super) fn add_replayed_window(&mut self, spec: &WindowSpec, origin: u64) -> PyResult<()> {
        let tick = |time: f64| origin.saturating_add(time as u64);
        self.keep_window(spec, spec.start.map_or(origin, tick), tick(spec.end))
    }

    fn keep_window(&mut self, spec: &WindowSpec, start: u64, end: u64) -> PyResult<()> {
        let name = &spec.name;
        memory::afford(self.windows.by_name.len() + 16, NAME_BYTES)?;
        self.windows.follow(self.storage.kernel());
        if self.windows.by_name.contains_key(name) {
            return Err(StateError::new_err(format!("window {name:?} is already in the cluster")));
        }
        let nodes = spec.nodes.iter().map(|node| Ok(self.nodes.find(node)?.id));
        let nodes = memory::collect(nodes)?;
        for (resource, _) in &spec.amounts {
            if self.resources.find(resource)?.1.kind == ResourceKind::MACHINE_POOL {
                let message =
                    format!("a window cannot keep '{resource}', which is counted per machine");
                return Err(InputError::new_err(message));
            }
        }
        let amounts = self.resources.vector(&spec.amounts)?;
        let window = Window {
            key: self.windows.last_key + 1,
            start,
            end,
            access: self.windows.access_number(spec.access.as_ref()),
            nodes: &nodes,
            amounts: if spec.amounts.is_empty() { &[] } else { &amounts },
        };
        let id = self.storage.call(|kernel, rows| kernel.add_window(&window, rows));
        let id = id.map_err(|error| exception_about("window", name, error))?;
        self.windows.last_key = window.key;
        self.windows.by_name.insert(name.clone(), (window.key, id));
        self.windows.by_key.insert(window.key, (name.clone(), spec.access.clone()));
        Ok(())
    }

    pub(super) fn remove_window(&mut self, name: &Name) -> PyResult<()> {
        self.windows.follow(self.storage.kernel());
        let &(_, id) = self.windows.by_name.get(name).ok_or_else(|| {
            let message = format!("the cluster has no window {name:?}, or it has passed");
            unknown(message, &name.to_string(), self.windows.by_name.keys())
        })?;
        self.storage.call(|kernel, _| kernel.remove_window(id)).map_err(exception)
    }

    pub(super) fn window_statuses<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Self { storage, windows, nodes, resources, .. } = self;
        let rows = storage.kernel().rows_in_use().bookings as usize;
        memory::afford_briefly(1, windows.by_name.len() * RECORD_BYTES + rows * 2 * NAME_BYTES)?;
        windows.follow(storage.kernel());
        let statuses = PyDict::new(py);
        for (name, access) in windows.by_key.values() {
            let read = storage.call(|kernel, rows| {
                let window = kernel.window(windows.by_name[name].1, rows)?;
                let parts = window.placements.iter().filter(|it| it.node != NodeId::default());
                let kept: BTreeMap<_, _> =
                    parts.map(|it| (it.node_key, &nodes[it.node].name)).collect();
                let mut amounts = BTreeMap::new();
                for grant in window.grants {
                    *amounts.entry(grant.resource).or_default() += grant.amount as i64;
                }
                Ok((seconds(window.start), seconds(window.end), kept, amounts))
            });
            let (start, end, kept, amounts) = read.map_err(exception)?;
            let (kept, amounts) =
                (PyTuple::new(py, kept.into_values())?, resources.dict(py, amounts)?);
            let fields = (name, start, end, kept, access.as_ref(), amounts);
            statuses.set_item(name, record(py, "WindowStatus", fields)?)?;
        }
        Ok(statuses)
    }

    pub(super) fn booking<'py>(
        &mut self,
        py: Python<'py>,
        id: JobId,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let read = self.storage.call(|kernel, rows| {
            let job = kernel.job(id)?.spec;
            let booking = kernel.booking(id, rows)?;
            memory::afford_briefly(booking.map_or(0, |it| it.placements.len()), RECORD_BYTES)?;
            Ok(booking.map(|schedlet::Booking { start, placements, grants }| {
                (start, Rows::of(&schedlet::Plan { job, placements, grants, ..Default::default() }))
            }))
        });
        let Some((start, rows)) = read.map_err(exception)? else { return Ok(None) };
        let job = &self.jobs[rows.job.key];
        let placements = self.named_plan(job, rows).placements(py)?;
        record(py, "Booking", (job.clone(), start.map(seconds), placements)).map(Some)
    }

    pub(super) fn bookings<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let bookings = PyDict::new(py);
        for id in memory::collect(self.storage.kernel().booked_jobs().map(Ok))? {
            memory::afford(2, RECORD_BYTES)?;
            let key = self.storage.kernel().job(id).map_err(exception)?.spec.key;
            let booking = self.booking(py, id)?;
            bookings.set_item(&self.jobs[key].name, booking)?;
        }
        Ok(bookings)
    }
}
