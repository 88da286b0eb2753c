//! Placing many jobs in one call, without the GIL.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use numpy::PyArray1;
use pyo3::prelude::*;
use schedlet::PlanOptions;

use super::NamedCluster;
use super::convert::{Name, exception_about};
use super::jobs::Job;
use crate::errors::InputError;
use crate::memory::{self, NAME_BYTES, reserved};

/// How long Ctrl-C can go unnoticed.
pub(super) const SLICE: Duration = Duration::from_millis(50);

/// A row for each member that was placed.
#[derive(Default)]
struct Members {
    jobs: Vec<i64>,
    node_slots: Vec<u32>,
    /// A bit for the position of each device.
    devices: Vec<u64>,
}

impl NamedCluster {
    /// Places each name as the kind of job at its index, in order and with no evictions. Gives the
    /// fields of Python's `Placed`.
    pub(super) fn place_many<'py>(
        &mut self,
        py: Python<'py>,
        (names, kinds, indexes): (&[Name], &[Job], &[i64]),
        now: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let is_kind = |&index: &i64| (0..kinds.len() as i64).contains(&index);
        if names.len() != indexes.len() || !indexes.iter().all(is_kind) {
            return Err(InputError::new_err("each name needs the index of one kind of job"));
        }
        py.detach(|| self.check_new(names))?;
        let rows = memory::collect(kinds.iter().map(|kind| self.job_row(kind)))?;
        let (mut members, mut left) = (Members::default(), (0..).zip(names.iter().zip(indexes)));
        let mut place_all = || loop {
            let finished = py.detach(|| {
                let began = Instant::now();
                for (number, (name, &index)) in left.by_ref() {
                    let job = kinds[index as usize].named(name.clone())?;
                    self.place_one(&job, (rows[index as usize], now), number, &mut members)?;
                    if number % 16 == 0 && began.elapsed() > SLICE {
                        return Ok(false);
                    }
                }
                PyResult::Ok(true)
            })?;
            py.check_signals()?;
            if finished {
                return PyResult::Ok(());
            }
        };
        let answer_bytes = |cluster: &Self, members: &Members| {
            let nodes = cluster.storage.kernel().capacity().nodes;
            names.len() + 8 * members.jobs.len() + 2 * NAME_BYTES * nodes
        };
        let done = place_all().and_then(|()| Ok(memory::afford(1, answer_bytes(self, &members))?));
        if let Err(error) = done {
            members.jobs.dedup();
            members.jobs.iter().rev().try_for_each(|&job| self.release(&names[job as usize]))?;
            return Err(error);
        }
        let nodes = self.nodes.in_order()?;
        let slots = nodes.iter().map(|node| node.id.slot() as usize + 1).max().unwrap_or(0);
        let mut by_slot = vec![0; slots];
        (0i64..).zip(&nodes).for_each(|(index, node)| by_slot[node.id.slot() as usize] = index);
        let mut placed = vec![false; names.len()];
        members.jobs.iter().for_each(|&job| placed[job as usize] = true);
        let answer = (
            PyArray1::from_vec(py, placed),
            PyArray1::from_vec(py, members.jobs),
            PyArray1::from_iter(py, members.node_slots.iter().map(|&slot| by_slot[slot as usize])),
            PyArray1::from_vec(py, members.devices),
            nodes.iter().map(|node| &node.name).collect::<Vec<_>>(),
        );
        Ok(answer.into_pyobject(py)?.into_any())
    }

    /// Before anything is placed, since releasing a job does not undo what the score learned.
    fn check_new(&self, names: &[Name]) -> PyResult<()> {
        let mut seen = HashSet::new();
        reserved(seen.try_reserve(names.len()))?;
        names.iter().try_for_each(|name| match seen.insert(name) {
            true => self.jobs.check_absent(name),
            false => Err(InputError::new_err(format!("job {name:?} is listed twice"))),
        })
    }

    fn place_one(
        &mut self,
        job: &Job,
        (row, now): (schedlet::Job, u64),
        number: i64,
        members: &mut Members,
    ) -> PyResult<()> {
        let row = schedlet::Job { key: self.jobs.next_key()?, ..row };
        let size = job.terms.prepared.members();
        memory::make_room(&mut members.jobs, size)?;
        memory::make_room(&mut members.node_slots, size)?;
        memory::make_room(&mut members.devices, size)?;
        let placed = self.storage.call(|kernel, rows| {
            let options = &mut PlanOptions { never_evict: true, ..PlanOptions::default() };
            let Ok((id, plan)) = kernel.place_with(&row, now, options, rows)? else {
                return Ok(None);
            };
            for placement in plan.placements {
                let grants = placement.grants(plan.grants).ok_or(schedlet::Error::Internal)?;
                let devices = grants.iter().filter(|grant| grant.is_device());
                members.jobs.push(number);
                members.node_slots.push(placement.node.slot());
                members.devices.push(devices.fold(0, |set, grant| set | 1 << grant.position));
            }
            Ok(Some(id))
        });
        if let Some(id) = placed.map_err(|error| exception_about("job", &job.name, error))? {
            self.jobs.insert(job, row.key, id);
        }
        Ok(())
    }
}
