//! Versions in a cluster. Each way in which a host can run a version becomes a plain alternative,
//! which is all that placement, gangs and preemption see.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use super::Cluster;
use crate::Error;
use crate::state::{
    ASKS_MAX, Alternative, Ask, Device, JobId, JobState, Label, NEEDS_MAX, Need, Request,
    RequestId, Selector, WHOLE,
};
use crate::storage::{Stack, bit, ones, sort_by};
use crate::versions::{
    Application, DeviceUsage, Host, HostDevice, JobProgress, PreparedHost, USAGE_TEXT_MAX, Usage,
    VersionPlanner, VersionsError,
};

/// The most selectors of a version's request, with the one for its host.
const SELECTORS_MAX: usize = 64;

/// Absorbs the error of a decimal fraction in binary, when it is rounded to whole units.
const MARGIN: f64 = 1e-6;

type Result<T, E = AddVersionsError> = core::result::Result<T, E>;

/// The device type that stands for a kind of a host's devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct KindResource {
    /// The kind.
    pub kind: u64,
    /// The device type. Several kinds may have the same.
    pub resource: u32,
    /// Leave it 0.
    reserved: u32,
}

impl KindResource {
    /// Devices of this kind are of this type.
    pub const fn new(kind: u64, resource: u32) -> Self {
        Self { kind, resource, reserved: 0 }
    }
}

/// How hosts appear as nodes. Any number of equal nodes can stand for one host.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostLayout<'l> {
    /// The resource that counts CPUs.
    pub cpu: u32,
    /// The resource that counts bytes of memory.
    pub memory: u32,
    /// The label that says which host a node stands for: see [`HostLayout::label_of`].
    pub label: u32,
    /// The amount that one CPU is; 0 for 1,000.
    pub cpu_unit: u32,
    /// The FLOPS of speed 1, for which time limits are given; 0 for 1.
    pub reference_flops: f64,
    /// The devices that nodes have. Those of other kinds are left out.
    pub kinds: &'l [KindResource],
}

/// One way in which a host can run a version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct VersionAlternative {
    /// How fast the job runs.
    pub flops: f64,
    /// The devices that it may use, as a bit for each position in the host.
    pub among: u64,
    /// The plain request, which lasts as long as the list of alternatives.
    pub request: RequestId,
    /// The host's index.
    pub host: u32,
    /// The position of the version's platform among the host's.
    pub platform: u32,
    /// The version's index.
    pub version: u32,
    /// The job's threads.
    pub threads: u32,
}

impl VersionAlternative {
    /// Its place among others: the lowest is tried first.
    pub fn rank(&self) -> impl Ord + use<> {
        // Numbers that are not negative are in the order of their bits.
        (!self.flops.to_bits(), self.host, self.platform, self.version, self.among)
    }
}

/// Why an application could not become a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddVersionsError {
    /// The cluster cannot take a request.
    Cluster(Error),
    /// The versions cannot be planned.
    Versions(VersionsError),
}

impl From<Error> for AddVersionsError {
    fn from(error: Error) -> Self {
        Self::Cluster(error)
    }
}

impl From<VersionsError> for AddVersionsError {
    fn from(error: VersionsError) -> Self {
        Self::Versions(error)
    }
}

impl fmt::Display for AddVersionsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(error) => error.fmt(f),
            Self::Versions(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for AddVersionsError {}

impl Cluster<'_> {
    /// Adds a request that any of an application's versions can meet, on a node that stands for any
    /// of `hosts`. A job takes the fastest node and version that fit now. Ties go to the earlier
    /// host, and then as in [`Application::select`].
    ///
    /// Every alternative also asks for `common`, such as a licence or more memory, and its text
    /// follows that of `common`. The rows that come back are indexed by a placement's
    /// `alternative`; [`Application::alternatives_max`], summed over the hosts, is always enough.
    ///
    /// # Errors
    /// `NoVersion` if no host can run any, `UnknownKind`, `BufferTooSmall`, the planner's, or those
    /// of [`Self::add_request`] and [`Self::add_alternatives`].
    pub fn add_versions<'h, 'r>(
        &mut self,
        layout: &HostLayout<'_>,
        application: &Application<'_>,
        hosts: impl IntoIterator<Item = PreparedHost<'h>>,
        planner: &mut dyn VersionPlanner,
        common: &Request<'_>,
        rows: &'r mut [VersionAlternative],
    ) -> Result<(RequestId, &'r [VersionAlternative])> {
        let mut added = Stack::over(&mut *rows);
        let each_added = (0..u32::MAX).zip(hosts).try_for_each(|(index, host)| {
            layout.alternatives(application, (index, &host), planner, common, |row, _, request| {
                if added.len() == added.capacity() {
                    return Err(Error::BufferTooSmall);
                }
                let request = self.add_request(request)?;
                added.push(VersionAlternative { request, ..row }).ok_or(Error::Internal)
            })
        });
        let id = each_added.and_then(|()| self.add_fastest_first(layout, &mut added));
        // The list holds its parts now, and without a list nothing should.
        added.iter().try_for_each(|row| self.remove_request(row.request))?;
        let len = added.len();
        Ok((id?, rows.get(..len).ok_or(Error::Internal)?))
    }

    /// What a job's time limit and its slowest member's speed promise, and how long it has run, in
    /// ticks. Add what the job reports, and [`JobProgress::remaining`] says when it will end.
    ///
    /// # Errors
    /// `StaleJob`, `BadTime`, or `WrongState` unless the job is running.
    pub fn progress(&self, id: JobId, now: u64) -> Result<JobProgress, Error> {
        let (job, now) = (self.find_job(id, JobState::RUNNING)?, self.state.check_time(now)?);
        let (jobs, mut speed) = (&self.state.jobs, f64::MAX);
        for member in self.state.members(job)? {
            speed = speed.min(self.state.speed_of(jobs.members.at(member)?)?);
        }
        let row = jobs.rows.at(job)?;
        Ok(JobProgress {
            operations: row.spec.time_limit as f64,
            flops: speed,
            elapsed: now.saturating_sub(row.started) as f64,
            ..JobProgress::default()
        })
    }

    /// In this order, placement searches for none after the first that fits.
    fn add_fastest_first(
        &mut self,
        layout: &HostLayout<'_>,
        rows: &mut [VersionAlternative],
    ) -> Result<RequestId> {
        if rows.is_empty() {
            return Err(VersionsError::NoVersion.into());
        }
        sort_by(rows, |a, b| a.rank() < b.rank());
        let reference = if layout.reference_flops == 0.0 { 1.0 } else { layout.reference_flops };
        let alternatives =
            rows.iter().map(|it| Alternative { request: it.request, speed: it.flops / reference });
        let index = self.state.add_alternatives(alternatives)?;
        Ok(self.state.requests.rows.id(index)?)
    }
}

impl HostLayout<'_> {
    /// The label of the nodes that stand for the host at an index.
    pub const fn label_of(&self, host: u32) -> Label {
        Label { label: self.label, value: host.wrapping_add(1) }
    }

    /// Writes a host's CPUs and memory among a node's `amounts`, and returns the node's devices.
    /// They can be shared, and each one's key is its position in the host.
    ///
    /// # Errors
    /// `Duplicate` if CPUs and memory are one resource, or `BufferTooSmall`.
    pub fn describe<'d>(
        &self,
        host: &Host<'_>,
        amounts: &mut [u64],
        devices: &'d mut [Device],
    ) -> Result<&'d mut [Device], Error> {
        let devices = devices.get_mut(..self.devices_of(host).count());
        let both = amounts.get_disjoint_mut([self.cpu as usize, self.memory as usize]);
        let (Some(devices), Ok([cpu, memory])) = (devices, both) else {
            return Err(if self.cpu == self.memory {
                Error::Duplicate
            } else {
                Error::BufferTooSmall
            });
        };
        (*cpu, *memory) = (u64::from(host.cpus) * u64::from(self.cpu_unit()), host.memory);
        for (row, (position, resource, device)) in devices.iter_mut().zip(self.devices_of(host)) {
            *row = Device::new(resource, position.into(), device.memory).shared();
        }
        Ok(devices)
    }

    /// Visits what [`Cluster::add_versions`] would add for the host at an index: each row, as yet
    /// without its request's id, with its usage and its request.
    ///
    /// # Errors
    /// `UnknownKind`, `Duplicate`, `TooManyTerms`, the planner's or the visitor's.
    pub fn alternatives(
        &self,
        application: &Application<'_>,
        (index, host): (u32, &PreparedHost<'_>),
        planner: &mut dyn VersionPlanner,
        common: &Request<'_>,
        mut visit: impl FnMut(VersionAlternative, &Usage, &Request<'_>) -> Result<(), Error>,
    ) -> Result<()> {
        let visit_form = |version: u32, usage: &Usage| {
            let row = VersionAlternative {
                flops: usage.flops,
                among: usage.devices().iter().fold(0, |all, used| all | used.among),
                request: RequestId::default(),
                host: index,
                platform: application.platform_rank(version as usize, host)?,
                version,
                threads: usage.threads,
            };
            let parts = RequestParts::new(self, (index, host), usage, common)?;
            Ok(visit(row, usage, &parts.with(common))?)
        };
        application.forms(host, planner, visit_form).map(drop)
    }

    fn cpu_unit(&self) -> u32 {
        if self.cpu_unit == 0 { 1000 } else { self.cpu_unit }
    }

    /// The devices of a host's node in order, each with its position in the host and its type.
    fn devices_of<'h>(&self, host: &Host<'h>) -> impl Iterator<Item = (u32, u32, &'h HostDevice)> {
        (0..u32::MAX).zip(host.devices).filter_map(|(position, device)| {
            let listed = self.kinds.iter().find(|it| it.kind == device.kind)?;
            Some((position, listed.resource, device))
        })
    }

    /// CPUs round up, so that they are never over-committed.
    fn cpu_amount(&self, usage: &Usage) -> u64 {
        let amount = libm::ceil(usage.cpus * f64::from(self.cpu_unit()) - MARGIN) as u64;
        amount.max((usage.cpus > 0.0).into())
    }

    fn need(&self, host: &Host<'_>, used: &DeviceUsage) -> Result<Need> {
        let usable = |position: u32| used.among & bit(position) != 0;
        // Only a class that takes any kind can span several types, and a need has one.
        let (_, resource, _) =
            self.devices_of(host).find(|it| usable(it.0)).ok_or(VersionsError::UnknownKind)?;
        let among = (0..u32::MAX)
            .zip(self.devices_of(host))
            .filter(|&(_, (position, its_type, _))| usable(position) && its_type == resource)
            .fold(0, |among, (on_node, _)| among | bit(on_node));
        if used.share >= 1.0 {
            return Ok(Need { among, ..Need::new(resource, used.share as u32) });
        }
        let sizes = ones(used.among).filter_map(|at| Some(host.devices.get(at as usize)?.memory));
        let (share, memory) = part_of_device(used, sizes);
        Ok(Need { among, share, memory, ..Need::new(resource, 1) })
    }
}

/// A device has one account, so a job takes its share or its memory, whichever is the larger part.
/// Shares round down, so that three thirds fit. A device of unknown size limits nothing.
fn part_of_device(used: &DeviceUsage, sizes: impl Iterator<Item = u64>) -> (u32, u64) {
    let share = ((used.share * f64::from(WHOLE) + MARGIN) as u32).max(1);
    let (mut by_memory, mut smallest, mut largest) = (0, u64::MAX, 0);
    for size in sizes {
        (smallest, largest) = (smallest.min(size), largest.max(size));
        if size > 0 {
            let thousandths = used.memory.min(size).saturating_mul(WHOLE.into()).div_ceil(size);
            by_memory = by_memory.max(thousandths as u32);
        }
    }
    if by_memory > share && smallest == largest && used.memory < smallest {
        (0, used.memory)
    } else {
        (share.max(by_memory), 0)
    }
}

/// The lists of one alternative's request.
struct RequestParts {
    amounts: heapless::Vec<Ask, ASKS_MAX>,
    needs: heapless::Vec<Need, NEEDS_MAX>,
    selectors: heapless::Vec<Selector, SELECTORS_MAX>,
    text: heapless::Vec<u8, { 2 * USAGE_TEXT_MAX }>,
}

impl RequestParts {
    fn new(
        layout: &HostLayout<'_>,
        (index, host): (u32, &Host<'_>),
        usage: &Usage,
        common: &Request<'_>,
    ) -> Result<Self> {
        if layout.cpu == layout.memory {
            return Err(Error::Duplicate.into());
        }
        let mut parts = Self {
            amounts: copy_of(common.amounts)?,
            needs: copy_of(common.needs)?,
            selectors: copy_of(common.selectors)?,
            text: copy_of(common.text)?,
        };
        parts.add_amount(layout.cpu, layout.cpu_amount(usage))?;
        parts.add_amount(layout.memory, usage.memory)?;
        for used in usage.devices() {
            parts.needs.push(layout.need(host, used)?).map_err(too_many)?;
        }
        let Label { label, value } = layout.label_of(index);
        parts.selectors.push(Selector::is(label, value)).map_err(too_many)?;
        parts.text.extend_from_slice(usage.text()).map_err(too_many)?;
        Ok(parts)
    }

    fn add_amount(&mut self, resource: u32, amount: u64) -> Result<(), Error> {
        match self.amounts.iter_mut().find(|ask| ask.resource == resource) {
            Some(ask) => {
                let [min, preferred] = [ask.min, ask.preferred].map(|it| it.saturating_add(amount));
                *ask = Ask::range(resource, min, preferred);
            }
            None if amount > 0 => {
                self.amounts.push(Ask::new(resource, amount)).map_err(too_many)?
            }
            None => {}
        }
        Ok(())
    }

    fn with<'r>(&'r self, common: &Request<'r>) -> Request<'r> {
        let Self { amounts, needs, selectors, text } = self;
        Request { amounts, needs, selectors, text, ..*common }
    }
}

fn copy_of<T: Clone, const MAX: usize>(rows: &[T]) -> Result<heapless::Vec<T, MAX>, Error> {
    heapless::Vec::from_slice(rows).map_err(too_many)
}

fn too_many<T>(_: T) -> Error {
    Error::TooManyTerms
}
