//! Limits: counters that cut across the queues, each with the most that a round lets it reach.

mod saved;

use bytemuck::{Pod, Zeroable};

use super::{Capacity, Flag, LimitId, State, TIME_MAX};
use crate::storage::{Link, List, Lists, Table, tables};
use crate::{Error, Result};

/// The most limits in one group.
pub const LIMIT_GROUP_MAX: usize = 256;

/// What a limit or a cap counts. Devices are counted in thousandths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum Measure {
    /// What the jobs hold of a resource.
    #[default]
    Amount,
    /// The number of jobs that hold anything.
    Jobs,
    /// What each job holds of a resource, multiplied by the ticks left of its time limit.
    AmountTicks,
    /// What any one job takes of a resource.
    JobAmount,
    /// The time limit of any one job.
    JobTicks,
}

impl Measure {
    /// Whether it is about one resource.
    pub const fn has_resource(self) -> bool {
        matches!(self, Self::Amount | Self::AmountTicks | Self::JobAmount)
    }

    /// Whether it adds up over jobs.
    pub const fn is_a_sum(self) -> bool {
        matches!(self, Self::Amount | Self::Jobs | Self::AmountTicks)
    }
}

/// One bound on the jobs that name it, whatever their queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limit {
    /// The host's name for it.
    pub key: u64,
    /// What it counts.
    pub measure: Measure,
    /// The resource, if the measure has one.
    pub resource: u32,
    /// The most that a round lets it reach. At 0, no job that counts in it starts.
    pub max: u64,
}

/// One of the limits of a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LimitUse {
    /// A limit, and not a group.
    pub limit: LimitId,
    /// Whether the job only counts in it, and may pass it.
    pub is_exempt: bool,
}

/// A limit, or one place in a group. A limit is also the group of itself alone.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LimitRow {
    pub key: u64,
    pub max: u64,
    /// The bits of a `u128`, whose alignment the buffer does not have.
    used: [u64; 2],
    measure: u32,
    pub resource: u32,
    /// The limit that this place stands for, and the next place of the group.
    pub limit: u32,
    pub next: Link,
    pub is_exempt: Flag,
    /// Whether the host has its id: it is a limit, or the first place of a group.
    pub is_named: Flag,
    /// The number of jobs and groups that name it.
    pub users: u32,
    /// The first place of its group.
    first: u32,
    /// A limit's places in groups.
    places: List,
}

impl LimitRow {
    #[inline]
    pub fn measure(&self) -> Measure {
        Measure::from_repr(self.measure).unwrap_or_default()
    }

    #[inline]
    pub fn used(&self) -> u128 {
        bytemuck::cast(self.used)
    }

    #[inline]
    fn add(&mut self, change: i128) {
        self.used = bytemuck::cast(self.used().wrapping_add_signed(change));
    }

    pub fn spec(&self) -> Limit {
        Limit { key: self.key, measure: self.measure(), resource: self.resource, max: self.max }
    }
}

tables! {
    pub(crate) struct Limits<'a>(capacity: &Capacity) {
        pub rows: Table<'a, LimitRow, LimitId> = capacity.limits,
        of_limit: Lists<'a> = capacity.limits,
        ;
        /// The number of limits that count ticks left, and the time that those are counted from.
        pub timed: u32,
        pub counted_from: u64,
    }
}

impl Limits<'_> {
    /// What a job's `limits` name.
    #[inline]
    pub fn find_group(&self, id: LimitId) -> Result<Link> {
        if id == LimitId::default() {
            return Ok(Link::NONE);
        }
        let index = self.rows.find(id)?;
        if self.rows.at(index)?.is_named.is_set() {
            Ok(Link::to(index))
        } else {
            Err(Error::StaleLimit)
        }
    }

    /// The slot of a limit that is not a group.
    pub fn find(&self, id: LimitId) -> Result<u32> {
        let index = self.rows.find(id)?;
        if self.rows.at(index)?.limit == index { Ok(index) } else { Err(Error::StaleLimit) }
    }

    #[inline]
    pub fn id(&self, group: Link) -> Result<LimitId> {
        group.get().map_or(Ok(LimitId::default()), |index| self.rows.id(index))
    }

    #[inline]
    pub fn places(&self, group: Link) -> impl Iterator<Item = &LimitRow> {
        let row = |link: Link| self.rows.at(link.get()?).ok();
        core::iter::successors(row(group), move |place| row(place.next))
    }

    /// The next place at which jobs are held to a limit, with the group that it is in. The first is the
    /// limit itself.
    pub fn next_place(&self, limit: u32, after: u32) -> Result<Option<(u32, u32)>> {
        let mut next = if after == limit {
            self.rows.at(limit)?.places.first.get()
        } else {
            self.of_limit.after(after)
        };
        while let Some(place) = next
            && self.rows.at(place)?.is_exempt.is_set()
        {
            next = self.of_limit.after(place);
        }
        next.map(|place| Ok((place, self.rows.at(place)?.first))).transpose()
    }

    #[inline(always)]
    pub fn count_user(&mut self, group: Link, change: i32) -> Result<()> {
        if let Some(index) = group.get() {
            let users = &mut self.rows.at_mut(index)?.users;
            *users = users.wrapping_add_signed(change);
        }
        Ok(())
    }

    /// Adds to each limit of a group what `change` gives for it.
    pub(super) fn charge(&mut self, group: Link, change: impl Fn(&LimitRow) -> i128) -> Result<()> {
        let mut next = group;
        while let Some(place) = next.get() {
            let LimitRow { limit, next: after, .. } = *self.rows.at(place)?;
            let row = self.rows.at_mut(limit)?;
            row.add(change(row));
            next = after;
        }
        Ok(())
    }

    pub fn add_group(&mut self, uses: &[LimitUse]) -> Result<u32> {
        if uses.is_empty() || uses.len() > LIMIT_GROUP_MAX {
            return Err(Error::BadSize);
        }
        for (count, own) in uses.iter().enumerate() {
            self.find(own.limit)?;
            if uses.iter().take(count).any(|other| other.limit == own.limit) {
                return Err(Error::Duplicate);
            }
        }
        self.rows.check_room(uses.len())?;
        let mut next = Link::NONE;
        for own in uses.iter().rev() {
            next = Link::to(self.add_place(own.limit.slot(), own.is_exempt, next)?);
        }
        self.name_group(next.get().ok_or(Error::Internal)?)
    }

    fn add_place(&mut self, limit: u32, is_exempt: bool, next: Link) -> Result<u32> {
        let place = self.rows.insert(LimitRow {
            limit,
            next,
            is_exempt: is_exempt.into(),
            ..LimitRow::zeroed()
        })?;
        self.count_user(Link::to(limit), 1)?;
        self.of_limit.push(&mut self.rows.at_mut(limit)?.places, place).map(|()| place)
    }

    fn name_group(&mut self, first: u32) -> Result<u32> {
        let mut next = Some(first);
        while let Some(place) = next {
            let row = self.rows.at_mut(place)?;
            (row.first, row.is_named, next) = (first, (place == first).into(), row.next.get());
        }
        Ok(first)
    }

    /// Removes a limit or a group.
    pub fn remove(&mut self, id: LimitId) -> Result<()> {
        let first = self.find_group(id)?.get().ok_or(Error::StaleLimit)?;
        if self.rows.at(first)?.users > 0 {
            return Err(Error::LimitInUse);
        }
        let mut next = Some(first);
        while let Some(place) = next {
            let row = *self.rows.at(place)?;
            match row.limit == place {
                true => self.timed -= u32::from(row.measure() == Measure::AmountTicks),
                false => {
                    self.of_limit.remove(&mut self.rows.at_mut(row.limit)?.places, place)?;
                    self.count_user(Link::to(row.limit), -1)?
                }
            }
            self.rows.remove(place)?;
            next = row.next.get();
        }
        Ok(())
    }
}

impl State<'_> {
    pub fn add_limit(&mut self, limit: &Limit) -> Result<u32> {
        let Limit { key, measure, resource, max } = *limit;
        let resource = if measure.has_resource() { resource } else { 0 };
        if measure.has_resource() {
            self.resources.find_kind(resource)?;
        }
        let (is_named, empty) = (Flag::YES, LimitRow::zeroed());
        let row = LimitRow { key, max, measure: measure as u32, resource, is_named, ..empty };
        let index = self.limits.rows.insert(row)?;
        self.limits.rows.at_mut(index)?.limit = index;
        self.limits.timed += u32::from(measure == Measure::AmountTicks);
        Ok(index)
    }

    /// A job's time limit, as limits count it.
    #[inline]
    pub fn ticks_asked(&self, job: u32) -> Result<u64> {
        let limit = self.jobs.rows.at(job)?.spec.time_limit;
        Ok(if limit == 0 { TIME_MAX } else { limit.min(TIME_MAX) })
    }

    /// What is left of that for a job that holds room.
    #[inline]
    pub fn ticks_left(&self, job: u32) -> Result<u64> {
        let ran = self.limits.counted_from.saturating_sub(self.jobs.rows.at(job)?.started);
        Ok(self.ticks_asked(job)?.saturating_sub(ran))
    }

    /// Counts the ticks left from a later time.
    #[cold]
    pub fn recount_ticks_left(&mut self, time: u64) -> Result<()> {
        self.limits.counted_from = time;
        let is_timed = |row: &LimitRow| row.measure() == Measure::AmountTicks;
        for slot in 0..self.limits.rows.end() {
            if self.limits.rows.is_live(slot) && is_timed(self.limits.rows.at(slot)?) {
                self.limits.rows.at_mut(slot)?.used = [0; 2];
            }
        }
        for node in 0..self.nodes.rows.end() {
            let mut next = self.nodes.rows.at(node)?.members.first.get();
            while let Some(member) = next.filter(|_| self.nodes.rows.is_live(node)) {
                let row = *self.jobs.members.at(member)?;
                let (group, mut held) = (self.jobs.rows.at(row.job)?.spec.limits, row.held());
                while !group.is_none()
                    && row.leaving == 0
                    && let Some(grant) = held.next(self)?
                {
                    let part = i128::from(grant.amount) * i128::from(self.ticks_left(row.job)?);
                    let counts = |it: &LimitRow| is_timed(it) && it.resource == grant.resource;
                    self.limits.charge(group, |it| if counts(it) { part } else { 0 })?;
                }
                next = self.jobs.on_node.after(member);
            }
        }
        Ok(())
    }
}
