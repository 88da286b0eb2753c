//! One random cluster, beside its host's record of it.

use schedlet::{Decision, Job, JobId, OwnedCluster, OwnedRows, PlanOptions, Score, Seat};
use schedlet_benches::cluster::exhaustive::{
    COLOUR, Decided, LEVELS, Machine, Shape, Site, Way, set_resources,
};
use schedlet_benches::cluster::simulation::{Dice, Tally};
use schedlet_benches::random::Random;

/// The time of every plan. Running jobs have started up to this long before.
pub const NOW: u64 = 10;

pub struct Lab<'t> {
    pub dice: Dice<'static>,
    pub cluster: OwnedCluster,
    pub rows: OwnedRows,
    pub site: Site,
    seed: u64,
    tally: &'t mut Tally,
}

/// Runs a check on many seeds, in which each of the events must occur several times.
pub fn for_seeds(seeds: u64, events: &[&str], check: impl Fn(&mut Lab)) {
    let seeds = std::env::var("TOPOLOGY_SEEDS").map_or(seeds, |it| it.parse().expect("a number"));
    let mut tally = Tally::new();
    for seed in 0..seeds {
        let (mut dice, mut cluster) = (Dice::Seeded(Random(seed)), OwnedCluster::new().unwrap());
        set_resources(&mut cluster);
        cluster.set_score(dice.pick(&[
            Score::Learned,
            Score::BestFit,
            Score::FirstFit,
            Score::Spread,
        ]));
        let (rows, site) = (OwnedRows::new(), Site::default());
        check(&mut Lab { dice, cluster, rows, site, seed, tally: &mut tally });
    }
    println!("{tally:#?}");
    for event in events {
        assert!(tally.get(event).is_some_and(|&count| count >= 5), "{event}: {tally:?}");
    }
}

impl Drop for Lab<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!(
                "seed {}, levels {:?}, {:?}",
                self.seed,
                self.site.levels,
                self.cluster.view().score()
            );
            self.site.machines.iter().for_each(|machine| println!("{machine:?}"));
            self.site.tenants.iter().for_each(|tenant| println!("{tenant:?}"));
            println!("{:?}", self.site.shapes.last_key_value());
        }
    }
}

impl Lab<'_> {
    pub fn count_if(&mut self, happened: bool, event: &'static str) {
        *self.tally.entry(event).or_default() += u64::from(happened);
    }

    pub fn add_machine(&mut self, mut machine: Machine) {
        machine.id = self.cluster.add_node(&machine.node()).unwrap();
        self.site.machines.push(machine);
    }

    pub fn set_levels(&mut self) {
        self.site.levels = LEVELS[self.dice.index(3)..].into();
        self.cluster.set_levels(&self.site.levels).unwrap();
    }

    /// Levels, and up to so many nodes of up to three cores.
    pub fn add_racks(&mut self, most: u64) {
        let is_patchy = self.dice.one_in(5);
        for _ in 0..most - self.dice.below(4) {
            let cores = self.dice.pick(&[1, 2, 2, 3]);
            let mut machine = Machine::plain(&mut self.dice, cores);
            machine.labels.retain(|_| !is_patchy || self.dice.one_in(2));
            self.add_machine(machine);
        }
        self.set_levels();
    }

    /// Like members with any fields of a topology, or with none.
    pub fn draw_gang(&mut self, way: Way) -> Shape {
        let size = self.dice.pick(&[2, 2, 3, 4, 4, 6]);
        let mut shape = Shape::like(way, size).with_topology(&mut self.dice, &self.site.levels);
        shape.uniform_label = self.dice.one_in(10).then_some(COLOUR);
        shape
    }

    pub fn job(&mut self, shape: &Shape) -> Job {
        let key = self.site.shapes.len() as u64 + 1;
        self.site.shapes.insert(key, shape.clone());
        let time_limit = self.dice.pick(&[15, 20, 30, 45, 60, 0]);
        Job { time_limit, ..Job::new(key, shape.add_to(&mut self.cluster).unwrap()) }
    }

    /// Starts up to so many members on random nodes with room, as one job that `change` has seen.
    pub fn scatter(&mut self, way: &Way, most: u32, change: impl Fn(&mut Dice, Job) -> Job) {
        let mut slots = Vec::new();
        for (machine, room) in self.site.machines.iter().zip(self.site.rooms(|_, _| true)) {
            slots.extend(vec![Seat::on(machine.id); room.slots(way, most).least as usize]);
        }
        let mut seats = Vec::new();
        while !slots.is_empty() && seats.len() < most as usize {
            seats.push(slots.swap_remove(self.dice.index(slots.len())));
        }
        if !seats.is_empty() {
            let job = self.job(&Shape::like(way.clone(), seats.len() as u32));
            let mut job = change(&mut self.dice, job);
            job.members_min = job.members_min.min(seats.len() as u32 - 1);
            self.cluster.adopt(&job, self.dice.below(NOW + 1), &seats).unwrap();
            self.site.read_jobs(&mut self.cluster);
        }
    }

    pub fn plan(&mut self, job: &Job, options: &mut PlanOptions) -> Decision<Decided> {
        self.cluster.plan_with(job, NOW, options, &mut self.rows).unwrap().map(Decided::of)
    }

    pub fn place(&mut self, job: &Job) -> Option<JobId> {
        let placed = self.cluster.place(job, NOW, &mut self.rows).unwrap().ok()?.0;
        self.site.read_jobs(&mut self.cluster);
        Some(placed)
    }

    /// The machine of each member, once the plan is seen to fit.
    pub fn nodes_of(&self, job: &Job, plan: &Decided) -> Vec<usize> {
        let members = self.site.holders(job.key, plan);
        self.site.check_members(&members, &mut self.site.rooms_without(&plan.victims));
        members.iter().map(|it| it.node).collect()
    }

    /// Each machine's slots, now or when idle, for members that leave nothing to luck.
    pub fn slots(&self, shape: &Shape, is_idle: bool) -> Vec<u32> {
        let slots = self.site.slots(shape, &self.site.rooms(|_, _| !is_idle), 8);
        slots.iter().map(|it| it.least).collect()
    }
}
