//! Running a round on both kernels and on the reference, and comparing all that they decide.

use std::collections::BTreeSet;

use schedlet::{
    Capacity, Error, JobId, JobState, Order, PlanBuffer, PlanRows, Result, RoundOptions,
    RoundSettings, VictimReason,
};

use super::Simulation;
use super::placing::Wishes;
use crate::cluster::Kernel;
use crate::cluster::plain::round::{FOREVER, Outcome};
use crate::cluster::plain::{Placement, Plan};

/// How the host calls for one round.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    budget: u32,
    /// How many of the first calls get a very small buffer.
    cramped_calls: u32,
}

/// A job, when it is to start, and where.
pub type Promise = (JobId, Option<u64>, Vec<Placement>);

/// One call for a round. It adds to the outcome, and says whether the round has finished.
pub fn call_round(
    cluster: &mut schedlet::Cluster,
    (now, budget, wishes): (u64, u32, &Wishes),
    rows: &mut PlanBuffer,
    outcome: &mut Outcome,
) -> Result<bool> {
    wishes.for_kernel(|options| {
        let (score, judge) = (options.score.take(), options.judge.take());
        let round = cluster.round_with(now, RoundOptions { budget, score, judge }, rows)?;
        assert!(budget == 0 || round.considered <= budget);
        for rows in round.starts() {
            let placements = Plan::from_rows(rows, round.grants, &[]).placements;
            let (job, shortened_to) = (rows[0].job.slot() as usize, rows[0].shortened_to);
            outcome.starts.push((job, placements));
            outcome.shortened.extend((shortened_to > 0).then_some((job, shortened_to)));
        }
        outcome.victims.extend(round.victims.iter().map(|row| (row.displacer_key, row.into())));
        outcome.next_call = round.next_call;
        round.interrupted.map_or(Ok(round.finished), Err)
    })
}

pub fn promises(Kernel { cluster, rows }: &mut Kernel) -> Vec<Promise> {
    let promise = |id| {
        let booking = cluster.booking(id, rows).expect("a job").expect("a booking");
        (id, booking.start, Plan::from_rows(booking.placements, booking.grants, &[]).placements)
    };
    cluster.booked_jobs().map(promise).collect()
}

impl Simulation<'_> {
    pub(super) fn round(&mut self) -> Option<()> {
        let budget = self.dice.pick(&[0, 0, 0, 1, 3]);
        let cramped_calls = if self.dice.one_in(16) { 1 + self.dice.small(3) } else { 0 };
        let wishes = self.wishes();
        self.round_with(Manner { budget, cramped_calls }, &wishes);
        Some(())
    }

    pub(super) fn round_with(&mut self, manner: Manner, wishes: &Wishes) -> Outcome {
        self.cancel_vast_gangs();
        self.step += 1;
        self.log(|s| format!("{} at {}: round {manner:?} {wishes:?}", s.step, s.clock));
        self.count("round");
        self.now = self.now.max(self.clock);
        self.excuse_lateness();
        let outcome = self.drive(true, manner, wishes);
        let promised = promises(&mut self.tuned);
        self.log(|_| format!("    {outcome:?}\n    promises {promised:?}"));
        let quiet = (self.drive(false, Manner::default(), wishes), promises(&mut self.quiet));
        if (&outcome, &promised) != (&quiet.0, &quiet.1) {
            self.log(|_| format!("    but the quiet kernel has {quiet:?}"));
        }

        self.follow_windows();
        let expected =
            wishes.for_plain(|options| self.rounds.round(&mut self.plain, self.now, options));
        assert_eq!(
            outcome.victims, expected.victims,
            "the victims of the kernel and the reference"
        );
        assert_eq!(outcome.starts, expected.starts, "the starts of the kernel and the reference");
        assert_eq!(outcome.shortened, expected.shortened, "the jobs that start shortened");
        let claims = self.compare_jobs(&promised);
        assert_eq!(
            outcome.next_call, expected.next_call,
            "the next call of the kernel and the reference"
        );
        assert_eq!((&outcome, &promised), (&quiet.0, &quiet.1), "the tuned and the quiet kernel");
        self.compare_windows();
        self.compare_priorities();
        self.count_many("starts by rounds", outcome.starts.len());
        self.count_many("evictions by rounds", outcome.victims.len());
        self.count_many("promises compared", promised.len());
        self.count_many("claims compared", claims.len());
        self.count_policy(&outcome);
        self.check_round(&outcome, &promised, wishes);
        outcome
    }

    /// Counts what a round has put to the test of a site's policy.
    fn count_policy(&mut self, outcome: &Outcome) {
        let RoundSettings { order, overtake_limited, .. } = self.rounds.settings;
        let by_order = match order {
            Order::FairShare => "starts in the fair order",
            Order::Submission => "starts by submission",
            Order::Multifactor => "starts by multifactor priority",
            Order::Smallest => "starts by expected work",
        };
        self.count_many(by_order, outcome.starts.len());
        let capped = outcome.starts.iter().filter(|it| overtake_limited && self.is_capped(it.0));
        self.count_many("starts under a cap that may be overtaken", capped.count());
        let equals = outcome.victims.iter().filter(|it| it.1.reason == VictimReason::FAIR_SHARE);
        if self.plain.is_branching() {
            self.count_many("evictions for a share in a tree", equals.count());
        }
        let waiting = self.plain.jobs.iter().flatten().filter(|it| it.state == JobState::WAITING);
        let lines = waiting.map(|job| (job.spec.request.slot(), job.spec.queue.slot()));
        let lines = Vec::from_iter(BTreeSet::from_iter(lines));
        if lines.chunk_by(|a, b| a.0 == b.0).any(|queues| queues.len() > 16) {
            self.count_many(
                "starts while over 16 queues wait for one request",
                outcome.starts.len(),
            );
        }
    }

    /// Calls one kernel until its round has finished. A full table is enlarged, as a host would.
    fn drive(&mut self, is_tuned: bool, manner: Manner, wishes: &Wishes) -> Outcome {
        let (mut outcome, input) = (Outcome::default(), (self.clock, manner.budget, wishes));
        for calls in 0..1_000_000 {
            let Kernel { cluster, rows } = if is_tuned { &mut self.tuned } else { &mut self.quiet };
            let (is_cramped, starts) = (calls < manner.cramped_calls, outcome.starts.len());
            let finished = match is_cramped {
                true => call_round(
                    cluster,
                    input,
                    &mut PlanRows::<2, 6, 1>::new().buffer(),
                    &mut outcome,
                ),
                false => call_round(cluster, input, rows, &mut outcome),
            };
            match finished {
                Ok(true) => return outcome,
                Ok(false) => self.count("calls that spent their budget"),
                Err(Error::PlanFull) if is_cramped || outcome.starts.len() > starts => {
                    self.count("calls that filled their rows");
                }
                Err(error) => self.enlarge(error),
            }
        }
        panic!("the round never finishes");
    }

    fn enlarge(&mut self, error: Error) {
        // Each line of waiting jobs takes a row too, which the rows in use do not show.
        // `Memory` sizes its rows by the table of members.
        let lacks_rows = error == Error::PlanFull
            && self.tuned.cluster.capacity().members < self.gang_max() as usize;
        if error != Error::RequestsFull && !lacks_rows {
            self.unless_full::<()>(Err(error));
        }
        self.count("tables that a round filled");
        let mut capacity = *self.tuned.cluster.capacity();
        let Capacity { members, victims, bookings, requests, data_bytes, .. } = &mut capacity;
        match error {
            Error::MembersFull | Error::PlanFull => *members += *members / 2 + 4,
            Error::VictimsFull => *victims += *victims / 2 + 4,
            Error::BookingsFull => *bookings += *bookings / 2 + 4,
            Error::RequestsFull => *requests += *requests / 2 + 4,
            Error::DataFull => *data_bytes += *data_bytes / 2 + 512,
            _ => panic!("a round fails with {error:?}"),
        }
        self.move_tuned_to(&capacity);
        self.move_quiet_to(&capacity);
    }

    /// Compares every promise and claim, and returns the jobs that claim room.
    fn compare_jobs(&mut self, promised: &[Promise]) -> Vec<JobId> {
        let mut claims = Vec::new();
        for id in self.tuned.cluster.jobs().collect::<Vec<_>>() {
            let (job, state) =
                (id.slot() as usize, self.plain.job(id.slot() as usize).shown_state());
            for Kernel { cluster, rows } in [&mut self.tuned, &mut self.quiet] {
                assert_eq!(cluster.job(id).expect("a job").state, state, "the state of {id:?}");
                if state == JobState::CLAIMING {
                    let held = Plan::from(cluster.holdings(id, rows).expect("a job")).placements;
                    assert_eq!(held, self.rounds.claim(job), "the claim of {id:?}");
                }
            }
            claims.extend((state == JobState::CLAIMING).then_some(id));
            let promise = promised.iter().find(|promise| promise.0 == id);
            let expected = self.rounds.booking(job).map(|booking| {
                (
                    id,
                    Some(booking.start).filter(|&start| start < FOREVER),
                    booking.placements.clone(),
                )
            });
            assert_eq!(promise, expected.as_ref(), "the promise of the kernel and the reference");
        }
        claims
    }
}
