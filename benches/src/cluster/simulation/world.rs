//! The sort of cluster that one run has, and the things in it.

use schedlet::{
    AMOUNT_MAX, Ask, Capacity, DEVICE_MEMORY_MAX, Device, FairnessTest, Label, Limit, Measure,
    Need, Order, Queue, Ranking, Resource, RoundSettings, Rules, Selector, TOTAL_MAX, Taint,
};

use super::Dice;

pub const RESOURCES: usize = 6;
pub const CPU: u32 = 0;
pub const MEMORY: u32 = 1;
pub const GPU: u32 = 2;
pub const CARD: u32 = 3;
pub const LICENCE: u32 = 4;
pub const SEAT: u32 = 5;
pub const LABELS: u32 = 2;
pub const CROWD: usize = 40;
const ORDERS: [Order; 6] = [
    Order::FairShare,
    Order::FairShare,
    Order::FairShare,
    Order::Submission,
    Order::Multifactor,
    Order::Smallest,
];

/// Runs that leave features out go deeper into the others, so each run draws its own set.
#[derive(Clone, Copy, Debug)]
pub struct World {
    pub nodes: usize,
    /// What one step of memory is.
    pub unit: u64,
    pub devices: bool,
    pub pools: bool,
    pub labels: bool,
    pub elastic: bool,
    pub extremes: bool,
    pub small_tables: bool,
    pub windows: bool,
    /// Whether jobs end by their limits, rounds are called on time, and upsets are rare.
    pub punctual: bool,
    pub priorities: u32,
    /// Whether some requests want their nodes to themselves.
    pub exclusive: bool,
    /// The most queues. With [`CROWD`], most jobs have one request, so that many queues wait for it.
    pub queues: usize,
    pub tree: bool,
    /// Whether its tree grows downwards, as far as that is allowed.
    pub deep: bool,
    pub guarantees: bool,
    pub limits: bool,
    /// The order that it mostly has, so that usage and run times build up.
    pub order: Order,
}

impl World {
    pub fn draw(dice: &mut Dice) -> Self {
        let extremes = dice.one_in(4);
        Self {
            nodes: if dice.one_in(12) { 65 + dice.index(280) } else { 1 + dice.index(8) },
            unit: if extremes { dice.pick(&[AMOUNT_MAX / 16, 3 << 30, 1]) } else { 1000 },
            devices: dice.one_in(2),
            pools: dice.one_in(2),
            labels: dice.one_in(2),
            elastic: dice.one_in(2),
            extremes,
            small_tables: dice.one_in(4),
            windows: dice.one_in(2),
            punctual: dice.one_in(2),
            priorities: 1 + dice.small(3),
            exclusive: dice.one_in(3),
            queues: dice.pick(&[4, 4, 8, 8, 12, CROWD]),
            tree: dice.one_in(2),
            deep: dice.one_in(4),
            guarantees: dice.one_in(2),
            limits: dice.one_in(2),
            order: dice.pick(&ORDERS),
        }
    }

    pub fn capacity(&self, dice: &mut Dice) -> Capacity {
        let ample = Capacity {
            resources: RESOURCES,
            // Any number of the labels may be rare.
            labels: self.nodes % (LABELS as usize + 1),
            rare_labels: LABELS as usize * (self.nodes + 2),
            attributes: 2,
            devices_per_node: 6,
            queues: self.queues,
            limits: if self.limits { 20 } else { 0 },
            requests: 32,
            members: 8 * self.nodes + 64,
            victims: 8 * self.nodes + 64,
            data_bytes: 4096 * self.nodes + 32768,
            cache_bytes: dice.pick(&[1 << 15, 2000, 700]),
            ..Capacity::new(self.nodes + 2, 4 * self.nodes + 16 + 2 * self.queues)
        };
        if !self.small_tables {
            return ample;
        }
        let mut cut = |size: usize| if dice.one_in(2) { dice.index(size / 4) } else { size };
        Capacity {
            jobs: cut(ample.jobs),
            members: cut(ample.members),
            requests: cut(ample.requests),
            data_bytes: cut(ample.data_bytes / 2),
            victims: cut(ample.victims),
            bookings: cut(ample.bookings / 2),
            ..ample
        }
    }

    pub fn resource(&self, dice: &mut Dice, resource: u32) -> Resource {
        let mut spec = match resource {
            GPU | CARD => Resource::device(),
            LICENCE => Resource::pool(dice.below(4 + 2 * self.nodes as u64)),
            SEAT => Resource::machine_pool(dice.below(2 + self.nodes as u64 / 2)),
            _ => Resource::default(),
        };
        if dice.one_in(4) {
            spec.multiplier = dice.pick(&[0, 500, 2000]);
            spec.victim_max = dice.pick(&[0, 0, 3, 1000, 4 * self.unit]);
        }
        if self.extremes && dice.one_in(3) {
            spec.multiplier = dice.pick(&[1, 1000, u32::MAX]);
            spec.total =
                dice.pick(&[0, 1, if resource < LICENCE { TOTAL_MAX } else { AMOUNT_MAX }]);
        }
        spec
    }

    pub fn amounts(&self, dice: &mut Dice) -> [u64; 2] {
        [dice.pick(&[8, 8, 4, 16, 0, 3]), dice.pick(&[8, 16, 16, 5]) * self.unit]
    }

    /// An amount of each resource, on the scale of the whole cluster.
    pub fn vector(&self, dice: &mut Dice) -> Vec<u64> {
        let steps = [1, self.unit, 250, 250, 1, 1].into_iter().take(dice.index(RESOURCES + 1));
        let amount = |step: u64| match dice.below(4) {
            0 => 0,
            1 if self.extremes => TOTAL_MAX,
            _ => dice.below(8 * self.nodes as u64) * step,
        };
        steps.map(amount).collect()
    }

    /// About a queue's part of the cluster, of one resource.
    fn part(&self, dice: &mut Dice, resource: u32) -> u64 {
        let step = [1, self.unit, 250, 250, 1, 1][resource as usize];
        let each = if resource < LICENCE { 4 } else { 1 };
        dice.below(4 + each * self.nodes as u64) * step
    }

    pub fn caps(&self, dice: &mut Dice) -> Vec<u64> {
        let mut caps = if dice.one_in(2) { self.vector(dice) } else { self.guarantee(dice) };
        if let Some(cap) = dice.any(&mut caps).filter(|_| dice.one_in(8)) {
            *cap = Queue::CAP_OF_ZERO;
        }
        caps
    }

    /// Mostly of one or two resources, so that some jobs keep within it.
    pub fn guarantee(&self, dice: &mut Dice) -> Vec<u64> {
        if dice.one_in(8) {
            return self.vector(dice);
        }
        let odds = [1, 4, if self.devices { 2 } else { 20 }, 20, 10];
        let amount =
            |(resource, odds)| if dice.one_in(odds) { self.part(dice, resource) } else { 0 };
        (0..).zip(odds).map(amount).collect()
    }

    pub fn limit(&self, dice: &mut Dice, key: u64) -> Limit {
        let measure = Measure::from_repr(dice.pick(&[0, 0, 1, 1, 2, 2, 3, 4])).expect("a measure");
        let resources = [CPU, CPU, CPU, MEMORY, GPU, LICENCE, SEAT];
        let resource = if measure.has_resource() { dice.pick(&resources) } else { 0 };
        let limit = Limit { key, measure, resource, max: 0 };
        Limit { max: self.limit_max(dice, &limit), ..limit }
    }

    pub fn limit_max(&self, dice: &mut Dice, limit: &Limit) -> u64 {
        match limit.measure {
            _ if self.extremes && dice.one_in(6) => u64::MAX,
            Measure::Jobs => dice.below(3 + self.nodes as u64 / 2),
            Measure::JobTicks => dice.below(150),
            Measure::AmountTicks => self.part(dice, limit.resource).saturating_mul(dice.below(150)),
            Measure::Amount | Measure::JobAmount => self.part(dice, limit.resource),
        }
    }

    pub fn billing(&self, dice: &mut Dice) -> Option<f32> {
        let odd = if self.extremes { dice.pick(&[f32::MAX, 1e-40]) } else { 0.0 };
        dice.pick(&[None, None, Some(1.0), Some(2.7), Some(odd)])
    }

    /// What a window keeps of each resource: up to a few nodes' worth.
    pub fn window_amounts(&self, dice: &mut Dice) -> Vec<u64> {
        let (device, pool) = (250 * u64::from(self.devices), u64::from(self.pools));
        let steps = [2, self.unit, device, device, pool];
        steps.map(|step| if dice.one_in(2) { dice.below(7) * step } else { 0 }).into()
    }

    fn device_memory(&self, dice: &mut Dice) -> u64 {
        let large = if self.extremes { DEVICE_MEMORY_MAX } else { 24 };
        dice.pick(&[16, 16, 7, large, 0])
    }

    pub fn devices(&self, dice: &mut Dice) -> Vec<Device> {
        let (mut device, first_key) = (Device::new(GPU, 0, 16).shared(), dice.below(3));
        let count = if self.devices { dice.below(7) } else { 0 };
        let next = |position| {
            if dice.one_in(3) {
                device = Device::new(dice.pick(&[GPU, GPU, CARD]), 0, self.device_memory(dice));
                (device.attributes[1], device.shareable) = (dice.below(3), dice.one_in(2));
            }
            Device { key: (first_key + position) % count, tags: position, ..device }
        };
        (0..count).map(next).collect()
    }

    pub fn labels(&self, dice: &mut Dice) -> Vec<Label> {
        let labels = (0..LABELS).map(|label| Label { label, value: dice.small(4) });
        labels.filter(|label| label.value > 0).collect()
    }

    pub fn taints(&self, dice: &mut Dice, one_in: u64) -> Vec<Taint> {
        let most = if self.labels && dice.one_in(one_in) { 2 } else { 0 };
        dice.several(most, |dice| Taint { key: 1 + dice.small(2), value: dice.small(3) })
    }

    pub fn asks(&self, dice: &mut Dice) -> Vec<Ask> {
        let mut asks = Vec::new();
        for (resource, most, step) in
            [(CPU, 6, 1), (MEMORY, 6, self.unit), (LICENCE, 3, 1), (SEAT, 1, 1)]
        {
            let is_asked =
                if resource < LICENCE { !dice.one_in(6) } else { self.pools && dice.one_in(3) };
            if is_asked {
                let min = if dice.one_in(8) { 0 } else { 1 + dice.below(most) };
                let preferred =
                    if self.elastic && dice.one_in(3) { dice.below(2 * most) } else { 0 };
                asks.push(Ask::range(resource, min * step, preferred * step));
            }
        }
        asks
    }

    pub fn needs(&self, dice: &mut Dice) -> Vec<Need> {
        let most = if self.devices { dice.pick(&[1, 1, 2, 3]) } else { 0 };
        dice.several(most, |dice| {
            let mut need =
                Need::new(dice.pick(&[GPU, GPU, GPU, CARD]), dice.pick(&[1, 1, 1, 2, 0]));
            match dice.below(4) {
                0 | 1 => need.share = dice.pick(&[500, 250, 1, 700, 1000]),
                2 => need.memory = self.device_memory(dice) / dice.pick(&[1, 2, 3]),
                _ => {}
            }
            if dice.one_in(3) {
                need.floors[..2].copy_from_slice(&[dice.pick(&[0, 8]), dice.below(3)]);
            }
            need.among = if dice.one_in(8) { dice.below(64) } else { 0 };
            need.preferred = if self.elastic { dice.pick(&[0, 0, 2, 4, u32::MAX]) } else { 0 };
            need
        })
    }

    pub fn selectors(&self, dice: &mut Dice) -> Vec<Selector> {
        let most = if self.labels { dice.pick(&[0, 1, 3]) } else { 0 };
        let mut selectors = dice.several(most, |dice| Selector {
            label: dice.small(LABELS),
            test: schedlet::SelectorTest(dice.small(4)),
            value: 1 + dice.small(3),
            or_else: dice.one_in(2),
            reserved: [0; 3],
        });
        selectors.iter_mut().take(1).for_each(|first| first.or_else = false);
        selectors
    }

    pub fn speed(&self, dice: &mut Dice) -> f64 {
        let odd = if self.extremes { dice.pick(&[f64::MAX, 5e-324]) } else { 0.3 };
        dice.pick(&[1.0, 2.0, 2.0, odd])
    }

    pub fn weight(&self, dice: &mut Dice) -> u32 {
        let odd = if self.extremes { dice.pick(&[1, u32::MAX]) } else { 3000 };
        if self.tree && dice.one_in(10) { 0 } else { dice.pick(&[1000, 1000, 500, odd]) }
    }

    /// A length of time, which is 0 half of the time.
    pub fn ticks(&self, dice: &mut Dice) -> u64 {
        let long = if self.extremes { u64::MAX } else { 400 };
        dice.pick(&[0, 0, 0, 0, 1, 10, 50, long])
    }

    pub fn rules(&self, dice: &mut Dice) -> Rules {
        match dice.below(4) {
            0 | 1 => Rules::default(),
            2 => Rules::armada(),
            _ => Rules {
                ranking: dice.pick(&[Ranking::FewestVictims, Ranking::LeastImpact]),
                test: FairnessTest::from_repr(dice.small(3)).expect("a test"),
                improvement_min_percent: dice.pick(&[0, 0, 20, u32::MAX]),
                run_min_ticks: self.ticks(dice),
                spare: dice.one_in(2),
                retry: dice.one_in(2),
                gangs_yield: dice.one_in(2),
            },
        }
    }

    pub fn round_settings(&self, dice: &mut Dice) -> RoundSettings {
        let (long, heavy) = if self.extremes { (u64::MAX, 1_500_000_000) } else { (90, 10_000) };
        let mut limit = || dice.pick(&[0, 0, 0, 0, 1, 3, u32::MAX]);
        RoundSettings {
            look_back: limit(),
            starts_max: limit(),
            evictions_max: limit(),
            order: if dice.one_in(5) { dice.pick(&ORDERS) } else { self.order },
            backfill: !dice.one_in(5),
            preempt: !dice.one_in(5),
            half_life_ticks: self.ticks(dice),
            ageing_ticks: self.ticks(dice),
            avoid_ticks: dice.pick(&[60, 5, 0]),
            depth: dice.pick(&[1, 1, 2, 4, 0]),
            starved_ticks: self.ticks(dice),
            owed_ticks: dice.pick(&[30, 200, 21_600, 0]),
            retry_ticks: dice.pick(&[60, 7, 0]),
            overtake_limited: dice.one_in(3),
            period_ticks: dice.pick(&[0, 1, 7, 7, 40, 40, long]),
            period_offset_ticks: dice.pick(&[0, 0, 3, 100, long]),
            age_weight: dice.pick(&[0, 3, 1000, heavy]),
            age_max_ticks: dice.pick(&[0, 20, 150, 604_800, long]),
            fair_share_weight: dice.pick(&[0, 5, 1000, heavy]),
        }
    }
}
