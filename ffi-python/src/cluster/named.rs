//! A kernel cluster together with Python's names for all that is in it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use pyo3::prelude::*;
use schedlet::{QueueId, RoundSettings, Victim};

use super::calendar::Windows;
use super::convert::{TICKS_PER_SECOND, exception, ticks};
use super::jobs::Job;
use super::limits::Limits;
use super::nodes::Nodes;
use super::queues::Queues;
use super::refusal::Unexplained;
use super::requests::Requests;
use super::resources::Resources;
use super::roll::Jobs;
use super::rounds::Decided;
use super::settings::rescaled;
use super::storage::Storage;
use super::words::Vocabulary;
use crate::errors::{SchedletError, StateError};
use crate::memory::{self, NAME_BYTES, RECORD_BYTES};

pub(crate) struct NamedCluster {
    pub storage: Storage,
    pub resources: Arc<Resources>,
    pub nodes: Nodes,
    pub queues: Queues,
    pub jobs: Jobs,
    pub(super) limits: Limits,
    pub(super) windows: Windows,
    pub(super) vocabulary: Vocabulary,
    pub(super) requests: Requests,
    pub(super) unexplained: Unexplained,
    /// What a round decided before a callback failed, which the next one hands over.
    pub(super) undelivered: Decided,
    /// Tells its plans from those of other clusters, in which the same ids mean other things.
    pub(super) serial: u64,
}

fn next_serial() -> u64 {
    static SERIALS: AtomicU64 = AtomicU64::new(0);
    SERIALS.fetch_add(1, Ordering::Relaxed)
}

impl NamedCluster {
    pub fn new() -> PyResult<Self> {
        memory::afford(1, RECORD_BYTES)?;
        let (mut storage, usual) = (Storage::new().map_err(exception)?, RoundSettings::default());
        let settings = rescaled(usual, |seconds| seconds * TICKS_PER_SECOND);
        storage.call(|kernel, _| kernel.set_round_settings(&settings)).map_err(exception)?;
        Ok(Self::of(storage))
    }

    /// With no names yet.
    pub(super) fn of(storage: Storage) -> Self {
        Self {
            storage,
            resources: Arc::default(),
            nodes: Nodes::default(),
            queues: Queues::default(),
            jobs: Jobs::default(),
            limits: Limits::default(),
            windows: Windows::default(),
            vocabulary: Vocabulary::default(),
            requests: Requests::default(),
            unexplained: Unexplained::default(),
            undelivered: Decided::default(),
            serial: next_serial(),
        }
    }

    pub fn copy(&self) -> PyResult<Self> {
        let storage = self.storage.copy().map_err(exception)?;
        let rows = storage.kernel().rows_in_use();
        let names = rows.nodes + 2 * (rows.queues + rows.bookings + rows.limits);
        let names = names + self.limits.groups.len() as u64;
        let names = names as usize + 2 * (self.vocabulary.len() + self.requests.len());
        memory::afford(1, names * NAME_BYTES + self.jobs.bytes() + self.undelivered.bytes())?;
        Ok(Self {
            storage,
            resources: self.resources.clone(),
            nodes: self.nodes.clone(),
            queues: self.queues.clone(),
            jobs: self.jobs.clone(),
            limits: self.limits.clone(),
            windows: self.windows.clone(),
            vocabulary: self.vocabulary.clone(),
            requests: self.requests.clone(),
            unexplained: Unexplained::default(),
            undelivered: self.undelivered.clone(),
            serial: next_serial(),
        })
    }

    /// A job as the kernel takes it, with a new key.
    #[inline]
    pub fn job_row(&mut self, job: &Job) -> PyResult<schedlet::Job> {
        let terms = &job.terms;
        memory::afford(1 + terms.prepared.members(), RECORD_BYTES)?;
        let queue = terms.queue.as_ref().map_or(Ok(QueueId::default()), |q| self.queues.find(q))?;
        let request = self.intern(&terms.prepared)?;
        let access = self.windows.access_number(terms.access.as_ref());
        let (limits, key) = (self.limit_group(job)?, self.jobs.next_key()?);
        Ok(schedlet::Job { key, request, queue, access, limits, ..terms.row })
    }

    /// The tick of a call: the latest that was given, if this one gives none.
    #[inline]
    pub fn now(&self, now: Option<f64>) -> PyResult<u64> {
        now.map_or(Ok(self.storage.kernel().now()), |now| ticks("now", now))
    }

    /// Drops the names of the victims that the kernel no longer has.
    pub(super) fn forget_ended(&mut self, victims: &[Victim]) {
        for victim in victims {
            if self.storage.kernel().job(victim.job).is_err() {
                self.jobs.remove(victim.key);
            }
        }
    }
}

/// A cluster that its Python object and its refusals share.
#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<NamedCluster>>);

impl Shared {
    pub fn new(cluster: NamedCluster) -> Self {
        Self(Arc::new(Mutex::new(cluster)))
    }

    /// For a call that changes no answer. Waiting for the lock would never end in a callback.
    #[inline]
    pub fn lock(&self) -> PyResult<MutexGuard<'_, NamedCluster>> {
        memory::check_reserve()?;
        self.0.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StateError::new_err(
                "the cluster is busy: a callback cannot use it, nor can two threads at once",
            ),
            TryLockError::Poisoned(_) => SchedletError::new_err("an earlier call failed midway"),
        })
    }

    /// For any other call.
    #[inline]
    pub fn change(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, NamedCluster>> {
        let mut cluster = self.lock()?;
        cluster.explain_refusals(py)?;
        Ok(cluster)
    }
}
