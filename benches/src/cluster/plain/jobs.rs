//! Starting and ending jobs.

use schedlet::{Job, JobState};

use super::state::slot;
use super::{Grant, JobRecord, Machine, Member, Placement, Plain, Plan, Way};

impl Plain {
    /// A job that is in the cluster.
    pub fn job(&self, job: usize) -> &JobRecord {
        self.jobs[job].as_ref().expect("a job")
    }

    /// A job that is in the cluster.
    pub fn job_mut(&mut self, job: usize) -> &mut JobRecord {
        self.jobs[job].as_mut().expect("a job")
    }

    /// A job's members, by number.
    pub fn members(&self, job: usize) -> impl Iterator<Item = &Member> {
        self.job(job).seats.iter().map(move |&(node, number)| {
            &self.nodes[node].members[self.nodes[node].place_of(job, number)]
        })
    }

    /// Adds a job that holds nothing yet.
    pub fn add_job(&mut self, job: usize, spec: &Job, state: JobState, started: u64) {
        let (shape, submitted) = (self.shape(spec), state != JobState::RUNNING);
        *slot(&mut self.jobs, job) = Some(JobRecord {
            spec: *spec,
            shape,
            started,
            evictions: 0,
            state,
            submitted,
            adopted: false,
            held: false,
            deferred: false,
            is_hurried: false,
            suspended_at: None,
            seats: Vec::new(),
        });
        self.count_demand(job, 1);
        if submitted {
            self.note_job(job);
        }
    }

    /// Moves a job on in its life.
    pub fn set_state(&mut self, job: usize, state: JobState) {
        self.edit(job, |record| record.state = state);
    }

    /// Changes a job, with all the accounts that it is in.
    pub fn edit(&mut self, job: usize, change: impl FnOnce(&mut JobRecord)) {
        self.count(job, -1);
        change(self.job_mut(job));
        self.count(job, 1);
    }

    fn count(&mut self, job: usize, sign: i64) {
        self.count_demand(job, sign.into());
        self.staying(job).into_iter().for_each(|(node, place)| self.account(node, place, sign));
    }

    /// The node of each member that was not told to exit, and its place there.
    fn staying(&self, job: usize) -> Vec<(usize, usize)> {
        let seats = self.job(job).seats.iter();
        let places = seats.map(|&(node, number)| (node, self.nodes[node].place_of(job, number)));
        places.filter(|&(node, place)| !self.nodes[node].members[place].leaving).collect()
    }

    /// Suspends a job, which frees some resources, or with `None` resumes it.
    pub fn set_suspended(&mut self, job: usize, freed: Option<&[u32]>, now: u64) {
        self.count(job, -1);
        let shape = self.job(job).shape.clone();
        for (node, place) in self.staying(job) {
            let Machine { room, members, .. } = &mut self.nodes[node];
            let Member { grants, full_grants, exclusive, .. } = &mut members[place];
            room.apply(&mut self.resources, (grants, *exclusive), -1);
            match freed {
                None => grants.clone_from(full_grants),
                Some(freed) => {
                    full_grants.clone_from(grants);
                    let parked = grants.iter_mut().filter(|it| {
                        freed.contains(&(it.resource as u32)) && shape.taken_once(it.resource) == 0
                    });
                    parked.for_each(|grant| grant.amount = 0);
                }
            }
            room.apply(&mut self.resources, (grants, *exclusive), 1);
        }
        self.job_mut(job).suspended_at = freed.map(|_| now);
        self.count(job, 1);
    }

    /// Whether resuming a job would overdraw nothing that it takes more of.
    pub fn could_resume(&self, job: usize) -> bool {
        let mut after = self.clone();
        after.set_suspended(job, None, 0);
        self.staying(job).into_iter().all(|(node, place)| {
            let member = &self.nodes[node].members[place];
            let mut regained =
                member.full_grants.iter().zip(&member.grants).filter(|(a, b)| a != b);
            regained.all(|(&Grant { resource, .. }, _)| {
                let new = &after.resources[resource];
                match new.is_pool() {
                    true => new.left() >= 0,
                    false => after.nodes[node].room.free[resource] >= 0,
                }
            })
        })
    }

    fn count_demand(&mut self, job: usize, sign: i128) {
        let record = self.jobs[job].as_ref().expect("a job");
        let is_coming = matches!(record.state, JobState::WAITING | JobState::EXITING);
        if is_coming && record.submitted && !record.is_dormant() {
            let waiting = &mut self.queues[record.spec.queue.slot() as usize].waiting;
            for (resource, waiting) in waiting.iter_mut().enumerate() {
                *waiting += sign * i128::from(record.shape.demand(resource));
            }
        }
    }

    /// Gives a job members, whether or not they fit.
    pub fn seat(&mut self, job: usize, placements: Vec<Placement>) {
        let is_new = !self.job(job).submitted && self.job(job).seats.is_empty();
        for placement in placements {
            let Way { speed, exclusive, .. } = *self.job(job).shape.way_of(&placement);
            let Placement { node, member: number, grants, .. } = placement;
            let machine = &mut self.nodes[node];
            machine.room.apply(&mut self.resources, (&grants, exclusive), 1);
            machine.members.push(Member {
                job,
                number,
                grants,
                speed,
                full_grants: Vec::new(),
                exclusive,
                leaving: false,
                gone: false,
                lifted: false,
            });
            let place = machine.members.len() - 1;
            self.job_mut(job).seats.push((node, number));
            self.account(node, place, 1);
        }
        if is_new {
            self.note_job(job);
        }
    }

    fn account(&mut self, node: usize, place: usize, sign: i64) {
        let member = &self.nodes[node].members[place];
        let JobRecord { spec, shape, .. } = self.jobs[member.job].as_ref().expect("a job");
        for grant in &member.grants {
            let held = &mut self.queues[spec.queue.slot() as usize].held;
            held[grant.resource] += sign * grant.amount as i64;
        }
        self.yielding[usize::from(shape.is_gang)] += sign * i64::from(spec.preemptible);
        self.yielding[2] += sign * i64::from(spec.members_min > 0);
    }

    /// Takes a member off its queue's account, and returns its place on its node.
    pub fn mark_leaving(&mut self, job: usize, (node, number): (usize, u32)) -> usize {
        let place = self.nodes[node].place_of(job, number);
        if !std::mem::replace(&mut self.nodes[node].members[place].leaving, true) {
            self.account(node, place, -1);
        }
        place
    }

    /// Takes one member away.
    pub fn unseat(&mut self, job: usize, seat: (usize, u32)) {
        let place = self.mark_leaving(job, seat);
        let machine = &mut self.nodes[seat.0];
        let member = machine.members.remove(place);
        machine.room.apply(&mut self.resources, member.takes(), -1);
        if let Some(mix) = self.partitions.of(machine) {
            mix.departures += 1.0;
        }
        let seats = &mut self.job_mut(job).seats;
        seats.remove(seats.iter().rposition(|&own| own == seat).expect("a member"));
        if self.job(job).shape.is_carried_by(&member.grants) {
            self.hand_over(job);
        }
    }

    /// Gives what a gang takes once to its oldest member, and if it can to one that stays.
    fn hand_over(&mut self, job: usize) {
        let heir = self.members(job).position(|member| !member.leaving).unwrap_or(0);
        let Some(&(node, number)) = self.job(job).seats.get(heir) else { return };
        let (place, shape) = (self.nodes[node].place_of(job, number), self.job(job).shape.clone());
        for sign in [-1, 1] {
            let Machine { room, members, .. } = &mut self.nodes[node];
            members[place].grants.extend(shape.grants_once().filter(|_| sign > 0));
            members[place].full_grants.extend(shape.grants_once().filter(|_| sign > 0));
            room.apply(&mut self.resources, members[place].takes(), sign);
            if !members[place].leaving {
                self.account(node, place, sign);
            }
        }
    }

    /// Takes a job's room away, and makes it wait.
    pub fn send_back(&mut self, job: usize) {
        while let Some(&seat) = self.job(job).seats.last() {
            self.unseat(job, seat);
        }
        self.edit(job, |it| {
            (it.state, it.submitted, it.suspended_at) = (JobState::WAITING, true, None)
        });
    }

    pub(super) fn stop(&mut self, job: usize) {
        if self.job(job).submitted { self.send_back(job) } else { self.release(job) }
    }

    /// Ends a job.
    pub fn release(&mut self, job: usize) {
        while let Some(&seat) = self.job(job).seats.last() {
            self.unseat(job, seat);
        }
        self.count_demand(job, -1);
        self.jobs[job] = None;
        self.vacant.push(job);
    }

    /// Evicts a plan's victims at once.
    pub fn evict(&mut self, plan: &Plan) {
        for victim in &plan.victims {
            match victim.shrinks {
                true => self.unseat(victim.job, (victim.node, victim.member)),
                false => {
                    self.job_mut(victim.job).evictions += 1;
                    self.stop(victim.job);
                }
            }
        }
    }

    /// Carries out a plan that has just been made, and returns the job's slot.
    pub fn commit(&mut self, spec: &Job, now: u64, plan: Plan) -> usize {
        self.evict(&plan);
        let mut vacant = std::iter::from_fn(|| self.vacant.pop());
        let job = vacant.find(|&job| self.jobs[job].is_none()).unwrap_or(self.jobs.len());
        self.add_job(job, spec, JobState::RUNNING, now);
        self.seat(job, plan.placements);
        job
    }
}
