//! Whose turn it is: by priority, then by the level of the queue, then by rank and submission.

use bytemuck::{Pod, Zeroable};

use super::alarms::Outlook;
use super::{Order, Pass, caps};
use crate::fairness::{Ledger, level};
use crate::state::{Capacity, State};
use crate::storage::{Column, Heap, tables};
use crate::{Error, Result};

/// The best job of one request, or the head of one queue, which may evict. The least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Turn {
    /// The urgency, level, rank and sequence.
    key: [u64; 4],
    /// 1 for a queue's head.
    pub evicts: u32,
    /// The request or queue.
    subject: u32,
    /// The agenda's revision when it was worked out. Since then it can only have got worse.
    revision: u64,
    pub job: u32,
    padding: u32,
}

/// A queue's use of the cluster.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Usage {
    /// Its cost, averaged over the past.
    past: f64,
    /// Its cost when the last round ended.
    recent: f64,
}

tables! {
    pub(super) struct Agenda<'a>(capacity: &Capacity) {
        /// Twice what is needed, since a subject may be listed again before its old turn has gone.
        turns: Heap<'a, Turn> = capacity.requests.saturating_add(capacity.queues).saturating_mul(2),
        /// For each request, the stamp of the pass in which it fitted only in the reserved room,
        /// and the longest that a job with it can then run.
        pub tight: Column<'a, [u64; 2]> = capacity.requests,
        usage: Column<'a, Usage> = capacity.queues,
        ;
        usage_time: u64,
        /// Rises whenever a turn may have changed.
        pub revision: u64,
        /// Rises to forget which requests were tight and which lines were skipped.
        pub stamp: u64,
        /// Whether the turns must be listed afresh.
        pub is_stale: bool,
    }
}

impl Agenda<'_> {
    pub fn forget(&mut self, queue: u32) {
        if let Some(usage) = self.usage.get_mut(queue as usize) {
            *usage = Usage::zeroed();
        }
    }

    /// Brings past use up to now.
    pub fn decay(&mut self, state: &State<'_>, half_life_ticks: u64) {
        let ticks = state.now - core::mem::replace(&mut self.usage_time, state.now);
        if half_life_ticks > 0 && ticks > 0 {
            let kept = libm::exp2(-(ticks as f64) / half_life_ticks as f64);
            for usage in self.usage.iter_mut().take(state.queues.rows.end() as usize) {
                usage.past = usage.recent + (usage.past - usage.recent) * kept;
            }
        }
    }

    /// Notes what each queue holds, which counts as its use until the next round.
    pub fn note_use(&mut self, state: &State<'_>, ledger: &mut Ledger<'_>) -> Result<()> {
        for (queue, usage) in (0..state.queues.rows.end()).zip(self.usage.iter_mut()) {
            usage.recent = ledger.cost(state, queue)? as f64;
        }
        Ok(())
    }

    /// Lists a request, or with `evicts` a queue, whose turn is yet to be worked out.
    #[inline]
    pub fn add(&mut self, subject: u32, evicts: bool) {
        self.is_stale |=
            self.turns.push(Turn { subject, evicts: evicts.into(), ..Turn::default() }).is_none();
    }
}

impl Pass<'_, '_, '_, '_> {
    /// The next job to consider. It stays the next until the agenda's revision rises.
    #[inline]
    pub(super) fn next_turn(&mut self) -> Result<Option<Turn>> {
        if core::mem::take(&mut self.rounds.order.is_stale) {
            self.list_turns()?;
        }
        while let Some(turn) = self.rounds.order.turns.least() {
            if turn.revision == self.rounds.order.revision {
                return Ok(Some(turn));
            }
            let best = if turn.evicts == 0 {
                self.best_with(turn.subject)?
            } else {
                self.evictor_of(turn.subject)?
            };
            match best {
                Some((key, job)) => {
                    let revision = self.rounds.order.revision;
                    self.rounds.order.turns.replace_least(Turn { key, job, revision, ..turn });
                }
                None => self.rounds.order.turns.remove_least(),
            }
        }
        Ok(None)
    }

    #[inline]
    fn list_turns(&mut self) -> Result<()> {
        self.rounds.order.turns.clear();
        self.rounds.order.revision += 1;
        let (mut next, revision) =
            (self.rounds.alarms.first(Outlook::OPEN), self.rounds.order.revision);
        while let Some(subject) = next {
            next = self.rounds.alarms.after(subject);
            if let Some((key, job)) = self.best_with(subject)? {
                let turn = Turn { key, job, subject, revision, ..Turn::default() };
                self.rounds.order.turns.push(turn).ok_or(Error::Internal)?;
            }
        }
        self.list_evictors()
    }

    #[inline(always)]
    pub(super) fn key_of(&mut self, job: u32, queue: u32) -> Result<[u64; 4]> {
        let (own, settings) = (self.rounds.backlog.precedence(job)?, &self.rounds.settings);
        let mut queue_level = 0;
        if settings.order == Order::FairShare && self.state.queues.rows.len() > 1 {
            let past = if settings.half_life_ticks > 0 {
                self.rounds.order.usage.at(queue)?.past as u64
            } else {
                0
            };
            let cost = self.placer.ledger.cost(self.state, queue)?.saturating_add(past);
            queue_level = level(cost, self.state.queues.rows.at(queue)?.weight) as u64;
        }
        Ok([own.urgency.into(), queue_level, own.rank.into(), own.sequence])
    }

    /// The first job with a request that could start. If there is none, the request sleeps.
    #[inline]
    fn best_with(&mut self, request: u32) -> Result<Option<([u64; 4], u32)>> {
        if !self.rounds.alarms.stays_open(self.state, request)? {
            return Ok(None);
        }
        let (stamp, [tight_in, ticks]) =
            (self.rounds.order.stamp, *self.rounds.order.tight.at(request)?);
        let may_pass = self.rounds.settings.backfill || self.rounds.reservation.holder.is_none();
        let ticks = if may_pass { (tight_in == stamp).then_some(ticks) } else { Some(0) };
        let (mut best, mut next) = (None, self.rounds.backlog.lines_of(request)?.next());
        while let Some(index) = next {
            let backlog = &self.rounds.backlog;
            let line = *backlog.lines.at(index)?;
            next = backlog.line_after(index);
            if let Some(job) = backlog.first_in(&line, ticks).filter(|_| line.skipped != stamp)
                && caps::admit(
                    self.state,
                    line.queue,
                    job,
                    backlog.head(line.queue)?.ok_or(Error::Internal)?,
                )?
            {
                let turn = (self.key_of(job, line.queue)?, job);
                best = Some(best.map_or(turn, |best: ([u64; 4], u32)| best.min(turn)));
            }
        }
        if best.is_none() {
            self.rounds.alarms.set_outlook(request, Outlook::HELD)?;
        }
        Ok(best)
    }
}
