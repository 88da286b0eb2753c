//! Jobs that carry versions: which node, version and devices they get, alone, in gangs and when
//! they must evict.

use schedlet::versions::{
    AppVersion, Application, ClassCapacity, DeviceRecipe, DeviceUsage, Host, HostDevice,
    JobProgress, NoPlanner, PlanClass, PlanClasses, PreparedHost, Recipe, Usage, VersionVerdict,
    VersionsError,
};
use schedlet::{
    AddVersionsError, Ask, Capacity, Cluster, Device, Error, Gang, HostLayout, Job, KindResource,
    Member, Node, PlanRows, Request, RequestId, RequestShape, Resource, VersionAlternative,
};
use schedlet_benches::versions::cases::Case;

const CPU: u32 = 0;
const MEMORY: u32 = 1;
const GPU: u32 = 2;
const LICENCE: u32 = 3;
const GIB: u64 = 1 << 30;

const CUDA: u64 = 7;
const LAYOUT: HostLayout = HostLayout {
    cpu: CPU,
    memory: MEMORY,
    label: 0,
    cpu_unit: 0,
    reference_flops: 1e9,
    kinds: &[KindResource::new(CUDA, GPU)],
};
const STRONG: HostDevice = HostDevice { kind: CUDA, peak_flops: 100e9, memory: 12 * GIB };
const WEAK: HostDevice = HostDevice { kind: CUDA, peak_flops: 20e9, memory: 2 * GIB };

fn host(cpus: u32, cpu_flops: f64, devices: &'static [HostDevice]) -> Host<'static> {
    Host { cpus, cpu_flops, memory: 64 * GIB, devices, ..Host::default() }
}

fn threads(threads_max: u32) -> PlanClass<'static> {
    let recipe = Recipe { threads_max, tell_threads: true, ..Recipe::default() };
    PlanClass { recipe, ..PlanClass::default() }
}

/// One CPU, and a share of the GPUs.
fn gpu(share: f64, memory: u64) -> PlanClass<'static> {
    let devices =
        vec![DeviceRecipe { kind: CUDA, share, memory, ..DeviceRecipe::default() }].leak();
    PlanClass { recipe: Recipe { cpus: 1.0, ..Recipe::default() }, devices, ..PlanClass::default() }
}

/// A version for each class.
fn application(listed: &[PlanClass]) -> Application<'static> {
    let capacity = ClassCapacity { classes: 8, requirements: 0, device_recipes: 8, text_bytes: 0 };
    let mut classes = PlanClasses::new(vec![0; 4096].leak(), capacity).unwrap();
    let add = |(key, class): (u64, &PlanClass)| {
        classes.add(&PlanClass { key, ..*class }).unwrap();
        AppVersion { plan_class: key, ..AppVersion::default() }
    };
    let versions: Vec<_> = (1..).zip(listed).map(add).collect();
    Application::new(vec![0; 4096].leak(), Box::leak(classes.into()), &versions).unwrap()
}

/// What one member got: its node's key, its version, and its devices' positions in the host.
type Got = (u64, u32, Vec<u64>);

/// A cluster with a node for each host, whose key is the host's index.
struct Farm<'h> {
    cluster: Cluster<'static>,
    layout: HostLayout<'h>,
    hosts: Vec<PreparedHost<'h>>,
    alternatives: Vec<VersionAlternative>,
    evicted: Vec<u64>,
}

impl<'h> Farm<'h> {
    fn new(hosts: &[Host<'h>]) -> Self {
        Self::with_layout(LAYOUT, hosts)
    }

    fn with_layout(layout: HostLayout<'h>, hosts: &[Host<'h>]) -> Self {
        let capacity = Capacity::new(8, 512);
        let buffer = vec![0; Cluster::bytes(&capacity)].leak();
        let mut cluster = Cluster::new(buffer, &capacity).unwrap();
        cluster.set_resource(GPU, &Resource::device()).unwrap();
        cluster.set_resource(LICENCE, &Resource::pool(1)).unwrap();
        for (index, host) in (0..).zip(hosts) {
            let (amounts, devices) = (&mut [0; 2], &mut [Device::default(); 8]);
            let devices = layout.describe(host, amounts, devices).unwrap();
            let (key, labels) = (index.into(), &[layout.label_of(index)]);
            cluster.add_node(&Node { key, amounts, devices, labels, ..Node::default() }).unwrap();
        }
        let hosts = hosts.iter().map(|host| host.prepare().unwrap()).collect();
        Self { cluster, layout, hosts, alternatives: Vec::new(), evicted: Vec::new() }
    }

    fn add(
        &mut self,
        versions: &Application,
        common: &Request,
    ) -> Result<RequestId, AddVersionsError> {
        let len = self.hosts.iter().map(|host| versions.alternatives_max(host)).sum();
        let (hosts, rows) = (self.hosts.clone(), &mut vec![VersionAlternative::default(); len]);
        let (id, rows) = self.cluster.add_versions(
            &self.layout,
            versions,
            hosts,
            &mut NoPlanner,
            common,
            rows,
        )?;
        self.alternatives = rows.to_vec();
        Ok(id)
    }

    fn job(&mut self, classes: &[PlanClass]) -> Job {
        Job::new(0, self.add(&application(classes), &Request::default()).unwrap())
    }

    fn gang(&mut self, job: &Job, count: u32) -> Job {
        let members = &[Member { request: job.request, count }];
        Job {
            request: self.cluster.add_gang(&Gang { members, ..Gang::default() }).unwrap(),
            ..*job
        }
    }

    fn place(&mut self, job: &Job) -> Option<Vec<Got>> {
        let mut rows = PlanRows::<8, 64, 16>::new();
        let rows = &mut rows.buffer();
        let (_, plan) = self.cluster.place(job, 0, rows).unwrap().ok()?;
        self.evicted = plan.victims.iter().map(|victim| victim.key).collect();
        let got = plan.placements.iter().map(|it| {
            let row = self.alternatives[it.alternative as usize];
            assert_eq!((row.request, row.flops / 1e9), (it.request, it.speed));
            let devices = it.grants(plan.grants).unwrap().iter().filter(|grant| grant.is_device());
            (it.node_key, row.version, devices.map(|grant| grant.key).collect())
        });
        Some(got.collect())
    }

    fn fill(&mut self, job: &Job) -> Vec<Got> {
        std::iter::from_fn(|| self.place(job)).flatten().collect()
    }
}

#[test]
fn each_job_takes_the_fastest_node_and_version_that_are_left() {
    let mut farm = Farm::new(&[host(4, 1e9, &[WEAK, STRONG]), host(4, 10e9, &[])]);
    let job = farm.job(&[threads(1), threads(3), gpu(1.0, 0)]);
    let expected = [(0, 2, vec![1]), (1, 1, vec![]), (0, 2, vec![0]), (1, 0, vec![])];
    assert_eq!(farm.fill(&job), [&expected[..], &[(0, 0, vec![]), (0, 0, vec![])]].concat());
}

#[test]
fn a_core_and_a_gpu_or_sixteen_cores_run_two_of_each_on_thirty_four() {
    let mut farm = Farm::new(&[host(34, 1e9, &[STRONG, STRONG])]);
    let job = farm.job(&[gpu(1.0, 0), threads(16)]);
    assert_eq!(farm.fill(&job), [(0, 0, vec![0]), (0, 0, vec![1]), (0, 1, vec![]), (0, 1, vec![])]);
}

#[test]
fn a_device_holds_as_many_jobs_as_its_capacity_and_its_memory_allow() {
    const UNKNOWN: HostDevice = HostDevice { memory: 0, ..STRONG };
    for (devices, share, memory, jobs) in [
        (&[STRONG], 1.0 / 3.0, 0, 3),
        (&[STRONG], 1.0 / 3.0, 4 * GIB, 3),
        (&[STRONG], 0.1, 4 * GIB, 3),
        (&[STRONG], 0.1, 4 * GIB + 1, 2),
        (&[STRONG], 0.5, GIB, 2),
        (&[STRONG], 0.1, 20 * GIB, 1),
        (&[UNKNOWN], 0.25, 20 * GIB, 4),
    ] {
        let mut farm = Farm::new(&[host(16, 1e9, devices)]);
        let job = farm.job(&[gpu(share, memory)]);
        assert_eq!(farm.fill(&job).len(), jobs, "{share} with {memory} bytes");
    }
}

#[test]
fn a_job_on_two_devices_takes_the_fastest_pair_that_is_free() {
    let mut farm = Farm::new(&[host(8, 1e9, &[STRONG, WEAK, STRONG, WEAK])]);
    let job = farm.job(&[gpu(2.0, 0)]);
    assert_eq!(farm.fill(&job), [(0, 0, vec![0, 2]), (0, 0, vec![1, 3])]);
}

#[test]
fn a_kind_that_the_layout_leaves_out_shifts_no_other_device() {
    const OTHER: HostDevice = HostDevice { kind: 8, ..STRONG };
    let mut farm = Farm::new(&[host(8, 1e9, &[OTHER, WEAK, STRONG])]);
    let job = farm.job(&[gpu(1.0, 0)]);
    assert_eq!(farm.fill(&job), [(0, 0, vec![2]), (0, 0, vec![1])]);
}

#[test]
fn a_gangs_members_each_take_the_fastest_that_is_left_or_none_does() {
    let mut farm = Farm::new(&[host(1, 1e9, &[WEAK]), host(2, 1e9, &[STRONG])]);
    let job = farm.job(&[threads(1), gpu(1.0, 0)]);
    let (four, three) = (farm.gang(&job, 4), farm.gang(&job, 3));
    assert_eq!(farm.place(&four), None);
    assert_eq!(farm.place(&three).unwrap(), [(1, 1, vec![0]), (0, 1, vec![0]), (1, 0, vec![])]);
}

#[test]
fn an_urgent_job_takes_a_slow_free_version_before_it_evicts_and_then_the_fastest_victim() {
    let mut farm = Farm::new(&[host(3, 1e9, &[WEAK, STRONG])]);
    let job = farm.job(&[threads(1), gpu(1.0, 0)]);
    for key in [1, 2] {
        farm.place(&Job { key, preemptible: true, ..job }).unwrap();
    }
    let urgent = Job { priority: 1, ..job };
    assert_eq!((farm.place(&urgent).unwrap(), &farm.evicted), (vec![(0, 0, vec![])], &vec![]));
    assert_eq!((farm.place(&urgent).unwrap(), &farm.evicted), (vec![(0, 1, vec![1])], &vec![1]));
    assert_eq!((farm.place(&urgent).unwrap(), &farm.evicted), (vec![(0, 1, vec![0])], &vec![2]));
    assert_eq!(farm.place(&urgent), None);
}

#[test]
fn an_urgent_gang_evicts_those_who_share_its_devices() {
    let mut farm = Farm::new(&[host(4, 1e9, &[STRONG]), host(4, 1e9, &[WEAK])]);
    let half = farm.job(&[gpu(0.5, 0)]);
    for key in 1..=3 {
        farm.place(&Job { key, preemptible: true, ..half }).unwrap();
    }
    let whole = farm.job(&[gpu(1.0, 0)]);
    let gang = farm.gang(&Job { priority: 1, ..whole }, 2);
    let mut got = farm.place(&gang).unwrap();
    got.sort();
    farm.evicted.sort();
    assert_eq!((got, farm.evicted), (vec![(0, 0, vec![0]), (1, 0, vec![0])], vec![1, 2, 3]));
}

#[test]
fn a_gang_ends_by_its_slowest_members_flops_and_then_by_its_reports() {
    let mut farm = Farm::new(&[host(2, 1e9, &[STRONG, WEAK])]);
    let job = farm.job(&[gpu(1.0, 0)]);
    let gang = farm.gang(&Job { time_limit: 20_000, ..job }, 2);
    let id = farm.cluster.submit(&gang, 50).unwrap();
    assert_eq!(farm.cluster.progress(id, 50), Err(Error::WrongState));
    farm.cluster.round(50, &mut PlanRows::<2, 16, 0>::new().buffer()).unwrap();
    let remaining = |now, done| {
        let progress = JobProgress { done, ..farm.cluster.progress(id, now).unwrap() };
        progress.remaining().unwrap().round()
    };
    assert_eq!((remaining(50, 0.0), remaining(150, 0.25)), (1000.0, 750.0));
}

#[test]
fn what_is_common_joins_every_version() {
    let mut farm = Farm::new(&[host(8, 1e9, &[])]);
    let amounts = &[Ask::new(LICENCE, 1), Ask::new(CPU, 500)];
    let common = Request { amounts, text: b"render", ..Request::default() };
    let id = farm.add(&application(&[threads(2)]), &common).unwrap();
    let Ok(RequestShape::Plain(plain)) = farm.cluster.request(farm.alternatives[0].request) else {
        panic!("an alternative is a plain request");
    };
    assert_eq!((plain.text, plain.amounts[1].min), (&b"render --nthreads 2"[..], 2500));
    assert_eq!(farm.fill(&Job::new(0, id)).len(), 1);
}

#[test]
fn a_planners_part_of_unequal_devices_fits_the_smallest() {
    let mut farm = Farm::new(&[host(16, 1e9, &[STRONG, WEAK])]);
    let version = [AppVersion { plan_class: 9, ..AppVersion::default() }];
    let classes = PlanClasses::new(vec![0; 512].leak(), ClassCapacity::default()).unwrap();
    let own = Application::new(vec![0; 512].leak(), &classes, &version).unwrap();
    let mut planner = |_, _: &PreparedHost, usage: &mut Usage| {
        usage.flops = 1e9;
        usage.push_device(DeviceUsage { kind: CUDA, share: 0.1, memory: GIB, among: 0 })?;
        Ok(VersionVerdict::Accepted)
    };
    let (hosts, common, rows) =
        (farm.hosts.clone(), &Request::default(), &mut [Default::default()]);
    let (id, rows) =
        farm.cluster.add_versions(&LAYOUT, &own, hosts, &mut planner, common, rows).unwrap();
    farm.alternatives = rows.to_vec();
    assert_eq!(farm.fill(&Job::new(0, id)).len(), 4);
}

#[test]
fn nothing_is_left_behind_by_a_failure_or_a_removal() {
    let (versions, none) = (application(&[threads(1), gpu(1.0, 0)]), &Request::default());
    let hosts = [host(2, 1e9, &[STRONG])];
    for (layout, error) in [
        (HostLayout { kinds: &[], ..LAYOUT }, VersionsError::UnknownKind.into()),
        (HostLayout { reference_flops: -1.0, ..LAYOUT }, Error::BadSpeed.into()),
        (HostLayout { memory: CPU, ..LAYOUT }, Error::Duplicate.into()),
        (HostLayout { label: 99, ..LAYOUT }, Error::UnknownLabel.into()),
    ] {
        let mut farm = Farm { layout, ..Farm::new(&hosts) };
        assert_eq!(farm.add(&versions, none), Err(error));
        assert_eq!(farm.cluster.rows_in_use().requests, 0);
    }
    let mut farm = Farm::new(&hosts);
    assert_eq!(farm.add(&application(&[gpu(2.0, 0)]), none), Err(VersionsError::NoVersion.into()));
    let (hosts, one_row) = (farm.hosts.clone(), &mut [VersionAlternative::default()]);
    let short = farm.cluster.add_versions(&LAYOUT, &versions, hosts, &mut NoPlanner, none, one_row);
    assert_eq!(short, Err(Error::BufferTooSmall.into()));
    let id = farm.add(&versions, none).unwrap();
    farm.cluster.remove_request(id).unwrap();
    assert_eq!(farm.cluster.rows_in_use().requests, 0);
}

/// On seeded cases: an empty node gets what selection chooses, later jobs are never faster, and all
/// of them together do not pass the proved best mix.
#[test]
fn placement_agrees_with_selection_and_stays_within_the_mix() {
    let mut placed = 0;
    for seed in 0..400 {
        let case = Case::random(seed, 8, 8, 5);
        let kinds: Vec<_> =
            case.host.devices.iter().map(|it| KindResource::new(it.kind, GPU)).collect();
        let mut farm = Farm::with_layout(
            HostLayout { kinds: &kinds, cpu_unit: 1_000_000, ..LAYOUT },
            &[case.host],
        );
        let (versions, host, mut usage) = (case.application(), farm.hosts[0], Usage::EMPTY);
        let Some(winner) = versions.select(&host, &mut usage).unwrap() else {
            let refused = farm.add(&versions, &Request::default());
            assert_eq!(refused, Err(VersionsError::NoVersion.into()), "seed {seed}");
            continue;
        };
        let job = Job::new(0, farm.add(&versions, &Request::default()).unwrap());
        let (mut rows, mut taken) = (PlanRows::<1, 16, 0>::new(), Vec::new());
        while let Ok((_, plan)) = farm.cluster.place(&job, 0, &mut rows.buffer()).unwrap() {
            taken.push(farm.alternatives[plan.placements[0].alternative as usize]);
        }
        assert_eq!(
            (taken[0].version as usize, taken[0].flops),
            (winner, usage.flops),
            "seed {seed}"
        );
        assert!(taken.is_sorted_by(|a, b| a.flops >= b.flops), "seed {seed}");
        let buffer = &mut vec![0; versions.mix_bytes(&host)];
        let mix = versions.mix(&host, &mut NoPlanner, 0, buffer).unwrap();
        let total: f64 = taken.iter().map(|it| it.flops).sum();
        assert!(mix.proved && total <= mix.flops * (1.0 + 1e-8), "seed {seed}");
        placed += taken.len();
    }
    assert!(placed > 800, "{placed}");
}

#[test]
fn the_bound_on_alternatives_counts_each_pace_of_the_versions_that_a_host_could_run() {
    let versions = application(&[threads(4), gpu(1.0, 0), gpu(0.5, 0)]);
    let bound = |devices| versions.alternatives_max(&host(4, 1e9, devices).prepare().unwrap());
    assert_eq!([bound(&[]), bound(&[STRONG, STRONG]), bound(&[STRONG, WEAK])], [1, 3, 5]);
}
