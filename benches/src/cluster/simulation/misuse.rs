//! Calls that must fail and change nothing, and plans whose rows the host has tampered with.

use schedlet::{
    AMOUNT_MAX, Alternative, Ask, Cluster, Device, Error, Job, Limit, LimitUse, Node, ONE,
    PlanBuffer, PlanOptions, PlanRows, Queue, Request, Resource, Result, RoundSettings, ScoreInput,
    Seat, TIME_MAX,
};

use super::placing::Saved;
use super::world::{CPU, GPU};
use super::{Dice, Simulation};

/// Changes one 32-bit word of one row, private or not.
fn scribble<T: bytemuck::Pod>(dice: &mut Dice, rows: &mut [T]) {
    let words: &mut [u32] = bytemuck::cast_slice_mut(rows);
    if let Some(word) = dice.any(words) {
        let near = [word.wrapping_add(1), word.wrapping_sub(1), word.wrapping_add(2)];
        let (flipped, near) = (*word ^ 1 << dice.below(32), dice.pick(&near));
        *word = dice.pick(&[0, 1, u32::MAX, flipped, near, near]);
    }
}

/// Scribbles on, repeats, drops or swaps some rows.
fn forge<T: bytemuck::Pod>(dice: &mut Dice, rows: &mut Vec<T>) -> Option<()> {
    let (one, other) = (dice.any(0..rows.len())?, dice.index(rows.len()));
    match dice.below(8) {
        0 => rows.push(rows[one]),
        1 => rows[other] = rows[one],
        2 => rows.truncate(one),
        3 => rows.swap(one, other),
        _ => scribble(dice, rows),
    }
    Some(())
}

impl Simulation<'_> {
    /// The kernel may refuse such a plan or carry it out, but must stay sound.
    pub(super) fn commit_forged(&mut self) -> Option<()> {
        let mut plan: Saved = self.saved.first()?.clone();
        for _ in 0..=self.dice.below(2) {
            match self.dice.below(3) {
                0 => forge(&mut self.dice, &mut plan.placements),
                1 => forge(&mut self.dice, &mut plan.grants),
                _ => forge(&mut self.dice, &mut plan.victims),
            };
        }
        // No two jobs have one key, or the order of victims would hang on where members are kept.
        if plan.resizes == Default::default() {
            self.keys += 1;
            plan.job.key = self.keys;
        }
        self.commit(&plan).ok()
    }

    pub(super) fn misuse(&mut self) -> Option<()> {
        let (job, node, clock) = (self.new_job()?, self.any_node()?, self.clock);
        let ((gone_node, gone_job), choice) = (self.gone, self.dice.below(16));
        if choice >= 12 {
            return self.interrupt(&job);
        }
        let mut expected = Error::Internal;
        let outcome = self.ask(("misuse", choice), |cluster, rows| {
            let (amounts, twins) = ([4, AMOUNT_MAX + 1], [Device::new(GPU, 1, 8); 2]);
            let asks = [Ask::new(CPU, 1); 2];
            let ways = [Alternative { request: job.request, speed: f64::NAN }];
            let outcome;
            (outcome, expected) = match choice {
                0 => (cluster.release(gone_job), Error::StaleJob),
                1 => (cluster.remove_node(gone_node, rows).map(drop), Error::StaleNode),
                2 => {
                    let oversize = Node { amounts: &amounts, ..Node::default() };
                    (cluster.update_node(node, &oversize), Error::AmountTooLarge)
                }
                3 => {
                    let doubled = Node { devices: &twins, ..Node::default() };
                    (cluster.update_node(node, &doubled), Error::Duplicate)
                }
                4 => {
                    let doubled = Request { amounts: &asks, ..Request::default() };
                    (cluster.add_request(&doubled).map(drop), Error::Duplicate)
                }
                5 => match cluster.add_alternatives(&ways) {
                    Err(Error::BadNesting) => (Err(Error::BadNesting), Error::BadNesting),
                    outcome => (outcome.map(drop), Error::BadSpeed),
                },
                6 => {
                    let greedy = Queue { share: Some(ONE + 1), ..Queue::default() };
                    (cluster.update_queue(job.queue, &greedy), Error::BadWeight)
                }
                7 => (cluster.submit(&job, TIME_MAX + 1).map(drop), Error::BadTime),
                8 => (cluster.round(u64::MAX, rows).map(drop), Error::BadTime),
                9 => (cluster.set_resource(CPU, &Resource::pool(u64::MAX)), Error::AmountTooLarge),
                10 => (cluster.adopt(&job, clock, &[] as &[Seat], rows).map(drop), Error::BadSeat),
                _ => {
                    let only = Some(&[node, gone_node][..]);
                    let options = &mut PlanOptions { only, ..PlanOptions::default() };
                    (cluster.place_with(&job, clock + 9, options, rows).map(drop), Error::StaleNode)
                }
            };
            outcome
        });
        let error = outcome.expect_err("misuse");
        let other_cause = [Error::ResourceInUse, Error::MembersFull].contains(&error);
        assert!(error == expected || other_cause, "{error:?} for {expected:?}");
        Some(())
    }

    pub(super) fn misuse_policy(&mut self) -> Option<()> {
        let (job, queue, clock) = (self.new_job()?, self.any_queue(), self.clock);
        let inner = Some(queue).filter(|id| !self.plain.queues[id.slot() as usize].is_leaf());
        let (gone_limit, gone_queue, known) =
            (self.gone_limit, self.gone_queue, self.any_job(None));
        let (rate, choice) = (self.dice.pick(&[-1.0, f32::NAN, f32::INFINITY]), self.dice.below(9));
        let (bad_job, expected) = match (self.dice.below(3), inner, gone_limit) {
            (0, Some(queue), _) => (Job { queue, ..job }, Error::NotALeaf),
            (1, _, Some(limits)) => (Job { limits, ..job }, Error::StaleLimit),
            _ => (Job { billing: Some(rate), ..job }, Error::BadRate),
        };
        let answer = self.ask(("misuse of a policy", (choice, bad_job)), |cluster, rows| {
            let (outcome, expected) = match (choice, gone_limit, gone_queue, known) {
                (0, ..) => (cluster.place(&bad_job, clock + 9, rows).map(drop), expected),
                (1, .., Some(id)) => {
                    let (old, Job { queue, limits, billing, .. }) =
                        (cluster.job(id)?.spec, bad_job);
                    (cluster.update_job(id, &Job { queue, limits, billing, ..old }), expected)
                }
                (2, ..) => (cluster.set_usage(job.queue, rate.into()), Error::BadRate),
                (3, Some(limit), ..) => {
                    let uses = [LimitUse { limit, is_exempt: false }];
                    (cluster.add_limit_group(&uses).map(drop), Error::StaleLimit)
                }
                (4, _, Some(parent), _) => {
                    let orphan = Queue { parent, ..Queue::default() };
                    (cluster.update_queue(queue, &orphan), Error::StaleQueue)
                }
                (5, ..) => {
                    let unknown = Limit { resource: 99, ..Limit::default() };
                    (cluster.add_limit(&unknown).map(drop), Error::UnknownResource)
                }
                (6, ..) => {
                    let heavy = RoundSettings { age_weight: u32::MAX, ..RoundSettings::default() };
                    (cluster.set_round_settings(&heavy), Error::BadWeight)
                }
                _ => (cluster.submit(&bad_job, clock + 9).map(drop), expected),
            };
            Ok((outcome, Err(expected)))
        });
        let (outcome, expected) = answer.expect("a job");
        assert_eq!(outcome, expected);
        Some(())
    }

    /// Plans with too few rows, or with callbacks that fail part of the way through.
    fn interrupt(&mut self, job: &Job) -> Option<()> {
        let (clock, calls) = (self.clock, std::cell::Cell::new(self.dice.below(6)));
        let call_back = || -> Result<()> {
            calls.set(calls.get().checked_sub(1).ok_or(Error::CallbackFailed)?);
            Ok(())
        };
        let mut score = |_: &ScoreInput, _: &mut [i64]| call_back();
        let mut judge =
            |case: &schedlet::Case| call_back().map(|()| super::placing::kernel_verdict(case));
        let with_callbacks = self.dice.one_in(2);
        let outcome =
            self.ask(("interrupted plan", job), |cluster: &mut Cluster, rows: &mut PlanBuffer| {
                if !with_callbacks {
                    return cluster
                        .plan(job, clock, &mut PlanRows::<2, 3, 1>::new().buffer())
                        .map(drop);
                }
                let (score, judge) = (Some(&mut score as _), Some(&mut judge as _));
                cluster
                    .plan_with(
                        job,
                        clock,
                        &mut PlanOptions { score, judge, ..Default::default() },
                        rows,
                    )
                    .map(drop)
            });
        match outcome {
            Err(Error::PlanFull) if !with_callbacks => Some(()),
            Err(Error::CallbackFailed) if with_callbacks => Some(()),
            outcome => self.unless_full(outcome),
        }
    }
}
