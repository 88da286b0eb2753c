//! The virtual clock: what happens next, and the round that follows.

use bytemuck::Zeroable;

use super::accounts::Fate;
use super::runs::Run;
use super::{History, Observer, Policy, Replay, ReplaySettings, Summary, Tables, Trace};
use crate::cluster::Cluster;
use crate::placement::NodeScore;
use crate::preemption::Judge;
use crate::round::RoundOptions;
use crate::state::{Job, PlanBuffer, QueueId, TIME_MAX};
use crate::storage::Carver;
use crate::{Error, Result};

/// What a caller can ask of one call of [`Replay::run`].
#[derive(Default)]
pub struct ReplayOptions<'h> {
    /// The most rounds to make; 0 for no limit.
    pub budget: u32,
    /// A time past which the clock is not to move.
    pub until: Option<u64>,
    /// A score in place of the cluster's.
    pub score: Option<&'h mut dyn NodeScore>,
    /// A say in who is evicted.
    pub judge: Option<&'h mut dyn Judge>,
    /// Sees rounds, stints and the cluster as they come.
    pub observer: Option<&'h mut dyn Observer>,
}

/// How far one call goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    End,
    BeforeRound,
    AfterRound,
}

fn users(trace: &Trace<'_>) -> usize {
    trace
        .arrivals
        .iter()
        .map(|arrival| (arrival.user as usize).saturating_add(1))
        .max()
        .unwrap_or(0)
}

fn check(cluster: &Cluster<'_>, trace: &Trace<'_>) -> Result<()> {
    let Trace { arrivals, node_events } = trace;
    let in_order = arrivals.is_sorted_by_key(|arrival| arrival.submit)
        && node_events.is_sorted_by_key(|event| event.time);
    let times = arrivals.iter().map(|arrival| arrival.submit.saturating_add(arrival.run_time));
    if !in_order
        || times.chain(node_events.iter().map(|event| event.time)).any(|time| time > TIME_MAX)
    {
        return Err(Error::BadTime);
    } else if arrivals.len() > crate::ROWS_MAX || users(trace) > arrivals.len() {
        return Err(Error::BadTrace);
    } else if cluster.rows_in_use().jobs > 0 {
        return Err(Error::HasJobs);
    }
    arrivals.iter().try_for_each(|arrival| cluster.check_job(&arrival.job))?;
    node_events.iter().try_for_each(|event| cluster.node(event.node).map(drop))
}

impl<'a> Replay<'a> {
    /// The length of the buffer that a replay needs, whatever its alignment.
    pub fn bytes(cluster: &Cluster<'_>, trace: &Trace<'_>) -> usize {
        Self::bytes_for(cluster, trace.arrivals.len(), users(trace))
    }

    /// [`Self::bytes`], from the numbers of jobs and of users.
    pub fn bytes_for(cluster: &Cluster<'_>, jobs: usize, users: usize) -> usize {
        Tables::bytes((cluster.capacity(), jobs, users.min(jobs))).saturating_add(Carver::SLACK)
    }

    /// Prepares to replay a trace on a cluster that has no jobs, and sets the cluster's order of
    /// rounds. `histories` needs a row for each arrival.
    pub fn new(
        buffer: &'a mut [u8],
        cluster: &mut Cluster<'_>,
        trace: Trace<'a>,
        histories: &'a mut [History],
        settings: &ReplaySettings,
    ) -> Result<Self> {
        check(cluster, &trace)?;
        if settings.ticks_per_second == 0
            || settings.exit_ticks > TIME_MAX
            || trace.arrivals.first().is_some_and(|first| first.submit < cluster.now())
        {
            return Err(Error::BadTime);
        } else if !(1.0..f64::INFINITY).contains(&settings.slowdown) {
            return Err(Error::BadSpeed);
        }
        let histories = histories.get_mut(..trace.arrivals.len()).ok_or(Error::BufferTooSmall)?;
        let tables =
            Tables::carve_from(buffer, (cluster.capacity(), histories.len(), users(&trace)))?;
        cluster.set_round_settings(&settings.for_rounds(cluster.round_settings()))?;
        histories.fill(History::default());
        let (summary, settings) = (Summary::default(), *settings);
        Ok(Self {
            tables,
            trace,
            histories,
            settings,
            rest: trace,
            now: 0,
            is_settled: true,
            next_call: None,
            waiting: 0,
            summary,
            slowdowns: 0.0,
        })
    }

    /// Goes on to the end or the time given, and says whether it got there within its budget. After an
    /// error for a full table or buffer, it can go on with a larger copy of the cluster or more rows.
    pub fn run(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        self.go(Goal::End, cluster, options, rows)
    }

    /// Unless a round is due, goes to the next events up to the time given. It applies them and stops
    /// before their round, and says whether one is due. It recovers from errors as [`Self::run`] does.
    pub fn arrive(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        self.go(Goal::BeforeRound, cluster, options, rows).map(|_| !self.is_settled)
    }

    /// Makes the round that is due, if one is, and says whether it was finished within the budget.
    /// Calling this and [`Self::arrive`] in turn is the same as [`Self::run`].
    pub fn settle(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        self.go(Goal::AfterRound, cluster, options, rows).map(|_| self.is_settled)
    }

    /// Lets time pass without a round. It fails with [`Error::BadTime`] if anything is due sooner.
    pub fn idle_until(
        &mut self,
        time: u64,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
    ) -> Result<()> {
        let latest = if self.is_settled { self.next_time().unwrap_or(TIME_MAX) } else { self.now };
        if !(self.now..=latest.min(TIME_MAX)).contains(&time) {
            return Err(Error::BadTime);
        }
        self.move_clock(time, cluster, options);
        Ok(())
    }

    #[inline]
    fn move_clock(&mut self, to: u64, cluster: &mut Cluster<'_>, options: &mut ReplayOptions<'_>) {
        if let Some(observer) = options.observer.as_mut().filter(|_| to > self.now) {
            observer.settled(self.now, to, cluster);
        }
        self.now = to;
    }

    fn go(
        &mut self,
        goal: Goal,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        let mut rounds = 0u32;
        while options.budget == 0 || rounds < options.budget {
            if self.is_settled {
                let next = self.next_time().filter(|_| goal != Goal::AfterRound);
                let Some(next) = next else { return Ok(true) };
                if next > TIME_MAX {
                    return Err(Error::BadTime);
                } else if options.until.is_some_and(|until| next > until) {
                    return Ok(true);
                }
                self.move_clock(next, cluster, options);
                self.is_settled = false;
            }
            self.end_those_due(cluster, options)?;
            self.fail_and_repair(cluster, options, rows)?;
            self.submit(cluster)?;
            if goal == Goal::BeforeRound {
                return Ok(true);
            } else if self.call_round(cluster, options, rows)? {
                self.grow_back(cluster, options, rows)?;
                self.is_settled = true;
            }
            rounds = rounds.wrapping_add(1);
        }
        Ok(false)
    }

    /// The time on the virtual clock.
    pub fn now(&self) -> u64 {
        self.now
    }

    /// Each job's life so far.
    pub fn histories(&self) -> &[History] {
        self.histories
    }

    /// The figures so far.
    pub fn summary(&self) -> Summary {
        let (finished, count) = (self.summary.finished, self.summary.finished.max(1) as f64);
        Summary {
            unfinished: self.histories.len() as u64 - finished,
            mean_wait: self.summary.total_wait as f64 / count,
            bounded_slowdown: self.slowdowns / count,
            ..self.summary
        }
    }

    /// The part of a resource that went into runs which finished, over the summary's span: those of
    /// one queue, or with `None` of all. Nodes count as there even while they are down.
    pub fn utilisation(
        &self,
        cluster: &Cluster<'_>,
        resource: u32,
        queue: Option<QueueId>,
    ) -> Result<f64> {
        self.part_used(cluster, (resource, queue), Fate::Useful)
    }

    /// As [`Self::utilisation`], for the runs that were cut short.
    pub fn lost_utilisation(
        &self,
        cluster: &Cluster<'_>,
        resource: u32,
        queue: Option<QueueId>,
    ) -> Result<f64> {
        self.part_used(cluster, (resource, queue), Fate::Lost)
    }

    fn part_used(
        &self,
        cluster: &Cluster<'_>,
        (resource, queue): (u32, Option<QueueId>),
        fate: Fate,
    ) -> Result<f64> {
        queue.map(|queue| cluster.queue(queue)).transpose()?;
        let offered = cluster.resource(resource)?.capacity as f64 * self.summary.span as f64;
        let work = self.tables.accounts.work(queue.map(QueueId::slot), resource, fate);
        Ok(if offered > 0.0 { work / offered } else { 0.0 })
    }

    /// The share of the cluster that a queue's finished runs used: that of its dominant resource.
    pub fn share(&self, cluster: &Cluster<'_>, queue: QueueId) -> Result<f64> {
        (0..cluster.capacity().resources as u32).try_fold(0.0, |largest: f64, resource| {
            let multiplier = f64::from(cluster.resource(resource)?.spec.multiplier) / 1000.0;
            Ok(largest.max(multiplier * self.utilisation(cluster, resource, Some(queue))?))
        })
    }

    /// When the next events come, apart from a round that is due now.
    #[inline]
    pub fn next_time(&self) -> Option<u64> {
        let earlier = |a: Option<u64>, b: Option<u64>| a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b);
        let of_jobs = earlier(
            self.tables.agenda.first().map(|(time, _)| time),
            self.rest.arrivals.first().map(|arrival| arrival.submit),
        );
        let others = earlier(self.rest.node_events.first().map(|event| event.time), self.next_call);
        earlier(of_jobs, others.filter(|_| of_jobs.is_some() || self.waiting > 0))
    }

    #[inline]
    fn submit(&mut self, cluster: &mut Cluster<'_>) -> Result<()> {
        while let Some((arrival, rest)) =
            self.rest.arrivals.split_first().filter(|(first, _)| first.submit <= self.now)
        {
            let index = (self.trace.arrivals.len() - self.rest.arrivals.len()) as u32;
            let mut job = Job { key: index.into(), ..arrival.job };
            if self.settings.policy == Policy::Smallest {
                job.rank = self.tables.estimates.rank(
                    arrival.user,
                    job.time_limit,
                    cluster.lasting_cost(job.request)?,
                )?;
            }
            let id = cluster.submit(&job, self.now)?;
            if arrival.delay_ticks > 0 {
                let begin = self.now.saturating_add(arrival.delay_ticks.into());
                cluster.set_begin(id, begin.min(TIME_MAX))?;
            }
            *self.tables.runs.at_mut(index)? = Run { id, left: arrival.run_time, ..Run::zeroed() };
            (self.rest.arrivals, self.waiting) = (rest, self.waiting + 1);
        }
        Ok(())
    }

    /// Says whether the round is finished.
    #[inline]
    fn call_round(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<bool> {
        let score = options.score.as_deref_mut().map(|score| score as &mut dyn NodeScore);
        let judge = options.judge.as_deref_mut().map(|judge| judge as &mut dyn Judge);
        let round = cluster.round_with(self.now, RoundOptions { budget: 0, score, judge }, rows)?;
        if let Some(observer) = options.observer.as_mut() {
            observer.round(self.now, &round);
        }
        round
            .starts()
            .try_for_each(|placements| self.start(cluster, options, (placements, round.grants)))?;
        round.victims.iter().try_for_each(|victim| self.make_yield(cluster, options, victim))?;
        self.next_call = round.next_call.filter(|_| self.waiting > 0);
        match round.interrupted {
            Some(Error::CallbackFailed) => Err(Error::CallbackFailed),
            // Members that were shrunk away have left room for the job that claimed it.
            _ => Ok(round.finished && !round.victims.iter().any(|victim| victim.shrinks.is_set())),
        }
    }

    #[inline]
    fn fail_and_repair(
        &mut self,
        cluster: &mut Cluster<'_>,
        options: &mut ReplayOptions<'_>,
        rows: &mut PlanBuffer<'_>,
    ) -> Result<()> {
        while let Some((event, rest)) =
            self.rest.node_events.split_first().filter(|(first, _)| first.time <= self.now)
        {
            let lost = if event.up {
                cluster.set_drained(event.node, false).map(|()| &[][..])
            } else {
                cluster.fail_node(event.node, rows)
            };
            lost?.iter().try_for_each(|victim| self.lose_node(cluster, options, victim))?;
            self.rest.node_events = rest;
        }
        Ok(())
    }
}
