//! Requests of every form, as groups of like members that each have some ways to run.

use schedlet::{
    Ask, Cluster, Need, RequestId, RequestShape, ResourceKind, Result, Selector, Taint, WHOLE,
};

use super::{Grant, Placement};

/// A plain request and its speed.
#[derive(Clone, Debug)]
pub struct Way {
    /// How fast the job runs this way.
    pub speed: f64,
    /// Amounts and pools.
    pub amounts: Vec<Ask>,
    /// Devices.
    pub needs: Vec<Need>,
    /// Conditions on labels.
    pub selectors: Vec<Selector>,
    /// The taints that it accepts.
    pub tolerations: Vec<Taint>,
    /// Whether it wants its node to itself.
    pub exclusive: bool,
    /// For each resource, what it counts as demand.
    pub demand: Vec<u64>,
    /// For each resource, what it is certain to take.
    pub least: Vec<u64>,
}

/// Like members.
#[derive(Clone, Debug)]
pub struct Group {
    /// Their alternatives.
    pub ways: Vec<Way>,
    /// How many there are.
    pub count: u32,
    /// Whether their request is a plain one, and not a list of alternatives.
    pub is_plain: bool,
}

/// What a job asks for. A lone job is one group of one.
#[derive(Clone, Debug)]
pub struct Shape {
    /// Its members.
    pub groups: Vec<Group>,
    /// Whether it was described as a gang.
    pub is_gang: bool,
    /// A label whose value must be the same on all of its nodes.
    pub uniform_label: Option<u32>,
    /// Whether each member needs a node of its own.
    pub one_per_node: bool,
    /// What it takes once.
    pub once: Option<Way>,
}

/// The thousandths that a need takes of a shared device; 0 if that depends on the device.
pub(super) fn share(need: &Need) -> u32 {
    if need.memory == 0 && need.share == 0 { WHOLE } else { need.share }
}

impl Way {
    fn read(cluster: &mut Cluster<'_>, id: RequestId, speed: f64) -> Result<Self> {
        let none = vec![0; cluster.capacity().resources];
        let RequestShape::Plain(request) = cluster.request(id)? else {
            return Err(schedlet::Error::BadNesting);
        };
        let mut way = Self {
            speed,
            amounts: request.amounts.to_vec(),
            needs: request.needs.to_vec(),
            selectors: request.selectors.to_vec(),
            tolerations: request.tolerations.to_vec(),
            exclusive: request.exclusive,
            demand: none.clone(),
            least: none,
        };
        for ask in &way.amounts {
            way.demand[ask.resource as usize] = ask.min;
            if cluster.resource(ask.resource)?.spec.kind != ResourceKind::MACHINE_POOL {
                way.least[ask.resource as usize] = ask.min;
            }
        }
        for need in &way.needs {
            let most = if need.memory > 0 { WHOLE } else { share(need) };
            way.demand[need.resource as usize] += u64::from(need.min) * u64::from(most);
            way.least[need.resource as usize] += u64::from(need.min) * u64::from(share(need));
        }
        Ok(way)
    }

    pub(super) fn is_sized_by_nodes(&self) -> bool {
        self.exclusive || self.needs.iter().any(|need| need.memory > 0)
    }

    fn is_elastic(&self) -> bool {
        self.amounts.iter().any(|ask| ask.preferred > ask.min)
            || self.needs.iter().any(|need| need.preferred > need.min)
    }
}

impl Group {
    /// The first among equals.
    pub(super) fn fastest(&self) -> &Way {
        self.ways.iter().reduce(|a, b| if b.speed > a.speed { b } else { a }).expect("a way")
    }

    /// What one member counts as demand: that of its fastest way.
    pub fn demand(&self) -> &[u64] {
        &self.fastest().demand
    }

    pub(super) fn least(&self, resource: usize) -> u64 {
        self.ways.iter().map(|way| way.least[resource]).min().expect("a way")
    }
}

impl Shape {
    /// One of a cluster's requests.
    pub fn read(cluster: &mut Cluster<'_>, id: RequestId) -> Result<Self> {
        let mut groups = Vec::new();
        let members: Vec<_> = cluster.members(id)?.collect();
        for member in members {
            let alternatives: Vec<_> = cluster.alternatives(member.request)?.collect();
            let is_plain = matches!(cluster.request(member.request)?, RequestShape::Plain(_));
            let ways = alternatives.iter().map(|a| Way::read(cluster, a.request, a.speed));
            groups.push(Group {
                ways: ways.collect::<Result<_>>()?,
                count: member.count,
                is_plain,
            });
        }
        Ok(match cluster.request(id)? {
            RequestShape::Gang { uniform_label, one_per_node, once, topology: _ } => {
                let once = once.map(|id| Way::read(cluster, id, 1.0)).transpose()?;
                Self { groups, is_gang: true, uniform_label, one_per_node, once }
            }
            _ => Self {
                groups,
                is_gang: false,
                uniform_label: None,
                one_per_node: false,
                once: None,
            },
        })
    }

    /// What the whole job counts as demand of a resource.
    pub fn demand(&self, resource: usize) -> u64 {
        self.groups
            .iter()
            .map(|group| group.demand()[resource] * u64::from(group.count))
            .sum::<u64>()
            + self.taken_once(resource)
    }

    /// What the whole job is certain to take of a resource.
    pub fn least(&self, resource: usize) -> u64 {
        self.groups.iter().map(|group| group.least(resource) * u64::from(group.count)).sum::<u64>()
            + self.taken_once(resource)
    }

    /// What it takes once of a resource.
    pub fn taken_once(&self, resource: usize) -> u64 {
        self.once.as_ref().map_or(0, |once| once.least[resource])
    }

    /// The grants of what it takes once.
    pub fn grants_once(&self) -> impl Iterator<Item = Grant> {
        let asks = self.once.iter().flat_map(|once| &once.amounts);
        asks.map(|ask| Grant { resource: ask.resource as usize, amount: ask.min, device: None })
    }

    /// Whether some grants include what it takes once.
    pub fn is_carried_by(&self, grants: &[Grant]) -> bool {
        self.grants_once().next().is_some_and(|first| grants.contains(&first))
    }

    /// Every alternative of every member.
    pub fn ways(&self) -> impl Iterator<Item = &Way> {
        self.groups.iter().flat_map(|group| &group.ways)
    }

    /// The alternative that a member was given. A gang of like members may have grown.
    pub fn way_of(&self, placement: &Placement) -> &Way {
        let mut end = 0;
        let group = self.groups.iter().find(|group| {
            end += group.count;
            placement.member < end
        });
        &group.unwrap_or(&self.groups[0]).ways[placement.alternative]
    }

    pub(super) fn is_elastic(&self) -> bool {
        self.ways().any(Way::is_elastic)
    }
}
