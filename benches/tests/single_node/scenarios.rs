//! Cases that the seeded runs do not reach: limits, misuse and a reboot.

use schedlet::{
    AMOUNT_MAX, AdoptedJob, Ask, Device, Error, Grant, LONE_JOBS_MAX, LoneJob, Need, Node, Request,
    Resource, SingleNode, SingleNodeCapacity,
};
use schedlet_benches::random::Random;

use crate::site::{CAPACITY, CPU, Drawn, GPU, MEMORY, SITE_LICENCE, Site, free};

fn asking(amounts: &[Ask]) -> Request<'_> {
    Request { amounts, ..Request::default() }
}

fn holding(grants: &[Grant]) -> AdoptedJob<'_> {
    AdoptedJob { grants, preemptible: true, ..AdoptedJob::default() }
}

#[test]
fn one_large_victim_is_preferred_to_three_that_would_yield_before_it() -> Result<(), Error> {
    let mut buffer = Vec::new();
    let mut node = Site::new(1).boot(&mut buffer, false);
    node.adopt(&AdoptedJob { key: 7, ..holding(&[Grant::of(CPU, 16)]) })?;
    (0..3).try_for_each(|_| node.adopt(&holding(&[Grant::of(MEMORY, 10)])).map(drop))?;
    let (memory, cores) = ([Ask::new(MEMORY, 200)], [Ask::new(CPU, 16)]);
    let alternatives = &[asking(&memory), asking(&cores)];
    let admission =
        node.admit(&LoneJob { priority: 1, alternatives, ..Default::default() }, 0)?.unwrap();
    assert_eq!(
        (admission.alternative, admission.victims.len(), admission.victims[0].key),
        (1, 1, 7)
    );
    Ok(())
}

#[test]
fn a_node_that_adopts_its_jobs_in_any_order_decides_as_if_it_had_not_rebooted() -> Result<(), Error>
{
    let (site, random) = (Site::new(1), &mut Random(1));
    let (mut buffer, mut other_buffer, mut saved) = (Vec::new(), Vec::new(), Vec::new());
    let mut node = site.boot(&mut buffer, true);
    for key in 0..500 {
        let mut rebooted = site.boot(&mut other_buffer, true);
        saved.retain(|(job, _): &(AdoptedJob, Vec<Grant>)| node.jobs().any(|it| it.1 == job.key));
        saved.reverse();
        for (job, grants) in &saved {
            rebooted.adopt(&AdoptedJob { grants, ..*job })?;
        }
        let drawn = site.draw(random, true);
        let alternatives = &drawn.iter().map(Drawn::request).collect::<Vec<_>>();
        let (priority, started) = (key as i32 / 5, key / 2);
        let job = LoneJob { key, priority, preemptible: true, alternatives };
        let answer = |node: &mut SingleNode| {
            let admission = node.admit(&job, started).unwrap().ok()?;
            let victims: Vec<_> = admission.victims.iter().map(|victim| victim.key).collect();
            Some((admission.grants.to_vec(), victims))
        };
        let answers = [answer(&mut node), answer(&mut rebooted)];
        assert_eq!(answers[0], answers[1]);
        if let Some((grants, _)) = &answers[0] {
            saved.push((AdoptedJob { key, priority, started, ..holding(&[]) }, grants.to_vec()));
        }
    }
    Ok(())
}

#[test]
fn a_bad_adoption_names_its_cause_and_changes_nothing() {
    let mut buffer = Vec::new();
    let mut node = Site::new(1).boot(&mut buffer, true);
    let (idle, mut too_much_memory) = (free(&node), Grant::of_device(GPU, 11, 0));
    too_much_memory.memory = 9;
    for (grant, error) in [
        (Grant::of(CPU, 1), Error::Duplicate),
        (Grant::of_device(GPU, 10, 1), Error::Duplicate),
        (Grant::of(9, 1), Error::UnknownResource),
        (Grant::of(GPU, 1), Error::WrongKind),
        (Grant::of_device(MEMORY, 10, 1), Error::WrongKind),
        (Grant::of(MEMORY, AMOUNT_MAX + 1), Error::AmountTooLarge),
        (Grant::of(SITE_LICENCE, 2), Error::BadMachinePoolAsk),
        (Grant::of_device(GPU, 99, 1000), Error::BadSeat),
        (Grant::of_device(GPU, 11, 0), Error::BadShare),
        (Grant::of_device(GPU, 11, 1001), Error::BadShare),
        (too_much_memory, Error::BadShare),
    ] {
        let grants = [Grant::of(CPU, 1), Grant::of_device(GPU, 10, 1), grant];
        assert_eq!(node.adopt(&holding(&grants)), Err(error));
    }
    assert_eq!(node.adopt(&AdoptedJob { started: u64::MAX, ..holding(&[]) }), Err(Error::BadTime));
    assert_eq!((free(&node), node.jobs().count()), (idle, 0));
}

#[test]
fn a_narrow_node_believes_a_job_that_holds_more_than_32_bits() -> Result<(), Error> {
    let mut buffer = Vec::new();
    let mut node = Site::new(1).boot(&mut buffer, true);
    let id = node.adopt(&holding(&[Grant::of(CPU, 1 << 40)]))?;
    assert_eq!(node.free(CPU)?, 0);
    node.release(id)?;
    assert_eq!(node.free(CPU)?, 16);
    Ok(())
}

#[test]
fn adoptions_cannot_overflow_what_is_held() -> Result<(), Error> {
    let capacity = SingleNodeCapacity { jobs: 2000, resources: 1, ..Default::default() };
    let mut buffer = vec![0; SingleNode::bytes(&capacity)];
    let mut node = SingleNode::new(&mut buffer, &capacity, &[], &Node::default())?;
    let error = (0..2000).find_map(|_| node.adopt(&holding(&[Grant::of(0, AMOUNT_MAX)])).err());
    assert_eq!(error, Some(Error::Overflow));
    Ok(())
}

#[test]
fn a_job_can_take_64_devices_of_two_types_or_every_resource_of_a_node_with_none()
-> Result<(), Error> {
    let capacity = SingleNodeCapacity { jobs: 1, resources: 70, devices: 64, attributes: 0 };
    let mut buffer = vec![0; SingleNode::bytes(&capacity)];
    for second_type in [0, 1] {
        let devices: Vec<_> =
            (0..64).map(|key| Device::new(key as u32 % 2 * second_type, key, 0)).collect();
        let spec = Node { devices: &devices, ..Node::default() };
        let mut node = SingleNode::new(&mut buffer, &capacity, &[Resource::device(); 2], &spec)?;
        let needs = &[Need::new(0, 32), Need::new(second_type, 32)];
        let alternatives = &[Request { needs, ..Request::default() }];
        assert_eq!(
            node.admit(&LoneJob { alternatives, ..Default::default() }, 0)?.unwrap().grants.len(),
            64
        );
    }
    let capacity = SingleNodeCapacity { devices: 1, ..capacity };
    let mut node = SingleNode::new(
        &mut buffer,
        &capacity,
        &[],
        &Node { amounts: &[1; 70], ..Node::default() },
    )?;
    let amounts: Vec<_> = (6..70).map(|resource| Ask::new(resource, 1)).collect();
    assert!(
        node.admit(&LoneJob { alternatives: &[asking(&amounts)], ..Default::default() }, 0)?
            .is_ok()
    );
    assert_eq!((node.free(5)?, node.free(69)?), (1, 0));
    Ok(())
}

#[test]
fn a_bad_node_is_an_error() {
    let (site, mut buffer) = (Site::new(1), vec![0; SingleNode::bytes(&CAPACITY)]);
    let mut error = |start, capacity| {
        SingleNode::new(&mut buffer[start..], &capacity, &site.resources, &site.node()).err()
    };
    assert_eq!(error(1, CAPACITY), Some(Error::BufferTooSmall));
    for (capacity, expected) in [
        (SingleNodeCapacity { jobs: 0, ..CAPACITY }, Error::BadCapacity),
        (SingleNodeCapacity { jobs: LONE_JOBS_MAX + 1, ..CAPACITY }, Error::BadCapacity),
        (SingleNodeCapacity { devices: 3, ..CAPACITY }, Error::TooManyDevices),
        (SingleNodeCapacity { resources: 4, ..CAPACITY }, Error::UnknownResource),
        (SingleNodeCapacity { attributes: 1, ..CAPACITY }, Error::UnknownAttribute),
    ] {
        assert_eq!(error(0, capacity), Some(expected));
    }
    let large_device = Site::new(250_001);
    for node in [large_device.node(), Node { amounts: &[4_000_000_001], ..Node::default() }] {
        let narrow = SingleNode::narrow(&mut buffer, &CAPACITY, &site.resources, &node);
        assert_eq!(narrow.err(), Some(Error::AmountTooLarge));
    }
}

#[test]
fn a_bad_job_is_an_error_whichever_alternative_has_the_fault() -> Result<(), Error> {
    let mut buffer = Vec::new();
    let mut node = Site::new(1).boot(&mut buffer, false);
    for (ask, error) in [
        (Ask::new(5, 1), Error::UnknownResource),
        (Ask::new(64, 1), Error::UnknownResource),
        (Ask::new(CPU, 1), Error::Duplicate),
        (Ask::new(GPU, 1), Error::WrongKind),
        (Ask::range(MEMORY, 1, AMOUNT_MAX + 1), Error::AmountTooLarge),
    ] {
        let amounts = [Ask::new(CPU, 1), ask];
        let job = LoneJob { alternatives: &[asking(&[]), asking(&amounts)], ..LoneJob::default() };
        let errors = [node.admit(&job, 0).err(), node.plan(&job).err(), node.claim(&job, 0).err()];
        assert_eq!((errors, node.explain(&job)), ([Some(error); 3], Err(error)));
    }
    assert_eq!(node.admit(&LoneJob::default(), 0).err(), Some(Error::BadSize));

    let job = LoneJob { alternatives: &[asking(&[])], ..LoneJob::default() };
    assert_eq!(node.admit(&job, u64::MAX).err(), Some(Error::BadTime));
    let id = node.admit(&job, 0)?.unwrap().job;
    node.release(id)?;
    node.admit(&job, 0)?.unwrap();
    assert_eq!([id, Default::default()].map(|id| node.release(id)), [Err(Error::StaleJob); 2]);
    Ok(())
}
