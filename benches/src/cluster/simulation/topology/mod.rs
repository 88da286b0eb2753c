//! Random calls on clusters with levels and zones. No reference says which of equal domains is
//! taken, so an auditor judges each answer by [exhaustive search](crate::cluster::exhaustive), and two
//! kernels must agree:
//!
//! - the *tuned* one starts small and grows, is saved and loaded, and gets every call;
//! - the *quiet* one has no caches, SIMD or sleep, and gets only the calls that change something.

mod audit;
mod nodes;
mod placing;
mod rounds;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use schedlet::{Capacity, Error, JobState, OwnedCluster, OwnedRows, QueueId, Result, Snapshot};

use self::world::World;
use super::Nature::{self, Routine, Upsets};
use super::{Dice, Tally};
use crate::cluster::exhaustive::{Site, Tenant};
use crate::cluster::{Kernel, Memory};

/// The steps of one seed.
const STEPS: u64 = 600;

/// Runs until the dice or the steps are spent. Returns the number of operations, and the snapshots
/// that it restarted from.
pub fn run(mut dice: Dice, trace: bool, tally: &mut Tally) -> (u64, Vec<Vec<u8>>) {
    let world = World::draw(&mut dice);
    let small = Capacity { cache_bytes: 1 << 16, ..Capacity::small() };
    let large = Capacity { cache_bytes: 0, ..Capacity::new(world.nodes + 8, 128) };
    let [tuned, mut quiet] =
        [small, large].map(|it| OwnedCluster::with_capacity(&it).expect("a cluster"));
    quiet.with(|it| (it.set_simd(false), it.set_sleep(false)));
    let mut simulation = Simulation {
        dice,
        world,
        tuned,
        quiet,
        rows: OwnedRows::new(),
        site: Site::default(),
        queues: Vec::new(),
        saved: Vec::new(),
        snapshots: Vec::new(),
        promises: BTreeMap::new(),
        failed_starts: BTreeSet::new(),
        next_call: None,
        now: 0,
        step: 0,
        trace,
        tally,
    };
    simulation.run();
    (simulation.step, std::mem::take(&mut simulation.snapshots))
}

/// An operation, and how often it comes in the usual mix.
type Operation = (fn(&mut Simulation) -> Option<()>, u64, Nature);

const OPERATIONS: [Operation; 27] = [
    (|s| s.add_node(), 1, Upsets),
    (|s| s.update_node(), 4, Upsets),
    (|s| s.drain_node(), 1, Upsets),
    (|s| s.lose_node(), 1, Upsets),
    (|s| s.set_levels(), 2, Upsets),
    (|s| s.change_settings(), 1, Upsets),
    (|s| s.add_window(), 1, Upsets),
    (|s| s.remove_window(), 1, Routine),
    (|s| s.restart(), 2, Routine),
    (|s| s.place(), 10, Upsets),
    (|s| s.plan(), 4, Routine),
    (|s| s.commit_saved(), 3, Upsets),
    (|s| s.commit_altered(), 2, Upsets),
    (|s| s.resize(), 4, Upsets),
    (|s| s.adopt(), 2, Upsets),
    (|s| s.release(), 10, Routine),
    (|s| s.release_member(), 1, Routine),
    (|s| s.submit(), 24, Routine),
    (|s| s.update_job(), 1, Upsets),
    (|s| s.suspend(), 2, Upsets),
    (|s| s.resume(), 2, Upsets),
    (|s| s.round(), 12, Routine),
    (|s| s.pass_time(), 12, Routine),
    (|s| s.confirm_exit(), 6, Routine),
    (|s| s.fail_start(), 1, Upsets),
    (|s| s.why_waiting(), 3, Routine),
    (|s| s.check_that_it_would_load(), 2, Routine),
];

struct Simulation<'s> {
    dice: Dice<'s>,
    world: World,
    tuned: OwnedCluster,
    quiet: OwnedCluster,
    rows: OwnedRows,
    site: Site,
    /// The last has a cap.
    queues: Vec<QueueId>,
    /// Plans that were made earlier.
    saved: Vec<placing::Saved>,
    snapshots: Vec<Vec<u8>>,
    /// By key, the time by which a job must start.
    promises: BTreeMap<u64, u64>,
    /// The keys of jobs that may be avoiding a node.
    failed_starts: BTreeSet<u64>,
    next_call: Option<u64>,
    now: u64,
    step: u64,
    trace: bool,
    tally: &'s mut Tally,
}

impl Drop for Simulation<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() && self.trace {
            println!("the levels: {:?}", self.site.levels);
            self.site.machines.iter().for_each(|machine| println!("  {machine:?}"));
            self.site.tenants.iter().for_each(|tenant| println!("  {tenant:?}"));
        }
    }
}

impl Simulation<'_> {
    fn run(&mut self) {
        self.furnish();
        let mut total = 0;
        let mix = OPERATIONS.map(|(_, usual, nature)| {
            total += match nature {
                Upsets if self.world.punctual => self.dice.below(2),
                Routine if self.world.punctual => usual * self.dice.pick(&[4, 8, 2]),
                _ => usual * self.dice.pick(&[2, 2, 2, 1, 6, 0]),
            };
            total
        });
        for _ in 0..4 * STEPS {
            if self.step >= STEPS || total == 0 || self.dice.is_spent() {
                break;
            }
            let draw = self.dice.below(total);
            let (operation, _, nature) = OPERATIONS[mix.partition_point(|&end| end <= draw)];
            if nature == Upsets {
                self.promises.clear();
            }
            operation(self);
        }
        self.clear_out();
    }

    fn count(&mut self, event: &'static str) {
        *self.tally.entry(event).or_default() += 1;
    }

    fn count_if(&mut self, happened: bool, event: &'static str) {
        *self.tally.entry(event).or_default() += u64::from(happened);
    }

    /// A call on the tuned kernel alone.
    fn ask<T: Debug>(
        &mut self,
        (name, input): (&'static str, impl Debug),
        call: impl FnOnce(&mut OwnedCluster, &mut OwnedRows) -> Result<T>,
    ) -> Result<T> {
        self.step += 1;
        if self.trace {
            println!("{} at {}: {name} {input:?}", self.step, self.now);
        }
        let answer = call(&mut self.tuned, &mut self.rows);
        if self.trace {
            println!("    {answer:?}");
        }
        assert_ne!(answer.as_ref().err(), Some(&Error::Internal), "{name}");
        answer
    }

    /// A call that changes the cluster if it succeeds, and then is made on both kernels. The site's
    /// jobs stay as they were until [`Self::audit`].
    fn tell<T: Debug + PartialEq>(
        &mut self,
        about: (&'static str, impl Debug),
        call: impl Fn(&mut OwnedCluster, &mut OwnedRows) -> Result<T>,
    ) -> Result<T> {
        let name = about.0;
        let answer = self.ask(about, &call)?;
        let quiet = call(&mut self.quiet, &mut self.rows);
        assert_eq!(Ok(&answer), quiet.as_ref(), "{name} on the tuned and the quiet kernel");
        Ok(answer)
    }

    /// A call that must succeed, and needs no check but the audit.
    #[track_caller]
    fn change<T: Debug + PartialEq>(
        &mut self,
        about: (&'static str, impl Debug),
        call: impl Fn(&mut OwnedCluster) -> Result<T>,
    ) -> Option<()> {
        self.tell(about, |it, _| call(it)).expect("a sound call");
        self.audit()
    }

    fn any_job(&mut self, suits: impl Fn(&Tenant) -> bool) -> Option<Tenant> {
        self.dice.any(self.site.tenants.iter().filter(|it| suits(it))).cloned()
    }

    fn any_in(&mut self, state: JobState) -> Option<Tenant> {
        self.any_job(|it| it.status.state == state)
    }

    fn restart(&mut self) -> Option<()> {
        let mut bytes = Vec::new();
        self.ask(("restart", ()), |it, _| it.to_bytes().map(|own| bytes = own))
            .expect("a snapshot");
        self.tuned = OwnedCluster::from_bytes(&bytes).expect("its own snapshot");
        assert!(self.tuned.to_bytes().as_ref() == Ok(&bytes), "it saves other bytes once loaded");
        self.snapshots.push(bytes);
        self.count("restarts with a topology");
        self.audit()
    }

    /// The least capacity holds it, and one without levels and zones grows until it does.
    fn check_that_it_would_load(&mut self) -> Option<()> {
        let bytes = self.tuned.to_bytes().expect("a snapshot");
        let snapshot = &Snapshot::new(&bytes).expect("a snapshot");
        let least = *snapshot.least_capacity();
        Kernel::load(&mut Memory::default(), &least, snapshot).expect("the least capacity");
        let mut capacity = Capacity { levels: 0, zones_per_node: 0, cores_per_node: 0, ..least };
        while let Err(error) = Kernel::load(&mut Memory::default(), &capacity, snapshot) {
            capacity = capacity.grown(error).unwrap_or_else(|| panic!("{error:?} on loading"));
            self.count("loads that needed levels or zones");
        }
        Some(())
    }

    /// Once every job has left, every node must give all of its cores to one.
    fn clear_out(&mut self) {
        while self.release().is_some() {}
        self.check_that_all_is_free();
    }
}
