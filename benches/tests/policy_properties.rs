//! What holds of any site's policy, by checks that share nothing with the kernel or the reference.
//! Each is also run where it must fail, and counts the events that it is about.

#[path = "policy_properties/cover.rs"]
mod cover;
#[path = "policy_properties/site.rs"]
mod site;

use std::collections::BTreeMap;

use schedlet::{FairnessTest, JobState, Measure, Order, RoundSettings, Rules};
use schedlet_benches::cluster::Memory;

use site::{Site, Step, Withheld, Work};

/// The ticks without a start or an eviction after which a site is at rest, and the most that it gets.
const QUIET_TICKS: u64 = 8;
const TICKS_MAX: u64 = 300;
const PERIOD: u64 = 10;

#[derive(Debug, Default)]
struct Counts(BTreeMap<String, u64>);

impl Counts {
    fn add(&mut self, event: &str, has_happened: bool) {
        *self.0.entry(event.into()).or_default() += u64::from(has_happened);
    }

    #[track_caller]
    fn expect(&self, least: u64, events: &[&str]) {
        for &event in events {
            assert!(self.0.get(event) >= Some(&least), "too few of \"{event}\" in {self:#?}");
        }
    }
}

/// `$POLICY_SEEDS` runs more seeds than the usual.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("POLICY_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Jobs evict as soon as they may.
fn impatient(site: &mut Site) -> RoundSettings {
    RoundSettings {
        owed_ticks: 0,
        retry_ticks: 1,
        period_ticks: PERIOD,
        depth: site.random.pick(&[1, 1, 3, 0]),
        overtake_limited: site.random.one_in(2),
        ..RoundSettings::default()
    }
}

/// Leaves bring their jobs one after another, and no job ends. Says whether each wave came to rest.
fn contend(site: &mut Site, mut watch: impl FnMut(&Site, &Step)) -> bool {
    let (settings, priorities) = (impatient(site), 1 + site.random.below(3));
    site.set_settings(settings);
    (0..6).all(|_| {
        site.submit(8, priorities);
        let (start, mut last_change) = (site.now, site.now);
        while site.now < last_change + QUIET_TICKS && site.now < start + TICKS_MAX {
            site.round(|site, step| {
                last_change = site.now;
                watch(site, step);
            });
            site.tick();
        }
        site.now < start + TICKS_MAX
    })
}

/// Each victim of a step as it was before, and whether it had its displacer's priority.
fn victims(step: &Step) -> impl Iterator<Item = (&Work, bool)> {
    let with_key = |key| step.before.iter().find(|job| job.spec.key == key).unwrap();
    step.victims.iter().map(move |victim| {
        let own = step.before.iter().find(|job| job.id == victim.job).unwrap();
        (own, own.spec.priority == with_key(victim.displacer_key).spec.priority)
    })
}

fn restless_seeds(seeds: std::ops::Range<u64>, rules: Rules, counts: &mut Counts) -> Vec<u64> {
    let is_restless = |&seed: &u64| {
        let memory = &mut Memory::default();
        let mut site = Site::new(memory, seed, Withheld::Nothing);
        site.kernel.cluster.set_rules(&rules);
        site.has_ranges = seed % 2 == 1;
        !contend(&mut site, |site, step| {
            counts.add("shrinks", step.victims.iter().any(|victim| victim.shrinks.is_set()));
            for (job, is_equal) in victims(step) {
                counts.add(if is_equal { "for a share" } else { "for a priority" }, true);
                counts.add("of gangs", job.size > 1);
                counts.add("of GPUs", job.each[1] > 0);
                counts.add("three deep", site.path(job.leaf).count() >= 3);
                counts.add(
                    "under a cap",
                    site.path(job.leaf).any(|it| site.tree[it].caps != [None; 2]),
                );
            }
        })
    };
    seeds.filter(is_restless).collect()
}

#[test]
fn evictions_end() {
    let counts = &mut Counts::default();
    assert_eq!(restless_seeds(seeds(300), Rules::default(), counts), [0; 0]);
    counts.expect(
        100,
        &[
            "for a share",
            "for a priority",
            "shrinks",
            "of gangs",
            "of GPUs",
            "three deep",
            "under a cap",
        ],
    );
}

#[test]
fn evictions_go_on_without_the_test_of_shares() {
    let rules = Rules { test: FairnessTest::Always, ..Rules::default() };
    let counts = &mut Counts::default();
    let restless = restless_seeds(0..40, rules, counts);
    assert!(restless.len() >= 5, "only {restless:?}, with {counts:?}");
}

fn seeds_where_cover_fails(
    seeds: std::ops::Range<u64>,
    withheld: Withheld,
    counts: &mut Counts,
) -> Vec<u64> {
    let fails = |&seed: &u64| {
        let (memory, mut has_failed) = (&mut Memory::default(), false);
        contend(&mut Site::new(memory, seed, withheld), |site, step| {
            for (job, is_equal) in victims(step) {
                let covered = cover::covered(site, &step.before, job.leaf);
                has_failed |= is_equal && covered.contains(&job.id);
                counts.add("yields beside a covered job", is_equal && !covered.is_empty());
                counts.add("covered, and yields to a higher priority", covered.contains(&job.id));
            }
        });
        has_failed
    };
    seeds.filter(fails).collect()
}

#[test]
fn no_covered_job_yields_to_its_own_priority() {
    let counts = &mut Counts::default();
    assert_eq!(seeds_where_cover_fails(seeds(300), Withheld::Nothing, counts), [0; 0]);
    counts
        .expect(100, &["yields beside a covered job", "covered, and yields to a higher priority"]);
}

#[test]
fn covered_jobs_do_yield_if_the_kernel_knows_of_no_guarantees() {
    assert!(
        seeds_where_cover_fails(0..30, Withheld::Guarantees, &mut Counts::default()).len() >= 5
    );
}

/// For each bound over a job that has just started: its kind, its most, its use, and the job's part.
fn bounds_over(site: &Site, job: &Work) -> Vec<(String, u64, u64, u64)> {
    let last_pass = site.now - site.now % PERIOD;
    let part = |job: &Work, measure, resource: usize| {
        let (amount, ticks) = (job.seated * job.each[resource], job.spec.time_limit);
        match measure {
            Measure::Amount | Measure::JobAmount => amount,
            Measure::Jobs => 1,
            Measure::AmountTicks => {
                amount * ticks.saturating_sub(last_pass.saturating_sub(job.started))
            }
            Measure::JobTicks => ticks,
        }
    };
    let mut bounds = Vec::new();
    let mut add = |kind: &str, (measure, resource, max), counts_in: &dyn Fn(&Work) -> bool| {
        let is_a_sum = !matches!(measure, Measure::JobAmount | Measure::JobTicks);
        let others = site.jobs.iter().filter(|it| is_a_sum && it.id != job.id && counts_in(it));
        let others = others.filter(|it| matches!(it.state, JobState::RUNNING | JobState::EXITING));
        let (own, rest) =
            (part(job, measure, resource), others.map(|it| part(it, measure, resource)));
        bounds.push((format!("{kind} on {measure:?}"), max, own + rest.sum::<u64>(), own));
    };
    for &(index, _) in job.limits.iter().filter(|(_, is_exempt)| !is_exempt) {
        let limit = site.limits[index];
        let names_it = |other: &Work| other.limits.iter().any(|own| own.0 == index);
        add("limit", (limit.measure, limit.resource as usize, limit.max), &names_it);
    }
    for queue in site.path(job.leaf) {
        let (own, kind) =
            (&site.tree[queue], if queue == job.leaf { "cap" } else { "parent's cap" });
        let amounts = (0..2).filter_map(|it| Some((Measure::Amount, it, own.caps[it]?)));
        for cap in amounts.chain(own.jobs_max.map(|max| (Measure::Jobs, 0, max.into()))) {
            add(kind, cap, &|other| site.path(other.leaf).any(|above| above == queue));
        }
    }
    bounds
}

const BOUNDS: [&str; 9] = [
    "limit on Amount",
    "limit on Jobs",
    "limit on AmountTicks",
    "limit on JobAmount",
    "limit on JobTicks",
    "cap on Amount",
    "cap on Jobs",
    "parent's cap on Amount",
    "parent's cap on Jobs",
];

/// Counts the starts that pass each kind of bound, and those that leave no room for a second such job.
fn passed_and_filled(seeds: std::ops::Range<u64>, withheld: Withheld) -> [Counts; 2] {
    let [mut passed, mut filled] = <[Counts; 2]>::default();
    for seed in seeds {
        let memory = &mut Memory::default();
        let mut site = Site::new(memory, seed, withheld);
        let order = Order::from_repr(seed as u32 % 4).unwrap();
        let settings = RoundSettings { order, ..impatient(&mut site) };
        site.set_settings(settings);
        while site.now < 150 {
            site.end_jobs();
            if site.now.is_multiple_of(6) {
                site.submit(4, 3);
            }
            site.round(|site, step| {
                let started = site.jobs.iter().filter(|job| step.started.contains(&job.id));
                for (kind, max, used, own) in started.flat_map(|job| bounds_over(site, job)) {
                    passed.add(&kind, own > 0 && used > max);
                    filled.add(&kind, own > 0 && used + own > max);
                }
            });
            site.tick();
        }
    }
    [passed, filled]
}

#[test]
fn no_start_passes_a_limit_or_a_cap() {
    let [passed, filled] = passed_and_filled(seeds(200), Withheld::Nothing);
    assert!(passed.0.values().all(|&count| count == 0), "{passed:#?}");
    filled.expect(50, &BOUNDS);
}

#[test]
fn starts_do_pass_the_bounds_that_the_kernel_does_not_know_of() {
    passed_and_filled(0..40, Withheld::Bounds)[0].expect(5, &BOUNDS);
}
