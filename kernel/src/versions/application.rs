//! The versions of one application, and the choice between them.

use bytemuck::{Pod, Zeroable};

use super::rating::{Paces, Rating, Running, other_devices};
use super::{
    PlanClasses, PreparedHost, Rejection, RejectionCause, Result, Usage, VersionVerdict,
    VersionsError,
};
use crate::storage::{Carver, Column, sort_by, tables};

/// The most versions of one application.
pub const VERSIONS_MAX: usize = 4096;

/// The most forms of one version on one host. Only several kinds of device at once can pass it.
const FORMS_MAX: usize = 256;

/// The class of a version whose class is left to the planning function.
const UNDECLARED: u32 = u32::MAX;

/// A bit that no host has among its kinds.
const NEVER: u64 = 1 << 63;

/// One build of an application. Results name it by its index in the list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct AppVersion {
    /// Its platform: your own number, or the key of a name.
    pub platform: u64,
    /// The key of its plan class. 0 means none: one CPU, on any host.
    pub plan_class: u64,
    /// It supersedes lower numbers of the same platform and class.
    pub number: u64,
}

/// A project's own planning function, which judges the versions whose class is not declared.
pub trait VersionPlanner {
    /// Fills in `usage`, which starts empty, if the host can run a version of this class.
    ///
    /// # Errors
    /// Any error ends the call that asked, which returns it.
    fn plan(
        &mut self,
        class: u64,
        host: &PreparedHost,
        usage: &mut Usage,
    ) -> Result<VersionVerdict>;
}

impl<F> VersionPlanner for F
where
    F: FnMut(u64, &PreparedHost, &mut Usage) -> Result<VersionVerdict>,
{
    fn plan(
        &mut self,
        class: u64,
        host: &PreparedHost,
        usage: &mut Usage,
    ) -> Result<VersionVerdict> {
        self(class, host, usage)
    }
}

/// Rejects every version whose class is not declared.
#[derive(Clone, Copy, Debug)]
pub struct NoPlanner;

impl VersionPlanner for NoPlanner {
    fn plan(&mut self, class: u64, _: &PreparedHost, _: &mut Usage) -> Result<VersionVerdict> {
        Ok(VersionVerdict::Rejected(Rejection::new(RejectionCause::UnknownClass, class, 0)))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct VersionRow {
    version: AppVersion,
    /// The highest number of its platform and class.
    newest: u64,
    /// Its class's `ceiling`, or 0 if that is not declared.
    ceiling: f64,
    /// The kinds that its class needs, and `NEVER` if it is superseded or not declared.
    kinds: u64,
    class: u32,
    index: u16,
    /// The rows of its platform from this one on.
    platform_len: u16,
}

tables! {
    struct VersionTables<'a>(len: usize) {
        /// By platform, then by falling ceiling, so that selection can stop early.
        rows: Column<'a, VersionRow> = len,
        /// Where each version of the caller's list is among the rows.
        places: Column<'a, u32> = len,
    }
}

/// The versions of one application, in a buffer that the caller lends.
pub struct Application<'a> {
    classes: &'a PlanClasses<'a>,
    tables: VersionTables<'a>,
}

impl<'a> Application<'a> {
    /// The size of buffer that this many versions need, at any alignment.
    pub const fn bytes(versions: usize) -> usize {
        VersionTables::bytes(versions).saturating_add(Carver::SLACK)
    }

    /// Looks up each version's class and finds the latest, in O(versions x classes).
    ///
    /// # Errors
    /// `TooMany` or `BufferTooSmall`.
    #[inline]
    pub fn new(
        buffer: &'a mut [u8],
        classes: &'a PlanClasses<'a>,
        versions: &[AppVersion],
    ) -> Result<Self> {
        if versions.len() > VERSIONS_MAX {
            return Err(VersionsError::TooMany);
        }
        let mut tables = VersionTables::carve_from(buffer, versions.len())?;
        for ((index, &version), row) in (0..).zip(versions).zip(tables.rows.iter_mut()) {
            (row.version, row.index, row.class, row.kinds) = (version, index, UNDECLARED, NEVER);
            if let Some(found) = classes.find(version.plan_class) {
                let class = classes.0.classes.at(found)?;
                (row.class, row.ceiling, row.kinds) =
                    (found, class.ceiling(), classes.kinds(class)?);
            }
        }
        sort_by(&mut tables.rows, VersionRow::before);
        let mut newest: Option<AppVersion> = None;
        for (place, row) in (0..).zip(tables.rows.iter_mut()) {
            let line = |it: &AppVersion| (it.platform, it.plan_class);
            let head = newest.filter(|it| line(it) == line(&row.version)).unwrap_or(row.version);
            (newest, row.newest) = (Some(head), head.number);
            if row.version.number < row.newest {
                row.kinds |= NEVER;
            }
            *tables.places.at_mut(row.index.into())? = place;
        }
        let mut later = (0, 0);
        for row in tables.rows.iter_mut().rev() {
            row.platform_len = if row.version.platform == later.0 { later.1 + 1 } else { 1 };
            later = (row.version.platform, row.platform_len);
        }
        Ok(Self { classes, tables })
    }

    /// The number of versions.
    pub fn len(&self) -> usize {
        self.tables.rows.len()
    }

    /// Whether there are no versions.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The index of the version with the most FLOPS on the host, whose usage it writes. Of equals,
    /// the host's earlier platform wins, then the earlier version.
    ///
    /// The work is at most linear in the versions' requirements times the unequal devices.
    ///
    /// # Errors
    /// None but `Internal`.
    pub fn select(&self, host: &PreparedHost, usage: &mut Usage) -> Result<Option<usize>> {
        let (mut best, mut fastest) = (None::<&VersionRow>, Running::default());
        let mut later = &*self.tables.rows;
        while let Some(first) = later.first() {
            let rows;
            (rows, later) = later
                .split_at_checked(first.platform_len as usize)
                .ok_or(VersionsError::Internal)?;
            if !host.runs(first.version.platform) {
                continue;
            }
            for row in rows {
                if row.kinds & !host.kinds != 0 {
                    continue;
                } else if row.ceiling * host.cpu_flops < fastest.flops {
                    break;
                } else if let Some(running) = self.rating(row, host)?.best()?
                    && running.flops >= fastest.flops
                    && best.is_none_or(|it| running.flops > fastest.flops || row.precedes(it, host))
                {
                    (best, fastest) = (Some(row), running);
                }
            }
        }
        let Some(best) = best else { return Ok(None) };
        self.rating(best, host)?.write_usage(&fastest, usage)?;
        Ok(Some(best.index as usize))
    }

    /// As [`select`](Self::select), asking `planner` once about each latest version of the host's
    /// platforms whose class is not declared.
    ///
    /// # Errors
    /// The planner's, or what is wrong with a usage that it gives.
    pub fn select_with(
        &self,
        host: &PreparedHost,
        planner: &mut dyn VersionPlanner,
        usage: &mut Usage,
    ) -> Result<Option<usize>> {
        let (mut fastest, mut planned) = (Usage::EMPTY, Usage::EMPTY);
        let mut best = self.select(host, &mut fastest)?.map(|index| self.row(index)).transpose()?;
        for row in self.tables.rows.iter().filter(|row| row.class == UNDECLARED) {
            if row.standing(host).is_none()
                && row.plan(host, planner, &mut planned)? == VersionVerdict::Accepted
                && (planned.flops > fastest.flops
                    || planned.flops == fastest.flops
                        && best.is_some_and(|it| row.precedes(it, host)))
            {
                (best, fastest) = (Some(row), planned);
            }
        }
        if best.is_some() {
            *usage = fastest;
        }
        Ok(best.map(|row| row.index as usize))
    }

    /// Whether the host can run the version at `index`, and if so its best usage. With `device`,
    /// the job must use the device at that position.
    ///
    /// # Errors
    /// `BadIndex`, the planner's, or what is wrong with a usage that it gives.
    pub fn judge(
        &self,
        index: usize,
        host: &PreparedHost,
        device: Option<u32>,
        planner: &mut dyn VersionPlanner,
        usage: &mut Usage,
    ) -> Result<VersionVerdict> {
        let row = self.row(index)?;
        if device.is_some_and(|position| position as usize >= host.devices.len()) {
            return Err(VersionsError::BadIndex);
        } else if let Some(rejection) = row.standing(host) {
            return Ok(VersionVerdict::Rejected(rejection));
        } else if row.class == UNDECLARED {
            return row.judge_planned(host, device, planner, usage);
        }
        let (rating, mut paces) = (self.rating(row, host)?, Paces::default());
        match rating.judge(device, &mut paces)? {
            Some(rejection) => Ok(VersionVerdict::Rejected(rejection)),
            None => {
                rating.write_usage(&rating.at(paces)?, usage).map(|()| VersionVerdict::Accepted)
            }
        }
    }

    /// The position of a version's platform among those of a host that runs it.
    pub(crate) fn platform_rank(&self, index: usize, host: &PreparedHost) -> Result<u32> {
        self.row(index)?.platform_rank(host).ok_or(VersionsError::Internal)
    }

    /// A bound on the ways in which the host can run a version: one for each version and each
    /// pace of its devices.
    pub fn alternatives_max(&self, host: &PreparedHost) -> usize {
        let runs = host.firsts.count_ones().max(1) as usize;
        let kinds = |row: &VersionRow| {
            let tables = &self.classes.0;
            let recipes =
                tables.classes.at(row.class).and_then(|it| tables.devices.part(it.devices));
            recipes.map_or(0, <[_]>::len) as u32
        };
        let possible = |row: &&VersionRow| row.class == UNDECLARED || row.kinds & !host.kinds == 0;
        let rows = self.tables.rows.iter().filter(possible);
        rows.map(|row| runs.pow(kinds(row)).min(FORMS_MAX)).sum()
    }

    /// Visits every way in which the host can run a version: a usage for each pace of its
    /// devices, the fastest first. A job that asks for more CPUs or memory than the host has gets
    /// all there is. False if some version has too many forms, and the rest were left out.
    pub(crate) fn forms<E: From<VersionsError>>(
        &self,
        host: &PreparedHost,
        planner: &mut dyn VersionPlanner,
        mut visit: impl FnMut(u32, &Usage) -> Result<(), E>,
    ) -> Result<bool, E> {
        let mut visit = |index, usage: &mut Usage| {
            usage.cpus = usage.cpus.min(host.cpus.into());
            usage.memory = usage.memory.min(host.memory);
            visit(index, usage)
        };
        let (mut usage, mut complete) = (Usage::EMPTY, true);
        for index in 0..self.len() {
            let row = self.row(index)?;
            if row.standing(host).is_some() {
                continue;
            } else if row.class == UNDECLARED {
                if row.plan(host, planner, &mut usage)? == VersionVerdict::Accepted {
                    visit(row.index.into(), &mut usage)?;
                }
            } else if row.kinds & !host.kinds == 0
                && let rating = self.rating(row, host)?
                && let Some(Running { mut paces, .. }) = rating.best()?
            {
                let mut more = true;
                for _ in 0..FORMS_MAX {
                    rating.write_usage(&rating.at(paces)?, &mut usage)?;
                    visit(row.index.into(), &mut usage)?;
                    more = rating.advance(&mut paces)?;
                    if !more {
                        break;
                    }
                }
                complete &= !more;
            }
        }
        Ok(complete)
    }

    fn row(&self, index: usize) -> Result<&VersionRow> {
        let place = self.tables.places.get(index).ok_or(VersionsError::BadIndex)?;
        Ok(self.tables.rows.at(*place)?)
    }

    #[inline(always)]
    fn rating<'r>(&'r self, row: &VersionRow, host: &'r PreparedHost) -> Result<Rating<'r>> {
        let tables = &self.classes.0;
        Ok(Rating { tables, class: tables.classes.at(row.class)?, host })
    }
}

impl VersionRow {
    /// One copy serves all of the sort, which spares a firmware's flash.
    #[inline(never)]
    fn before(&self, other: &Self) -> bool {
        // Numbers that are not negative are in the order of their bits.
        let order = |&Self { version, ceiling, index, .. }: &Self| {
            let AppVersion { platform, plan_class, number } = version;
            [platform, !ceiling.to_bits(), plan_class, !number, index.into()]
        };
        order(self) < order(other)
    }

    /// Why the version is out before its class is looked at.
    fn standing(&self, host: &PreparedHost) -> Option<Rejection> {
        let AppVersion { platform, number, .. } = self.version;
        if number < self.newest {
            Some(Rejection::new(RejectionCause::Superseded, self.newest, number))
        } else if !host.runs(platform) {
            Some(Rejection::new(RejectionCause::OtherPlatform, platform, 0))
        } else {
            None
        }
    }

    #[cold]
    #[inline(never)]
    fn precedes(&self, other: &Self, host: &PreparedHost) -> bool {
        (self.platform_rank(host), self.index) < (other.platform_rank(host), other.index)
    }

    fn platform_rank(&self, host: &PreparedHost) -> Option<u32> {
        host.platforms.iter().position(|&it| it == self.version.platform).map(|rank| rank as u32)
    }

    fn plan(
        &self,
        host: &PreparedHost,
        planner: &mut dyn VersionPlanner,
        usage: &mut Usage,
    ) -> Result<VersionVerdict> {
        *usage = Usage::EMPTY;
        match planner.plan(self.version.plan_class, host, usage)? {
            VersionVerdict::Accepted => usage.complete(host),
            rejected => Ok(rejected),
        }
    }

    fn judge_planned(
        &self,
        host: &PreparedHost,
        device: Option<u32>,
        planner: &mut dyn VersionPlanner,
        usage: &mut Usage,
    ) -> Result<VersionVerdict> {
        let mut planned = Usage::EMPTY;
        let verdict = self.plan(host, planner, &mut planned)?;
        if verdict == VersionVerdict::Accepted {
            let unused = |at: &u32| planned.devices().iter().all(|it| it.among >> at & 1 == 0);
            if let Some(position) = device.filter(unused) {
                return Ok(VersionVerdict::Rejected(other_devices(position)));
            }
            *usage = planned;
        }
        Ok(verdict)
    }
}
