//! A node as its host knows it.

use schedlet::{CoreUnit, Device, Label, Node, NodeId, Zone};

use super::{COLOUR, CPU, GPU, LEVELS, MEMORY, NIC};
use crate::cluster::simulation::Dice;

/// A [`Node`] that owns its lists.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the fields are those of a node")]
pub struct Machine {
    pub id: NodeId,
    pub key: u64,
    pub amounts: [u64; 2],
    pub devices: Vec<Device>,
    pub labels: Vec<Label>,
    pub jobs_max: u32,
    pub zones: Vec<Zone>,
    pub core: CoreUnit,
    pub links: Vec<u64>,
    pub is_drained: bool,
}

impl Machine {
    /// One with so many cores, and nothing else but labels.
    pub fn plain(dice: &mut Dice, cores: u64) -> Self {
        let mut own = Self { key: dice.below(1 << 16), amounts: [cores, 0], ..Self::default() };
        own.relabel(dice);
        own
    }

    /// One with devices, and mostly with zones. A core is `unit` of its resource.
    pub fn zoned(dice: &mut Dice, unit: u32) -> Self {
        let mut own = Self::plain(dice, 0);
        own.core = CoreUnit { resource: CPU, amount: unit };
        own.jobs_max = dice.pick(&[0, 0, 0, 0, 0, 3]);
        for key in 0..dice.pick(&[0, 2, 3, 4, 4, 5]) {
            let gpu = Device::new(GPU, key, dice.pick(&[16, 16, 32]));
            own.devices.push(if dice.one_in(3) { gpu.shared() } else { gpu });
        }
        own.devices.extend((0..dice.below(3)).map(|key| Device::new(NIC, 10 + key, 0)));
        own.divide(dice);
        own
    }

    /// Draws its labels anew. A value of a narrower label occurs under several of a wider one.
    pub fn relabel(&mut self, dice: &mut Dice) {
        let values = [dice.pick(&[1, 1, 1, 2]), dice.pick(&[1, 1, 2]), 1 + dice.small(3)];
        let all = LEVELS.into_iter().zip(values).chain([(COLOUR, dice.pick(&[1, 1, 2]))]);
        let kept = all.filter(|_| !dice.one_in(40));
        self.labels = kept.map(|(label, value)| Label { label, value }).collect();
    }

    /// Draws its zones and amounts anew. A core is always in the same zone of as many.
    pub fn divide(&mut self, dice: &mut Dice) {
        let (count, stride) = (dice.pick(&[2, 2, 2, 3, 4, 1, 0]), [1, 23][self.key as usize % 2]);
        let mut sums = if count == 0 { [4, 4] } else { [0, 0] };
        self.zones.clear();
        for zone in 0..count {
            let (cores, memory) = (dice.pick(&[2, 3, 4, 4, 1, 0]), dice.pick(&[2, 4, 4, 3, 0]));
            let own = Zone::new((0..cores).map(|core| (core * count + zone) * stride));
            self.zones.push(own.and_then(|it| it.with(MEMORY, memory)).expect("a zone"));
            sums = [sums[0] + u64::from(cores), sums[1] + memory];
        }
        // A node's totals need not be the sums of its zones.
        let [cores, memory] = sums.map(|sum| (sum + dice.pick(&[1, 1, 1, 1, 0, 2])).max(1) - 1);
        self.amounts = [cores * self.unit(CPU), memory];
        self.rewire(dice);
    }

    /// Draws its devices' zones and link groups anew.
    pub fn rewire(&mut self, dice: &mut Dice) {
        self.zones.iter_mut().for_each(|zone| zone.devices = 0);
        self.links = vec![0; dice.index(3)];
        for (position, device) in self.devices.iter().enumerate() {
            if !self.zones.is_empty() && !dice.one_in(6) {
                let zone = dice.index(self.zones.len());
                self.zones[zone].devices |= 1 << position;
            }
            if device.resource == GPU && !self.links.is_empty() && !dice.one_in(6) {
                let group = dice.index(self.links.len());
                self.links[group] |= 1 << position;
            }
        }
        self.links.retain(|&group| group != 0);
    }

    /// As the kernel takes it.
    pub fn node(&self) -> Node<'_> {
        let Self { key, jobs_max, core, ref amounts, ref devices, ref labels, .. } = *self;
        let (zones, links) = (&self.zones, &self.links);
        Node { key, amounts, devices, labels, jobs_max, zones, core, links, taints: &[] }
    }

    /// Its value of a label.
    pub fn value(&self, label: u32) -> Option<u32> {
        self.labels.iter().find(|own| own.label == label).map(|own| own.value)
    }

    /// How much of an amount a zone counts as one.
    pub fn unit(&self, resource: u32) -> u64 {
        if resource == CPU { self.core.amount.max(1).into() } else { 1 }
    }

    /// Each zone's cores and memory.
    pub fn parts(&self) -> impl Iterator<Item = [i64; 2]> {
        self.zones.iter().map(|it| [it.core_numbers().count() as i64, it.amounts[0].amount as i64])
    }

    /// The set of a device's zone, which is empty if it is near all.
    pub fn zone_of(&self, position: usize) -> u32 {
        let zone = self.zones.iter().position(|zone| zone.devices >> position & 1 == 1);
        zone.map_or(0, |zone| 1 << zone)
    }

    /// The positions of a device's link group.
    pub fn group_of(&self, position: usize) -> u64 {
        let group = self.links.iter().find(|&group| group >> position & 1 == 1);
        group.copied().unwrap_or(1 << position)
    }
}
