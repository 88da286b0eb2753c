//! Selection by judging every version, and the mix by trying every packing.

use schedlet::versions::{
    AppVersion, DeviceRecipe, FACT_UNKNOWN, FactRelation, Host, PlanClass, Recipe, Requirement,
};

/// A plan class that owns its parts.
#[derive(Clone, Debug, Default)]
pub struct Class {
    /// What versions call it.
    pub key: u64,
    /// Its conditions.
    pub requirements: Vec<Requirement>,
    /// Its use of CPUs and memory.
    pub recipe: Recipe,
    /// Its use of devices.
    pub devices: Vec<DeviceRecipe>,
}

/// One job on given devices.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// Its speed.
    pub flops: f64,
    /// Its CPUs.
    pub cpus: f64,
    /// Its memory.
    pub memory: u64,
    /// Each device's position, with the share and the memory that the job takes of it.
    pub devices: Vec<(usize, f64, u64)>,
}

/// The latest versions of the host's platforms in order of preference, each with its class.
pub struct Latest(Vec<(usize, u64, Class)>);

impl Latest {
    /// Leaves out the versions that are superseded or have no class.
    pub fn new(classes: &[Class], versions: &[AppVersion]) -> Self {
        let superseded = |it: &AppVersion| {
            let line = |it: &AppVersion| (it.platform, it.plan_class);
            versions.iter().any(|other| line(other) == line(it) && other.number > it.number)
        };
        let class = |key| match key {
            0 => Some(Class::default()),
            _ => classes.iter().find(|class| class.key == key).cloned(),
        };
        let latest = versions.iter().enumerate().filter(|(_, it)| !superseded(it));
        Self(latest.filter_map(|(at, it)| Some((at, it.platform, class(it.plan_class)?))).collect())
    }

    /// Every job that the host can run, with its version's index.
    pub fn jobs(&self, host: &Host) -> impl Iterator<Item = (usize, Job)> {
        let of = |&platform| self.0.iter().filter(move |version| version.1 == platform);
        (host.platforms.iter().flat_map(of))
            .flat_map(|(index, _, class)| class.jobs(host).into_iter().map(|job| (*index, job)))
    }

    /// The first of the fastest jobs.
    pub fn select(&self, host: &Host) -> Option<(usize, Job)> {
        self.jobs(host).reduce(|best, next| if next.1.flops > best.1.flops { next } else { best })
    }

    /// The most FLOPS of any jobs that fit the host together.
    pub fn mix(&self, host: &Host) -> f64 {
        let jobs: Vec<_> = self.jobs(host).map(|(_, job)| job).collect();
        pack(&jobs, &Room::of(host))
    }
}

/// What is left of a host.
#[derive(Clone)]
pub struct Room<'a> {
    host: &'a Host<'a>,
    cpus: f64,
    memory: u64,
    devices: Vec<(f64, u64)>,
}

impl<'a> Room<'a> {
    /// All of the host.
    pub fn of(host: &'a Host) -> Self {
        let devices = host.devices.iter().map(|device| (1.0, device.memory)).collect();
        Self { host, cpus: host.cpus.into(), memory: host.memory, devices }
    }

    /// What a job leaves, if it fits. One that asks for more than the host has takes all of it.
    pub fn after(&self, job: &Job) -> Option<Self> {
        let minus = |left: f64, taken: f64| Some(left - taken).filter(|&left| left > -1e-9);
        let mut room = self.clone();
        room.cpus = minus(room.cpus, job.cpus.min(self.host.cpus.into()))?;
        room.memory = room.memory.checked_sub(job.memory)?;
        for &(at, share, memory) in &job.devices {
            let (free, bytes) = room.devices[at];
            let memory = memory.min(self.host.devices[at].memory);
            room.devices[at] = (minus(free, share)?, bytes.checked_sub(memory)?);
        }
        Some(room)
    }
}

fn pack(jobs: &[Job], room: &Room) -> f64 {
    let with =
        |(first, job): (usize, &Job)| Some(job.flops + pack(&jobs[first..], &room.after(job)?));
    jobs.iter().enumerate().filter_map(with).fold(0.0, f64::max)
}

impl From<PlanClass<'_>> for Class {
    fn from(PlanClass { key, requirements, recipe, devices, .. }: PlanClass) -> Self {
        Self { key, requirements: requirements.into(), recipe, devices: devices.into() }
    }
}

impl Class {
    /// The same class for the kernel.
    pub fn borrowed(&self) -> PlanClass<'_> {
        let Self { key, ref requirements, recipe, ref devices } = *self;
        PlanClass { key, requirements, recipe, devices, text: &[] }
    }

    /// A job of the class on each set of devices that can run one.
    pub fn jobs(&self, host: &Host) -> Vec<Job> {
        let Recipe { cpus, cpus_min, cpu_fraction, memory, memory_per_thread, .. } = self.recipe;
        if !self.holds(0, host.facts) || f64::from(host.cpus) < cpus_min {
            return Vec::new();
        }
        let on_cpu = self.devices.iter().all(|device| device.presence_only);
        let free_threads = cpus == 0.0 && on_cpu;
        let serial = self.recipe.serial_without_fact
            && fact(host.facts, self.recipe.threads_fact).is_none_or(|it| it == 0);
        let least = if free_threads { cpus_min } else { cpus.ceil() }.max(1.0);
        if !serial && memory + (memory_per_thread as f64 * least) as u64 > host.memory {
            return Vec::new();
        }
        let mut threads = cpus.ceil().max(1.0) as u64;
        if free_threads && !serial {
            let most = or(self.recipe.threads_max.into(), cpus_min.ceil()).max(1.0) as u64;
            let afforded = (host.memory - memory).checked_div(memory_per_thread);
            threads = most.min(host.cpus.into()).min(afforded.unwrap_or(u64::MAX));
        }
        let memory = if serial { 0 } else { memory + threads * memory_per_thread };

        let mut choices = vec![(0.0, Vec::new())];
        for (subject, recipe) in (1..).zip(&self.devices) {
            let sets = self.sets(subject, recipe, host);
            let extend = |(flops, devices): &(f64, Vec<_>)| {
                let sum = |set: &(f64, Vec<_>)| (flops + set.0, [&devices[..], &set.1].concat());
                sets.iter().map(sum).collect::<Vec<_>>()
            };
            choices = choices.iter().flat_map(extend).collect();
        }
        let (c, scale) = (host.cpu_flops, or(self.recipe.flops_scale, 1.0));
        let job = |(g, devices)| {
            let time = cpu_fraction + (1.0 - cpu_fraction) * c / g;
            let cpus = or(cpus, if on_cpu { threads as f64 } else { cpu_fraction / time });
            let flops = if on_cpu { c * cpus * scale } else { c * scale / time };
            Job { flops, cpus, memory, devices }
        };
        choices.into_iter().map(job).collect()
    }

    /// Each set of suitable devices of one recipe, with the FLOPS that it gives.
    fn sets(&self, subject: u16, recipe: &DeviceRecipe, host: &Host) -> Vec<DeviceSet> {
        let row_len = host.device_facts.len() / host.devices.len().max(1);
        let suits = |&at: &usize| {
            (recipe.any_kind || host.devices[at].kind == recipe.kind)
                && self.holds(subject, &host.device_facts[at * row_len..][..row_len])
        };
        let (mut growing, mut sets) = (vec![Vec::new()], Vec::new());
        for at in (0..host.devices.len()).filter(suits) {
            let share = share(recipe, host, at);
            for mut set in growing.clone() {
                set.push((at, share.min(1.0), recipe.memory));
                if (set.len() as f64) < share {
                    growing.push(set);
                } else if recipe.presence_only {
                    return vec![(0.0, Vec::new())];
                } else {
                    let peaks = set.iter().map(|it| host.devices[it.0].peak_flops);
                    let slowest = peaks.fold(f64::MAX, f64::min);
                    sets.push((or(recipe.efficiency, 1.0) * share * slowest, set));
                }
            }
        }
        sets
    }

    fn holds(&self, subject: u16, facts: &[u64]) -> bool {
        self.requirements.iter().filter(|it| it.subject == subject).all(|it| {
            fact(facts, it.fact).map_or(it.unknown_passes, |actual| match it.relation {
                FactRelation::AtLeast => actual >= it.value,
                FactRelation::AtMost => actual <= it.value,
                FactRelation::Equal => actual == it.value,
                FactRelation::NotEqual => actual != it.value,
            })
        })
    }
}

type DeviceSet = (f64, Vec<(usize, f64, u64)>);

fn share(recipe: &DeviceRecipe, host: &Host, at: usize) -> f64 {
    let mut share = or(recipe.share, 1.0);
    if recipe.share_by_memory {
        share = 1.0 / (host.devices[at].memory / recipe.memory).max(1) as f64;
    }
    if let Some(millionths @ 1..) = fact(host.facts, recipe.share_fact)
        && recipe.share_by_fact
    {
        share = share * millionths as f64 / 1e6;
    }
    if share > 1.0 { share.ceil() } else { share }
}

fn fact(facts: &[u64], number: u32) -> Option<u64> {
    facts.get(number as usize).copied().filter(|&value| value != FACT_UNKNOWN)
}

fn or(number: f64, default: f64) -> f64 {
    if number == 0.0 { default } else { number }
}
