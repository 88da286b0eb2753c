//! One class on one host: whether it runs, on which devices, and how fast.

use super::classes::{ClassRow, ClassTables, DeviceRecipeRow};
use super::recipe::{MEMORY_OPTION, THREADS_OPTION};
use super::requirement::fact;
use super::usage::round_up;
use super::{
    DeviceUsage, FACT_UNKNOWN, HostDevice, PreparedHost, Rejection, RejectionCause, Result,
    USAGE_KINDS_MAX, Usage, VersionsError,
};

/// For each device recipe of a class, the position of the slowest device that a job uses, which
/// sets its pace. It is the first of a run of identical ones.
pub(super) type Paces = [u8; USAGE_KINDS_MAX];

/// A device that sets the pace, and what the devices of its kind then give the job.
#[derive(Clone, Copy)]
struct Pace {
    position: u32,
    flops: f64,
}

/// How a class runs at some paces.
#[derive(Clone, Copy, Default)]
pub(super) struct Running {
    pub flops: f64,
    cpus: f64,
    device_flops: f64,
    threads: u32,
    pub paces: Paces,
}

#[derive(Clone, Copy)]
pub(super) struct Rating<'a> {
    pub tables: &'a ClassTables<'a>,
    pub class: &'a ClassRow,
    pub host: &'a PreparedHost<'a>,
}

impl<'a> Rating<'a> {
    /// How the class runs at its best paces, if it can.
    #[inline(always)]
    pub fn best(self) -> Result<Option<Running>> {
        if self.host_rejection()?.is_some() {
            return Ok(None);
        }
        let (mut paces, mut device_flops) = (0u32, 0.0);
        for (shift, recipe) in [0, 8, 16, 24].into_iter().zip(self.recipes()?) {
            let Some(pace) = self.fastest(recipe, |_| Ok(true))? else { return Ok(None) };
            paces |= pace.position << shift;
            device_flops += pace.flops;
        }
        Ok(Some(self.running(paces.to_le_bytes(), device_flops)))
    }

    /// How the class runs at any paces that it has.
    pub fn at(self, paces: Paces) -> Result<Running> {
        let mut device_flops = 0.0;
        for (recipe, position) in self.recipes()?.iter().zip(paces) {
            device_flops += self.at_pace(recipe, position.into())?.1;
        }
        Ok(self.running(paces, device_flops))
    }

    /// Finds the best paces, or why there are none. With `on`, the job must use that device.
    pub fn judge(self, on: Option<u32>, paces: &mut Paces) -> Result<Option<Rejection>> {
        if let Some(rejection) = self.host_rejection()? {
            return Ok(Some(rejection));
        }
        let asked = on.map_or(0, |position| 1 << position);
        let mut used = false;
        for (recipe, position) in self.recipes()?.iter().zip(paces) {
            let asked = self.host.those(asked, |device| recipe.takes(device));
            used |= asked != 0 && recipe.presence_only == 0;
            let with = if asked == 0 { u64::MAX } else { asked };
            let includes =
                |pace: Pace| Ok(self.at_pace(recipe, pace.position)?.0.among & with != 0);
            match self.fastest(recipe, includes)? {
                Some(pace) => *position = pace.position as u8,
                None => return self.device_rejection(recipe, with).map(Some),
            }
        }
        Ok(on.filter(|_| !used).map(other_devices))
    }

    /// Steps from the best paces through every combination, as an odometer does. False after the
    /// last.
    pub fn advance(self, paces: &mut Paces) -> Result<bool> {
        for (recipe, position) in self.recipes()?.iter().zip(paces) {
            if recipe.presence_only != 0 {
                continue;
            }
            let (last, (_, flops)) =
                (u32::from(*position), self.at_pace(recipe, (*position).into())?);
            let follows =
                |it: Pace| Ok(it.flops < flops || it.flops == flops && it.position > last);
            if let Some(slower) = self.fastest(recipe, follows)? {
                *position = slower.position as u8;
                return Ok(true);
            }
            let first = self.fastest(recipe, |_| Ok(true))?.ok_or(VersionsError::Internal)?;
            *position = first.position as u8;
        }
        Ok(false)
    }

    pub fn write_usage(self, running: &Running, usage: &mut Usage) -> Result<()> {
        let Self { class, host, .. } = self;
        (usage.devices_len, usage.text_len) = (0, 0);
        if class.uses_devices != 0 {
            for (recipe, &position) in self.recipes()?.iter().zip(&running.paces) {
                if recipe.presence_only == 0 {
                    usage.push_device(self.at_pace(recipe, position.into())?.0)?;
                }
            }
        }
        (usage.flops, usage.cpus, usage.threads) = (running.flops, running.cpus, running.threads);
        usage.peak_flops = running.device_flops + usage.cpus * host.cpu_flops;
        let threads_memory = class.memory_per_thread.saturating_mul(usage.threads.into());
        usage.memory = if self.serial() { 0 } else { class.memory.saturating_add(threads_memory) };
        let text = self.tables.text.part(class.text)?;
        if !text.is_empty() {
            usage.push_text(text)?;
        }
        if class.tell_memory != 0 && usage.memory != 0 {
            usage.push_text(MEMORY_OPTION)?;
            usage.push_number(nearest_megabytes(usage.memory))?;
        }
        if class.tell_threads != 0 {
            usage.push_text(THREADS_OPTION)?;
            usage.push_number((usage.cpus as u32).into())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn recipes(self) -> Result<&'a [DeviceRecipeRow]> {
        self.tables.devices.part(self.class.devices)
    }

    #[inline(always)]
    fn host_rejection(self) -> Result<Option<Rejection>> {
        let Self { class, host, .. } = self;
        let checks = self.tables.checks.part(class.checks)?;
        Ok(if let Some(failed) = checks.iter().find(|check| !check.holds(host.facts)) {
            Some(failed.rejection(RejectionCause::HostFact, host.facts))
        } else if host.cpus < class.cpus_min {
            Some(Rejection::new(RejectionCause::Cpus, class.cpus_min.into(), host.cpus.into()))
        } else if host.memory < class.memory_min && !self.serial() {
            Some(Rejection::new(RejectionCause::Memory, class.memory_min, host.memory))
        } else {
            None
        })
    }

    #[inline(always)]
    fn serial(self) -> bool {
        self.class.serial_without_fact != 0
            && matches!(fact(self.host.facts, self.class.threads_fact), 0 | FACT_UNKNOWN)
    }

    #[inline(always)]
    fn threads(self) -> u32 {
        let Self { class, host, .. } = self;
        if class.threads_max == 1 || class.fixed_cpus != 0 {
            return class.threads_max;
        } else if self.serial() {
            return 1;
        }
        let spare = host.memory.saturating_sub(class.memory);
        let afforded = spare.checked_div(class.memory_per_thread).unwrap_or(u64::MAX);
        u64::from(class.threads_max.min(host.cpus)).min(afforded).max(1) as u32
    }

    #[inline(always)]
    fn running(self, paces: Paces, device_flops: f64) -> Running {
        let (class, cpu_flops, threads) = (self.class, self.host.cpu_flops, self.threads());
        let fixed_or = |cpus| if class.fixed_cpus != 0 { class.cpus } else { cpus };
        let (flops, cpus) = if class.uses_devices == 0 {
            let cpus = fixed_or(threads.into());
            (cpu_flops * cpus * class.flops_scale, cpus)
        } else {
            // The job's time, where a CPU alone takes 1. In this form no rounding can make a
            // faster device give a slower job.
            let time = class.cpu_fraction + (1.0 - class.cpu_fraction) * cpu_flops / device_flops;
            (cpu_flops * class.flops_scale / time, fixed_or(class.cpu_fraction / time))
        };
        Running { flops, cpus, device_flops, threads, paces }
    }

    /// The fastest pace that `allowed` lets through. Of equals, the lowest position wins.
    #[inline(always)]
    fn fastest(
        self,
        recipe: &DeviceRecipeRow,
        allowed: impl Fn(Pace) -> Result<bool>,
    ) -> Result<Option<Pace>> {
        let mut best: Option<Pace> = None;
        for (position, device) in self.host.among(self.host.firsts) {
            if !self.suits(recipe, position, device)? {
                continue;
            }
            let share = self.share(recipe, device.memory);
            let pace = Pace { position, flops: recipe.flops(share, device) };
            if best.is_none_or(|best| pace.flops > best.flops)
                && (share <= 1.0
                    || self.as_fast_as(recipe, device.peak_flops)?.count_ones() >= share as u32)
                && allowed(pace)?
            {
                best = Some(pace);
            }
        }
        Ok(best)
    }

    /// What a job uses of a recipe's kind at the pace of one device, and the FLOPS that it gets.
    #[inline(always)]
    fn at_pace(self, recipe: &DeviceRecipeRow, position: u32) -> Result<(DeviceUsage, f64)> {
        let device = self.host.devices.get(position as usize).ok_or(VersionsError::Internal)?;
        let share = self.share(recipe, device.memory);
        let among = if share > 1.0 {
            self.as_fast_as(recipe, device.peak_flops)?
        } else {
            self.host.run(position)
        };
        let used = DeviceUsage { kind: recipe.kind, share, memory: recipe.memory, among };
        Ok((used, recipe.flops(share, device)))
    }

    #[inline(always)]
    fn suits(self, recipe: &DeviceRecipeRow, position: u32, device: &HostDevice) -> Result<bool> {
        Ok(recipe.takes(device) && {
            let facts = self.host.facts_of(position);
            self.tables.checks.part(recipe.checks)?.iter().all(|check| check.holds(facts))
        })
    }

    /// The devices that suit a recipe and have at least this peak.
    #[inline(never)]
    fn as_fast_as(self, recipe: &DeviceRecipeRow, peak_flops: f64) -> Result<u64> {
        let mut devices = 0;
        for (first, device) in self.host.among(self.host.firsts) {
            if device.peak_flops >= peak_flops && self.suits(recipe, first, device)? {
                devices |= self.host.run(first);
            }
        }
        Ok(devices)
    }

    #[inline(always)]
    fn share(self, recipe: &DeviceRecipeRow, device_memory: u64) -> f64 {
        let fixed = recipe.share_by_memory | recipe.share_by_fact == 0;
        if fixed { recipe.share } else { self.varying_share(recipe, device_memory) }
    }

    #[cold]
    fn varying_share(self, recipe: &DeviceRecipeRow, device_memory: u64) -> f64 {
        let mut share = recipe.share;
        if recipe.share_by_memory != 0 {
            let jobs = device_memory.checked_div(recipe.memory).unwrap_or(1).clamp(1, 1_000_000);
            share = 1.0 / f64::from(jobs as u32);
        }
        let millionths = fact(self.host.facts, recipe.share_fact);
        if recipe.share_by_fact != 0 && !matches!(millionths, 0 | FACT_UNKNOWN) {
            share = (share * millionths as f64 / 1e6).max(1e-6);
        }
        if share > 1.0 { round_up(share).into() } else { share }
    }

    /// Why a recipe has no pace with a device of `with`.
    fn device_rejection(self, recipe: &DeviceRecipeRow, with: u64) -> Result<Rejection> {
        let (host, checks) = (self.host, self.tables.checks.part(recipe.checks)?);
        let suitable = self.as_fast_as(recipe, 0.0)?;
        let mut nearest: Option<(usize, Rejection)> = None;
        let mut needed = round_up(self.share(recipe, 0));
        for (position, device) in host.among(with).filter(|(_, device)| recipe.takes(device)) {
            let facts = host.facts_of(position);
            let Some((passed, check)) = checks.iter().enumerate().find(|it| !it.1.holds(facts))
            else {
                (needed, nearest) = (round_up(self.share(recipe, device.memory)), None);
                break;
            };
            if nearest.is_none_or(|(most, _)| passed > most) {
                let failed = check.rejection(RejectionCause::DeviceFact, facts);
                let (device, kind) = (position as u16, device.kind);
                nearest = Some((passed, Rejection { device, kind, ..failed }));
            }
        }
        Ok(nearest.map_or(Rejection::too_few(recipe.kind, needed, suitable), |(_, it)| it))
    }
}

impl DeviceRecipeRow {
    #[inline(always)]
    fn flops(&self, share: f64, device: &HostDevice) -> f64 {
        self.efficiency * share * device.peak_flops
    }

    #[inline(always)]
    fn takes(&self, device: &HostDevice) -> bool {
        device.kind == self.kind || self.any_kind != 0
    }
}

pub(super) fn other_devices(position: u32) -> Rejection {
    Rejection { device: position as u16, ..Rejection::new(RejectionCause::OtherDevices, 0, 0) }
}

/// Rounds halves to even, as `printf` does.
fn nearest_megabytes(bytes: u64) -> u64 {
    let (whole, rest) = (bytes >> 20, bytes % (1 << 20));
    whole + u64::from(rest + whole % 2 > 1 << 19)
}
