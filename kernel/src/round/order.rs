//! Whose turn it is: by priority, then by the level of the queue, then by rank and submission.

use bytemuck::{Pod, Zeroable};

use super::alarms::Outlook;
use super::timeline::duration;
use super::{Order, Pass, caps};
use crate::fairness::{Ledger, level};
use crate::state::{Capacity, State};
use crate::storage::{Column, Heap, tables};
use crate::{Error, Result};

/// With more lines than this for each queue, it pays to ask the queues before the requests.
const CROWD: u32 = 4;
/// How many of the first queue's jobs are then tried.
const GLANCE: usize = 64;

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
        /// While it is crowded, the urgency and level of each queue's head, as of this turn.
        fronts: Column<'a, [u64; 2]> = capacity.queues,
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
        if self.is_crowded()
            && self.rounds.order.turns.least().is_some()
            && let Some(turn) = self.turn_of_first_queue()?
        {
            return Ok(Some(turn));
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
        let is_crowded = self.is_crowded();
        let (mut next, revision) =
            (self.rounds.alarms.first(Outlook::OPEN), self.rounds.order.revision);
        while let Some(subject) = next {
            next = self.rounds.alarms.after(subject);
            if is_crowded {
                self.rounds.order.add(subject, false);
            } else if let Some((key, job)) = self.best_with(subject)? {
                let turn = Turn { key, job, subject, revision, ..Turn::default() };
                self.rounds.order.turns.push(turn).ok_or(Error::Internal)?;
            }
        }
        self.list_evictors()
    }

    /// Whether many queues wait with each request. Every start then changes the turn of every
    /// request, and working those out costs a look at each line.
    #[inline(always)]
    fn is_crowded(&self) -> bool {
        let queues = self.state.queues.rows.end();
        self.rounds.settings.order == Order::FairShare
            && queues > 1
            && self.rounds.backlog.lines.len() > queues.saturating_mul(CROWD)
    }

    /// The next turn, if it is among the first few jobs of the queue whose head goes first.
    #[inline(never)]
    fn turn_of_first_queue(&mut self) -> Result<Option<Turn>> {
        let (mut first, mut rival) = (None::<([u64; 4], u32, u32)>, [u64::MAX; 4]);
        for queue in 0..self.state.queues.rows.end() {
            let Some(head) = self.rounds.backlog.head(queue)? else { continue };
            let key = self.key_of(head, queue)?;
            *self.rounds.order.fronts.at_mut(queue)? = [key[0], key[1]];
            if key < rival {
                let is_first = first.is_none_or(|(least, ..)| key < least);
                let beaten = if is_first {
                    first.replace((key, queue, head))
                } else {
                    Some((key, queue, head))
                };
                rival = beaten.map_or(rival, |(key, ..)| key);
            }
        }
        let Some((_, queue, head)) = first else { return Ok(None) };
        let mut next = Some(head);
        for _ in 0..GLANCE {
            let Some(job) = next else { break };
            let Some(line) = self.rounds.backlog.line_of(job)? else { break };
            if self.key_of(job, queue)? > rival {
                break;
            } else if self.could_start(job, line, head)? {
                return Ok(Some(Turn { job, ..Turn::default() }));
            } else if job == head && self.may_evict() && self.evictor_of(queue)?.is_some() {
                return Ok(Some(Turn { job, evicts: 1, ..Turn::default() }));
            }
            next = self.rounds.backlog.after_in_queue(job);
        }
        Ok(None)
    }

    /// Whether [`Self::best_with`] would take a job that came first in its line.
    fn could_start(&mut self, job: u32, line: u32, head: u32) -> Result<bool> {
        let (row, line) = (self.state.jobs.rows.at(job)?, self.rounds.backlog.lines.at(line)?);
        let speed = self.state.requests.rows.at(row.request())?.top_speed;
        Ok(line.skipped != self.rounds.order.stamp
            && self
                .longest_run(row.request())?
                .is_none_or(|ticks| duration(row.spec.time_limit, speed) <= ticks)
            && caps::admit(self.state, line.queue, job, head)?
            && self.rounds.alarms.stays_open(self.state, row.request())?)
    }

    /// The longest that a job with a request may run, if it is known to need the reserved room.
    #[inline(always)]
    fn longest_run(&self, request: u32) -> Result<Option<u64>> {
        let (rounds, [tight_in, ticks]) = (&*self.rounds, *self.rounds.order.tight.at(request)?);
        let may_pass = rounds.settings.backfill || rounds.reservation.holder.is_none();
        Ok(if may_pass { (tight_in == rounds.order.stamp).then_some(ticks) } else { Some(0) })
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
        let (stamp, ticks) = (self.rounds.order.stamp, self.longest_run(request)?);
        let (is_crowded, mut front) = (self.is_crowded(), [u64::MAX; 2]);
        let (mut best, mut next) = (None, self.rounds.backlog.lines_of(request)?.next());
        while let Some(index) = next {
            let backlog = &self.rounds.backlog;
            let line = *backlog.lines.at(index)?;
            next = backlog.line_after(index);
            if is_crowded && *self.rounds.order.fronts.at(line.queue)? > front {
                continue;
            }
            if let Some(job) = backlog.first_in(&line, ticks).filter(|_| line.skipped != stamp)
                && caps::admit(
                    self.state,
                    line.queue,
                    job,
                    backlog.head(line.queue)?.ok_or(Error::Internal)?,
                )?
            {
                let turn = (self.key_of(job, line.queue)?, job);
                front = front.min([turn.0[0], turn.0[1]]);
                best = Some(best.map_or(turn, |best: ([u64; 4], u32)| best.min(turn)));
            }
        }
        if best.is_none() {
            self.rounds.alarms.set_outlook(request, Outlook::HELD)?;
        }
        Ok(best)
    }
}
