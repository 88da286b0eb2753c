//! What is free on one node, and every way in which a member could take some of it.

use std::collections::{BTreeMap, BTreeSet};

use schedlet::{Align, Ask, Grant, Need, WHOLE};

use super::{CPU, MEMORY, Machine, Way};

/// What is left of a machine.
#[derive(Clone, Debug)]
pub struct Room<'m> {
    machine: &'m Machine,
    free: Free,
    held_cores: BTreeSet<u32>,
    /// Whether its zones have any cores, and any memory.
    divided: [bool; 2],
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Free {
    amounts: [i64; 2],
    /// Thousandths, by position.
    devices: Vec<i64>,
    zones: Vec<[i64; 2]>,
    members: u32,
    is_exclusive: bool,
}

/// One way to meet a member's minimums.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The six keys that an aligned request minimises. The last is the set of zones.
    pub keys: [i64; 6],
    /// The positions that serve each need.
    pub devices: Vec<u64>,
}

impl Choice {
    /// A bit for each of its zones.
    pub fn set(&self) -> u32 {
        self.keys[5] as u32
    }

    /// Its numbers of link groups and of zones.
    pub fn spans(&self) -> [i64; 2] {
        [self.keys[0], self.keys[1]]
    }
}

/// How many members fit a node, one after another, with the worst and with the best luck in ties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "said above")]
pub struct Slots {
    pub least: u32,
    pub most: u32,
}

fn ones(set: u64) -> impl Iterator<Item = usize> {
    (0..(u64::BITS - set.leading_zeros()) as usize).filter(move |place| set >> place & 1 == 1)
}

impl<'m> Room<'m> {
    /// All of a machine.
    pub fn idle(machine: &'m Machine) -> Self {
        let free = Free {
            amounts: machine.amounts.map(|amount| amount as i64),
            devices: vec![WHOLE.into(); machine.devices.len()],
            zones: machine.parts().collect(),
            ..Free::default()
        };
        let divided = [0, 1].map(|part| free.zones.iter().any(|zone| zone[part] > 0));
        Self { machine, free, held_cores: BTreeSet::new(), divided }
    }

    fn divides(&self, resource: u32) -> bool {
        self.divided.get(resource as usize) == Some(&true)
    }

    /// What is left of an amount.
    pub fn amount(&self, resource: u32) -> i64 {
        self.free.amounts[resource as usize]
    }

    /// Takes a member's grants, whether or not they fit.
    pub fn take(&mut self, way: &Way, grants: &[Grant]) {
        self.free.members += 1;
        self.free.is_exclusive |= way.exclusive;
        for grant in grants {
            let resource = grant.resource as usize;
            if let Some((zone, amount)) = grant.zone_part() {
                self.held_cores.extend(grant.cores());
                if let Some(parts) = self.free.zones.get_mut(zone as usize) {
                    parts[resource] -= amount as i64;
                }
            } else if let Some(position) = self.position_of(grant) {
                self.free.devices[position] -= grant.amount as i64;
            } else if let Some(free) = self.free.amounts.get_mut(resource) {
                *free -= grant.amount as i64;
            }
        }
    }

    fn position_of(&self, grant: &Grant) -> Option<usize> {
        self.machine.devices.iter().position(|it| grant.is_device() && it.key == grant.key)
    }

    /// The thousandths that a need takes of a device, if that could ever serve it.
    fn share(&self, need: &Need, position: usize) -> Option<i64> {
        let (device, whole) = (&self.machine.devices[position], u64::from(WHOLE));
        let serves = device.resource == need.resource
            && device.memory() >= need.memory
            && device.attributes.iter().zip(need.floors).all(|(&own, floor)| own >= floor);
        serves.then(|| match (need.share, need.memory) {
            _ if !device.shareable => whole,
            (0, 0) => whole,
            (share, 0) => share.into(),
            (_, memory) => memory * whole / device.memory(),
        } as i64)
    }

    fn usable(&self, need: &Need) -> u64 {
        let has_room =
            |&it: &usize| self.share(need, it).is_some_and(|s| s <= self.free.devices[it]);
        (0..self.free.devices.len()).filter(has_room).map(|position| 1 << position).sum()
    }

    fn in_zones(&self, set: u32, resource: u32) -> i64 {
        ones(set.into()).map(|zone| self.free.zones[zone][resource as usize].max(0)).sum()
    }

    fn is_open_to(&self, way: &Way) -> bool {
        let Free { members, is_exclusive, .. } = self.free;
        !is_exclusive
            && (members == 0 || !way.exclusive)
            && (self.machine.jobs_max == 0 || members < self.machine.jobs_max)
    }

    /// Every choice of devices and zones that holds a member's minimums, strict or not.
    fn all_choices(&self, way: &Way) -> Vec<Choice> {
        let asks = || way.amounts.iter().filter(|ask| ask.resource <= MEMORY);
        if !self.is_open_to(way) || asks().any(|ask| self.amount(ask.resource) < ask.min as i64) {
            return Vec::new();
        }
        let mut assignments = vec![Vec::<u64>::new()];
        for need in &way.needs {
            let usable = self.usable(need);
            let sets =
                (0..=usable).filter(|set| set & !usable == 0 && set.count_ones() == need.min);
            let longer = sets.flat_map(|set| {
                let apart =
                    assignments.iter().filter(move |it| it.iter().all(|own| own & set == 0));
                apart.map(move |earlier| [earlier, &[set][..]].concat())
            });
            assignments = longer.collect();
        }
        let is_zoned = way.align != Align::Float && !self.machine.zones.is_empty();
        let holds = |&set: &u32| {
            let mut divided = asks().filter(|ask| is_zoned && self.divides(ask.resource));
            (way.align != Align::Single || set.count_ones() <= 1)
                && divided.all(|&Ask { resource, min, .. }| {
                    self.in_zones(set, resource) as u64 * self.machine.unit(resource) >= min
                })
        };
        let mut choices = Vec::new();
        for set in if is_zoned { 1..1 << self.machine.zones.len() } else { 0..1 }.filter(holds) {
            let is_near = |it| !is_zoned || self.machine.zone_of(it) & !set == 0;
            for devices in assignments.iter().filter(|it| ones(it.iter().sum()).all(is_near)) {
                choices.push(Choice { keys: self.keys(set, devices), devices: devices.clone() });
            }
        }
        choices
    }

    fn keys(&self, set: u32, devices: &[u64]) -> [i64; 6] {
        let is_idle = |&position: &usize| self.free.devices[position] == i64::from(WHOLE);
        let (mut groups, mut group_free) = (0, 0);
        for &own in devices {
            let is_first =
                |&it: &usize| (self.machine.group_of(it) & own).trailing_zeros() == it as u32;
            let used = ones(own).filter(is_first).count();
            groups += used;
            if used == 1 {
                group_free += ones(self.machine.group_of(own.trailing_zeros() as usize))
                    .filter(is_idle)
                    .count();
            }
        }
        let within = (0..self.free.devices.len()).filter(|&it| self.machine.zone_of(it) & set != 0);
        let [groups, group_free, devices_free] =
            [groups, group_free, within.filter(is_idle).count()].map(|count| count as i64);
        let zones = set.count_ones().max(1).into();
        [groups, zones, group_free, devices_free, self.in_zones(set, CPU), set.into()]
    }

    fn ideal_spans(&self, way: &Way) -> Option<[i64; 2]> {
        Self::idle(self.machine).all_choices(way).iter().map(Choice::spans).min()
    }

    /// The choices that the rules allow. There are none if the member does not fit.
    pub fn choices(&self, way: &Way) -> Vec<Choice> {
        let mut choices = self.all_choices(way);
        if way.align != Align::Float && !way.has_rival_needs() && !choices.is_empty() {
            let best = choices.iter().map(|choice| choice.keys).min();
            let ideal = (way.align == Align::Strict).then(|| self.ideal_spans(way)).flatten();
            choices.retain(|it| Some(it.keys) == best && ideal.is_none_or(|own| it.spans() == own));
        }
        choices
    }

    /// How many members fit, up to a number.
    pub fn slots(&self, way: &Way, most: u32) -> Slots {
        let slots = self.count(way, most, &mut BTreeMap::new());
        // Greedy link groups may miss the idle node's, or be as bad there.
        let is_unsure = way.align == Align::Strict && way.has_rival_needs();
        Slots { least: if is_unsure { 0 } else { slots.least }, ..slots }
    }

    fn count(&self, way: &Way, most: u32, known: &mut BTreeMap<Free, Slots>) -> Slots {
        if let Some(&slots) = known.get(&self.free).or((most == 0).then_some(&Slots::default())) {
            return slots;
        }
        let after = self.choices(way).into_iter().map(|choice| {
            let mut rest = self.clone();
            rest.take(way, &self.least_grants(way, &choice));
            let Slots { least, most } = rest.count(way, most - 1, known);
            Slots { least: least + 1, most: most + 1 }
        });
        let slots = after
            .reduce(|a, b| Slots { least: a.least.min(b.least), most: a.most.max(b.most) })
            .unwrap_or_default();
        known.insert(self.free.clone(), slots);
        slots
    }

    fn least_grants(&self, way: &Way, choice: &Choice) -> Vec<Grant> {
        let mut grants = Vec::new();
        for &Ask { resource, min, .. } in &way.amounts {
            grants.push(Grant::of(resource, min));
            let parts = self.deal(resource, min, choice.set()).into_iter();
            grants.extend(parts.map(|(zone, part)| Grant::of_zone(resource, zone, part)));
        }
        for (need, &positions) in way.needs.iter().zip(&choice.devices) {
            grants.extend(ones(positions).map(|position| {
                let share = self.share(need, position).expect("a device that serves") as u32;
                Grant::of_device(need.resource, self.machine.devices[position].key, share)
            }));
        }
        grants
    }

    /// What an amount that fits takes of each zone: cores from each in turn, and memory from the
    /// lowest first.
    pub fn deal(&self, resource: u32, amount: u64, set: u32) -> BTreeMap<u32, u64> {
        let mut units = Vec::new();
        for zone in ones(set.into()).filter(|_| self.divides(resource)) {
            let turns = 0..self.free.zones[zone][resource as usize];
            units.extend(turns.map(|turn| (if resource == CPU { turn } else { 0 }, zone as u32)));
        }
        units.sort_unstable();
        let mut parts = BTreeMap::new();
        for (_, zone) in units.into_iter().take(amount.div_ceil(self.machine.unit(resource)) as _) {
            *parts.entry(zone).or_default() += 1;
        }
        parts
    }

    /// A zone's cores that nobody holds, rising.
    pub fn free_cores(&self, zone: u32) -> impl Iterator<Item = u32> {
        self.machine.zones[zone as usize].core_numbers().filter(|it| !self.held_cores.contains(it))
    }

    /// What an ask receives in a set of zones.
    pub fn granted(&self, ask: &Ask, set: u32) -> u64 {
        let mut free = self.amount(ask.resource) as u64;
        if set != 0 && self.divides(ask.resource) {
            free =
                free.min(self.in_zones(set, ask.resource) as u64 * self.machine.unit(ask.resource));
        }
        ask.preferred.min(free).max(ask.min)
    }

    /// How many devices near a set of zones could serve a need.
    pub fn usable_near(&self, need: &Need, set: u32) -> u32 {
        ones(self.usable(need)).filter(|&it| self.machine.zone_of(it) & !set == 0).count() as u32
    }

    /// The positions that serve each need in a member's grants.
    pub fn devices_of(&self, way: &Way, grants: &[Grant]) -> Vec<u64> {
        let own = |need| grants.iter().filter(move |it| usize::from(it.need) == need);
        let positions = |need| own(need).filter_map(|it| self.position_of(it));
        (0..way.needs.len()).map(|need| positions(need).map(|it| 1 << it).sum()).collect()
    }

    /// The zones that a member's grants take anything from.
    pub fn zones_of(&self, grants: &[Grant]) -> u32 {
        grants.iter().fold(0, |set, grant| {
            set | grant.zone_part().map_or(0, |(zone, _)| 1 << zone)
                | self.position_of(grant).map_or(0, |it| self.machine.zone_of(it))
        })
    }

    /// The numbers of link groups and of zones that a member's grants use.
    pub fn spans_of(&self, way: &Way, grants: &[Grant]) -> [i64; 2] {
        let [groups, zones, ..] = self.keys(self.zones_of(grants), &self.devices_of(way, grants));
        [groups, zones]
    }

    /// What a member's grants take that is not free, if anything.
    pub fn overdraft(&self, grants: &[Grant]) -> Option<&'static str> {
        let mut rest = self.clone();
        rest.take(&Way::default(), grants);
        let mut cores = BTreeSet::new();
        grants.iter().find_map(|grant| match (grant.zone_part(), self.position_of(grant)) {
            (Some((_, 0)), _) => None,
            (Some((zone, _)), _) => match rest.free.zones.get(zone as usize) {
                None => Some("a zone that is not there"),
                Some(parts) if parts[grant.resource as usize] < 0 => Some("more than a zone has"),
                _ => (!grant.cores().all(|core| {
                    self.free_cores(zone).any(|own| own == core) && cores.insert(core)
                }))
                .then_some("a core that is held, or is not in its zone"),
            },
            (_, Some(position)) => (rest.free.devices[position] < 0).then_some("a busy device"),
            _ if grant.is_device() => Some("a device that is not there"),
            _ => (grant.amount > 0 && grant.resource <= MEMORY && rest.amount(grant.resource) < 0)
                .then_some("more than the node has"),
        })
    }

    /// What is wrong with starting a member on these grants, if anything.
    pub fn fault(&self, way: &Way, grants: &[Grant]) -> Option<&'static str> {
        let sum = |resource, part: &dyn Fn(&Grant) -> u64| -> u64 {
            grants.iter().filter(|grant| grant.resource == resource).map(part).sum()
        };
        let is_met = |ask: &Ask| {
            let most = if way.exclusive { u64::MAX } else { ask.preferred.max(ask.min) };
            (ask.min..=most).contains(&sum(ask.resource, &|it| it.amount))
        };
        let is_served = |(need, own): (&Need, u64)| {
            (need.min..=need.preferred.max(need.min)).contains(&own.count_ones())
                && own & !self.usable(need) == 0
        };
        let is_backed = |resource| {
            let due = match way.align {
                Align::Float => 0,
                _ if !self.divides(resource) => 0,
                _ if way.exclusive => {
                    self.machine.parts().map(|it| it[resource as usize] as u64).sum()
                }
                _ => sum(resource, &|it| it.amount).div_ceil(self.machine.unit(resource)),
            };
            sum(resource, &|it| it.zone_part().map_or(0, |(_, part)| part)) == due
                && (resource != CPU || sum(CPU, &|it| it.cores().count() as u64) == due)
        };
        let spans = self.spans_of(way, grants);
        let is_aligned = match way.align {
            _ if way.exclusive => !self.choices(way).is_empty(),
            Align::Single => spans[1] == 1,
            Align::Strict if !way.has_rival_needs() => self.ideal_spans(way).is_some_and(|ideal| {
                let has_more = way.needs.iter().any(|need| need.preferred > need.min);
                spans[1] <= ideal[1] && (has_more || spans[0] <= ideal[0])
            }),
            _ => true,
        };
        let rules = [
            (self.is_open_to(way), "a node with no job slot for it"),
            (way.amounts.iter().all(is_met), "an amount out of its range"),
            (way.needs.iter().zip(self.devices_of(way, grants)).all(is_served), "a need unmet"),
            (is_backed(CPU) && is_backed(MEMORY), "parts of zones that are not its amounts"),
            (is_aligned, "more zones or link groups than it may use"),
        ];
        self.overdraft(grants).or(rules.into_iter().find(|rule| !rule.0).map(|rule| rule.1))
    }
}
