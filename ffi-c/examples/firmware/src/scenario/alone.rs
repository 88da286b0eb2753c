//! The parts that need no cluster.

use schedlet::cycles::{CycleSettings, Dispatcher, DispatcherCapacity};
use schedlet::resize::{
    BuiltinPolicy, ResizePolicyKind, ResizePolicySettings, ResizeRequest, Resizer, ResizerSettings,
};
use schedlet::versions::{
    AppVersion, Application, ClassCapacity, DeviceRecipe, Host, HostDevice, JobProgress, NoPlanner,
    PlanClass, PlanClasses, Recipe, Usage, VersionsError,
};

use super::Script;
use crate::agent::Status;

const SECOND: u64 = 1_000_000_000;

pub(super) fn versions(script: &mut Script, buffer: &mut [u8]) -> Result<(), Status> {
    let capacity = ClassCapacity { classes: 2, device_recipes: 1, ..ClassCapacity::default() };
    let (for_classes, buffer) = buffer.split_at_mut(PlanClasses::bytes(capacity));
    let (for_application, for_mix) = buffer.split_at_mut(Application::bytes(3));
    let mut classes = PlanClasses::new(for_classes, capacity)?;
    let threads = Recipe { threads_max: 6, flops_scale: 1.1, ..Recipe::default() };
    classes.add(&PlanClass { key: 1, recipe: threads, ..PlanClass::default() })?;
    classes.add(&PlanClass {
        key: 2,
        recipe: Recipe { cpus: 1.0, cpu_fraction: 0.05, ..Recipe::default() },
        devices: &[DeviceRecipe { kind: 1, share: 0.5, efficiency: 0.2, ..Default::default() }],
        ..PlanClass::default()
    })?;
    let versions = [0, 1, 2].map(|plan_class| AppVersion { plan_class, ..AppVersion::default() });
    let application = Application::new(for_application, &classes, &versions)?;
    for _ in 0..100 {
        let cpus = 1 + script.below(32);
        let cpu_flops = f64::from(1 + script.below(20)) * 1e9 / 3.0;
        let peak_flops = f64::from(1 + script.below(90)) * 1e10 / 7.0;
        let devices = &[HostDevice { kind: 1, peak_flops, memory: 1 << 30 }];
        let host = Host { cpus, cpu_flops, memory: 1 << 36, devices, ..Host::default() };
        let (host, mut usage) = (host.prepare()?, Usage::EMPTY);
        let winner = application.select(&host, &mut usage)?.ok_or(VersionsError::BadIndex)?;
        script.note(winner as u64);
        script.note(usage.flops.to_bits());
        script.note(application.mix(&host, &mut NoPlanner, 0, for_mix)?.flops.to_bits());
        let (flops, elapsed) = (usage.flops, f64::from(1 + script.below(999)));
        let progress = JobProgress { operations: 1e13, flops, elapsed, ..JobProgress::default() };
        script.note(progress.remaining()?.to_bits());
    }
    Ok(())
}

pub(super) fn resize(script: &mut Script) -> Result<(), Status> {
    let bounds = ResizePolicySettings { max_nodes: Some(500), ..Default::default() };
    let mut policy = BuiltinPolicy::new(ResizePolicyKind::Damped, &bounds)?;
    let mut job = Resizer::new(2, &ResizerSettings::default())?;
    for iteration in 0..400 {
        let overhead = job.nodes() * (1 + iteration / 100) + script.below(60) as i32;
        policy.observe_efficiency(job.nodes(), Some((1000 - overhead).max(0)))?;
        let decision = job.check(ResizeRequest::UsePolicy, &mut policy, 0)?;
        if decision.nodes > 0 {
            job.complete(decision.nodes, 0, 0)?;
        }
        script.note(job.nodes() as u64);
    }
    Ok(())
}

pub(super) fn cycles(script: &mut Script, buffer: &mut [u8]) -> Result<(), Status> {
    let capacity = DispatcherCapacity { steps: 12, workers: 3, classes: 1, events: 0 };
    let mut dispatcher = Dispatcher::new(buffer, capacity, CycleSettings::default())?;
    let (mut now, mut running) = (0, [None; 3]);
    (0..3).try_for_each(|worker| dispatcher.join(worker, 0, now))?;
    for _ in 0..8 {
        dispatcher.begin_cycle(now)?;
        (0..12).try_for_each(|step| dispatcher.submit(step))?;
        for _ in 0..12 {
            while let Some(next) = dispatcher.next_assignment(now)? {
                let seconds = (10 + next.step * 37 % 90) * (1 + next.worker) + script.below(20);
                running[next.worker as usize] = Some((now + u64::from(seconds) * SECOND, next));
                script.note(next.step * 3 + next.worker);
            }
            let first = running.iter_mut().min_by_key(|it| it.map_or(u64::MAX, |(end, _)| end));
            let (end, done) = first.and_then(Option::take).ok_or(schedlet::Error::Internal)?;
            now = end;
            dispatcher.finish(done, None, now)?;
        }
        dispatcher.end_cycle(now)?;
    }
    Ok(())
}
