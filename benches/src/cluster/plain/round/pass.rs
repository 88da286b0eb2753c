//! The loop of a round, and carrying out what it decides.

use schedlet::{Job, JobState, Order, ResourceKind, TIME_MAX};

use super::super::{Options, Placement, Plain, Plan, Shares};
use super::turn::Action;
use super::{Exit, Outcome, Pass, Rounds};

impl Rounds {
    /// Runs a whole round. Of the options, the score and the judge count.
    pub fn round(&mut self, plain: &mut Plain, now: u64, options: Options) -> Outcome {
        self.now = now;
        self.begin_use(plain);
        self.wake_deferred(plain);
        self.take_passes(plain);
        self.close_runs();
        let mut pass = Pass::new(plain, self, options);
        pass.catch_up();
        pass.rounds.decay(pass.plain, pass.now);
        pass.study();
        pass.void_unsuited();
        let mut steps = 0;
        while pass.step() {
            pass.rounds.changes += 1;
            steps += 1;
            assert!(steps < 100_000, "the round never ends");
        }
        pass.rounds.note_use(pass.plain);
        pass.note_debts();
        pass.rounds.next_call = pass.next_call();
        Outcome { next_call: pass.rounds.next_call, ..pass.outcome }
    }
}

impl<'p> Pass<'p> {
    pub(super) fn new(plain: &'p mut Plain, rounds: &'p mut Rounds, options: Options<'p>) -> Self {
        Self {
            now: rounds.now,
            ranks: rounds.fair_tree(plain),
            plain,
            rounds,
            options: Options { only: None, ..options },
            outcome: Outcome::default(),
            shares: Shares::default(),
            levels: Vec::new(),
            waiting: Vec::new(),
            booked: Vec::new(),
            firsts: Vec::new(),
            fronts: Vec::new(),
            open_fronts: Vec::new(),
            held_fronts: Vec::new(),
            kept_fronts: Vec::new(),
            overlooks_equals: false,
            looked_by_priority: Vec::new(),
            may_slip: true,
            new_offers: Vec::new(),
            held_back: false,
        }
    }

    /// Makes one change, or says that the round is over.
    fn step(&mut self) -> bool {
        self.line_up();
        if std::mem::take(&mut self.may_slip) {
            self.slip_overbooked();
        }
        self.void_overbooked();
        self.mark_movable();
        let mut jobs: Vec<_> =
            self.waiting.iter().copied().chain(self.jobs(JobState::CLAIMING)).collect();
        jobs.sort_by_cached_key(|&job| self.turn(job));
        for job in jobs {
            if let Some(action) = self.decide(job) {
                return self.book_one(Some(job)) || self.carry_out(job, action);
            }
            self.set_movable(job, false);
        }
        self.book_one(None)
    }

    fn carry_out(&mut self, job: usize, action: Action) -> bool {
        let starts_max = self.rounds.settings.starts_max as usize;
        match action {
            Action::Start(_) | Action::StartShortened(..)
                if starts_max > 0 && self.outcome.starts.len() >= starts_max =>
            {
                self.held_back = true;
                return false;
            }
            Action::Start(placements) => self.start(job, placements),
            Action::StartShortened(placements, duration) => {
                self.start(job, placements);
                self.rounds.begin_stay(self.plain, job, duration);
                self.outcome.shortened.push((job, duration));
            }
            Action::MoveUp(start, placements) => self.book(job, start, placements),
            Action::Claim(plan) => self.evict_for(job, plan),
            Action::GiveUpClaim => {
                self.new_offers.push(job);
                self.looked_by_priority.retain(|&other| other != job);
                self.rounds.send_back(self.plain, job);
            }
            Action::LoseBooking => self.void(job),
        }
        true
    }

    fn give_room(&mut self, job: usize, state: JobState, placements: &[Placement]) {
        let nodes = |placements: &[Placement]| Vec::from_iter(placements.iter().map(|it| it.node));
        let booked = self.rounds.booking(job).map(|booking| nodes(&booking.placements));
        self.rounds.end_booking(self.plain, job, booked != Some(nodes(placements)));
        self.plain.set_state(job, state);
        self.plain.job_mut(job).started = self.now;
        self.rounds.begin_stay(self.plain, job, self.plain.job(job).duration(placements));
        self.plain.seat(job, placements.to_vec());
    }

    fn start(&mut self, job: usize, placements: Vec<Placement>) {
        if self.plain.job(job).state == JobState::CLAIMING {
            self.new_offers.push(job);
            self.may_slip = true;
            self.rounds.send_back(self.plain, job);
        } else if self.rounds.booking(job).is_some() {
            self.pass_the_claim_on(job);
        }
        let mut kinds = self.plain.resources.iter().map(|stock| stock.spec.kind);
        let Job { preemptible, members_min, .. } = self.plain.job(job).spec;
        if kinds.any(|kind| kind == ResourceKind::MACHINE_POOL) && (preemptible || members_min > 0)
        {
            self.new_offers.push(job);
        }
        self.give_room(job, JobState::RUNNING, &placements);
        self.rounds.note_start(self.plain, job);
        self.outcome.starts.push((job, placements));
    }

    /// A queue that starts a booked job out of the fair order does not get the next booking too.
    fn pass_the_claim_on(&mut self, job: usize) {
        let (queue, fronts) = (self.queue(job), self.fronts.iter().copied());
        let mut fronts = fronts.filter(|&front| self.share_a_class(front, job));
        let is_early =
            fronts.clone().any(|front| self.levels[self.queue(front)] < self.levels[queue]);
        if let Some(front) = fronts.find(|&front| is_early && self.share_a_lane(front, job)) {
            self.rounds.tickets[front].waits_since = (self.now, self.rounds.next_count());
        }
    }

    fn evict_for(&mut self, job: usize, plan: Plan) {
        let (now, is_guaranteed) = (self.now, self.is_fair() && self.is_guaranteed(job));
        for &victim in &plan.victims {
            for (node, place) in self.plain.given_up(&victim).collect::<Vec<_>>() {
                let member = &self.plain.nodes[node].members[place];
                if !member.leaving {
                    let exit = Exit { member: member.number, told: now, until: now + 1 };
                    self.rounds.tickets[victim.job].exits.push(exit);
                    self.plain.mark_leaving(victim.job, (node, exit.member));
                }
            }
            if !victim.shrinks {
                self.plain.edit(victim.job, |it| {
                    (it.state, it.submitted, it.evictions) =
                        (JobState::EXITING, true, it.evictions + 1)
                });
                self.rounds.tickets[victim.job].waits_since = (self.now, self.rounds.next_count());
                self.rounds.tickets[victim.job].credit_since = now;
            }
            self.outcome.victims.push((self.plain.job(job).spec.key, victim));
        }
        self.give_room(job, JobState::CLAIMING, &plan.placements);
        self.rounds.tickets[job].claims_a_share =
            plan.victims.iter().any(|it| it.reason == schedlet::VictimReason::FAIR_SHARE);
        let made = self.rounds.next_count();
        self.rounds.tickets[job].claim = (plan.placements, if is_guaranteed { 0 } else { made });
    }

    fn next_call(&self) -> Option<u64> {
        if self.held_back {
            return Some(self.now + 1);
        }
        let is_deferred = |&job: &usize| self.plain.job(job).deferred;
        let mut times: Vec<_> = self
            .jobs(JobState::WAITING)
            .filter(is_deferred)
            .map(|job| self.ticket(job).begin)
            .collect();
        if self.contenders().chain(self.jobs(JobState::CLAIMING)).next().is_some() {
            times.extend(self.times_for_contenders());
        }
        times.into_iter().min().filter(|&time| time <= TIME_MAX).map(|time| time.max(self.now + 1))
    }

    fn times_for_contenders(&self) -> Vec<u64> {
        let states = [JobState::WAITING, JobState::CLAIMING, JobState::EXITING];
        let mut times = self.times_to_look();
        times.extend(self.booked.iter().map(|&job| self.booking(job).start));
        if self.booked.iter().any(|&job| !self.booking(job).is_out_of_reach()) {
            let members = self.plain.nodes.iter().flat_map(|node| &node.members);
            times.extend(members.map(|member| self.rounds.stay_end(member)));
        }
        let passes_count =
            self.rounds.settings.order == Order::Multifactor || self.plain.limits.count_ticks();
        let is_busy = self.plain.nodes.iter().any(|node| !node.members.is_empty());
        if passes_count && is_busy && !self.waiting.is_empty() {
            times.push(self.rounds.pass_after(self.now));
        }
        times.extend(self.rounds.windows.iter().map(|window| window.end));
        times.extend(
            self.waiting
                .iter()
                .filter_map(|&job| self.ages_at(job))
                .filter(|&time| time > self.now),
        );
        for job in states.into_iter().flat_map(|state| self.jobs(state)) {
            times.extend(self.ticket(job).avoids.iter().map(|&(_, until)| until));
        }
        times
    }
}
