//! Passes, and the usage that runs are charged at them.

use schedlet::{JobState, ONE, Order, RoundSettings};

use super::super::Plain;
use super::super::state::slot;
use super::{History, Rounds};

/// A job's time of running, up to a pass or to its end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub leaf: usize,
    rate: f64,
    since: u64,
}

/// What some runs of a leaf are charged. Each charge is rounded to a multiple of 2⁻¹⁶.
fn charge_of(leaf: usize, runs: &[Run], ticks: impl Fn(u64) -> f64) -> f64 {
    let own = runs.iter().filter(|run| run.leaf == leaf);
    let units = own.map(|run| (run.rate * ticks(run.since) * 65536.0).round() as u128);
    units.fold(0, u128::saturating_add) as f64 / 65536.0
}

impl Rounds {
    /// Changes how rounds decide.
    pub fn set_settings(&mut self, settings: RoundSettings) {
        self.settings = settings;
        if settings.order != Order::Multifactor {
            (self.last_pass, self.ended) = (None, Vec::new());
        }
    }

    /// Gives a leaf its billed usage.
    pub fn set_usage(&mut self, leaf: usize, usage: f64) {
        let history = slot(&mut self.histories, leaf);
        (history.usage, history.charged) = (usage.abs(), 0.0);
    }

    fn period(&self) -> u64 {
        if self.settings.period_ticks == 0 { 300 } else { self.settings.period_ticks }
    }

    fn latest_pass(&self) -> u64 {
        let first = self.settings.period_offset_ticks % self.period();
        self.now.checked_sub(first).map_or(0, |since| first + since / self.period() * self.period())
    }

    pub(super) fn pass_after(&self, time: u64) -> u64 {
        let first = self.settings.period_offset_ticks % self.period();
        let passes = time.checked_sub(first).map_or(0, |since| since / self.period() + 1);
        first.saturating_add(passes.saturating_mul(self.period()))
    }

    /// The part of usage that is left after some ticks. Ties between leaves hang on its last bit.
    fn fading(&self, ticks: u64) -> f64 {
        match self.settings.half_life_ticks {
            0 => 1.0,
            half_life => libm::pow(1.0 - 0.693 / half_life as f64, ticks as f64),
        }
    }

    fn ticks_charged(&self, ticks: u64) -> f64 {
        ticks as f64 * self.fading(ticks)
    }

    /// What is left at a pass of the ticks charged since a time: the part of a period up to the first
    /// pass, and a geometric series of whole periods.
    fn ticks_charged_up_to(&self, since: u64, pass: u64) -> f64 {
        let (first, period) = (self.pass_after(since), self.period());
        let Some(later) = pass.checked_sub(first) else { return 0.0 };
        let periods = match self.fading(period) {
            1.0 => (later / period) as f64,
            each => (1.0 - self.fading(later)) / (1.0 - each),
        };
        self.ticks_charged(first - since) * self.fading(later)
            + self.ticks_charged(period) * periods
    }

    /// A job's run, if it is being charged.
    fn run_of(&self, plain: &Plain, job: usize) -> Option<Run> {
        let record = plain.jobs[job].as_ref().filter(|record| record.suspended_at.is_none())?;
        let cost = || plain.cost(|resource| record.shape.demand(resource)) as f64 / ONE as f64;
        matches!(record.state, JobState::RUNNING | JobState::EXITING).then(|| Run {
            leaf: record.spec.queue.slot() as usize,
            rate: record.spec.billing.map_or_else(|| cost() * 1000.0, f64::from),
            since: record.started.max(self.tickets[job].resumed),
        })
    }

    /// Call before a job is released, sent back or suspended.
    pub(super) fn end_run(&mut self, plain: &Plain, job: usize) {
        self.ended.extend(self.run_of(plain, job).filter(|_| self.last_pass.is_some()));
    }

    /// Call when the host has placed or resumed a job.
    pub fn charge_ended_runs(&mut self, plain: &Plain) {
        if !self.ended.is_empty() {
            self.charge(plain);
        }
    }

    /// Carries out the passes that have come.
    pub(super) fn take_passes(&mut self, plain: &mut Plain) {
        if self.settings.order == Order::Multifactor {
            self.charge(plain);
        }
        if plain.limits.count_ticks() {
            plain.limits.counted_from = self.latest_pass();
        }
    }

    fn charge(&mut self, plain: &Plain) {
        slot(&mut self.histories, plain.queues.len());
        let last = self.last_pass.unwrap_or(self.latest_pass());
        let (pass, ended) = (self.latest_pass().max(last), std::mem::take(&mut self.ended));
        let running = (0..plain.jobs.len()).filter_map(|job| self.run_of(plain, job));
        let runs: Vec<_> = running.chain(ended.iter().copied()).collect();
        for leaf in 0..self.histories.len() {
            let History { mut usage, mut charged, .. } = self.histories[leaf];
            if pass > last {
                let ticks = |since: u64| self.ticks_charged_up_to(since.max(last), pass);
                usage =
                    (usage + charged) * self.fading(pass - last) + charge_of(leaf, &runs, ticks);
                charged = 0.0;
            }
            let ticks = |since: u64| self.ticks_charged(self.now.saturating_sub(since.max(pass)));
            charged += charge_of(leaf, &ended, ticks);
            (self.histories[leaf].usage, self.histories[leaf].charged) = (usage, charged);
        }
        self.last_pass = Some(pass);
    }
}
