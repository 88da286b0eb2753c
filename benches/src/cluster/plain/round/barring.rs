//! The jobs that are barred, and what caps have to do with a job's wait.

use super::super::{Cap, Options, Plain};
use super::time::ENDLESS;
use super::{Excess, Pass, Rounds};

/// All that caps do to a waiting job.
#[derive(Clone, Debug)]
pub struct Restraints {
    /// The first cap that it passes by itself.
    pub alone: Option<Excess>,
    /// Whether it would fit the empty cluster.
    pub fits: bool,
    /// The caps that hold it.
    pub holding: Vec<Excess>,
    /// Each front that bars it, with the cap that holds that front.
    pub bars: Vec<(usize, Excess)>,
    /// Each of its caps, with its use if no booking counts and if all do.
    pub uses: Vec<(Cap, u128, u128)>,
}

impl Rounds {
    /// What caps do to a job that waits, as the last round left it.
    pub fn restraints(&mut self, plain: &mut Plain, job: usize) -> Restraints {
        let mut pass = Pass::new(plain, self, Options::default());
        pass.study();
        pass.line_up();
        let uses = |cap| (cap, pass.use_of(job, &cap, 0), pass.use_of(job, &cap, ENDLESS));
        Restraints {
            alone: pass.excess_alone(job),
            fits: pass.nature(job).fits,
            holding: pass.holding_caps(job),
            bars: pass.bars(job).collect(),
            uses: pass.caps(job).map(uses).collect(),
        }
    }
}

impl Pass<'_> {
    /// Each front that is held by a cap and keeps later jobs from it, with that cap.
    pub(super) fn find_held_fronts(&self) -> Vec<(usize, Excess)> {
        let fronts = self.fronts.iter().filter(|_| !self.rounds.settings.overtake_limited);
        let held = |&front| self.holding_caps(front).into_iter().map(move |excess| (front, excess));
        fronts.flat_map(held).collect()
    }

    fn bars(&self, job: usize) -> impl Iterator<Item = (usize, Excess)> {
        let place = |job| (self.urgency(job), &self.levels[self.queue(job)], self.precedence(job));
        self.held_fronts.iter().copied().filter(move |(front, Excess { cap, .. })| {
            place(*front) < place(job)
                && self.caps(job).any(|own| own == *cap)
                && self.count_minimums(job, cap) > 0
        })
    }

    /// Whether a cap or the look-back bars a job.
    pub(super) fn is_barred_from_booking(&self, job: usize) -> bool {
        let look_back = self.rounds.settings.look_back as usize;
        let ahead = self.waiting.iter().take_while(|&&other| other != job);
        let ahead = ahead.filter(|&&other| self.queue(other) == self.queue(job));
        (look_back > 0 && ahead.count() >= look_back) || self.bars(job).next().is_some()
    }

    /// For a job with no booking.
    pub(super) fn is_barred(&self, job: usize) -> bool {
        let is_ahead = |&front: &usize| {
            self.share_a_lane(front, job) && self.precedence(front) < self.precedence(job)
        };
        let is_behind = || {
            self.open_fronts.iter().any(is_ahead)
                || self.booked.iter().any(|&other| self.claim(other) < self.claim(job))
        };
        (!self.rounds.settings.backfill && is_behind()) || self.is_barred_from_booking(job)
    }
}
