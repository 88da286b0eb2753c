//! A log's columns as the kernel's trace.

use std::sync::Arc;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use schedlet::replay::{Arrival, NodeEvent, Trace};

use crate::cluster::NamedCluster;
use crate::cluster::calendar::WindowSpec;
use crate::cluster::convert::{Name, TICKS_PER_SECOND, integer};
use crate::cluster::jobs::{Job, JobsByKey};
use crate::errors::InputError;
use crate::memory::{self, Many};

/// Times are whole seconds from the trace's beginning.
#[derive(FromPyObject)]
pub(crate) struct TraceSpec<'py> {
    /// A job for each distinct request.
    kinds: Many<Job>,
    queues: Many<Name>,
    /// The names of the jobs' accesses. A job that has none gives -1.
    accesses: Many<Name>,
    /// A job for each distinct list of limits.
    limit_lists: Many<Job>,
    /// A row for each job; `NamedCluster::named_trace` names the columns.
    rows: PyReadonlyArray2<'py, i64>,
    /// A time, a node, and whether it works from then on.
    node_events: Many<(u64, Name, bool)>,
    windows: Many<WindowSpec>,
    /// When each further window becomes known, in order.
    pub late_windows: Many<(u64, WindowSpec)>,
}

pub(super) struct NamedTrace {
    pub arrivals: Vec<Arrival>,
    pub node_events: Vec<NodeEvent>,
    /// Each arrival's kind, queue, access and list of limits, as indexes into the lists below.
    sources: Vec<[u32; 4]>,
    kinds: Vec<Job>,
    queues: Vec<Name>,
    accesses: Vec<Name>,
    limit_lists: Vec<Job>,
}

impl NamedTrace {
    pub fn lend(&self) -> Trace<'_> {
        Trace { arrivals: &self.arrivals, node_events: &self.node_events }
    }
}

impl NamedCluster {
    /// The trace, moved to begin at the tick `origin`. Its windows go into the cluster.
    pub(super) fn named_trace(&mut self, spec: TraceSpec<'_>, origin: u64) -> PyResult<NamedTrace> {
        let requests = spec.kinds.iter().map(|kind| self.intern(&kind.terms.prepared));
        let requests = memory::collect(requests)?;
        let queues = spec.queues.iter().map(|queue| self.queues.find(queue));
        let queues = memory::collect(queues)?;
        let groups = memory::collect(spec.limit_lists.iter().map(|it| self.limit_group(it)))?;
        spec.windows.iter().try_for_each(|window| self.add_replayed_window(window, origin))?;
        let (mut arrivals, mut sources) = (Vec::new(), Vec::new());
        let rows = spec.rows.as_slice()?.as_chunks().0;
        memory::make_room(&mut arrivals, rows.len())?;
        memory::make_room(&mut sources, rows.len())?;
        for row in rows {
            let [kind, queue, list, user, submit, delay, run_time, terms @ ..]: [i64; 14] = *row;
            let [time_limit, priority, rank, preemptible, members_min, access, billing] = terms;
            sources.push([kind, queue, access, list].map(|index| index as u32));
            let access = usize::try_from(access).ok().and_then(|index| spec.accesses.get(index));
            let (kind, queue, list) = (kind as usize, queue as usize, list as usize);
            let (Some(&request), Some(&queue_id), Some(&limits)) =
                (requests.get(kind), queues.get(queue), groups.get(list))
            else {
                return Err(InputError::new_err("a job has no request, queue or list of limits"));
            };
            let job = schedlet::Job {
                queue: queue_id,
                priority: integer("priority", priority)?,
                preemptible: preemptible != 0,
                time_limit: integer("time_limit", time_limit)?,
                rank: integer("rank", rank)?,
                members_min: integer("members_min", members_min)?,
                access: self.windows.access_number(access),
                limits,
                // It is the bits of a rate, or -1 for none.
                billing: u32::try_from(billing).ok().map(f32::from_bits),
                ..schedlet::Job::new(0, request)
            };
            arrivals.push(Arrival {
                job,
                submit: origin + integer::<u64>("submit", submit)?,
                run_time: integer("run_time", run_time)?,
                user: integer("user", user)?,
                delay_ticks: integer("delay", delay)?,
            });
        }
        let node_events = spec.node_events.iter().map(|(time, node, up)| {
            let (time, node) = (origin.saturating_add(*time), self.nodes.find(node)?.id);
            Ok(NodeEvent { time, node, up: *up, reserved: 0 })
        });
        Ok(NamedTrace {
            arrivals,
            node_events: memory::collect(node_events)?,
            sources,
            kinds: spec.kinds.0,
            queues: spec.queues.0,
            accesses: spec.accesses.0,
            limit_lists: spec.limit_lists.0,
        })
    }
}

/// A job of a trace is named by its row.
impl JobsByKey for NamedTrace {
    fn job(&self, key: u64) -> Job {
        let [kind, queue, access, list] = self.sources[key as usize].map(|index| index as usize);
        let (kind, row) = (&self.kinds[kind], self.arrivals[key as usize].job);
        let mut job = Job { name: Name::Number(key as i64), terms: kind.terms.clone() };
        let terms = Arc::make_mut(&mut job.terms);
        terms.queue = Some(self.queues[queue].clone());
        terms.access = self.accesses.get(access).cloned();
        terms.limits = self.limit_lists[list].terms.limits.clone();
        terms.row = schedlet::Job {
            request: Default::default(),
            queue: Default::default(),
            access: 0,
            limits: Default::default(),
            time_limit: row.time_limit.saturating_mul(TICKS_PER_SECOND),
            ..row
        };
        job
    }

    fn seconds(&self, ticks: u64) -> f64 {
        ticks as f64
    }
}
