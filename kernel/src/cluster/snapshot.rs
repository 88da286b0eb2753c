//! Saving a cluster, and loading it again.

use super::Cluster;
use crate::snapshot::{Decoder, Encoder};
use crate::state::{Capacity, Trait};
use crate::storage::{Carver, Chains};
use crate::{Error, Result};

/// The bytes that [`Cluster::save`] wrote, once their version, length and checksum have been checked.
#[derive(Clone, Copy)]
pub struct Snapshot<'s> {
    capacity: Capacity,
    least_capacity: Capacity,
    note: &'s [u8],
    tables: Decoder<'s>,
}

impl<'s> Snapshot<'s> {
    /// Fails with [`Error::NotASnapshot`], [`Error::SnapshotNewer`], [`Error::SnapshotCut`] or
    /// [`Error::SnapshotDamaged`], the first that applies. The rest is checked when it is loaded.
    pub fn new(bytes: &'s [u8]) -> Result<Self> {
        let mut tables = Decoder::unseal(bytes)?;
        let (capacity, least_capacity): (Capacity, Capacity) =
            tables.section(b"SIZE", |input| Ok((input.take()?, input.take()?)))?;
        capacity.check().and(least_capacity.check()).or(Err(Error::SnapshotInconsistent))?;
        let note = tables.section(b"NOTE", Decoder::bytes)?;
        Ok(Self { capacity, least_capacity, note, tables })
    }

    /// The capacity of the cluster that was saved.
    pub fn capacity(&self) -> &Capacity {
        &self.capacity
    }

    /// That capacity, with no more rows than loading takes. Ids keep their slots, so nodes, jobs,
    /// requests, queues and bookings each need as many rows as were ever in use at once.
    pub fn least_capacity(&self) -> &Capacity {
        &self.least_capacity
    }

    /// What the host gave to [`Cluster::save_with_note`].
    pub fn note(&self) -> &'s [u8] {
        self.note
    }
}

impl core::fmt::Debug for Snapshot<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Snapshot").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

impl<'a> Cluster<'a> {
    /// Gives `sink` a snapshot, piece by piece. Its first error ends the call, and is returned. Any
    /// processor and any later release can load the snapshot.
    pub fn save<E: From<Error>>(
        &self,
        sink: impl FnMut(&[u8]) -> core::result::Result<(), E>,
    ) -> core::result::Result<(), E> {
        self.save_with_note(&[], sink)
    }

    /// [`Self::save`], with some bytes of the host's own under the same checksum.
    pub fn save_with_note<E: From<Error>>(
        &self,
        note: &[u8],
        mut sink: impl FnMut(&[u8]) -> core::result::Result<(), E>,
    ) -> core::result::Result<(), E> {
        let mut failure = None;
        let outcome = self.encode(note, &mut |piece| {
            failure = sink(piece).err();
            if failure.is_some() { Err(Error::CallbackFailed) } else { Ok(()) }
        });
        failure.map_or_else(|| Ok(outcome?), Err)
    }

    fn encode(&self, note: &[u8], sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        Encoder::seal(sink, |out| {
            out.section(b"SIZE", |out| Ok(_ = out.put(self.capacity).put(self.least_capacity())))?;
            out.section(b"NOTE", |out| {
                out.bytes(note.len(), note.iter().copied());
                Ok(())
            })?;
            self.state.save(out)?;
            self.placer.save(out, &self.state)?;
            self.rounds.save(out, &self.state)
        })
    }

    fn least_capacity(&self) -> Capacity {
        let (state, own, used) = (&self.state, &self.capacity, self.rows_in_use());
        // A gang that waits, or comes to wait again, needs a row for each member to be booked.
        let requests = &state.requests.rows;
        let sizes = requests.slots().filter_map(|request| Some(requests.at(request).ok()?.size));
        let members =
            (sizes.max().unwrap_or(0) as usize).min(own.members).max(used.members as usize);
        // Without rounds, such a job would end with its node.
        let is_adopted = |job| state.jobs.rows.at(job).is_ok_and(|row| row.is(Trait::Adopted));
        let (rounds, bookings) = self.rounds.room_to_load(state);
        Capacity {
            nodes: state.nodes.rows.end() as usize,
            jobs: state.jobs.rows.end() as usize,
            members,
            requests: requests.end() as usize,
            queues: state.queues.rows.end().saturating_sub(1) as usize,
            limits: state.limits.rows.end() as usize,
            rare_labels: own.rare_labels.min(1).max(used.rare_labels as usize),
            // A node is only added if there is room for attributes that it would not share.
            data_bytes: used.data_bytes as usize + own.devices_per_node * Chains::LINK_BYTES,
            victims: own.victims.min(members.max(1)),
            bookings,
            cache_bytes: 0,
            rounds: rounds || (own.rounds && state.jobs.rows.slots().any(is_adopted)),
            ..*own
        }
    }

    /// The cluster that was saved, in a buffer of any capacity that holds it. Ids and plans hold for
    /// both, and both give the same answers.
    ///
    /// A table that is too small gives its usual error, for [`Capacity::grown`]. Nothing in the
    /// snapshot is trusted: what no cluster could have saved is [`Error::SnapshotInconsistent`].
    pub fn load(
        buffer: &'a mut [u8],
        capacity: &Capacity,
        snapshot: &Snapshot<'_>,
    ) -> Result<Self> {
        capacity.check()?;
        Self::blank(&mut Carver::new(buffer, Self::bytes(capacity))?, capacity).decode(snapshot)
    }

    /// [`Self::load`], for a buffer that is all zeros; see [`Self::new_in_zeros`].
    pub fn load_in_zeros(
        buffer: &'a mut [u8],
        capacity: &Capacity,
        snapshot: &Snapshot<'_>,
    ) -> Result<Self> {
        capacity.check()?;
        Self::blank(&mut Carver::of_zeros(buffer, Self::bytes(capacity))?, capacity)
            .decode(snapshot)
    }

    fn decode(mut self, snapshot: &Snapshot<'_>) -> Result<Self> {
        let (mut tables, least) = (snapshot.tables, snapshot.least_capacity);
        if self.capacity.members < least.members {
            return Err(Error::MembersFull);
        }
        let Err(error) = self.load_tables(&mut tables).and_then(|()| tables.finish()) else {
            return Ok(self);
        };
        let is_too_small =
            self.capacity.check_holds(&least).is_err() && Capacity::NONE.grown(error).is_some();
        Err(if is_too_small { error } else { Error::SnapshotInconsistent })
    }

    fn load_tables(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let Self { state, placer, rounds, capacity } = self;
        state.load(input, (&mut placer.unpacker, capacity.request_bytes))?;
        placer.load(input, state)?;
        rounds.load(input, state, capacity.rounds)
    }
}
