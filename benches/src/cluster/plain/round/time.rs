//! Durations, spans and stays.

use schedlet::{JobState, TIME_MAX};

use super::super::{JobRecord, Member, Placement, Plain};
use super::{Pass, Rounds};

/// Jobs with no limit end from here on.
pub const FOREVER: u64 = 2 * TIME_MAX + 1;
/// The duration of a job with no limit, and the end of a span that has none.
pub(super) const ENDLESS: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub fn new(start: u64, duration: u64) -> Self {
        Self { start, end: start.saturating_add(duration) }
    }

    /// With the tick in which victims exit.
    pub fn after_exits(self) -> Self {
        Self { end: self.end.saturating_add(1), ..self }
    }

    pub fn contains(self, time: u64) -> bool {
        self.start <= time && time < self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

impl JobRecord {
    pub(super) fn duration_at(&self, speed: f64) -> u64 {
        match if self.is_hurried { self.spec.time_limit_min } else { self.spec.time_limit } {
            0 => ENDLESS,
            limit if speed == 1.0 => limit.min(TIME_MAX),
            limit => ((limit as f64 / speed).ceil() as u64).clamp(1, TIME_MAX),
        }
    }

    pub(super) fn duration(&self, placements: &[Placement]) -> u64 {
        let speeds = placements.iter().map(|placement| self.shape.way_of(placement).speed);
        self.duration_at(speeds.fold(f64::MAX, f64::min))
    }

    pub(super) fn shortest_duration(&self) -> u64 {
        let speeds = self.shape.groups.iter().map(|group| group.fastest().speed);
        self.duration_at(speeds.fold(f64::MAX, f64::min))
    }
}

impl Rounds {
    pub(super) fn begin_stay(&mut self, plain: &Plain, job: usize, duration: u64) {
        (self.tickets[job].since, self.tickets[job].duration) = (plain.job(job).started, duration);
        self.reckon_stay(plain, job);
    }

    pub(super) fn reckon_stay(&mut self, plain: &Plain, job: usize) {
        let (record, ticket) = (plain.job(job), &mut self.tickets[job]);
        let start = ticket.since + u64::from(record.state == JobState::CLAIMING);
        ticket.until = match ticket.duration {
            _ if record.suspended_at.is_some() => FOREVER + record.started,
            ENDLESS => FOREVER + start,
            duration => start + duration,
        };
    }

    pub(super) fn stay_end(&self, member: &Member) -> u64 {
        let ticket = &self.tickets[member.job];
        let exit = ticket.exits.iter().rfind(|exit| member.leaving && exit.member == member.number);
        exit.map_or(ticket.until, |exit| exit.until)
    }
}

impl Pass<'_> {
    /// The span of a plan that starts now.
    pub(super) fn span_of(&self, job: usize, placements: &[Placement]) -> Span {
        Span::new(self.now, self.plain.job(job).duration(placements))
    }

    /// Extends the stays that are overdue, moves late bookings to now, and drops past windows.
    pub(super) fn catch_up(&mut self) {
        let now = self.now;
        for (record, ticket) in self.plain.jobs.iter().zip(&mut self.rounds.tickets) {
            let Some(record) = record else { continue };
            while record.state != JobState::WAITING && ticket.until <= now {
                ticket.until += ((ticket.until - ticket.since) / 8).max(1);
            }
            for exit in &mut ticket.exits {
                while exit.until <= now {
                    exit.until += exit.until - exit.told;
                }
            }
            if let Some(booking) = &mut ticket.booking {
                booking.start = booking.start.max(now);
            }
            ticket.avoids.retain(|&(_, until)| until > now);
        }
        self.rounds.windows.retain(|window| window.end > now);
    }
}
