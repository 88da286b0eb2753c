//! Claims, adoption and explanations on a node with zones. Its admissions are held to a cluster's.

use schedlet::{
    AdoptedJob, Align, Ask, Condition, Error, Grant, LoneJob, LonePlan, Node, Request, SingleNode,
    SingleNodeCapacity, Zone,
};
use schedlet_benches::random::Random;

use crate::oracle::{Oracle, Phase, Resident};
use crate::site::{CAPACITY, CPU, Drawn, MEMORY, Site};

/// An alternative, its grants and the keys of its victims.
type Answer = (usize, Vec<Grant>, Vec<u64>);

fn answer(plan: LonePlan) -> Answer {
    (plan.alternative, plan.grants.to_vec(), plan.victims().map(|it| it.key).collect())
}

/// What a node that has just adopted some jobs would do.
fn after_reboot<'j>(
    site: &Site,
    jobs: impl Iterator<Item = &'j Resident>,
    job: &LoneJob,
) -> Option<Answer> {
    let mut buffer = Vec::new();
    let mut node = site.boot(&mut buffer, false);
    for &Resident { key, priority, preemptible, started, ref grants, phase, .. } in jobs {
        let preemptible = preemptible && phase != Phase::Exiting;
        node.adopt(&AdoptedJob { key, priority, preemptible, started, grants }).unwrap();
    }
    node.plan(job).unwrap().ok().map(answer)
}

/// Whether all that a job was granted is free beside those that run or exit.
fn is_ready(site: &Site, jobs: &[Resident], job: &Resident) -> bool {
    let present =
        Oracle { site, jobs: jobs.iter().filter(|it| it.phase != Phase::Waiting).collect() };
    let held = || present.jobs.iter().flat_map(|other| &other.grants);
    let is_free = |grant: &Grant| match grant.zone_part() {
        Some((zone, amount)) if grant.resource == MEMORY => {
            let parts = held().filter(|it| it.resource == MEMORY).filter_map(Grant::zone_part);
            let used: u64 = parts.filter(|part| part.0 == zone).map(|part| part.1).sum();
            used + amount <= site.zones[zone as usize].amounts[0].amount
        }
        _ => grant.cores().all(|core| held().flat_map(Grant::cores).all(|other| other != core)),
    };
    present.has_room_for(job) && job.grants.iter().all(is_free)
}

/// Returns how often a job had to wait, and how often one was refused for its alignment.
fn run(seed: u64) -> Result<[usize; 2], Error> {
    let (random, mut buffer) = (&mut Random(seed), Vec::new());
    let site = &Site::zoned(random);
    let (mut node, mut jobs) = (site.boot(&mut buffer, false), Vec::<Resident>::new());
    let [mut waits, mut misaligned] = [0; 2];
    for key in 0..200 {
        let leaving = random.below(12) as usize;
        if leaving < jobs.len() || jobs.len() == CAPACITY.jobs {
            node.release(jobs.remove(leaving % jobs.len()).id)?;
        }
        let drawn = site.draw(random, true);
        let alternatives = &Vec::from_iter(drawn.iter().map(Drawn::request));
        let (priority, preemptible) = (random.below(4) as i32, !random.one_in(8));
        let job = LoneJob { key, priority, preemptible, alternatives };
        let planned = node.plan(&job)?.map(answer);
        assert_eq!(planned.clone().ok(), after_reboot(site, jobs.iter(), &job), "seed {seed}");

        let why = node.explain(&job)?;
        assert_eq!(why.map(|why| why.refusal), planned.as_ref().err().copied());
        if let Some(why) = why.filter(|why| why.condition != Condition::NeedsTogether) {
            assert!(why.after_evictions < why.needed);
            // Alignment is blamed just when the request would fit if it floated.
            let alternatives = &[Request { align: Align::Float, ..alternatives[why.alternative] }];
            let present = jobs.iter().filter(|_| !why.refusal.is_never());
            let floats = after_reboot(site, present, &LoneJob { alternatives, ..job }).is_some();
            assert_eq!(why.condition == Condition::Alignment, floats, "seed {seed}");
            misaligned += usize::from(floats);
        }

        let staying = || jobs.iter().filter(|other| other.phase != Phase::Exiting);
        let expected = planned.ok().filter(|(.., victims)| victims.is_empty());
        let expected = expected.or_else(|| after_reboot(site, staying(), &job));
        let claimed = node.claim(&job, key)?.ok().map(|(id, plan)| (id, answer(plan)));
        assert_eq!(claimed.clone().map(|(_, answer)| answer), expected, "seed {seed}");
        if let Some((id, (alternative, grants, victims))) = claimed {
            let alternatives = &alternatives[alternative..=alternative];
            for &spared in &victims {
                let others = staying().filter(|it| it.key == spared || !victims.contains(&it.key));
                let meek = LoneJob { priority: i32::MIN, alternatives, ..job };
                assert_eq!(after_reboot(site, others, &meek), None, "seed {seed}");
            }
            for victim in jobs.iter_mut().filter(|other| victims.contains(&other.key)) {
                victim.phase = Phase::Exiting;
            }
            let phase = Phase::Waiting;
            jobs.push(Resident { id, key, priority, preemptible, started: key, grants, phase });
        }

        while let Some((id, _)) = node.next_ready()? {
            let place = jobs.iter().position(|job| job.id == id).unwrap();
            assert!(is_ready(site, &jobs, &jobs[place]), "seed {seed}");
            jobs[place].phase = Phase::Running;
        }
        for job in jobs.iter().filter(|job| job.phase == Phase::Waiting) {
            assert!(!is_ready(site, &jobs, job), "seed {seed}");
            assert!(jobs.iter().any(|other| other.phase == Phase::Exiting), "seed {seed}");
            waits += 1;
        }
    }
    Ok([waits, misaligned])
}

#[test]
fn claims_evict_no_more_than_they_must_and_start_once_their_cores_are_free() {
    let counts = Vec::from_iter((0..100).map(|seed| run(seed).unwrap()));
    let [waits, misaligned]: [usize; 2] = [0, 1].map(|at| counts.iter().map(|it| it[at]).sum());
    assert!(waits > 1000 && misaligned > 300, "only {waits} waits and {misaligned} misaligned");
}

fn two_zones() -> Site {
    let mut site = Site::zoned(&mut Random(0));
    site.zones = [0..8, 64..72].map(|it| Zone::new(it).unwrap().with(MEMORY, 100).unwrap()).into();
    site.core.amount = 1;
    site
}

#[test]
fn zones_and_links_need_their_own_constructor() {
    let (site, buffer) = (two_zones(), &mut [0; 8192]);
    let capacity = &SingleNodeCapacity { devices: 8, ..CAPACITY };
    for node in [Node { links: &[], ..site.node() }, Node { zones: &[], ..site.node() }] {
        let wide = SingleNode::new(buffer, capacity, &site.resources, &node).err();
        let narrow = SingleNode::narrow(buffer, capacity, &site.resources, &node).err();
        assert_eq!([wide, narrow], [Some(Error::NotZoned); 2]);
    }
    let mut refusal = |zones: &[Zone], len: usize| {
        let node = Node { zones, ..site.node() };
        SingleNode::zoned(&mut buffer[..len], capacity, &site.resources, &node).err()
    };
    assert_eq!(refusal(&[Zone::default(); 9], 8192), Some(Error::TooManyZones));
    assert_eq!(refusal(&[site.zones[0]; 2], 8192), Some(Error::BadZones));
    let for_64_cores = SingleNode::zoned_bytes(capacity, 2, 64);
    assert_eq!(refusal(&site.zones, for_64_cores), Some(Error::BufferTooSmall));
}

#[test]
fn an_adopted_job_names_only_what_the_zones_have() -> Result<(), Error> {
    let (site, mut buffer, mut plain_buffer) = (two_zones(), Vec::new(), Vec::new());
    let (mut node, mut plain) =
        (site.boot(&mut buffer, false), Site::new(1).boot(&mut plain_buffer, false));
    let adopt = |node: &mut SingleNode, parts: &[Grant]| {
        let grants = &[parts, &[Grant::of(CPU, 2), Grant::of(MEMORY, 90)]].concat();
        node.adopt(&AdoptedJob { grants, ..AdoptedJob::default() }).err()
    };
    let cores = Grant::of_cores(CPU, 1, 1, 0b101);
    assert_eq!(adopt(&mut plain, &[cores]), Some(Error::BadSeat));
    assert_eq!(adopt(&mut node, &[cores, cores]), Some(Error::Duplicate));
    for wrong in [
        Grant::of_cores(CPU, 0, 1, 1),
        Grant::of_cores(CPU, 0, 0, 1 << 8),
        Grant::of_cores(CPU, 0, 2, 1),
        Grant::of_cores(CPU, 0, 0, 0),
        Grant::of_cores(MEMORY, 0, 0, 1),
        Grant::of_zone(CPU, 0, 1),
        Grant::of_zone(MEMORY, 2, 1),
        Grant::of_zone(MEMORY, 0, 91),
    ] {
        assert_eq!(adopt(&mut node, &[wrong]), Some(Error::BadSeat), "{wrong:?}");
    }
    assert_eq!(node.jobs().count(), 0);

    assert_eq!(adopt(&mut node, &[cores, Grant::of_zone(MEMORY, 0, 90)]), None);
    let amounts = &[Ask::new(CPU, 2), Ask::new(MEMORY, 11)];
    let alternatives = &[Request { amounts, align: Align::Single, ..Request::default() }];
    let plan = node.plan(&LoneJob { alternatives, ..LoneJob::default() })?.unwrap();
    assert!(plan.grants.iter().flat_map(Grant::cores).eq([65, 67]));
    Ok(())
}
