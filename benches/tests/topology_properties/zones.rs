//! Aligned jobs, with shared devices, attributes, several needs, preferred amounts and core units.

use std::collections::BTreeMap;

use schedlet::{Align, Grant, Job, PlanOptions, Score, WHOLE};
use schedlet_benches::cluster::exhaustive::{CPU, Holder, Machine, Room, Shape, Way};

use crate::lab::{Lab, for_seeds};

/// Returns what a core counts as.
fn add_busy_machines(lab: &mut Lab, machines: u32, jobs_each: u64) -> u32 {
    let unit = lab.dice.pick(&[1, 1, 4, 1000]);
    for _ in 0..machines {
        let machine = Machine::zoned(&mut lab.dice, unit);
        lab.add_machine(machine);
    }
    for _ in 0..lab.dice.below(jobs_each * u64::from(machines) + 1) {
        let way = Way::draw(&mut lab.dice, unit);
        lab.scatter(&way, 1, |dice, job| Job { preemptible: !dice.one_in(4), ..job });
    }
    unit
}

fn draw_aligned(lab: &mut Lab, unit: u32) -> Way {
    let align = lab.dice.pick(&[Align::Prefer, Align::Strict, Align::Single]);
    Way { align, ..Way::draw(&mut lab.dice, unit) }
}

/// A member has the best set of zones, and all that it prefers of what is there, dealt by the rules.
fn check_grants(room: &Room, Holder { way, grants, .. }: &Holder) {
    let (choices, devices) = (room.choices(way), room.devices_of(way, grants));
    let is_within = |(least, own): (&u64, &u64)| least & !own == 0;
    let choice = choices.iter().find(|it| it.devices.iter().zip(&devices).all(is_within));
    let set = choice.unwrap_or_else(|| panic!("{grants:?} is none of {choices:?}")).set();
    assert_eq!(room.zones_of(grants) & !set, 0, "{grants:?} is not in the zones {set:b}");
    for (need, own) in way.needs.iter().zip(devices) {
        assert_eq!(own.count_ones(), room.usable_near(need, set).min(need.preferred.max(need.min)));
    }
    for ask in &way.amounts {
        let mut own = grants.iter().filter(|it| it.resource == ask.resource);
        let (amount, mut parts) = (own.next().unwrap().amount, BTreeMap::new());
        assert_eq!(amount, room.granted(ask, set));
        own.filter_map(Grant::zone_part)
            .for_each(|(zone, part)| *parts.entry(zone).or_default() += part);
        assert_eq!(parts, room.deal(ask.resource, amount, set));
        if ask.resource == CPU {
            let lowest =
                parts.iter().flat_map(|(&zone, &count)| room.free_cores(zone).take(count as _));
            assert!(lowest.eq(grants.iter().flat_map(Grant::cores)), "{grants:?}");
        }
    }
}

#[test]
fn an_aligned_job_gets_the_best_zones_of_the_best_node() {
    let events = [
        "several zones",
        "a shared device",
        "a floor",
        "two needs",
        "two needs of one type",
        "more than its minimum",
        "part of a core",
        "a better node",
        "never",
        "not now for its zones alone",
    ];
    for_seeds(300, &events, |lab| {
        let machines = lab.dice.pick(&[1, 1, 3]);
        let unit = add_busy_machines(lab, machines, 3);
        for _ in 0..4 {
            let way = &draw_aligned(lab, unit);
            let job = lab.job(&Shape::like(way.clone(), 1));
            let (answer, site) = (lab.plan(&job, &mut PlanOptions::default()), lab.site.clone());
            let (rooms, idle) = (site.rooms(|_, _| true), site.rooms(|_, _| false));
            let fits = |rooms: &[Room], way| rooms.iter().any(|it| it.slots(way, 1).least > 0);
            let plan = match answer {
                Ok(plan) => plan,
                Err(refusal) => {
                    assert!(!fits(&rooms, way));
                    assert_eq!(
                        refusal.is_never(),
                        idle.iter().all(|it| it.choices(way).is_empty())
                    );
                    let could_float = fits(&rooms, &Way { align: Align::Float, ..way.clone() });
                    lab.count_if(refusal.is_never(), "never");
                    lab.count_if(!refusal.is_never() && could_float, "not now for its zones alone");
                    continue;
                }
            };
            let (node, member) = (lab.nodes_of(&job, &plan)[0], &site.holders(job.key, &plan)[0]);
            lab.count_if(way.has_rival_needs(), "two needs of one type");
            if way.exclusive || way.has_rival_needs() {
                continue;
            }
            check_grants(&rooms[node], member);
            let spans = |room: &Room| room.choices(way).first().map(|it| it.spans());
            if !way.is_elastic() {
                assert_eq!(spans(&rooms[node]), rooms.iter().filter_map(spans).min());
                lab.count_if(
                    rooms.iter().any(|it| spans(it) > spans(&rooms[node])),
                    "a better node",
                );
            }
            let (grants, whole) = (&member.grants, u64::from(WHOLE));
            let is_more = way.amounts.iter().zip(grants).any(|(ask, own)| own.amount > ask.min);
            let cores = grants.iter().flat_map(Grant::cores).count() as u64;
            lab.count_if(rooms[node].zones_of(grants).count_ones() > 1, "several zones");
            lab.count_if(
                grants.iter().any(|it| it.is_device() && it.amount < whole),
                "a shared device",
            );
            lab.count_if(way.needs.iter().any(|it| it.floors[0] > 0), "a floor");
            lab.count_if(way.needs.len() > 1, "two needs");
            lab.count_if(is_more, "more than its minimum");
            lab.count_if(cores > 0 && cores * u64::from(unit) > grants[0].amount, "part of a core");
        }
    });
}

#[test]
fn an_aligned_gang_takes_the_fewest_domains_that_its_zones_allow() {
    for_seeds(
        200,
        &["placed", "members that share a node", "refused for its zones alone"],
        |lab| {
            let unit = add_busy_machines(lab, 6, 1);
            lab.set_levels();
            let way = draw_aligned(lab, unit);
            let shape = &lab.draw_gang(way.clone());
            let (job, slots) = (lab.job(shape), lab.slots(shape, false));
            let Ok(plan) = lab.plan(&job, &mut PlanOptions::default()) else {
                assert!(lab.site.capacity(shape, &slots) < shape.size());
                let floating = Shape::like(Way { align: Align::Float, ..way }, shape.size());
                let floating = &Shape { groups: floating.groups, ..shape.clone() };
                let could_float =
                    lab.site.capacity(floating, &lab.slots(floating, false)) >= shape.size();
                return lab.count_if(could_float, "refused for its zones alone");
            };
            let (nodes, site) = (lab.nodes_of(&job, &plan), &lab.site);
            assert!(site.keeps_rules(shape, &nodes) && site.is_in_rank_order(&nodes));
            let domains =
                |nodes: &[usize]| site.objective(shape, (&slots, &(0..0)), (&[], nodes)).domains;
            // Preferred amounts go before domains.
            if shape.has_topology() && !way.is_elastic() && shape.uniform_label.is_none() {
                let all = site.placements(shape, &slots, (&[], shape.size()));
                assert!(
                    all.iter().all(|other| domains(&nodes) <= domains(other)),
                    "{nodes:?} in {slots:?}"
                );
            }
            lab.count_if(true, "placed");
            lab.count_if(nodes.windows(2).any(|it| it[0] == it[1]), "members that share a node");
        },
    );
}

#[test]
fn an_aligned_job_evicts_if_it_must_and_nobody_who_could_be_spared() {
    for_seeds(
        1000,
        &["evicted for its zones alone", "several victims", "a gang evicted", "refused"],
        |lab| {
            lab.cluster.set_score(Score::FirstFit);
            let unit = add_busy_machines(lab, 3, 6);
            lab.set_levels();
            let way = draw_aligned(lab, unit);
            let gang = lab.draw_gang(way.clone());
            let is_gang = gang.has_topology() && lab.dice.one_in(2);
            let shape = &if is_gang { gang } else { Shape::like(way.clone(), 1) };
            let job = Job { priority: 1, ..lab.job(shape) };
            let (answer, site) = (lab.plan(&job, &mut PlanOptions::default()), lab.site.clone());
            let fits = |rooms: &[Room]| site.surely_fits(job.key, rooms).unwrap();
            let Ok(plan) = answer else {
                assert!(!fits(&site.rooms(|it, _| !it.status.spec.preemptible)));
                return lab.count_if(true, "refused");
            };
            let nodes = lab.nodes_of(&job, &plan);
            assert!(site.keeps_rules(shape, &nodes) && site.is_in_rank_order(&nodes));
            for spared in 0..plan.victims.len() {
                let mut others = plan.victims.clone();
                let spared = others.remove(spared);
                assert!(!fits(&site.rooms_without(&others)), "job {} could be spared", spared.key);
            }
            let floating = Way { align: Align::Float, ..way };
            let could_float = site.rooms(|_, _| true)[nodes[0]].slots(&floating, 1).least > 0;
            let evicts = !plan.victims.is_empty();
            lab.count_if(evicts && !is_gang && could_float, "evicted for its zones alone");
            lab.count_if(plan.victims.len() > 1, "several victims");
            lab.count_if(evicts && is_gang, "a gang evicted");
        },
    );
}
