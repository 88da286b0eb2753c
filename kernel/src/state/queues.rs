//! Queues and their accounts.

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Flag, ONE, QueueId, State, TOTAL_MAX};
use crate::storage::{Grid, KeyIndex, Link, List, Lists, Table, tables};
use crate::{Error, Result};

/// Jobs that share one claim on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue<'q> {
    /// The host's name for it.
    pub key: u64,
    /// Its claim against its siblings, in thousandths. At 0 its share is only what is assured to it.
    pub weight: u32,
    /// The most of each resource that a round lets it and the queues beneath it hold; 0, or none
    /// listed, for no cap, and [`Self::CAP_OF_ZERO`] for none of the resource. Devices are counted in
    /// thousandths, so a cap of 4 GPUs is `4 * WHOLE`.
    pub caps: &'q [u64],
    /// A share, out of [`ONE`], from a host that works shares out itself.
    pub share: Option<u64>,
    /// All that it wants of each resource, running or not, from a host that keeps its own
    /// accounts. Devices are counted in thousandths.
    pub demand: Option<&'q [u64]>,
    /// The queue above it. The default id stands for the top of the tree.
    pub parent: QueueId,
    /// What it is guaranteed of each resource. `None` is the sum of its children's guarantees.
    pub guarantee: Option<&'q [u64]>,
    /// The most jobs that a round lets it and the queues beneath it run.
    pub jobs_max: Option<u32>,
    /// Whether it is no leaf even while it has no children, as a Slurm account without users.
    pub is_account: bool,
    /// Whether Fair Tree treats its shares as Slurm's `parent`.
    pub shares_parent: bool,
}

impl Queue<'_> {
    /// The cap that allows none of a resource.
    pub const CAP_OF_ZERO: u64 = u64::MAX;

    /// The most that one of [`Self::caps`] allows; `None` if it is no cap.
    #[inline]
    pub const fn cap_from(cap: u64) -> Option<u64> {
        match cap {
            0 => None,
            Self::CAP_OF_ZERO => Some(0),
            _ => Some(cap),
        }
    }
}

impl Default for Queue<'_> {
    fn default() -> Self {
        Self {
            key: 0,
            weight: 1000,
            caps: &[],
            share: None,
            demand: None,
            parent: QueueId::default(),
            guarantee: None,
            jobs_max: None,
            is_account: false,
            shares_parent: false,
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct QueueRow {
    pub key: u64,
    pub share: u64,
    /// Changes whenever its accounts do, or those of a queue beneath it.
    pub revision: u64,
    pub weight: u32,
    pub jobs: u32,
    pub has_share: Flag,
    pub has_demand: Flag,
    pub has_caps: Flag,
    /// Whether it or a queue above it has caps.
    pub is_capped: Flag,
    /// Its cap on jobs, plus one; 0 for none.
    pub jobs_max: u64,
    /// The jobs in it or beneath it that have a member which is not leaving.
    pub running: u32,
    pub parent: Link,
    pub children: List,
    /// The number of queues above it.
    pub depth: u32,
    pub has_guarantee: Flag,
    pub is_account: Flag,
    pub shares_parent: Flag,
}

/// The bits of an `i128`, whose alignment the buffer does not have. Each leaf beneath a queue may be
/// given an allocation of [`TOTAL_MAX`], and their sum must not wrap.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct WideSum([u64; 2]);

impl WideSum {
    #[inline(always)]
    pub fn of(sum: i128) -> Self {
        Self(bytemuck::cast(sum))
    }

    #[inline(always)]
    pub fn get(self) -> i128 {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn allocation_with(self, held: i64) -> u64 {
        self.get().wrapping_add(held.into()).max(0).min(i64::MAX.into()) as u64
    }
}

tables! {
    /// Slot 0 is the default queue.
    pub(crate) struct Queues<'a>(capacity: &Capacity) {
        pub rows: Table<'a, QueueRow, QueueId> = capacity.queues.saturating_add(1),
        /// It leaves out the default queue.
        pub by_key: KeyIndex<'a> = capacity.queues.saturating_add(1),
        /// What the running jobs in it or beneath it hold.
        pub held: Grid<'a, i64> = (capacity.queues.saturating_add(1), capacity.resources),
        /// How far the allocation that the host supplied was from `held`.
        pub outside: Grid<'a, WideSum> = (capacity.queues.saturating_add(1), capacity.resources),
        /// The demand of its waiting jobs.
        pub waiting: Grid<'a, i64> = (capacity.queues.saturating_add(1), capacity.resources),
        pub supplied_demand: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        pub caps: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        pub guarantees: Grid<'a, u64> = (capacity.queues.saturating_add(1), capacity.resources),
        pub(super) siblings: Lists<'a> = capacity.queues.saturating_add(1),
        ;
        pub(super) tops: List,
        /// Rises whenever any queue's accounts change.
        pub revision: u64,
        /// Rises whenever a queue is added, described anew or removed.
        pub epoch: u64,
        /// The number of queues with a positive guarantee, and of those that make the cluster branch.
        guaranteed: u32,
        branching: u32,
    }
}

impl Queues<'_> {
    #[inline]
    pub fn find(&self, id: QueueId) -> Result<u32> {
        if id == QueueId::default() { Ok(0) } else { self.rows.find(id) }
    }

    #[inline]
    pub fn id(&self, index: u32) -> Result<QueueId> {
        if index == 0 { Ok(QueueId::default()) } else { self.rows.id(index) }
    }

    #[inline]
    pub fn touch(&mut self, index: u32) -> Result<&mut QueueRow> {
        self.revision += 1;
        let mut next = Link::to(index);
        while let Some(queue) = next.get() {
            let row = self.rows.at_mut(queue)?;
            (row.revision, next) = (self.revision, row.parent);
        }
        self.rows.at_mut(index)
    }

    #[inline(always)]
    pub fn has_guarantees(&self) -> bool {
        self.guaranteed > 0
    }

    /// Whether any queue has a parent, a guarantee or no weight, so that one level cannot place it.
    #[inline(always)]
    pub fn is_branching(&self) -> bool {
        self.branching > 0
    }

    /// Counts a queue in those two, or with -1 takes it out.
    fn count_kind(&mut self, index: u32, change: i32) -> Result<()> {
        let (row, is_guaranteed) =
            (self.rows.at(index)?, self.guarantees.line(index)?.iter().any(|&own| own > 0));
        let branches = is_guaranteed || row.weight == 0 || !row.parent.is_none();
        self.guaranteed = self.guaranteed.wrapping_add_signed(change * i32::from(is_guaranteed));
        self.branching = self.branching.wrapping_add_signed(change * i32::from(branches));
        self.epoch += 1;
        Ok(())
    }

    /// All that a leaf wants of a resource, with some more that is being planned.
    #[inline]
    pub fn demand(&self, index: u32, resource: u32, more: u64) -> Result<u64> {
        let held =
            self.outside.at(index, resource)?.allocation_with(*self.held.at(index, resource)?);
        let given = *self.supplied_demand.at(index, resource)?;
        Ok(match self.rows.at(index)?.has_demand.is_set() {
            // The host's figure stands, but it cannot be less than what is held and being planned.
            true if more > 0 => given.max(held.saturating_add(more)),
            true => given,
            false => {
                held.saturating_add(*self.waiting.at(index, resource)? as u64).saturating_add(more)
            }
        })
    }

    /// What it holds of each resource, here and outside.
    #[inline]
    pub fn allocation(&self, index: u32) -> Result<impl Iterator<Item = u64>> {
        let parts = self.held.line(index)?.iter().zip(self.outside.line(index)?);
        Ok(parts.map(|(held, outside)| outside.allocation_with(*held)))
    }
}

fn fill_from(line: &mut [u64], amounts: &[u64]) {
    line.fill(0);
    line.iter_mut().zip(amounts).for_each(|(cell, amount)| *cell = *amount);
}

impl State<'_> {
    pub fn add_queue(&mut self, queue: &Queue<'_>) -> Result<u32> {
        let parent = self.check_queue(None, queue)?;
        let index = self.queues.rows.insert(QueueRow::zeroed())?;
        self.queues.outside.line_mut(index)?.fill(WideSum::of(0));
        self.queues.hang(index, parent)?;
        self.describe_queue(index, queue).map(|()| index)
    }

    /// Checks a new description of a queue, or that of a new one, and returns its parent.
    fn check_queue(&self, index: Option<u32>, queue: &Queue<'_>) -> Result<Option<u32>> {
        let is_default = index.map_or(self.queues.rows.len() == 0, |index| index == 0);
        let jobs = index.map_or(Ok(0), |index| self.queues.rows.at(index).map(|row| row.jobs))?;
        let parent = (queue.parent != QueueId::default())
            .then(|| self.queues.rows.find(queue.parent))
            .transpose()?;
        if queue.share > Some(ONE) {
            return Err(Error::BadWeight);
        } else if queue.is_account && (is_default || jobs > 0) {
            return Err(Error::QueueInUse);
        } else if queue.caps.len() > self.resources.rows.len() {
            return Err(Error::UnknownResource);
        } else if queue.caps.iter().any(|&cap| Queue::cap_from(cap) > Some(TOTAL_MAX)) {
            return Err(Error::AmountTooLarge);
        } else if let Some(parent) = parent
            && (is_default || !self.queues.may_hang(index, parent)?)
        {
            return Err(Error::BadParent);
        }
        self.resources.check_vector(queue.guarantee.unwrap_or_default())?;
        self.resources.check_vector(queue.demand.unwrap_or_default()).map(|()| parent)
    }

    pub fn update_queue(&mut self, index: u32, queue: &Queue<'_>) -> Result<()> {
        let parent = self.check_queue(Some(index), queue)?;
        self.queues.count_kind(index, -1)?;
        if parent != self.queues.rows.at(index)?.parent.get() {
            self.queues.unhang(index)?;
            self.queues.hang(index, parent)?;
        }
        if index > 0 {
            self.queues.by_key.remove(index, self.queues.rows.at(index)?.key)?;
        }
        self.describe_queue(index, queue)
    }

    fn describe_queue(&mut self, index: u32, queue: &Queue<'_>) -> Result<()> {
        let queues = &mut self.queues;
        fill_from(queues.caps.line_mut(index)?, queue.caps);
        fill_from(queues.supplied_demand.line_mut(index)?, queue.demand.unwrap_or_default());
        fill_from(queues.guarantees.line_mut(index)?, queue.guarantee.unwrap_or_default());
        if index > 0 {
            queues.by_key.add(index, queue.key)?;
        }
        if queue.is_account && queues.is_leaf(index) {
            queues.set_allocation(index, None)?;
        }
        let row = queues.touch(index)?;
        self.resources.costs_epoch += u64::from(row.weight != queue.weight && row.jobs > 0);
        (row.key, row.weight) = (queue.key, queue.weight);
        (row.share, row.has_share) = (queue.share.unwrap_or(0), queue.share.is_some().into());
        (row.has_demand, row.has_guarantee) =
            (queue.demand.is_some().into(), queue.guarantee.is_some().into());
        (row.is_account, row.shares_parent) = (queue.is_account.into(), queue.shares_parent.into());
        row.jobs_max = queue.jobs_max.map_or(0, |most| u64::from(most) + 1);
        row.has_caps = (row.jobs_max > 0 || queue.caps.iter().any(|&cap| cap > 0)).into();
        queues.inherit(index)?;
        queues.count_kind(index, 1)
    }

    pub fn set_allocation(&mut self, index: u32, allocation: Option<&[u64]>) -> Result<()> {
        self.resources.check_vector(allocation.unwrap_or_default())?;
        if self.queues.is_leaf(index) {
            self.queues.set_allocation(index, allocation)
        } else {
            Err(Error::NotALeaf)
        }
    }

    pub fn remove_queue(&mut self, index: u32) -> Result<()> {
        let (row, queues) = (*self.queues.rows.at(index)?, &mut self.queues);
        if index == 0 || row.jobs > 0 || !row.children.first.is_none() {
            return Err(Error::QueueInUse);
        }
        queues.count_kind(index, -1)?;
        queues.unhang(index)?;
        queues.by_key.remove(index, row.key)?;
        queues.rows.remove(index)
    }

    /// Checks that a queue's demand stays within bounds when one more job waits in it.
    #[inline]
    pub fn check_demand(&self, queue: u32, request: u32) -> Result<()> {
        let mut sums =
            self.queues.waiting.line(queue)?.iter().zip(self.requests.demand.line(request)?);
        let within = sums.all(|(waiting, more)| waiting.saturating_add(*more) <= TOTAL_MAX as i64);
        if within { Ok(()) } else { Err(Error::Overflow) }
    }
}
