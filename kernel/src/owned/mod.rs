//! A cluster that owns its memory, and moves to more when a table is full.

mod calls;
mod decisions;
mod rows;

pub use rows::OwnedRows;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;

use bytemuck::allocation::try_zeroed_slice_box;
use self_cell::{MutBorrow, self_cell};

use crate::cluster::{Cluster, Snapshot};
use crate::state::{Capacity, PlanBuffer};
use crate::{Error, Result};

self_cell! {
    struct Tables {
        owner: MutBorrow<Box<[u8]>>,
        #[covariant]
        dependent: Cluster,
    }
}

impl Tables {
    /// `make` is given a buffer of zeros.
    fn build(
        capacity: &Capacity,
        make: impl for<'a> FnOnce(&'a mut [u8]) -> Result<Cluster<'a>>,
    ) -> Result<Self> {
        capacity.check()?;
        let buffer = try_zeroed_slice_box(Cluster::bytes(capacity)).or(Err(Error::OutOfMemory))?;
        Self::try_new(MutBorrow::new(buffer), |buffer| make(buffer.borrow_mut()))
    }

    fn copy(&self, capacity: &Capacity) -> Result<Self> {
        Self::build(capacity, |buffer| self.borrow_dependent().copy_into_zeros(buffer, capacity))
    }

    /// Repeats a call until it has the room that it needs.
    #[inline]
    fn call<T>(
        &mut self,
        rows: &mut OwnedRows,
        mut call: impl FnMut(&mut Cluster<'_>, PlanBuffer<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut fallback = None;
        loop {
            let error = match self.with_dependent_mut(|_, cluster| call(cluster, rows.buffer())) {
                Err(error) => error,
                done => return done,
            };
            if let Err(error) = self.make_room(error, rows, &mut fallback) {
                if let Some(tables) = fallback {
                    *self = tables;
                }
                return Err(error);
            }
        }
    }

    #[cold]
    fn make_room(
        &mut self,
        error: Error,
        rows: &mut OwnedRows,
        fallback: &mut Option<Self>,
    ) -> Result<()> {
        if error == Error::PlanFull {
            return rows.grow();
        }
        let larger = self.copy(&self.borrow_dependent().capacity().grown(error).ok_or(error)?)?;
        let old = core::mem::replace(self, larger);
        if Capacity::is_grown_on_trial(error) {
            fallback.get_or_insert(old);
        }
        Ok(())
    }
}

/// A [`Cluster`] on the heap, which grows by [`Capacity::grown`] and so never has a full table. It
/// gives the same answers and ids as one that was large enough from the start. If there is no more
/// memory, a call fails with [`Error::OutOfMemory`] and changes nothing.
///
/// Its methods are those of [`Cluster`], without the rows that are only scratch space. Those that
/// only read are behind [`Self::view`], and [`Self::call`] reaches any other.
pub struct OwnedCluster {
    tables: Tables,
    scratch: OwnedRows,
}

impl OwnedCluster {
    /// An empty cluster with the default queue, score and rules.
    pub fn new() -> Result<Self> {
        Self::with_capacity(&Capacity::small())
    }

    /// [`Self::new`], with room made in advance.
    pub fn with_capacity(capacity: &Capacity) -> Result<Self> {
        Tables::build(capacity, |buffer| Cluster::new_in_zeros(buffer, capacity)).map(Self::of)
    }

    /// The cluster that was saved; see [`Cluster::load`].
    pub fn from_bytes(snapshot: &[u8]) -> Result<Self> {
        let snapshot = &Snapshot::new(snapshot)?;
        let capacity = snapshot.capacity();
        Tables::build(capacity, |zeros| Cluster::load_in_zeros(zeros, capacity, snapshot))
            .map(Self::of)
    }

    /// Its snapshot. [`Cluster::save`] gives the same piece by piece.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.view().save(|piece| -> Result<()> {
            bytes.try_reserve(piece.len()).or(Err(Error::OutOfMemory))?;
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(bytes)
    }

    fn of(tables: Tables) -> Self {
        Self { tables, scratch: OwnedRows::new() }
    }

    /// A copy, to ask "what if?". Ids and plans hold for both.
    pub fn try_clone(&self) -> Result<Self> {
        self.tables.copy(self.view().capacity()).map(Self::of)
    }

    /// The cluster, for reading.
    pub fn view(&self) -> &Cluster<'_> {
        self.tables.borrow_dependent()
    }

    /// Lends the cluster with the room that it has, for a call that needs no more.
    pub fn with<T>(&mut self, call: impl FnOnce(&mut Cluster<'_>) -> T) -> T {
        self.tables.with_dependent_mut(|_, cluster| call(cluster))
    }

    /// Makes one call on the cluster, and repeats it with more room for as long as it fails for want
    /// of that. It suits [`Replay::run`](crate::replay::Replay::run) too.
    #[inline]
    pub fn call<T>(
        &mut self,
        mut call: impl FnMut(&mut Cluster<'_>, &mut PlanBuffer<'_>) -> Result<T>,
    ) -> Result<T> {
        self.tables.call(&mut self.scratch, |cluster, mut rows| call(cluster, &mut rows))
    }
}

impl fmt::Debug for OwnedCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OwnedCluster").field(self.view()).finish()
    }
}
