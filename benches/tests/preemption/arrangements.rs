//! Gangs of unlike members, which get an arrangement if they have one.

use schedlet::{
    Alternative, Ask, Capacity, Device, Gang, Job, Label, Member, Need, Node, NodeId, PlanOptions,
    Request, RequestId, Resource, ResourceKind, Score, Selector,
};
use schedlet_benches::cluster::plain::{Plain, Plan};
use schedlet_benches::cluster::{Kernel, Memory};
use schedlet_benches::random::Random;

use crate::site::{CPU, GPU, LICENCE, MEMORY, Outcome, Site, ZONE};

const SSD: u32 = 1;

#[derive(Clone, Copy, Debug, Default)]
struct Machine {
    cpu: u64,
    memory: u64,
    gpus: u64,
    has_ssd: bool,
    zone: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Wish {
    cpu: u64,
    memory: u64,
    gpus: u64,
    licences: u64,
    needs_ssd: bool,
}

/// The alternatives of some like members, and their number.
type Group = (Vec<Wish>, u32);

#[derive(Clone, Debug, Default)]
struct Case {
    machines: Vec<Machine>,
    groups: Vec<Group>,
    licences: u64,
    /// Whether a licence serves all the members on a node.
    licences_are_by_machine: bool,
    one_per_node: bool,
    one_zone: bool,
}

impl Case {
    fn members(&self) -> Vec<&[Wish]> {
        self.groups.iter().flat_map(|(wishes, count)| (0..*count).map(|_| &wishes[..])).collect()
    }

    /// Whether the last of these seats is allowed beside the others.
    fn allows_last(&self, seats: &[(usize, Wish)]) -> bool {
        let &(node, wish) = seats.last().unwrap();
        let (machine, here) = (self.machines[node], || seats.iter().filter(|seat| seat.0 == node));
        let sum = |part: fn(&Wish) -> u64| here().map(|seat| part(&seat.1)).sum::<u64>();
        let mut licensed: Vec<_> =
            seats.iter().filter(|seat| seat.1.licences > 0).map(|seat| seat.0).collect();
        if self.licences_are_by_machine {
            licensed.sort_unstable();
            licensed.dedup();
        }
        sum(|wish| wish.cpu) <= machine.cpu
            && sum(|wish| wish.memory) <= machine.memory
            && sum(|wish| wish.gpus) <= machine.gpus
            && licensed.len() as u64 <= self.licences
            && (machine.has_ssd || !wish.needs_ssd)
            && (!self.one_per_node || here().count() == 1)
            && (!self.one_zone || self.machines[seats[0].0].zone == machine.zone)
    }

    /// Tries every member on every node in every way.
    fn can_seat(&self, members: &[&[Wish]], seats: &mut Vec<(usize, Wish)>) -> bool {
        let Some((wishes, rest)) = members.split_first() else { return true };
        (0..self.machines.len()).any(|node| {
            wishes.iter().any(|&wish| {
                seats.push((node, wish));
                let fits = self.allows_last(seats) && self.can_seat(rest, seats);
                seats.pop();
                fits
            })
        })
    }

    fn build<'m>(&self, memory: &'m mut Memory) -> (Site<'m>, Vec<NodeId>, Job) {
        let capacity = Capacity::new(self.machines.len(), 8 + self.members().len());
        let mut site = Site::of(Kernel::new_in(memory, &capacity).unwrap());
        let kind = if self.licences_are_by_machine {
            ResourceKind::MACHINE_POOL
        } else {
            ResourceKind::POOL
        };
        site.cluster
            .set_resource(LICENCE, &Resource { kind, total: self.licences, ..Resource::default() })
            .unwrap();
        let add = |machine: &Machine| {
            let labels =
                [Label { label: ZONE, value: 1 + machine.zone }, Label { label: SSD, value: 1 }];
            let devices: Vec<_> = (0..machine.gpus).map(|key| Device::new(GPU, key, 16)).collect();
            let (amounts, labels) =
                (&[machine.cpu, machine.memory], &labels[..1 + usize::from(machine.has_ssd)]);
            site.add_node(Node { amounts, labels, devices: &devices, ..Node::default() })
        };
        let nodes = self.machines.iter().map(add).collect();
        let member =
            |(wishes, count): &Group| Member { request: choice(&mut site, wishes), count: *count };
        let members: Vec<_> = self.groups.iter().map(member).collect();
        let (uniform_label, one_per_node) = (self.one_zone.then_some(ZONE), self.one_per_node);
        let gang = site
            .cluster
            .add_gang(&Gang {
                members: &members,
                uniform_label,
                one_per_node,
                once: None,
                topology: Default::default(),
            })
            .unwrap();
        (site, nodes, Job::new(0, gang))
    }

    /// Whether the kernel places the gang. Its plan must be valid.
    fn is_placed(&self) -> bool {
        let mut memory = Memory::default();
        let (mut site, nodes, job) = self.build(&mut memory);
        let Ok(Outcome { placements, .. }) = site.place(&job) else { return false };
        let mut seats = Vec::new();
        assert_eq!(placements.len(), self.members().len());
        for (placement, wishes) in placements.iter().zip(self.members()) {
            let node = nodes.iter().position(|&node| node == placement.node).unwrap();
            seats.push((node, wishes[placement.alternative as usize]));
            assert!(self.allows_last(&seats), "{self:?}");
        }
        true
    }

    fn check_against_the_plain_reference(&self) {
        let mut memory = Memory::default();
        let (Site { mut cluster, mut rows, .. }, _, job) = self.build(&mut memory);
        let mut plain = Plain::of(&mut cluster, &mut rows).unwrap();
        plain.learn(&mut cluster, job.request).unwrap();
        plain.score = Score::FirstFit;
        cluster.set_score(Score::FirstFit);
        let plan = cluster.plan(&job, 0, &mut rows).unwrap();
        assert_eq!(plan.map(Plan::from), plain.plan(&job, 0), "{self:?}");
    }

    fn is_placed_greedily(&self) -> bool {
        let mut memory = Memory::default();
        let (mut site, _, job) = self.build(&mut memory);
        site.change_rules(|rules| rules.retry = false);
        site.plan(&job).is_ok()
    }
}

fn choice(site: &mut Site, wishes: &[Wish]) -> RequestId {
    let alternative = |wish: &Wish| {
        let request = Request {
            amounts: &[
                Ask::new(CPU, wish.cpu),
                Ask::new(MEMORY, wish.memory),
                Ask::new(LICENCE, wish.licences),
            ],
            needs: &[Need::new(GPU, wish.gpus as u32)][..usize::from(wish.gpus > 0)],
            selectors: &[Selector::exists(SSD)][..wish.needs_ssd.into()],
            ..Request::default()
        };
        Alternative {
            request: site.cluster.add_request(&request).unwrap(),
            speed: 1.0 + wish.cpu as f64,
        }
    };
    let alternatives: Vec<_> = wishes.iter().map(alternative).collect();
    site.cluster.add_alternatives(&alternatives).unwrap()
}

fn cores(cpu: u64) -> Wish {
    Wish { cpu, ..Wish::default() }
}

fn machines(count: usize, cpu: u64) -> Vec<Machine> {
    vec![Machine { cpu, ..Machine::default() }; count]
}

fn orders(groups: &[Group]) -> Vec<Vec<Group>> {
    if groups.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |first: usize| {
        let mut rest = groups.to_vec();
        let first = rest.remove(first);
        orders(&rest).into_iter().map(move |order| [vec![first.clone()], order].concat())
    };
    (0..groups.len()).flat_map(starting_with).collect()
}

fn tiny_case(random: &mut Random) -> Case {
    let models: Vec<_> = (0..3)
        .map(|_| Machine {
            cpu: 4 + random.below(6),
            memory: 3 + random.below(5),
            gpus: random.below(4),
            has_ssd: random.one_in(2),
            zone: random.one_in(4).into(),
        })
        .collect();
    let wish = |random: &mut Random| Wish {
        cpu: 1 + random.below(5),
        memory: random.below(4),
        gpus: random.pick(&[0, 0, 0, 1, 2]),
        licences: random.one_in(4).into(),
        needs_ssd: random.one_in(4),
    };
    let group = |random: &mut Random| {
        ((0..random.pick(&[1, 1, 2])).map(|_| wish(random)).collect(), 1 + random.below(3) as u32)
    };
    Case {
        machines: (0..2 + random.below(4)).map(|_| random.pick(&models)).collect(),
        groups: (0..1 + random.below(3)).map(|_| group(random)).collect(),
        licences: 1 + random.below(3),
        licences_are_by_machine: random.one_in(2),
        one_per_node: random.one_in(5),
        one_zone: random.one_in(5),
    }
}

#[test]
fn tiny_gangs_are_placed_in_every_order_exactly_when_they_can_be() {
    let (mut random, mut refused, mut rescued) = (Random(1), 0, 0);
    for _ in 0..4000 {
        let case = tiny_case(&mut random);
        let can_be = case.can_seat(&case.members(), &mut Vec::new());
        for groups in orders(&case.groups) {
            let case = Case { groups, ..case.clone() };
            assert_eq!(case.is_placed(), can_be, "{case:?}");
            case.check_against_the_plain_reference();
            refused += u32::from(!can_be);
            rescued += u32::from(can_be && !case.is_placed_greedily());
        }
    }
    assert!(refused > 100 && rescued > 100, "{refused} refused, {rescued} rescued");
}

#[test]
fn a_large_member_leaves_the_only_node_that_suits_a_small_one() {
    let mut case = Case { machines: machines(2, 16), ..Case::default() };
    case.machines[0].has_ssd = true;
    case.groups = vec![(vec![cores(16)], 1), (vec![Wish { needs_ssd: true, ..cores(4) }], 1)];
    assert!(case.is_placed() && !case.is_placed_greedily());
}

/// Fills machines with members at random, so that the gang is known to have a tight arrangement.
fn planted_case(random: &mut Random) -> Case {
    let wish = |_| Wish {
        cpu: 3 + random.below(14),
        memory: random.below(24),
        gpus: random.pick(&[0, 0, 1, 2]),
        needs_ssd: random.one_in(4),
        ..Wish::default()
    };
    let wishes: Vec<_> = (0..5).map(wish).collect();
    let mut case = Case { one_per_node: random.one_in(5), ..Case::default() };
    case.groups =
        wishes[..2 + random.below(4) as usize].iter().map(|&wish| (vec![wish], 0)).collect();
    for _ in 0..10 + random.below(150) {
        let (cpu, memory, gpus) = random.pick(&[(16, 32, 0), (32, 64, 4), (24, 96, 2)]);
        case.machines.push(Machine { cpu, memory, gpus, has_ssd: random.one_in(3), zone: 0 });
        let mut seats = Vec::new();
        for _ in 0..20 {
            let group = random.below(case.groups.len() as u64) as usize;
            seats.push((case.machines.len() - 1, wishes[group]));
            match case.allows_last(&seats) {
                true => case.groups[group].1 += 1,
                false => drop(seats.pop()),
            }
        }
    }
    case.groups.retain(|group| group.1 > 0);
    case
}

#[test]
fn hundreds_of_members_that_only_just_fit_are_placed() {
    let (mut random, mut rescued) = (Random(2), 0);
    for number in 0..300 {
        let case = planted_case(&mut random);
        assert!(case.is_placed(), "case {number}: {:?}", case.groups);
        rescued += u32::from(!case.is_placed_greedily());
    }
    assert!(rescued > 100, "{rescued}");
}

#[test]
fn members_are_mixed_on_each_node_when_nothing_else_fits() {
    let groups = [7, 5, 4].map(|cpu| (vec![cores(cpu)], 100)).to_vec();
    for (count, fits) in [(99, false), (100, true), (105, true)] {
        let case =
            Case { machines: machines(count, 16), groups: groups.clone(), ..Case::default() };
        assert_eq!(case.is_placed(), fits, "{count} nodes");
    }
}

#[test]
fn only_the_nodes_with_room_decide_the_arrangement() {
    let mut case = Case { machines: machines(4000, 2), ..Case::default() };
    for (index, machine) in case.machines.iter_mut().step_by(10).enumerate() {
        (machine.cpu, machine.has_ssd) = (16, index < 100);
    }
    case.groups = vec![(vec![cores(16)], 300), (vec![Wish { needs_ssd: true, ..cores(4) }], 400)];
    let mut memory = Memory::default();
    let (mut site, nodes, job) = case.build(&mut memory);
    let roomy: Vec<_> = nodes.into_iter().step_by(10).rev().collect();
    let mut among = |only| {
        site.plan_with(&job, PlanOptions { only, ..PlanOptions::default() })
            .map(|plan| plan.nodes())
    };
    assert_eq!(among(None).unwrap(), among(Some(&roomy)).unwrap());
    assert!(among(Some(&roomy[1..])).is_err());
}
