//! Selection and the mix against the plain reference, on seeded random cases, and against BOINC's
//! own winners on its workload.

use schedlet::versions::{Host, Mix, NoPlanner, RejectionCause, Usage, VersionVerdict};
use schedlet_benches::versions::cases::Case;
use schedlet_benches::versions::plain::{Job, Latest, Room};
use schedlet_benches::versions::workload::{Workload, hosts, large_hosts};

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-8 * a.max(b)
}

fn positions(mask: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |at| mask >> at & 1 == 1)
}

/// Each job of the mix is one that the reference knows, they fit together, and they add up.
fn assert_sound(mix: &Mix, plain: &Latest, host: &Host) {
    let (mut room, mut flops) = (Room::of(host), 0.0);
    for batch in mix.batches {
        let usage = &mix.usages[batch.usage as usize];
        let devices = |job: &Job| job.devices.iter().fold(0, |mask, it| mask | 1 << it.0);
        let (_, job) = (plain.jobs(host))
            .find(|(index, job)| *index == batch.version as usize && devices(job) == batch.devices)
            .expect("the version runs on these devices");
        assert!(job.flops >= usage.flops * (1.0 - 1e-12) && job.memory == usage.memory);
        for _ in 0..batch.jobs {
            room = room.after(&Job { cpus: usage.cpus, ..job.clone() }).expect("the jobs fit");
            flops += usage.flops;
        }
    }
    assert!(close(flops, mix.flops));
    assert!(mix.flops >= mix.single_flops);
    assert!(mix.single_flops >= plain.select(host).map_or(0.0, |(_, job)| job.flops));
}

#[test]
fn selection_equals_the_reference() {
    let mut winners = 0;
    for seed in 0..4000 {
        let case = Case::random(seed, 1 + seed % 40, 20, 6);
        let mut usage = Usage::EMPTY;
        let ours = case.application().select(&case.host.prepare().unwrap(), &mut usage).unwrap();
        let theirs = Latest::new(&case.classes, &case.versions).select(&case.host);
        let ours = ours.map(|index| (index, usage.flops));
        assert_eq!(ours, theirs.map(|(index, job)| (index, job.flops)), "seed {seed}");
        winners += usize::from(ours.is_some());
    }
    assert!(winners > 3000);
}

/// For the host and for each device: accepted exactly where the reference has a job, with its
/// usage, and otherwise with numbers that show the miss.
#[test]
fn verdicts_equal_the_reference() {
    for seed in 0..1500 {
        let case = Case::random(seed, 8, 8, 5);
        let (application, host) = (case.application(), case.host.prepare().unwrap());
        let jobs: Vec<_> = Latest::new(&case.classes, &case.versions).jobs(&host).collect();
        let devices = (0..host.devices.len() as u32).map(Some).chain([None]);
        for (device, index) in devices.flat_map(|device| (0..8).map(move |index| (device, index))) {
            let uses = |job: &Job| {
                device.is_none_or(|at| job.devices.iter().any(|it| it.0 == at as usize))
            };
            let fitting = jobs.iter().filter(|it| it.0 == index && uses(&it.1)).map(|it| &it.1);
            let best = fitting.max_by(|a, b| a.flops.total_cmp(&b.flops));
            let mut usage = Usage::EMPTY;
            match (application.judge(index, &host, device, &mut NoPlanner, &mut usage), best) {
                (Ok(VersionVerdict::Accepted), Some(job)) => {
                    assert!(
                        close(usage.flops, job.flops) && usage.memory == job.memory,
                        "seed {seed}"
                    );
                    assert!(close(usage.cpus, job.cpus) || usage.flops != job.flops, "seed {seed}");
                    let enough = |it: &schedlet::versions::DeviceUsage| {
                        positions(it.among).count() as f64 >= it.share
                    };
                    assert!(usage.devices().iter().all(enough));
                }
                (Ok(VersionVerdict::Rejected(rejection)), None) => {
                    use RejectionCause::{Cpus, DeviceCount, Memory, Superseded};
                    if matches!(rejection.cause, Cpus | DeviceCount | Memory | Superseded) {
                        assert!(rejection.actual < rejection.needed, "seed {seed}: {rejection:?}");
                    }
                }
                other => panic!("seed {seed}, version {index}, device {device:?}: {other:?}"),
            }
        }
    }
}

#[test]
fn the_mix_equals_exhaustive_search() {
    let mut gains = 0;
    for seed in 0..6000 {
        let case = [(5, 5, 3), (7, 3, 4), (5, 9, 1)]
            .map(|(versions, cpus, devices)| move || Case::random(seed, versions, cpus, devices))
            [seed as usize % 3]();
        let (application, host) = (case.application(), case.host.prepare().unwrap());
        let plain = Latest::new(&case.classes, &case.versions);
        let mut buffer = vec![0; application.mix_bytes(&host)];
        let mix = application.mix(&host, &mut NoPlanner, 0, &mut buffer).unwrap();
        assert_sound(&mix, &plain, &host);
        assert!(mix.proved && close(mix.flops, plain.mix(&host)), "seed {seed}: {mix:?}");
        gains += usize::from(mix.flops > mix.single_flops);
    }
    assert!(gains > 500, "only {gains} cases need a mix");
}

/// Hosts too large for exhaustive search: more steps never hurt, and a proof is never overturned.
#[test]
fn a_mix_that_runs_out_of_steps_is_sound_and_says_so() {
    let mut cut_short = 0;
    for seed in 0..150 {
        let case = Case::random(seed, 24, 64, 8);
        let (application, host) = (case.application(), case.host.prepare().unwrap());
        let plain = Latest::new(&case.classes, &case.versions);
        let mut buffer = vec![0; application.mix_bytes(&host)];
        let mut earlier = (0.0, false);
        for steps in [1, 100, 20_000] {
            let mix = application.mix(&host, &mut NoPlanner, steps, &mut buffer).unwrap();
            assert_sound(&mix, &plain, &host);
            assert!(mix.steps <= steps && mix.flops >= earlier.0, "seed {seed}");
            assert!(!earlier.1 || mix.flops == earlier.0, "seed {seed}");
            earlier = (mix.flops, mix.proved);
            cut_short += usize::from(!mix.proved);
        }
    }
    assert!(cut_short > 100);
}

#[test]
fn the_workload_has_boincs_winners_and_proved_mixes() {
    for size in [8, 32, 128] {
        let workload = Workload::load(size);
        let select = |host| {
            workload.application.select(&workload.prepare(host), &mut Usage::default()).unwrap()
        };
        assert_eq!(hosts().iter().map(select).collect::<Vec<_>>(), workload.winners);
        for host in hosts().iter().chain(&large_hosts()).map(|host| workload.prepare(host)) {
            let mut buffer = vec![0; workload.application.mix_bytes(&host)];
            let mix = workload.application.mix(&host, &mut NoPlanner, 0, &mut buffer).unwrap();
            assert!(mix.proved);
            assert_sound(&mix, &workload.plain, &host);
        }
    }
}
