//! Random classes, versions and hosts that use every part of the general model.

use schedlet::versions::FactRelation::{AtLeast, AtMost, Equal, NotEqual};
use schedlet::versions::{
    AppVersion, Application, ClassCapacity, DeviceRecipe, FACT_UNKNOWN, Host, HostDevice,
    PlanClasses, Recipe, Requirement,
};

use super::leak;
use super::plain::Class;
use crate::random::Random;

const FACTS: u64 = 3;

/// An application and a host.
#[derive(Debug)]
pub struct Case {
    /// The classes.
    pub classes: Vec<Class>,
    /// The versions, some of them superseded, of another platform or of an undeclared class.
    pub versions: Vec<AppVersion>,
    /// The host.
    pub host: Host<'static>,
}

impl Case {
    /// A case with at most this many versions, CPUs and devices.
    pub fn random(seed: u64, versions: u64, cpus: u64, devices: u64) -> Self {
        let random = &mut Random(seed);
        let classes: Vec<_> = (1..=versions).map(|key| class(random, key)).collect();
        let mut version = |key| AppVersion {
            platform: random.pick(&[1, 1, 1, 1, 2, 2, 3]),
            plan_class: if random.one_in(5) { random.below(versions + 2) } else { key },
            number: random.below(3),
        };
        let versions = (1..=versions).map(&mut version).collect();
        Self { classes, versions, host: host(random, cpus, devices) }
    }

    /// The kernel's form of the classes and versions.
    pub fn application(&self) -> Application<'static> {
        application(&self.classes, &self.versions)
    }
}

/// The kernel's form of some classes and versions.
pub fn application(classes: &[Class], versions: &[AppVersion]) -> Application<'static> {
    let total = |len: fn(&Class) -> usize| classes.iter().map(len).sum::<usize>() as u32;
    let capacity = ClassCapacity {
        classes: total(|_| 1),
        requirements: total(|class| class.requirements.len()),
        device_recipes: total(|class| class.devices.len()),
        text_bytes: 0,
    };
    let mut set = PlanClasses::new(leak(PlanClasses::bytes(capacity)), capacity).unwrap();
    classes.iter().for_each(|class| set.add(&class.borrowed()).unwrap());
    let buffer = leak(Application::bytes(versions.len()));
    Application::new(buffer, Box::leak(set.into()), versions).unwrap()
}

fn class(random: &mut Random, key: u64) -> Class {
    let kinds = random.pick::<&[u64]>(&[&[], &[], &[1], &[1], &[1], &[33], &[1, 33]]);
    let mut devices: Vec<_> = kinds.iter().map(|&kind| device_recipe(random, kind)).collect();
    if let [only] = &mut devices[..] {
        only.any_kind = random.one_in(8);
    }
    let mut recipe = Recipe {
        cpus: random.pick(&[0.0, 0.0, 0.0, 0.5, 0.7, 1.0, 2.5]),
        cpus_min: random.pick(&[0.0, 0.0, 0.0, 1.5, 3.0]),
        cpu_fraction: random.pick(&[0.0, 0.02, 0.1, 1.0]),
        flops_scale: if random.one_in(3) { 0.0 } else { 0.5 + random.unit() },
        memory: random.pick(&[0, 0, 1, 3]),
        memory_per_thread: random.pick(&[0, 0, 1, 2]),
        threads_max: random.pick(&[0, 2, 3, 4, 16]),
        threads_fact: random.below(FACTS) as u32,
        serial_without_fact: random.one_in(8),
        ..Recipe::default()
    };
    if random.one_in(2) && !kinds.is_empty() {
        (recipe.memory, recipe.memory_per_thread) = (0, 0);
    }
    let requirements = (0..random.below(3)).map(|_| Requirement {
        fact: random.below(FACTS + 1) as u32,
        subject: random.below(devices.len() as u64 + 1) as u16,
        relation: random.pick(&[AtLeast, AtMost, Equal, NotEqual, NotEqual]),
        unknown_passes: random.one_in(2),
        value: random.pick(&[0, 0, 1, 1, 2, 2, u64::MAX]),
    });
    Class { key, requirements: requirements.collect(), recipe, devices }
}

fn device_recipe(random: &mut Random, kind: u64) -> DeviceRecipe {
    let share_by_memory = random.one_in(10);
    DeviceRecipe {
        kind,
        share: random.pick(&[0.0, 1.0, 0.33, 0.4, 0.5, 0.6, 2.0, 2.0, 3.0]),
        efficiency: if random.one_in(3) { 0.0 } else { 0.1 + random.unit() },
        memory: if share_by_memory { 3 } else { random.pick(&[0, 0, 2, 3, 5]) },
        share_fact: FACTS as u32,
        share_by_fact: !share_by_memory && random.one_in(10),
        share_by_memory,
        any_kind: false,
        presence_only: random.one_in(12),
    }
}

fn host(random: &mut Random, cpus: u64, devices_max: u64) -> Host<'static> {
    let facts =
        |random: &mut Random| [(); FACTS as usize].map(|()| random.pick(&[0, 1, 2, FACT_UNKNOWN]));
    let mut devices = Vec::new();
    for _ in 0..random.below(devices_max + 1).max(random.below(devices_max + 1)) {
        let fresh = HostDevice {
            kind: random.pick(&[1, 1, 33]),
            peak_flops: random.pick(&[2e9, 8e9, 5e10]),
            memory: random.pick(&[4, 6, 9]),
        };
        let twin = devices.last().copied().filter(|_| random.one_in(2));
        devices.push(twin.unwrap_or((fresh, facts(random))));
    }
    let utilization = random.pick(&[FACT_UNKNOWN, 750_000, 1_500_000]);
    Host {
        cpus: 1 + random.below(cpus) as u32,
        cpu_flops: 1e9,
        memory: 2 + random.below(3 * cpus),
        platforms: random.pick::<&[u64]>(&[&[1], &[1, 2], &[2, 1]]),
        facts: [&facts(random)[..], &[utilization]].concat().leak(),
        devices: devices.iter().map(|it| it.0).collect::<Vec<_>>().leak(),
        device_facts: devices.iter().flat_map(|it| it.1).collect::<Vec<_>>().leak(),
    }
}
