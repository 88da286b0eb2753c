//! Replays of logs on one pool, against the plain reference and against published schedules.

use schedlet::replay::Policy;
use schedlet_benches::random::Random;
use schedlet_benches::rounds::plain;
use schedlet_benches::rounds::pool::Log;

/// Short run times make many events fall in one second, and many ends coincide.
#[test]
fn easy_and_fcfs_start_every_job_when_the_plain_reference_does() {
    for seed in 0..150 {
        let random = &mut Random(seed);
        let (processors, run_max, load) =
            (random.pick(&[4, 32, 500]), random.pick(&[5, 60, 5000]), random.pick(&[70, 100, 200]));
        let log = Log::generate(random, processors, 300, run_max, load);
        for (policy, backfill) in [(Policy::Easy, true), (Policy::Fcfs, false)] {
            let starts: Vec<_> = log.replay(policy).0.iter().map(|history| history.start).collect();
            assert_eq!(starts, plain::start_times(&log, backfill), "seed {seed}, {policy:?}");
        }
    }
}

#[test]
fn the_reference_logs_give_their_known_waits_and_smallest_halves_the_slowdown() {
    let known = [
        ("KTH-SP2", 194_655_880, "353776.41"),
        ("SDSC-SP2", 1_110_950_698, "1535568.62"),
        ("CTC-SP2", 1_076_386_199, "655557.12"),
        ("SDSC-BLUE", 1_830_118_698, "360207.51"),
        ("CEA-curie", 2_087_606_318, "175288.52"),
    ];
    let mut ratios = 1.0;
    for (name, easy_total_wait, fcfs_mean_wait) in known {
        let Some(log) = Log::reference(name) else { return };
        let [easy, fcfs, smallest] =
            [Policy::Easy, Policy::Fcfs, Policy::Smallest].map(|policy| log.replay(policy).1);
        println!(
            "{name}: slowdown {:.1} against {:.1}, longest wait {} h against {} h",
            smallest.bounded_slowdown,
            easy.bounded_slowdown,
            smallest.longest_wait / 3600,
            easy.longest_wait / 3600,
        );
        assert_eq!((easy.total_wait, easy.unfinished), (easy_total_wait, 0), "{name}");
        assert_eq!(format!("{:.2}", fcfs.mean_wait), fcfs_mean_wait, "{name}");
        assert!(smallest.bounded_slowdown < easy.bounded_slowdown, "{name}");
        assert!(smallest.longest_wait * 2 <= easy.longest_wait * 3, "{name}");
        ratios *= smallest.bounded_slowdown / easy.bounded_slowdown;
    }
    println!("geometric mean {:.3}", ratios.powf(0.2));
    assert!(ratios.powf(0.2) <= 0.5);
}

/// The total waits of a log at depths of 4 and 32, and with no limit.
fn check_depths(name: &str, total_waits: [u64; 3]) {
    let Some(log) = Log::reference(name) else { return };
    let waits = [4, 32, 0].map(|depth| log.replay_at_depth(Policy::Easy, depth).1.total_wait);
    assert_eq!(waits, total_waits, "{name}");
}

#[test]
fn deeper_backfill_gives_the_known_waits() {
    check_depths("KTH-SP2", [206_337_912, 206_921_961, 208_373_805]);
    check_depths("SDSC-SP2", [1_199_883_163, 1_189_645_438, 1_173_312_561]);
}

#[test]
#[ignore = "takes minutes; run it with --release"]
fn deeper_backfill_gives_the_known_waits_of_the_large_logs() {
    check_depths("CTC-SP2", [1_453_050_549, 1_515_029_355, 1_361_946_921]);
    check_depths("SDSC-BLUE", [2_002_430_647, 1_959_918_440, 1_773_028_306]);
    check_depths("CEA-curie", [2_336_650_367, 3_108_025_056, 2_353_306_411]);
}
