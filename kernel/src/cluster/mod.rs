//! The public face, which checks what the host says and ties the other modules together.

mod adopt;
mod calendar;
mod commit;
mod describe;
mod keys;
mod life;
mod limits;
mod long_round;
mod loss;
mod message;
mod overrule;
mod past_use;
mod plan;
mod read;
mod rounds;
mod snapshot;
mod standing;
mod versions;

pub use adopt::Seat;
pub use calendar::{Booking, WindowStatus};
pub use limits::LimitStatus;
pub use long_round::LongRound;
pub use message::{Names, Numbers, write_victim};
pub use plan::{Decision, Explanation};
pub use read::{DeviceStatus, JobStatus, NodeStatus, RequestShape, ResourceStatus, RowsInUse};
pub use snapshot::Snapshot;
pub use standing::TreeStanding;
pub use versions::{AddVersionsError, HostLayout, KindResource, VersionAlternative};

use crate::Result;
use crate::placement::{Placer, Score};
use crate::preemption::Rules;
use crate::round::Rounds;
use crate::state::{Capacity, Queue, State};
use crate::storage::Carver;

/// Nodes, queues and jobs, and every decision about them. It lives in a buffer that the caller
/// lends, and is used by one thread at a time. A call that fails changes nothing.
///
/// Times are in the caller's ticks. A clock that steps back is held at the latest time given.
pub struct Cluster<'a> {
    state: State<'a>,
    placer: Placer<'a>,
    rounds: Rounds<'a>,
    capacity: Capacity,
}

impl<'a> Cluster<'a> {
    /// The length of the buffer that a cluster needs, whatever its alignment.
    pub const fn bytes(capacity: &Capacity) -> usize {
        State::bytes(capacity)
            .saturating_add(Placer::bytes(capacity))
            .saturating_add(Rounds::bytes(&capacity.of_rounds()))
            .saturating_add(Carver::SLACK)
    }

    /// An empty cluster with the default queue, score and rules.
    pub fn new(buffer: &'a mut [u8], capacity: &Capacity) -> Result<Self> {
        capacity.check()?;
        Self::carve(&mut Carver::new(buffer, Self::bytes(capacity))?, capacity)
    }

    /// [`Self::new`], for a buffer that is all zeros, as from `vec![0; bytes]`. Pages are written only
    /// as rows come into use, so most systems spend no memory on the rest. Any other buffer gives
    /// wrong answers.
    pub fn new_in_zeros(buffer: &'a mut [u8], capacity: &Capacity) -> Result<Self> {
        capacity.check()?;
        Self::carve(&mut Carver::of_zeros(buffer, Self::bytes(capacity))?, capacity)
    }

    fn carve(carver: &mut Carver<'a>, capacity: &Capacity) -> Result<Self> {
        let mut cluster = Self::blank(carver, capacity);
        cluster.state.add_queue(&Queue::default())?;
        Ok(cluster)
    }

    /// As yet without the default queue.
    fn blank(carver: &mut Carver<'a>, capacity: &Capacity) -> Self {
        let mut cluster = Self {
            state: State::carve(carver, capacity),
            placer: Placer::carve(carver, capacity),
            rounds: Rounds::carve(carver, &capacity.of_rounds()),
            capacity: *capacity,
        };
        cluster.state.resources.reset();
        cluster
    }

    /// A copy in another buffer, with the same or a larger capacity. Ids and plans hold for both,
    /// and both give the same answers.
    pub fn copy_into<'b>(&self, buffer: &'b mut [u8], capacity: &Capacity) -> Result<Cluster<'b>> {
        capacity.check_holds(&self.capacity)?;
        self.fill(Cluster::new(buffer, capacity)?)
    }

    /// [`Self::copy_into`], for a buffer that is all zeros; see [`Self::new_in_zeros`].
    pub fn copy_into_zeros<'b>(
        &self,
        buffer: &'b mut [u8],
        capacity: &Capacity,
    ) -> Result<Cluster<'b>> {
        capacity.check_holds(&self.capacity)?;
        self.fill(Cluster::new_in_zeros(buffer, capacity)?)
    }

    /// [`Self::copy_into_zeros`], for a host that cannot afford both buffers at once. `spent` is given
    /// each piece of the old one that has been copied, to hand back to the system. Unless the call
    /// fails, this cluster is then fit only to be dropped.
    pub fn drain_into_zeros<'b>(
        &mut self,
        buffer: &'b mut [u8],
        capacity: &Capacity,
        mut spent: impl FnMut(&mut [u8]),
    ) -> Result<Cluster<'b>> {
        capacity.check_holds(&self.capacity)?;
        let mut copy = Cluster::new_in_zeros(buffer, capacity)?;
        copy.state.move_from(&mut self.state, &mut spent)?;
        copy.rounds.move_from(&mut self.rounds, &mut spent)?;
        self.complete(copy)
    }

    fn fill<'b>(&self, mut copy: Cluster<'b>) -> Result<Cluster<'b>> {
        copy.state.copy_from(&self.state)?;
        copy.rounds.copy_from(&self.rounds)?;
        self.complete(copy)
    }

    /// Adapts the copied tables to their new sizes.
    fn complete<'b>(&self, mut copy: Cluster<'b>) -> Result<Cluster<'b>> {
        copy.state.nodes.labels.fill_columns()?;
        copy.placer.inherit(&self.placer)?;
        copy.rounds.relayout(&copy.state)?;
        Ok(copy)
    }

    /// The size of each table.
    pub fn capacity(&self) -> &Capacity {
        &self.capacity
    }

    /// How a node is chosen among those that fit.
    pub fn score(&self) -> Score {
        self.placer.search.score
    }

    /// Sets how a node is chosen among those that fit.
    pub fn set_score(&mut self, score: Score) {
        self.placer.search.score = score;
        self.rounds.note_news();
    }

    /// The stages of preemption.
    pub fn rules(&self) -> &Rules {
        &self.placer.rules
    }

    /// Sets the stages of preemption.
    pub fn set_rules(&mut self, rules: &Rules) {
        self.placer.rules = *rules;
        self.rounds.note_reshaped();
    }

    /// Whether rounds may pass over the jobs that they know cannot start. No answer depends on this.
    pub fn set_sleep(&mut self, allowed: bool) {
        self.rounds.set_sleep(allowed);
    }

    /// Whether searches may use AVX2 where the processor has it. No answer depends on this.
    pub fn set_simd(&mut self, allowed: bool) {
        self.placer.search.scalar_only = !allowed;
    }
}
