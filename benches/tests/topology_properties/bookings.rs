//! The earliest start that keeps the hard rules.

use schedlet::Job;
use schedlet_benches::cluster::exhaustive::{Decided, Machine, Tenant, Way};

use crate::gangs::check_best;
use crate::lab::{Lab, NOW, for_seeds};

fn with_a_limit(dice: &mut schedlet_benches::cluster::simulation::Dice, job: Job) -> Job {
    Job { time_limit: NOW + 1 + 5 * dice.below(8), ..job }
}

/// Submits a gang, and ends each running job at its limit until the gang starts.
fn check_booking(lab: &mut Lab, way: Way) {
    let shape = &lab.draw_gang(way);
    let (job, end) = (lab.job(shape), |it: &Tenant| it.status.started + it.status.spec.time_limit);
    let mut times: Vec<_> = lab.site.tenants.iter().map(end).chain([NOW]).collect();
    times.sort_unstable();
    let slots_at = |time| lab.site.slots(shape, &lab.site.rooms(|it, _| end(it) > time), 8);
    let [soonest, latest] = [true, false].map(|is_lucky| {
        times.iter().copied().find(|&time| {
            let slots =
                slots_at(time).into_iter().map(|it| if is_lucky { it.most } else { it.least });
            lab.site.capacity(shape, &slots.collect::<Vec<_>>()) >= shape.size()
        })
    });
    let id = lab.cluster.submit(&job, NOW).unwrap();
    if !lab.cluster.round(NOW, &mut lab.rows).unwrap().placements.is_empty() {
        return assert_eq!(soonest, Some(NOW));
    }
    let Some(booking) = lab.cluster.booking(id, &mut lab.rows).unwrap() else {
        // A gang that the idle cluster would refuse is never booked.
        let idle = lab.slots(shape, true);
        return assert!(lab.site.capacity(shape, &idle) < shape.size());
    };
    let (start, rows) =
        (booking.start.unwrap(), Decided::new(booking.placements, booking.grants, &[]));
    assert!(soonest.unwrap() <= start && start <= latest.unwrap_or(start), "{start}: {soonest:?}");
    if lab.site.machines[0].core.amount == 0 {
        let slots: Vec<_> = slots_at(start).iter().map(|it| it.least).collect();
        let nodes: Vec<_> = lab.site.holders(job.key, &rows).iter().map(|it| it.node).collect();
        check_best(lab, shape, (&slots, &(start..start + job.time_limit)), (&[], &nodes));
    }
    let enough = |&time: &u64| {
        let slots = lab.site.slots(shape, &lab.site.rooms(|it, _| end(it) > time), 8);
        slots.iter().map(|it| it.least).sum::<u32>() >= shape.size()
    };
    let was_delayed = times.iter().filter(|&&time| time < start).any(enough);
    lab.count_if(was_delayed, "waited for the hard rules");

    for tenant in lab.site.tenants.iter().filter(|it| end(it) <= start) {
        lab.cluster.release(tenant.id).unwrap();
    }
    lab.site.read_jobs(&mut lab.cluster);
    let round = lab.cluster.round(start, &mut lab.rows).unwrap();
    let rows = Decided::new(round.placements, round.grants, &[]);
    let nodes = lab.nodes_of(&job, &rows);
    assert!(nodes.len() == shape.size() as usize && lab.site.keeps_rules(shape, &nodes));
    lab.count_if(rows.grants.iter().any(|it| it.is_of_zone()), "started in zones");
}

#[test]
fn a_gang_is_booked_for_the_first_time_that_suits_it_on_the_best_nodes() {
    for_seeds(
        400,
        &["waited for the hard rules", "decided by domains", "decided by room"],
        |lab| {
            lab.add_racks(9);
            for _ in 0..10 {
                let (way, members) =
                    (Way::cores(lab.dice.pick(&[1, 1, 2])), lab.dice.pick(&[1, 1, 3]));
                lab.scatter(&way, members, with_a_limit);
            }
            check_booking(lab, Way::cores(1));
        },
    );
}

#[test]
fn an_aligned_gang_is_booked_for_when_its_zones_are_free() {
    for_seeds(150, &["waited for the hard rules", "started in zones"], |lab| {
        let unit = lab.dice.pick(&[1, 4]);
        for _ in 0..4 {
            let machine = Machine::zoned(&mut lab.dice, unit);
            lab.add_machine(machine);
        }
        lab.set_levels();
        for _ in 0..8 {
            let way = Way::draw(&mut lab.dice, unit);
            lab.scatter(&way, 1, with_a_limit);
        }
        let way = Way::draw(&mut lab.dice, unit);
        check_booking(lab, way);
    });
}
