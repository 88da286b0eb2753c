//! What one job would do in its turn.

use schedlet::{JobState, TIME_MAX};

use super::super::planner::Task;
use super::super::{Placement, Plan};
use super::time::{ENDLESS, Span};
use super::{Excess, Pass};

pub(super) enum Action {
    Start(Vec<Placement>),
    /// For a duration that is less than its own.
    StartShortened(Vec<Placement>, u64),
    MoveUp(u64, Vec<Placement>),
    /// Evicts the plan's victims, and claims its room.
    Claim(Plan),
    GiveUpClaim,
    LoseBooking,
}

impl Pass<'_> {
    /// The plan with which a job can start, without some nodes.
    pub(super) fn can_start(&mut self, job: usize, closed: &[usize]) -> Option<Vec<Placement>> {
        let closed = [closed, &self.avoided_at(job, self.now)].concat();
        let mut allowance = Vec::new();
        for (minimums, is_thrifty) in [(false, false), (true, false), (true, true)] {
            let task = Task {
                minimums,
                allowance: if is_thrifty { &allowance } else { &[] },
                ..Task::default()
            };
            let mut placements = self.plan(job, task, &closed, false)?.placements;
            let mut seen = 0;
            while let duration = self.plain.job(job).duration(&placements)
                && duration > seen
                && self.is_obstructed(job, &placements, Span::new(self.now, duration), |_| true)
            {
                let view = self.view(job, Span::new(self.now, duration));
                (placements, seen) = (self.plan_in(view, job, task, &closed)?, duration);
            }
            match self.allowance(job, &placements, self.span_of(job, &placements).end) {
                Some(next) => allowance = next,
                None => return Some(placements),
            }
        }
        None
    }

    /// How a waiting job starts, if it can with its own time limit or with its least.
    pub(super) fn start_in_turn(&mut self, job: usize) -> Option<Action> {
        let spec = self.plain.job(job).spec;
        if let Some(placements) = self.can_start(job, &[]) {
            return Some(Action::Start(placements));
        }
        (spec.time_limit_min > 0).then_some(())?;
        self.plain.job_mut(job).is_hurried = true;
        let found = self.can_start(job, &[]).map(|it| (self.plain.job(job).duration(&it), it));
        self.plain.job_mut(job).is_hurried = false;
        let (least, placements) = found?;
        let (full, now) = (self.plain.job(job).duration(&placements), self.now);
        let lasts = |duration| {
            let span = Span::new(now, duration);
            !self.is_obstructed(job, &placements, span, |_| true)
                && !self.passes_a_cap(job, &placements, span.end)
        };
        if least == full || lasts(full) {
            return Some(Action::Start(placements));
        }
        // Only the beginning or end of a hold can put a stop to it.
        let ends =
            self.event_times().into_iter().map(|time| time.saturating_sub(now).min(TIME_MAX));
        let longest =
            ends.filter(|&duration| duration < full && lasts(duration)).fold(least, u64::max);
        Some(Action::StartShortened(placements, longest))
    }

    /// `None` if it sleeps.
    pub(super) fn decide(&mut self, job: usize) -> Option<Action> {
        if self.plain.job(job).state == JobState::CLAIMING {
            self.lift_job(job, true);
            let action = self.decide_claim(job);
            self.lift_job(job, false);
            return action;
        }
        let booking = self.rounds.booking(job).map(|booking| (booking.start, booking.may_move_up));
        match booking {
            Some((start, _)) if start <= self.now => return Some(self.decide_due(job)),
            Some((_, false)) => {}
            None if self.is_barred(job) => return None,
            None if self.takes_kept_room(job) => self.is_held_by_a_cap(job).then_some(())?,
            _ if let Some(start) = self.start_in_turn(job) => return Some(start),
            Some(_) if !self.booking(job).is_out_of_reach() && self.would_overreach(job) => {}
            Some((start, true)) => {
                let is_out_of_reach = self.booking(job).is_out_of_reach();
                match self.earliest_start(job, if is_out_of_reach { ENDLESS } else { start }) {
                    Some((sooner, placements)) if sooner < start => {
                        return Some(Action::MoveUp(sooner, placements));
                    }
                    None if is_out_of_reach => return Some(Action::LoseBooking),
                    _ => {}
                }
            }
            None => {}
        }
        self.look_for_victims(job).map(Action::Claim)
    }

    /// Takes a job's members off their nodes for a while, or puts them back.
    pub(super) fn lift_job(&mut self, job: usize, lifted: bool) {
        for (node, number) in self.plain.job(job).seats.clone() {
            self.plain.set_lifted((node, self.plain.nodes[node].place_of(job, number)), lifted);
        }
    }

    fn decide_due(&mut self, job: usize) -> Action {
        let booked = self.booking(job).placements.clone();
        if self.plain.job(job).shape.is_elastic() {
            let others = (0..self.plain.nodes.len())
                .filter(|&node| booked.iter().all(|own| own.node != node));
            if let Some(placements) = self.can_start(job, &others.collect::<Vec<_>>()) {
                return Action::Start(placements);
            }
        }
        Action::Start(booked)
    }

    fn decide_claim(&mut self, job: usize) -> Option<Action> {
        let other = self.can_start(job, &[]);
        let (claimed, made) = &self.ticket(job).claim;
        let sum = |placements: &[Placement], resource| -> u64 {
            let grants = placements.iter().flat_map(|it| &it.grants);
            grants.filter(|it| it.resource == resource).map(|it| it.amount).sum()
        };
        if let Some(other) = other
            && (!self.ticket(job).claims_a_share
                || (0..self.plain.resources.len()).all(|it| sum(&other, it) <= sum(claimed, it)))
        {
            return Some(Action::Start(other));
        }
        if !self.still_suits(job, claimed) {
            return Some(Action::GiveUpClaim);
        }
        let has_exit =
            |node: usize| self.plain.nodes[node].members.iter().any(|member| member.leaving);
        let lacks = self.lacks(job, claimed).into_iter();
        let mut may_come: Vec<_> = lacks
            .map(|supply| {
                supply.node.map_or_else(|| (0..self.plain.nodes.len()).any(has_exit), has_exit)
            })
            .collect();
        for Excess { cap, .. } in self.excesses(job, claimed, 0) {
            let mut members = self.plain.nodes.iter().flat_map(|node| &node.members);
            may_come.push(members.any(|it| it.leaving && self.counts_in(it.job, &cap)));
        }
        if !may_come.is_empty() {
            return may_come.contains(&false).then_some(Action::GiveUpClaim);
        }
        Some(
            match self.is_obstructed(job, claimed, self.span_of(job, claimed), |other| {
                self.booking(other).made < *made
            }) {
                true => Action::GiveUpClaim,
                false => Action::Start(claimed.clone()),
            },
        )
    }
}
