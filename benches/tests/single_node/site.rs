//! The node of these tests, and the requests that it gets.

use schedlet::{
    Align, Ask, CoreUnit, Device, Need, Node, Request, Resource, SingleNode, SingleNodeCapacity,
    Zone,
};
use schedlet_benches::random::Random;

pub const CPU: u32 = 0;
pub const MEMORY: u32 = 1;
pub const GPU: u32 = 2;
pub const LICENCE: u32 = 3;
pub const SITE_LICENCE: u32 = 4;

pub const CAPACITY: SingleNodeCapacity =
    SingleNodeCapacity { jobs: 9, resources: 5, devices: 5, attributes: 2 };
pub const JOBS_MAX: u32 = 7;

pub struct Site {
    /// What one of memory is, on the node and on its devices.
    pub unit: u64,
    pub resources: [Resource; 5],
    pub amounts: [u64; 2],
    pub devices: Vec<Device>,
    pub zones: Vec<Zone>,
    pub core: CoreUnit,
    pub links: Vec<u64>,
    /// Whether it is booted for zones, and gets aligned requests.
    is_zoned: bool,
}

/// One alternative.
pub struct Drawn(Vec<Ask>, Vec<Need>, Align);

impl Drawn {
    pub fn request(&self) -> Request<'_> {
        Request { amounts: &self.0, needs: &self.1, align: self.2, ..Request::default() }
    }
}

impl Site {
    pub fn new(unit: u64) -> Self {
        Self {
            unit,
            resources: [
                Resource::amount(),
                Resource { victim_max: 50 * unit, ..Resource::amount() },
                Resource { multiplier: 500, ..Resource::device() },
                Resource::pool(3),
                Resource { multiplier: 0, ..Resource::machine_pool(1) },
            ],
            amounts: [16, 200 * unit],
            devices: vec![
                Device::new(GPU, 10, 16 * unit).shared(),
                Device::new(GPU, 11, 8 * unit).shared(),
                Device::new(GPU, 12, 8 * unit).shared(),
                Device::new(GPU, 13, 16 * unit).with(1, 7),
            ],
            zones: Vec::new(),
            core: CoreUnit::default(),
            links: Vec::new(),
            is_zoned: false,
        }
    }

    /// Up to eight zones, over which cores, memory and devices are strewn. Some belong to none.
    pub fn zoned(random: &mut Random) -> Self {
        let mut site = Self { is_zoned: true, links: vec![0; 3], ..Self::new(1) };
        site.devices.extend((14..18).map(|key| Device::new(GPU, key, 16)));
        site.core.amount = random.pick(&[1, 1, 2]);
        let (count, stride) = (random.pick(&[0, 1, 2, 2, 3, 4, 8]), random.pick(&[1, 9, 67]));
        let memory = |_| Zone::default().with(MEMORY, 200 / count - random.below(9)).unwrap();
        site.zones = (0..count).map(memory).collect();
        for core in (0..16 / site.core.amount as usize).map(|it| it * stride) {
            if let Some(zone) = site.zones.get_mut(random.below(count.max(1)) as usize) {
                zone.cores[core / 64] |= 1 << (core % 64);
            }
        }
        for position in 0..site.devices.len() {
            if let Some(zone) = site.zones.get_mut(random.below(count + 1) as usize) {
                zone.devices |= 1 << position;
            }
            if let Some(group) = site.links.get_mut(random.below(4) as usize) {
                *group |= 1 << position;
            }
        }
        site
    }

    pub fn node(&self) -> Node<'_> {
        Node {
            amounts: &self.amounts,
            devices: &self.devices,
            jobs_max: JOBS_MAX,
            zones: &self.zones,
            core: self.core,
            links: &self.links,
            ..Node::default()
        }
    }

    pub fn boot<'b>(&self, buffer: &'b mut Vec<u8>, is_narrow: bool) -> SingleNode<'b> {
        if self.is_zoned {
            let capacity = &SingleNodeCapacity { devices: self.devices.len(), ..CAPACITY };
            let cores = self.zones.iter().flat_map(Zone::core_numbers).max().map_or(0, |it| it + 1);
            buffer
                .resize(SingleNode::zoned_bytes(capacity, self.zones.len(), cores as usize), 0xAA);
            return SingleNode::zoned(buffer, capacity, &self.resources, &self.node()).unwrap();
        }
        let bytes = if is_narrow { SingleNode::narrow_bytes } else { SingleNode::bytes };
        let new = if is_narrow { SingleNode::narrow } else { SingleNode::new };
        buffer.resize(bytes(&CAPACITY), 0xAA);
        new(buffer, &CAPACITY, &self.resources, &self.node()).unwrap()
    }

    /// From one to three alternatives.
    pub fn draw(&self, random: &mut Random, with_pools: bool) -> Vec<Drawn> {
        (0..=random.below(3)).map(|_| self.draw_one(random, with_pools)).collect()
    }

    fn draw_one(&self, random: &mut Random, with_pools: bool) -> Drawn {
        let cpu = Ask::range(CPU, random.pick(&[0, 1, 2, 3, 8, 17]), random.pick(&[0, 0, 4]));
        let mut amounts = vec![Ask::new(MEMORY, random.below(60) * self.unit), cpu];
        for pool in [LICENCE, SITE_LICENCE] {
            amounts.extend(
                (with_pools && random.one_in(4)).then(|| Ask::range(pool, random.below(2), 1)),
            );
        }
        let needs = (0..random.pick(&[0, 1, 1, 1, 2])).map(|_| self.draw_need(random)).collect();
        let aligns = [Align::Float, Align::Prefer, Align::Strict, Align::Single];
        Drawn(amounts, needs, if self.is_zoned { random.pick(&aligns) } else { Align::Float })
    }

    fn draw_need(&self, random: &mut Random) -> Need {
        let need = match random.below(4) {
            0 => Need::new(GPU, random.pick(&[0, 1, 1, 2, 5])),
            1 => Need { memory: (1 + random.below(10)) * self.unit, ..Need::new(GPU, 1) },
            _ => Need {
                min: random.pick(&[1, 1, 2]),
                ..Need::fraction(GPU, random.pick(&[250, 500]))
            },
        };
        match random.below(8) {
            0 => need.at_least(0, random.below(12) * self.unit),
            1 => need.at_least(1, 5),
            2 => Need { among: random.below(16), ..need },
            3 => Need { preferred: 2, ..need },
            _ => need,
        }
    }
}

pub fn free(node: &SingleNode) -> [u64; 5] {
    [CPU, MEMORY, GPU, LICENCE, SITE_LICENCE].map(|resource| node.free(resource).unwrap())
}
