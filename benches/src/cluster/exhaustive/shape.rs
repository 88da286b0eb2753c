//! What a job asks for, as its host knows it.

use schedlet::{
    Align, Alternative, Ask, Gang, Level, MEMORY_ATTRIBUTE, Member, Need, OwnedCluster, PerDomain,
    Placement, Request, RequestId, Result, Topology,
};

use super::{CPU, GPU, MEMORY, NIC, TICKET};
use crate::cluster::simulation::Dice;

/// A plain [`Request`] that owns its lists.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the fields are those of a request")]
pub struct Way {
    pub amounts: Vec<Ask>,
    pub needs: Vec<Need>,
    pub exclusive: bool,
    pub align: Align,
}

impl Way {
    /// So much of [`CPU`], and nothing else.
    pub fn cores(count: u64) -> Self {
        Self { amounts: vec![Ask::new(CPU, count)], ..Self::default() }
    }

    /// One for [zoned](super::Machine::zoned) machines.
    pub fn draw(dice: &mut Dice, unit: u32) -> Self {
        let align = dice.pick(&[Align::Prefer, Align::Strict, Align::Single, Align::Float]);
        let mut own = Self { align, exclusive: dice.one_in(20), ..Self::default() };
        for (resource, unit, rarity) in [(CPU, u64::from(unit), 12), (MEMORY, 1, 3)] {
            if !dice.one_in(rarity) {
                let min = dice.pick(&[1, 1, 1, 2, 2, 3, 5]) * unit - dice.below(unit);
                let more = if dice.one_in(8) { 1 + dice.below(4 * unit) } else { 0 };
                own.amounts.push(Ask::range(resource, min, min + more));
            }
        }
        for _ in 0..dice.pick(&[0, 0, 1, 1, 1, 2]) {
            let whole = Need::new(GPU, dice.pick(&[1, 1, 2, 2, 3]));
            own.needs.push(match dice.below(10) {
                0 | 1 => Need::new(NIC, 1),
                2 => Need::fraction(GPU, dice.pick(&[250, 500])),
                3 => Need { memory: 8, ..Need::new(GPU, 1) },
                4 => Need::new(GPU, 1).at_least(MEMORY_ATTRIBUTE, 32),
                5 => Need { preferred: whole.min + 2, ..whole },
                _ => whole,
            });
        }
        own
    }

    /// Whether two of its needs are of one type. Their link groups may then be chosen greedily.
    pub fn has_rival_needs(&self) -> bool {
        matches!(self.needs[..], [first, second] if first.resource == second.resource)
    }

    /// Whether it could use more than its minimums.
    pub fn is_elastic(&self) -> bool {
        self.amounts.iter().any(|ask| ask.preferred > ask.min)
            || self.needs.iter().any(|need| need.preferred > need.min)
    }

    fn add_to(&self, cluster: &mut OwnedCluster) -> Result<RequestId> {
        let Self { ref amounts, ref needs, exclusive, align } = *self;
        cluster.add_request(&Request { amounts, needs, exclusive, align, ..Request::default() })
    }
}

/// A request of any form.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the other fields are those of a gang")]
pub struct Shape {
    /// Like members' alternatives, of which the first is the fastest, and their number.
    pub groups: Vec<(Vec<Way>, u32)>,
    pub uniform_label: Option<u32>,
    pub one_per_node: bool,
    /// Whether it takes a [`TICKET`] once.
    pub once: bool,
    pub topology: Topology,
}

impl Shape {
    /// So many members that ask for the same.
    pub fn like(way: Way, count: u32) -> Self {
        Self { groups: vec![(vec![way], count)], ..Self::default() }
    }

    /// With any fields that like members may have, at some of these levels.
    pub fn with_topology(mut self, dice: &mut Dice, labels: &[u32]) -> Self {
        let levels: Vec<_> = labels.iter().map(|&it| Level(it)).chain([Level::NODE]).collect();
        let divisors = (1..=self.size()).filter(|&size| self.size().is_multiple_of(size));
        let (segment, spread) = (dice.any(divisors).unwrap_or(1), 1 + dice.small(4));
        let mut level = |rarity| dice.one_in(rarity).then(|| dice.pick(&levels));
        self.topology = Topology {
            required: level(2),
            preferred: level(2),
            segment: level(3).map(|level| PerDomain { level, members: segment }),
            spread: level(3).map(|level| PerDomain { level, members: spread }),
        };
        self.one_per_node = dice.one_in(6);
        self
    }

    /// Its number of members.
    pub fn size(&self) -> u32 {
        self.groups.iter().map(|group| group.1).sum()
    }

    /// The number of members by which it can be resized.
    pub fn step(&self) -> u32 {
        self.topology.segment.map_or(1, |it| it.members)
    }

    /// Whether it sets any field of a topology.
    pub fn has_topology(&self) -> bool {
        self.topology != Topology::default()
    }

    /// What all of its members ask for, if that is one plain request.
    pub fn only_way(&self) -> Option<&Way> {
        matches!(&self.groups[..], [(ways, _)] if ways.len() == 1).then(|| &self.groups[0].0[0])
    }

    /// What a placed member asked for.
    pub fn way_of(&self, placement: &Placement) -> &Way {
        let group = usize::from(self.groups.len() > 1 && placement.member >= self.groups[0].1);
        &self.groups[group].0[placement.alternative as usize]
    }

    /// Adds it, and leaves the host only the one hold.
    pub fn add_to(&self, cluster: &mut OwnedCluster) -> Result<RequestId> {
        let (mut parts, mut members) = (Vec::new(), Vec::new());
        for (ways, count) in &self.groups {
            let mut alternatives = Vec::new();
            for (way, speed) in ways.iter().zip([1.0, 0.5]) {
                parts.push(way.add_to(cluster)?);
                alternatives.push(Alternative { request: parts[parts.len() - 1], speed });
            }
            if ways.len() > 1 {
                parts.push(cluster.add_alternatives(&alternatives)?);
            }
            members.push(Member { request: parts[parts.len() - 1], count: *count });
        }
        let Self { uniform_label, one_per_node, topology, .. } = *self;
        if self.size() > 1 || self.has_topology() || self.once || uniform_label.is_some() {
            let ticket = Way { amounts: vec![Ask::new(TICKET, 1)], ..Way::default() };
            let once = self.once.then(|| ticket.add_to(cluster)).transpose()?;
            parts.extend(once);
            let gang = Gang { members: &members, uniform_label, one_per_node, once, topology };
            parts.push(cluster.add_gang(&gang)?);
        }
        let (&whole, parts) = parts.split_last().expect("a request");
        parts.iter().try_for_each(|&part| cluster.remove_request(part)).map(|()| whole)
    }
}
