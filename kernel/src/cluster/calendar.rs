//! The windows that the host keeps, and the bookings that rounds make.

use super::Cluster;
use crate::Result;
use crate::calendar::{FOREVER, Window};
use crate::state::{Grant, JobId, Placement, PlanBuffer, WindowId};

/// A promise to a waiting job. Only an overrun, a lost node, a new window or a more urgent job can
/// make it start later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Booking<'p> {
    /// When it starts at the latest; `None` if that turns on a job with no time limit.
    pub start: Option<u64>,
    /// Where each member goes, unless it can start sooner elsewhere.
    pub placements: &'p [Placement],
    /// The least that they receive.
    pub grants: &'p [Grant],
}

/// A window, and the room that it keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowStatus<'p> {
    /// The host's name for it.
    pub key: u64,
    /// When it begins, or when it was added if that was later.
    pub start: u64,
    /// When it is over.
    pub end: u64,
    /// 0 for maintenance.
    pub access: u32,
    /// Its parts, of which only the node and the grants are set. One with no grants is a whole node,
    /// and one with no node is on the pools.
    pub placements: &'p [Placement],
    /// The grants of all the parts.
    pub grants: &'p [Grant],
}

impl Cluster<'_> {
    /// Adds a maintenance window or an advance reservation. One that names amounts takes them from
    /// room that is free at its time if it can, the first nodes first; `rows` is scratch space for
    /// that. The next round moves the bookings that are in its way.
    pub fn add_window(
        &mut self,
        window: &Window<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<WindowId> {
        window.check(&self.state)?;
        self.check_rounds()?;
        self.rounds.add_window(&mut self.state, window, rows)
    }

    /// Removes a window before it is over. A round removes those that have passed.
    pub fn remove_window(&mut self, id: WindowId) -> Result<()> {
        let entry = self.rounds.calendar.find_window(id)?;
        self.rounds.note_news();
        self.rounds.calendar.remove(&mut self.state, entry, true)
    }

    /// Every window, by slot.
    pub fn windows(&self) -> impl Iterator<Item = WindowId> {
        self.rounds.calendar.windows()
    }

    /// One window.
    pub fn window<'p>(
        &self,
        id: WindowId,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<WindowStatus<'p>> {
        let entry = self.rounds.calendar.find_window(id)?;
        let terms = self.rounds.calendar.entry(entry)?.terms;
        rows.clear();
        self.rounds.calendar.write_window(&self.state, entry, rows)?;
        let (key, start, end, access) = (terms.key, terms.span.start, terms.span.end, terms.access);
        Ok(WindowStatus {
            key,
            start,
            end,
            access,
            placements: &rows.placements,
            grants: &rows.grants,
        })
    }

    /// The jobs that have a booking, from the best claim to the worst.
    pub fn booked_jobs(&self) -> impl Iterator<Item = JobId> {
        self.rounds
            .calendar
            .bookings()
            .filter_map(|(_, entry)| self.state.jobs.rows.id(entry.job().ok()?).ok())
    }

    /// What a job has been promised, as of the last round; `None` if nothing.
    pub fn booking<'p>(
        &self,
        id: JobId,
        rows: &'p mut PlanBuffer<'_>,
    ) -> Result<Option<Booking<'p>>> {
        let Some(entry) = self.rounds.booking_of(self.state.jobs.rows.find(id)?)? else {
            return Ok(None);
        };
        rows.clear();
        self.rounds
            .calendar
            .seats(entry)?
            .try_for_each(|seat| self.state.write_placement(seat, rows))?;
        let start = Some(self.rounds.calendar.entry(entry)?.terms.span.start)
            .filter(|&start| start < FOREVER);
        Ok(Some(Booking { start, placements: &rows.placements, grants: &rows.grants }))
    }
}
