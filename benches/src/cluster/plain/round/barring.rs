//! The jobs that are barred, and what caps have to do with a job's wait.

use schedlet::Measure;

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
            bars: pass.bars(job).chain(pass.keepers(job)).collect(),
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

    /// In the fair order, the front with the best claim under each cap, of the leaves within their shares.
    pub(super) fn find_kept_fronts(&self) -> Vec<(usize, Excess)> {
        let may_keep = |&front: &usize| {
            let standing = self.shares.standings[self.queue(front)];
            self.is_fair()
                && !self.rounds.settings.overtake_limited
                && standing.cost <= standing.share
                && !self.is_beyond_look_back(front)
        };
        let mut fronts: Vec<_> = self.fronts.iter().copied().filter(may_keep).collect();
        fronts.sort_by_key(|&front| self.claim(front));
        let mut kept = Vec::<(usize, Excess)>::new();
        for front in fronts {
            for cap in self.caps(front).filter(|cap| {
                matches!(cap.measure, Measure::Amount | Measure::Jobs | Measure::AmountTicks)
            }) {
                let asked = self.count_minimums(front, &cap);
                if asked > 0 && kept.iter().all(|(_, other)| other.cap != cap) {
                    kept.push((
                        front,
                        Excess { cap, used: self.use_of(front, &cap, ENDLESS), asked },
                    ));
                }
            }
        }
        kept
    }

    fn bars(&self, job: usize) -> impl Iterator<Item = (usize, Excess)> {
        self.held_fronts.iter().copied().filter(move |(front, Excess { cap, .. })| {
            self.precedence(*front) < self.precedence(job)
                && (!self.is_fair() || self.queue(*front) == self.queue(job))
                && self.has_cap(job, cap)
                && self.count_minimums(job, cap) > 0
        })
    }

    /// The fronts of other leaves whose room under a cap a job would take.
    fn keepers(&self, job: usize) -> impl Iterator<Item = (usize, Excess)> {
        self.kept_fronts.iter().copied().filter(move |&(front, Excess { cap, used, asked })| {
            let (order, own) =
                (self.urgency(front).cmp(&self.urgency(job)), self.count_minimums(job, &cap));
            self.queue(front) != self.queue(job)
                && self.has_cap(job, &cap)
                && own > 0
                && used + asked + own > cap.max.into()
                && if self.is_guaranteed(job) { order.is_lt() } else { order.is_le() }
        })
    }

    pub(super) fn takes_kept_room(&self, job: usize) -> bool {
        self.keepers(job).next().is_some()
    }

    fn is_beyond_look_back(&self, job: usize) -> bool {
        let look_back = self.rounds.settings.look_back as usize;
        let ahead = self.waiting.iter().take_while(|&&other| other != job);
        look_back > 0
            && ahead.filter(|&&other| self.queue(other) == self.queue(job)).count() >= look_back
    }

    /// Whether a cap or the look-back bars a job.
    pub(super) fn is_barred_from_booking(&self, job: usize) -> bool {
        self.is_beyond_look_back(job)
            || self.bars(job).next().is_some()
            || self.takes_kept_room(job)
    }

    /// For a job with no booking. One that only takes kept room may still look for victims.
    pub(super) fn is_barred(&self, job: usize) -> bool {
        let is_ahead = |&front: &usize| {
            self.share_a_lane(front, job) && self.precedence(front) < self.precedence(job)
        };
        let is_behind = || {
            self.open_fronts.iter().any(is_ahead)
                || self.booked.iter().any(|&other| {
                    match self.is_fair() && self.is_guaranteed(job) {
                        true => self.urgency(other) < self.urgency(job),
                        false => self.claim(other) < self.claim(job),
                    }
                })
        };
        (!self.rounds.settings.backfill && is_behind())
            || self.is_beyond_look_back(job)
            || self.bars(job).next().is_some()
    }
}
