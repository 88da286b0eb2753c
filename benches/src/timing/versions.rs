//! Application planning on `workloads/versions`. Each call takes the next of its hosts.

use std::hint::black_box;

use schedlet::versions::boinc::BoincHost;
use schedlet::versions::{NoPlanner, PreparedHost, Usage};

use super::{Case, Contest, in_turn};
use crate::versions::workload::{Workload, hosts, large_hosts, no_patterns};

pub(super) fn cases() -> Vec<Case> {
    let mut cases = Vec::from([8, 32, 128].map(|it| Case::new("select", it, move || select(it))));
    cases.extend(
        [8, 32, 128].map(|it| Case::new("select_from_text", it, move || from_text(it)).alone()),
    );
    // Exhaustive search can face only 8 versions, on 4 CPUs. The others meet 64 CPUs and 4 GPUs.
    let small = || hosts().into_iter().map(|host| BoincHost { ncpus: 4, ..host }).collect();
    cases.push(Case::new("mix", 8, move || mix(8, small())));
    cases.extend([32, 128].map(|it| Case::new("mix", it, move || mix(it, large_hosts())).alone()));
    cases
}

fn load(
    size: usize,
    hosts: &[BoincHost<'static>],
) -> (&'static Workload, &'static [PreparedHost<'static>]) {
    let workload = Box::leak(Box::new(Workload::load(size)));
    (workload, hosts.iter().map(|host| workload.prepare(host)).collect::<Vec<_>>().leak())
}

fn select(size: usize) -> Contest {
    let ((workload, prepared), mut usage) = (load(size, &hosts()), Usage::EMPTY);
    let [mut host, mut its_host] = [(); 2].map(|()| in_turn(prepared));
    Contest::of(0, move || workload.application.select(host(), black_box(&mut usage)))
        .against(move || workload.plain.select(its_host()))
}

fn from_text(size: usize) -> Contest {
    let (workload, mut host) = (Workload::load(size), in_turn(&*hosts().leak()));
    let (mut usage, mut buffer) = (Usage::EMPTY, vec![0; 1 << 14]);
    Contest::of(0, move || {
        let host = workload.classes.prepare(host(), &mut no_patterns, &mut buffer)?;
        workload.application.select(&host, black_box(&mut usage))
    })
}

fn mix(size: usize, hosts: Vec<BoincHost<'static>>) -> Contest {
    let ((workload, prepared), mut buffer) = (load(size, &hosts), vec![0; 1 << 20]);
    let [mut host, mut its_host] = [(); 2].map(|()| in_turn(prepared));
    let application = &workload.application;
    Contest::of(0, move || {
        application.mix(host(), &mut NoPlanner, 0, &mut buffer).map(|it| it.flops)
    })
    .against(move || workload.plain.mix(its_host()))
}
