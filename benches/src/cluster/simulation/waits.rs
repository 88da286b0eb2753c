//! What the host's own books say of the jobs that a round leaves waiting, and of its next call.

use schedlet::{JobState, TIME_MAX, WaitReason};

use super::Simulation;
use super::books::end_at;
use super::placing::Wishes;
use super::rounds::{Promise, call_round};
use crate::cluster::Memory;
use crate::cluster::plain::Options;
use crate::cluster::plain::round::Outcome;

impl Simulation<'_> {
    /// No lone job waits that fits beside every booking and window which its limit could reach.
    pub(super) fn check_nothing_fits(&mut self, promised: &[Promise]) {
        let settings = self.rounds.settings;
        let Some(id) = self.any_job(Some(JobState::WAITING)) else { return };
        let record = self.plain.job(id.slot() as usize);
        if !settings.backfill
            || (1..u32::MAX).contains(&settings.look_back)
            || record.is_dormant()
            || record.shape.is_gang
            || self.is_capped(id.slot() as usize)
            || promised.iter().any(|promise| promise.0 == id)
            || self.books.avoided.iter().any(|avoided| avoided.0 == id)
        {
            return;
        }
        let end = end_at(
            record,
            self.now,
            record.shape.ways().map(|way| way.speed).fold(f64::MAX, f64::min),
        );
        let (mut left, mut open) = (self.plain.clone(), vec![true; self.plain.nodes.len()]);
        for (other, start, placements) in promised {
            if start.map_or(end > TIME_MAX, |start| start < end) {
                left.seat(other.slot() as usize, placements.clone());
            }
        }
        let windows = self.rounds.windows.iter().filter(|window| window.start < end);
        for (place, grants) in windows.flat_map(|window| &window.parts) {
            match place {
                Some(node) => open[*node] = false,
                None => {
                    grants.iter().for_each(|g| left.resources[g.resource].taken += g.amount as i64)
                }
            }
        }
        let only: Vec<_> = (0..open.len()).filter(|&node| open[node]).collect();
        let options = Options { only: Some(&only), never_evict: true, ..Options::default() };
        let plan = left.plan_with(&record.spec, self.now, options);
        assert!(plan.is_err(), "{id:?} waits, but could start on {plan:?}");
        self.count("waiting jobs found not to fit");
    }

    pub(super) fn check_reason(&mut self) {
        if let Some(id) = self.any_job(Some(JobState::WAITING))
            && let Some(wait) = self.ask_why(id)
        {
            assert_ne!(wait.reason, WaitReason::NextRound, "{id:?} after a finished round");
            self.check_capped_wait(id, wait);
        }
    }

    /// On a copy, a round before the next call decides nothing, and the calls come to a pause.
    pub(super) fn check_next_call(&mut self, wishes: &Wishes) {
        let (mut memory, capacity) = (Memory::default(), *self.tuned.cluster.capacity());
        let mut copy = self.tuned.copy_into(&mut memory, &capacity).expect("a copy");
        let mut round = |time: u64| {
            let mut outcome = Outcome::default();
            let finished =
                call_round(&mut copy.cluster, (time, 0, wishes), &mut copy.rows, &mut outcome);
            Some(outcome)
                .filter(|o| finished.is_ok() || !o.starts.is_empty() || !o.victims.is_empty())
        };
        let is_idle = |outcome: &Outcome| outcome.starts.is_empty() && outcome.victims.is_empty();
        let quiet_until =
            self.books.next_call.unwrap_or(u64::MAX).min(self.first_end()).min(TIME_MAX);
        if quiet_until > self.now + 1 {
            let time = self.now + 1 + self.dice.below((quiet_until - self.now - 1).min(1000));
            let time = self.dice.pick(&[time, quiet_until - 1]);
            let outcome = round(time);
            assert!(
                outcome.as_ref().is_none_or(is_idle),
                "the next call misses {outcome:?} at {time}"
            );
            self.count("early calls that found nothing");
        } else if self.rounds.settings.retry_ticks > 1
            && self.rounds.settings.period_ticks != 1
            && self.books.next_call == Some(self.now + 1)
        {
            // Stays that overrun are extended by an eighth, so among many some end at every tick.
            let patience = 200 + 8 * self.tuned.cluster.jobs().count() as u64;
            let spins = (self.now + 1..self.now + patience).all(|time| {
                round(time)
                    .is_some_and(|outcome| is_idle(&outcome) && outcome.next_call == Some(time + 1))
            });
            assert!(!spins, "the next call spins");
            self.count("calls for the next tick that came to a pause");
        }
    }
}
