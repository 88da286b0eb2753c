//! Random calls of every kind, made on three clusters that must agree:
//!
//! - the *tuned* kernel, with SIMD, caches and sleeping, which gets every call;
//! - the *quiet* kernel, with none of them, which gets only the calls that change something. So if a
//!   failed call, a plan or an explanation changed a later answer, the two would part;
//! - the plain reference, which decides every plan and round for itself, and against which the
//!   read-back is audited after each step.
//!
//! A disagreement is a panic. Clusters with levels and zones have a [simulation of their own](topology).

mod abandon;
mod audit;
mod backlog;
mod books;
mod describe;
mod dice;
mod host;
mod life;
mod limits;
mod misuse;
mod placing;
mod queues;
mod reasons;
mod restart;
mod rounds;
mod standings;
mod starts;
pub mod topology;
mod waits;
mod windows;
mod world;

use std::collections::BTreeMap;
use std::fmt::Debug;

use schedlet::{
    Capacity, Cluster, Error, JobId, LimitId, NodeId, PlanBuffer, QueueId, RequestId, Result,
};

use self::Nature::{Routine, Upsets};
pub use self::dice::Dice;
use self::world::World;
use super::plain::Plain;
use super::plain::round::Rounds;
use super::{Kernel, Memory};
use crate::random::Random;

/// The steps of one seed, before the faults stop.
const STEPS: u64 = 1500;

/// A run ends early once the reference round has made this effort.
const EFFORT_MAX: usize = 100_000;

/// How often each thing happened, which shows what a run has put to the test.
pub type Tally = BTreeMap<&'static str, u64>;

/// Runs one seed, and returns its number of operations. With `trace` it prints each call.
pub fn run_seed(seed: u64, trace: bool, tally: &mut Tally) -> u64 {
    let _replay = Replay("", seed);
    run(Dice::Seeded(Random(seed)), trace, tally)
}

/// [`run_seed`], for the simulation of [`topology`].
pub fn run_topology_seed(seed: u64, trace: bool, tally: &mut Tally) -> u64 {
    let _replay = Replay("topology ", seed);
    topology::run(Dice::Seeded(Random(seed)), trace, tally).0
}

/// Says how to trace a seed if it fails.
struct Replay(&'static str, u64);

impl Drop for Replay {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("to replay: cargo run --example simulate -- {}trace {}", self.0, self.1);
        }
    }
}

/// Runs until the dice or the steps are spent, and returns the number of operations.
pub fn run(dice: Dice, trace: bool, tally: &mut Tally) -> u64 {
    run_and_save(dice, trace, tally).0
}

/// The snapshots that one seed restarts from.
pub fn snapshots_of(seed: u64) -> Vec<Vec<u8>> {
    run_and_save(Dice::Seeded(Random(seed)), false, &mut Tally::new()).1
}

fn run_and_save(mut dice: Dice, trace: bool, tally: &mut Tally) -> (u64, Vec<Vec<u8>>) {
    let mut memories_to_load: [Memory; 64] = std::array::from_fn(|_| Memory::default());
    let mut memories: [Memory; 256] = std::array::from_fn(|_| Memory::default());
    let mut memories = memories.iter_mut();
    let world = World::draw(&mut dice);
    let capacity = world.capacity(&mut dice);
    let mut kernel = |capacity| Kernel::new_in(memories.next().expect("memory"), &capacity);
    let tuned = kernel(capacity).expect("a cluster");
    let mut quiet = kernel(Capacity { cache_bytes: 0, ..capacity }).expect("a cluster");
    quiet.cluster.set_simd(false);
    quiet.cluster.set_sleep(false);
    let mut simulation = Simulation {
        dice,
        world,
        tuned,
        quiet,
        plain: Plain::new(world::RESOURCES),
        memories,
        memories_to_load: memories_to_load.iter_mut(),
        snapshots: Vec::new(),
        requests: Vec::new(),
        saved: Vec::new(),
        gone: Default::default(),
        gone_queue: None,
        gone_limit: None,
        rounds: Rounds::default(),
        books: Default::default(),
        clock: 0,
        now: 0,
        keys: 0,
        step: 0,
        trace,
        tally,
    };
    simulation.run();
    (simulation.step, std::mem::take(&mut simulation.snapshots))
}

/// An operation, and how often it comes in the usual mix.
type Operation = (fn(&mut Simulation) -> Option<()>, u64, Nature);

/// Whether an operation may break promises, so that a punctual host makes it seldom.
#[derive(Clone, Copy, PartialEq)]
enum Nature {
    Routine,
    Upsets,
}

const OPERATIONS: [Operation; 49] = [
    (|s| s.add_node(), 2, Upsets),
    (|s| s.update_node(), 2, Upsets),
    (|s| s.drain_node(), 1, Upsets),
    (|s| s.remove_node(), 1, Upsets),
    (|s| s.set_resource(), 1, Upsets),
    (|s| s.add_queue(), 1, Routine),
    (|s| s.update_queue(), 2, Upsets),
    (|s| s.add_limit(), 1, Routine),
    (|s| s.set_limit_max(), 1, Upsets),
    (|s| s.remove_limit(), 1, Routine),
    (|s| s.set_usage(), 1, Upsets),
    (|s| s.read_tree(), 2, Routine),
    (|s| s.read_priority(), 2, Routine),
    (|s| s.misuse_policy(), 1, Routine),
    (|s| s.set_allocation(), 1, Upsets),
    (|s| s.remove_queue(), 1, Routine),
    (|s| s.add_request(), 5, Routine),
    (|s| s.remove_request(), 2, Routine),
    (|s| s.change_settings(), 2, Upsets),
    (|s| s.copy(), 1, Routine),
    (|s| s.restart(), 4, Routine),
    (|s| s.set_past_use(), 1, Upsets),
    (|s| s.place(), 24, Upsets),
    (|s| s.plan(), 8, Upsets),
    (|s| s.plan_on(), 2, Upsets),
    (|s| s.explain(), 2, Routine),
    (|s| s.commit_saved(), 4, Upsets),
    (|s| s.commit_forged(), 2, Upsets),
    (|s| s.resize(), 4, Upsets),
    (|s| s.adopt(), 2, Upsets),
    (|s| s.release(), 16, Routine),
    (|s| s.submit(), 24, Routine),
    (|s| s.reorder(), 2, Routine),
    (|s| s.update_job(), 3, Upsets),
    (|s| s.set_held(), 2, Routine),
    (|s| s.set_begin(), 2, Routine),
    (|s| s.set_submitted(), 1, Upsets),
    (|s| s.suspend(), 2, Upsets),
    (|s| s.resume(), 2, Upsets),
    (|s| s.release_member(), 2, Routine),
    (|s| s.fail_node(), 1, Upsets),
    (|s| s.round(), 20, Routine),
    (|s| s.abandon_round(), 2, Routine),
    (|s| s.confirm_exit(), 6, Routine),
    (|s| s.fail_start(), 2, Routine),
    (|s| s.why_waiting(), 4, Routine),
    (|s| s.add_window(), 2, Routine),
    (|s| s.remove_window(), 1, Routine),
    (|s| s.misuse(), 3, Routine),
];

struct Simulation<'s> {
    dice: Dice<'s>,
    world: World,
    tuned: Kernel<'s>,
    quiet: Kernel<'s>,
    plain: Plain,
    /// For copies.
    memories: std::slice::IterMut<'s, Memory>,
    memories_to_load: std::slice::IterMut<'s, Memory>,
    snapshots: Vec<Vec<u8>>,
    /// One for each hold that the host has.
    requests: Vec<RequestId>,
    /// Plans that were made earlier.
    saved: Vec<placing::Saved>,
    /// Ids that have ended.
    gone: (NodeId, JobId),
    gone_queue: Option<QueueId>,
    gone_limit: Option<LimitId>,
    rounds: Rounds,
    books: books::Books,
    /// The host's clock, which sometimes steps back.
    clock: u64,
    /// The latest time that a call has taken effect at.
    now: u64,
    keys: u64,
    step: u64,
    trace: bool,
    tally: &'s mut Tally,
}

impl Drop for Simulation<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.log(|s| format!("the state:\n{}", s.describe_state()));
        }
    }
}

impl Simulation<'_> {
    fn run(&mut self) {
        self.log(|s| format!("{:?}\n{:?}", s.world, s.tuned.cluster.capacity()));
        self.furnish();
        let mut total = 0;
        let mix = OPERATIONS.map(|(_, usual, nature)| {
            total += match nature {
                Upsets if self.world.punctual => self.dice.below(2),
                Routine if self.world.punctual => usual * self.dice.pick(&[8, 16, 4, 2]),
                _ => usual * self.dice.pick(&[2, 2, 2, 1, 6, 0]),
            };
            total
        });
        while self.step < STEPS && total > 0 && !self.dice.is_spent() && !self.is_too_dear() {
            self.tick();
            let draw = self.dice.below(total);
            let before = self.step;
            OPERATIONS[mix.partition_point(|&end| end <= draw)].0(self);
            // An operation with nothing to act on is not counted, so some other must be made.
            if self.step == before {
                self.add_request();
            }
            self.audit(self.world.nodes.div_ceil(8));
            self.check_that_it_would_load();
        }
        self.calm_down();
        self.audit(1);
        self.clear_out();
    }

    /// A deep calendar on many nodes costs the reference as much as thousands of other runs.
    fn is_too_dear(&self) -> bool {
        self.rounds.effort > EFFORT_MAX
    }

    fn log(&self, line: impl FnOnce(&Self) -> String) {
        if self.trace {
            println!("{}", line(self));
        }
    }

    /// The reference's resources, queues, nodes, jobs and rounds, a line for each.
    fn describe_state(&self) -> String {
        let Plain { score, rules, resources, nodes, queues, limits, jobs, .. } = &self.plain;
        let lines = |name: &str, rows: Vec<&dyn Debug>| -> String {
            rows.iter()
                .enumerate()
                .map(|(slot, row)| format!("  {name} {slot} {row:?}\n"))
                .collect()
        };
        [
            format!("  {score:?} {rules:?}\n  {limits:?}\n"),
            lines("resource", resources.iter().map(|row| row as _).collect()),
            lines("queue", queues.iter().map(|row| row as _).collect()),
            lines("node", nodes.iter().map(|row| row as _).collect()),
            lines("job", jobs.iter().map(|row| row as _).collect()),
            format!("  {:?}", self.rounds).replace("Ticket", "\n  Ticket"),
        ]
        .concat()
    }

    fn count(&mut self, event: &'static str) {
        self.count_many(event, 1);
    }

    fn count_many(&mut self, event: &'static str, times: usize) {
        *self.tally.entry(event).or_default() += times as u64;
    }

    /// A call on the tuned kernel alone.
    fn ask<T: Debug>(
        &mut self,
        (name, input): (&'static str, impl Debug),
        call: impl FnOnce(&mut Cluster, &mut PlanBuffer) -> Result<T>,
    ) -> Result<T> {
        self.step += 1;
        self.log(|s| format!("{} at {}: {name} {input:?}", s.step, s.clock));
        let answer = call(&mut self.tuned.cluster, &mut self.tuned.rows);
        self.log(|_| format!("    {answer:?}"));
        assert_ne!(answer.as_ref().err(), Some(&Error::Internal), "{name}");
        self.count(if answer.is_ok() { name } else { "failed calls" });
        answer
    }

    /// A call that changes the cluster if it succeeds, and then is made on both kernels.
    fn tell<T: Debug + PartialEq>(
        &mut self,
        about: (&'static str, impl Debug),
        call: impl Fn(&mut Cluster, &mut PlanBuffer) -> Result<T>,
    ) -> Result<T> {
        let name = about.0;
        let answer = self.ask(about, &call)?;
        let quiet = call(&mut self.quiet.cluster, &mut self.quiet.rows);
        assert_eq!(Ok(&answer), quiet.as_ref(), "the tuned and the quiet kernel");
        (self.books.has_news, self.rounds.now) = (true, self.tuned.cluster.now());
        // No round looks at a request or a limit that no job has.
        let unused = ["_request", "_gang", "_alternatives", "_limit", "_limit_group"];
        if !unused.iter().any(|ending| name.ends_with(ending)) {
            self.rounds.note_change();
        }
        Ok(answer)
    }

    /// The result of a sound call, which may fail only for want of room.
    #[track_caller]
    fn unless_full<T>(&self, result: Result<T>) -> Option<T> {
        let (used, most) = (self.tuned.cluster.rows_in_use(), self.tuned.cluster.capacity());
        let Err(error) = result else { return result.ok() };
        let is_full = match error {
            Error::NodesFull => used.nodes == most.nodes as u64,
            Error::JobsFull => used.jobs == most.jobs as u64,
            Error::QueuesFull => used.queues == most.queues as u64,
            Error::RequestsFull => used.requests == most.requests as u64,
            Error::LimitsFull => used.limits + 3 > most.limits as u64,
            Error::VictimsFull => most.victims == 0,
            Error::MembersFull => used.members + self.gang_max() > most.members as u64,
            Error::DataFull => used.data_bytes + 1024 * self.gang_max() > most.data_bytes as u64,
            Error::BookingsFull => {
                used.bookings + 2 * self.gang_max().max(used.nodes) + 1 > most.bookings as u64
            }
            Error::Overflow => self.world.extremes,
            _ => false,
        };
        assert!(is_full, "{error:?} with {used:?}");
        None
    }

    /// The most members that a call adds.
    fn gang_max(&self) -> u64 {
        if self.world.nodes > 64 { 150 } else { 12 }
    }

    /// Moves to a copy: of the tuned kernel with wider rows, or of both with more rows.
    fn copy(&mut self) -> Option<()> {
        let mut capacity = *self.tuned.cluster.capacity();
        (self.memories.len() >= 240 && self.dice.one_in(4)).then_some(())?;
        if self.dice.one_in(2) {
            capacity.limits += self.dice.index(3) * usize::from(self.world.limits);
            let Capacity { nodes, jobs, members, requests, queues, victims, bookings, .. } =
                &mut capacity;
            for size in [nodes, jobs, members, requests, queues, victims, bookings] {
                *size += self.dice.pick(&[0, 1, 5, 64]);
            }
            capacity.rare_labels = world::LABELS as usize * capacity.nodes;
            capacity.data_bytes += self.dice.index(4096);
            self.move_quiet_to(&capacity);
        }
        let Capacity { resources, labels, devices_per_node, attributes, taints_per_node, .. } =
            &mut capacity;
        for size in [resources, labels, devices_per_node, attributes, taints_per_node] {
            *size = (*size + self.dice.index(2)).min(8);
        }
        self.move_tuned_to(&capacity);
        Some(())
    }

    fn move_tuned_to(&mut self, capacity: &Capacity) {
        self.log(|_| format!("copy {capacity:?}"));
        let memory = self.memories.next().expect("memory");
        self.tuned = self.tuned.copy_into(memory, capacity).expect("a copy");
        self.step += 1;
        self.count("copy");
    }

    fn move_quiet_to(&mut self, capacity: &Capacity) {
        let (memory, capacity) = (self.memories.next(), Capacity { cache_bytes: 0, ..*capacity });
        self.quiet = self.quiet.drain_into(memory.expect("memory"), &capacity).expect("a copy");
    }
}
