//! What one seed's cluster and jobs are like.

use schedlet::{
    Ask, FairnessTest, Job, Level, Order, Queue, QueueId, RoundSettings, Rules, Score, Topology,
};

use super::Simulation;
use crate::cluster::exhaustive::{COLOUR, DONGLE, LICENCE, Machine, Shape, Way, set_resources};
use crate::cluster::simulation::Dice;

#[derive(Debug)]
pub(super) struct World {
    pub nodes: usize,
    /// What a core counts as; `None` if nodes have no zones or devices.
    pub unit: Option<u32>,
    /// Whether jobs end by their limits, and calls come on time.
    pub punctual: bool,
    priorities: u32,
    has_pools: bool,
}

impl World {
    pub fn draw(dice: &mut Dice) -> Self {
        Self {
            nodes: if dice.one_in(24) { 70 } else { dice.pick(&[4, 6, 8, 12, 2, 1]) },
            unit: dice.pick(&[Some(1), Some(1), Some(4), None]),
            punctual: dice.one_in(2),
            priorities: dice.pick(&[1, 2, 3]),
            has_pools: dice.one_in(3),
        }
    }

    pub fn machine(&self, dice: &mut Dice) -> Machine {
        let cores = 1 + dice.below(4);
        match self.unit {
            Some(unit) => Machine::zoned(dice, unit),
            None => Machine::plain(dice, cores),
        }
    }

    fn ways(&self, dice: &mut Dice) -> Vec<Way> {
        let count = if dice.one_in(8) { 2 } else { 1 };
        let way = |_| {
            let mut way = match self.unit {
                Some(unit) => Way::draw(dice, unit),
                None => Way::cores(dice.pick(&[1, 1, 2])),
            };
            if self.has_pools && dice.one_in(3) {
                way.amounts.push(Ask::new(dice.pick(&[LICENCE, DONGLE]), 1));
            }
            way
        };
        (0..count).map(way).collect()
    }

    fn shape(&self, dice: &mut Dice, levels: &[u32]) -> Shape {
        let size = dice.pick(&[1, 1, 1, 2, 2, 3, 4, 6]);
        let mut shape = Shape { groups: vec![(self.ways(dice), size)], ..Shape::default() };
        if dice.one_in(10) {
            shape.groups = vec![(self.ways(dice), size.min(2)), (self.ways(dice), 1)];
            let required = dice.any(levels).map(|&label| Level(label)).filter(|_| !dice.one_in(4));
            shape.topology = Topology { required, ..Topology::default() };
        } else if dice.one_in(if size == 1 { 8 } else { 1 }) && !dice.one_in(5) {
            shape = shape.with_topology(dice, levels);
        }
        let may_be_uniform = size > 1 && (shape.groups.len() == 1 || !shape.has_topology());
        shape.uniform_label = (may_be_uniform && dice.one_in(8)).then_some(COLOUR);
        shape.once = self.has_pools && dice.one_in(6);
        shape
    }
}

impl Simulation<'_> {
    pub(super) fn furnish(&mut self) {
        if self.trace {
            println!("{:?}", self.world);
        }
        set_resources(&mut self.tuned);
        set_resources(&mut self.quiet);
        let (mut parent, unit) = (QueueId::default(), u64::from(self.world.unit.unwrap_or(1)));
        if self.dice.one_in(2) {
            parent = self.add_queue(&Queue { key: 1, ..Queue::default() });
        }
        let (guarantee, caps) = ([4 * unit], [6 * unit]);
        let guarantee = self.dice.one_in(3).then_some(&guarantee[..]);
        self.queues = vec![
            QueueId::default(),
            self.add_queue(&Queue { key: 2, parent, guarantee, ..Queue::default() }),
            self.add_queue(&Queue { key: 3, parent, caps: &caps, ..Queue::default() }),
        ];
        for _ in 0..self.world.nodes {
            self.add_node();
        }
        self.set_levels();
        self.change_settings();
    }

    fn add_queue(&mut self, queue: &Queue<'_>) -> QueueId {
        self.tell(("add_queue", queue), |it, _| it.add_queue(queue)).expect("a queue")
    }

    pub(super) fn change_settings(&mut self) -> Option<()> {
        let dice = &mut self.dice;
        let score = dice.pick(&[Score::Learned, Score::BestFit, Score::FirstFit, Score::Spread]);
        let rules = match dice.below(8) {
            0 => Rules::armada(),
            1 => Rules { test: FairnessTest::Always, ..Rules::default() },
            _ => Rules { run_min_ticks: dice.pick(&[0, 0, 5]), ..Rules::default() },
        };
        let usual = RoundSettings::default();
        let settings = RoundSettings {
            order: dice.pick(&[usual.order, usual.order, Order::Smallest, Order::Multifactor]),
            backfill: !dice.one_in(8),
            depth: dice.pick(&[1, 2, 4, 0]),
            preempt: !dice.one_in(3),
            starved_ticks: dice.pick(&[0, 20]),
            retry_ticks: 10,
            avoid_ticks: 10,
            ..usual
        };
        self.change(("settings", (score, rules, settings)), |it| {
            it.set_score(score);
            it.set_rules(&rules);
            it.set_round_settings(&settings)
        })
    }

    /// A new job, whose request the host holds until it calls [`Self::let_go`].
    pub(super) fn draw_job(&mut self) -> Job {
        let (shape, key) = (self.world.shape(&mut self.dice, &self.site.levels), self.step);
        let request = self.tell(("add", &shape), |it, _| shape.add_to(it)).expect("a request");
        let dice = &mut self.dice;
        let is_malleable = shape.groups.len() == 1 && shape.size() > 1 && shape.step() == 1;
        let time_limit = dice.pick(&[3, 5, 10, 10, 20, 40, 40, 0]);
        self.site.shapes.insert(key, shape);
        Job {
            queue: dice.pick(&self.queues),
            priority: dice.small(self.world.priorities) as i32,
            preemptible: dice.one_in(2),
            time_limit,
            time_limit_min: if dice.one_in(8) { time_limit / 2 } else { 0 },
            members_min: (is_malleable && dice.one_in(4)).into(),
            access: dice.one_in(8).into(),
            ..Job::new(key, request)
        }
    }

    pub(super) fn let_go(&mut self, job: &Job) -> Option<()> {
        self.change(("remove_request", job.request), |it| it.remove_request(job.request))
    }
}
