//! One node that admits its own jobs, for firmware. It checks descriptions and matches devices with
//! a cluster's code, on a few small tables of its own.

mod adopt;
mod aligned;
mod claim;
mod cost;
mod decide;
mod explain;
mod hardware;
mod holdings;
mod layout;
mod records;
mod room;
mod tenants;
mod walk;
mod zones;

pub use adopt::AdoptedJob;
pub use explain::LoneExplanation;
pub use records::{Admission, LONE_JOBS_MAX, LoneJob, LonePlan, SingleNodeCapacity, Tenant};

use decide::Choice;
use hardware::Hardware;
use holdings::Holdings;
use layout::Layout;
use room::Room;
use tenants::Tenants;

use crate::cluster::Decision;
use crate::matching::{NodeView, Slots};
use crate::state::{Direction, Grant, JobId, Node, Resource, ResourceKind, ZONES_MAX, Zone};
use crate::storage::{Carver, Column};
use crate::{Error, Result};

/// One node and its jobs, in a few KiB of flash and of a buffer that the caller lends. Its grants
/// and its order of victims are those of a [`Cluster`](crate::Cluster) of that node alone, with
/// first fit and one queue. A call that fails changes nothing.
///
/// An admission looks at each job a few times, and once more for each alternative if it must evict.
pub struct SingleNode<'a> {
    hardware: Hardware<'a>,
    holdings: Holdings<'a>,
    tenants: Tenants<'a>,
    free: Room<'a>,
    /// Those of the latest decision.
    grants: Column<'a, Grant>,
    /// The latest time that the host has given. It never steps back.
    now: u64,
}

impl<'a> SingleNode<'a> {
    /// The length of the buffer that it needs, whatever its alignment.
    pub const fn bytes(capacity: &SingleNodeCapacity) -> usize {
        Self::bytes_of(&Layout::new(capacity, false))
    }

    /// The same for [`Self::narrow`].
    pub const fn narrow_bytes(capacity: &SingleNodeCapacity) -> usize {
        Self::bytes_of(&Layout::new(capacity, true))
    }

    /// The same for [`Self::zoned`], with up to so many zones, whose cores' numbers are below `cores`.
    pub const fn zoned_bytes(capacity: &SingleNodeCapacity, zones: usize, cores: usize) -> usize {
        Self::bytes_of(&Layout::zoned(capacity, zones, cores.div_ceil(64)))
    }

    #[inline(always)]
    const fn bytes_of(layout: &Layout) -> usize {
        Hardware::bytes(layout)
            .saturating_add(Tenants::bytes(layout.capacity.jobs))
            .saturating_add(Holdings::bytes(layout))
            .saturating_add(Column::<i64>::bytes(layout.cells))
            .saturating_add(Column::<Grant>::bytes(layout.grants()))
            .saturating_add(Carver::SLACK)
    }

    /// An idle node, which has no labels or taints. `resources` describes the first resources, and
    /// the rest are plain amounts. It runs no more jobs than its capacity has room for.
    ///
    /// It fails with [`Error::NotZoned`] if the node has zones or link groups, and an aligned request
    /// floats on it.
    #[inline]
    pub fn new(
        buffer: &'a mut [u8],
        capacity: &SingleNodeCapacity,
        resources: &[Resource],
        node: &Node<'_>,
    ) -> Result<Self> {
        Self::carve(buffer, &Layout::new(capacity, false), resources, node)
    }

    /// [`Self::new`] in less memory, with 32 bits for each thing that a job holds. It gives the same
    /// answers, but fails with [`AmountTooLarge`](Error::AmountTooLarge) if an amount or pool
    /// is above 4,000,000,000, or a device's memory above 4,000,000.
    #[inline]
    pub fn narrow(
        buffer: &'a mut [u8],
        capacity: &SingleNodeCapacity,
        resources: &[Resource],
        node: &Node<'_>,
    ) -> Result<Self> {
        Self::carve(buffer, &Layout::new(capacity, true), resources, node)
    }

    /// [`Self::new`] for a node that may have zones and link groups. An aligned request is granted cores
    /// by number. A firmware that does not name this links none of the code for zones.
    pub fn zoned(
        buffer: &'a mut [u8],
        capacity: &SingleNodeCapacity,
        resources: &[Resource],
        node: &Node<'_>,
    ) -> Result<Self> {
        if node.zones.len() > ZONES_MAX {
            return Err(Error::TooManyZones);
        }
        let last_word = |zone: &Zone| zone.cores.iter().rposition(|&word| word != 0);
        let core_words = node.zones.iter().filter_map(last_word).max().map_or(0, |last| last + 1);
        let layout = &Layout::zoned(capacity, node.zones.len(), core_words);
        let mut own = Self::carve(buffer, layout, resources, node)?;
        let (_, mut zoning) = own.holdings.with_zoning()?;
        zoning.describe(node, &own.hardware, &own.free.view(&own.hardware))?;
        Ok(own)
    }

    #[inline(always)]
    fn carve(
        buffer: &'a mut [u8],
        layout: &Layout,
        resources: &[Resource],
        node: &Node<'_>,
    ) -> Result<Self> {
        let capacity = &layout.capacity;
        capacity.check()?;
        let carver = &mut Carver::new(buffer, Self::bytes_of(layout))?;
        let mut hardware = Hardware::carve(carver, layout);
        hardware.describe(resources, node, layout)?;
        let cells = Column::carve(carver, layout.cells).into_rows();
        cells.iter_mut().zip(hardware.sizes.iter()).for_each(|(free, size)| *free = *size);
        let workers = if node.jobs_max == 0 { u32::MAX } else { node.jobs_max };
        Ok(Self {
            hardware,
            holdings: Holdings::carve(carver, layout),
            tenants: Tenants::carve(carver, capacity.jobs),
            free: Room { cells, jobs: workers.min(capacity.jobs as u32) as i32 },
            grants: Column::carve(carver, layout.grants()),
            now: 0,
        })
    }

    /// Starts a job as the first of its alternatives that fits in free room. If none does, it takes
    /// the one for which the fewest jobs of lower priority must yield, and evicts them.
    ///
    /// Jobs yield by lowest priority, then least cost, latest start and lowest key. A job is spared
    /// if those before it suffice, and no victim could stay.
    #[inline(never)]
    pub fn admit(&mut self, job: &LoneJob<'_>, now: u64) -> Result<Decision<Admission<'_>>> {
        let started = self.check(job, now)?;
        let choice = match self.decide(job, 0)? {
            Ok(choice) => choice,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let evicted = if choice.mark == 0 { 0 } else { self.tenants.remove(choice.mark)? };
        self.now = started;
        Ok(Ok(Admission {
            job: self.seat(job, (started, 0), choice.grants, evicted)?,
            alternative: choice.alternative,
            grants: self.grants.span(0, choice.grants)?,
            victims: self.tenants.evicted(evicted)?,
        }))
    }

    /// What [`Self::admit`] would do now. It changes no later answer.
    pub fn plan(&mut self, job: &LoneJob<'_>) -> Result<Decision<LonePlan<'_>>> {
        self.check(job, 0)?;
        match self.decide(job, 0)? {
            Ok(choice) => {
                self.give_back(&choice)?;
                self.plan_of(&choice).map(Ok)
            }
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// Ends a job, whether it runs, waits or was told to exit.
    #[inline(never)]
    pub fn release(&mut self, id: JobId) -> Result<()> {
        self.tenants.find(id)?.flags |= Tenant::RELEASED;
        self.apply_to_all(Tenant::RELEASED, Direction::Give)?;
        self.tenants.remove(Tenant::RELEASED).map(drop)
    }

    /// The id and key of each job, in the order in which they yield.
    #[inline]
    pub fn jobs(&self) -> impl Iterator<Item = (JobId, u64)> {
        self.tenants.live().iter().map(|tenant| (self.tenants.id(tenant), tenant.key))
    }

    /// How much of a resource is free. Devices are counted in thousandths.
    pub fn free(&self, resource: u32) -> Result<u64> {
        let hardware = &self.hardware;
        let (row, view) = (hardware.find(resource)?, &self.free.view(hardware));
        if row.kind == ResourceKind::DEVICE {
            view.of_type(resource)?.each().map(|slot| view.left(slot).map(u64::from)).sum()
        } else {
            hardware.amount_left(row, view.amount(resource))
        }
    }

    fn plan_of(&self, &Choice { alternative, grants, mark }: &Choice) -> Result<LonePlan<'_>> {
        let (grants, tenants) = (self.grants.span(0, grants)?, self.tenants.live());
        Ok(LonePlan { alternative, grants, tenants, mark })
    }

    /// Adds a job that holds the first so many `grants`, beside the rows of those just `evicted`.
    #[inline(never)]
    fn seat(
        &mut self,
        &LoneJob { key, priority, preemptible, .. }: &LoneJob<'_>,
        (started, flags): (u64, u16),
        grants: usize,
        evicted: usize,
    ) -> Result<JobId> {
        let (slot, grants) = (self.tenants.free_slot()?, self.grants.span(0, grants)?);
        self.holdings.record(&mut self.free, &self.hardware, grants, slot)?;
        let (cost, may_yield) = self.hardware.appraise(grants);
        let flags = flags | if preemptible && may_yield { Tenant::PREEMPTIBLE } else { 0 };
        self.tenants.insert(&Tenant { key, cost, started, priority, slot, flags }, evicted)
    }

    /// Applies every job that has a flag.
    #[inline(never)]
    fn apply_to_all(&mut self, flag: u16, direction: Direction) -> Result<()> {
        self.holdings.apply(&mut self.free, self.tenants.live(), flag, direction)
    }

    /// Returns their room to the victims of a choice.
    fn give_back(&mut self, choice: &Choice) -> Result<()> {
        if choice.mark == 0 { Ok(()) } else { self.apply_to_all(choice.mark, Direction::Take) }
    }
}
