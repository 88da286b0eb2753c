//! A machine, as plan classes see it.

use bytemuck::{Pod, Zeroable};

use super::{Result, VersionsError};
use crate::storage::ones;

/// The most devices of one host.
pub const HOST_DEVICES_MAX: usize = 64;

pub(super) const CPUS_MAX: u32 = 1 << 20;

/// The key of a platform, a plan class or a kind of device, for callers who name them instead of
/// numbering them. It is the 64-bit FNV-1a hash, except that the empty name has the key 0.
pub const fn name_key(name: &str) -> u64 {
    let (mut key, mut rest) = (0xCBF2_9CE4_8422_2325_u64, name.as_bytes());
    while let [byte, tail @ ..] = rest {
        (key, rest) = ((key ^ *byte as u64).wrapping_mul(0x0100_0000_01B3), tail);
    }
    if name.is_empty() { 0 } else { key }
}

/// One device of a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct HostDevice {
    /// Its kind: your own number, or the key of a name.
    pub kind: u64,
    /// Its peak speed.
    pub peak_flops: f64,
    /// Its memory in bytes.
    pub memory: u64,
}

/// A machine. What each fact's number means is between you and your classes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Host<'a> {
    /// Usable CPUs.
    pub cpus: u32,
    /// The speed of one CPU.
    pub cpu_flops: f64,
    /// Usable memory in bytes.
    pub memory: u64,
    /// The platforms that it runs, the preferred one first. None means platform 0.
    pub platforms: &'a [u64],
    /// The value of each fact. Those past the end are unknown.
    pub facts: &'a [u64],
    /// Its devices, which results name by position. Keep identical ones together, for speed.
    pub devices: &'a [HostDevice],
    /// A row of facts for each device, all of one length.
    pub device_facts: &'a [u64],
}

impl<'a> Host<'a> {
    /// Checks the host and finds its runs of identical devices, in time linear in their facts.
    ///
    /// # Errors
    /// `BadHost`, `TooManyDevices` or `BadDeviceFacts`.
    pub fn prepare(mut self) -> Result<PreparedHost<'a>> {
        let is_speed = |flops: f64| (1.0..=1e24).contains(&flops);
        if self.devices.len() > HOST_DEVICES_MAX {
            return Err(VersionsError::TooManyDevices);
        }
        if !(1..=CPUS_MAX).contains(&self.cpus)
            || !is_speed(self.cpu_flops)
            || !self.devices.iter().all(|device| is_speed(device.peak_flops))
        {
            return Err(VersionsError::BadHost);
        }
        let row_len = self.device_facts.len().checked_div(self.devices.len()).unwrap_or(0);
        if row_len * self.devices.len() != self.device_facts.len() {
            return Err(VersionsError::BadDeviceFacts);
        }
        if self.platforms.is_empty() {
            self.platforms = &[0];
        }
        let mut host = PreparedHost { host: self, row_len, kinds: 0, all: 0, firsts: 0 };
        let mut previous = None;
        for (position, device) in (0..).zip(self.devices) {
            let this = Some((device, host.facts_of(position)));
            host.firsts |= u64::from(this != previous) << position;
            host.all |= 1 << position;
            host.kinds |= kind_bit(device.kind);
            previous = this;
        }
        Ok(host)
    }
}

/// A checked [`Host`], ready for any number of selections.
#[derive(Clone, Copy, Debug)]
pub struct PreparedHost<'a> {
    host: Host<'a>,
    row_len: usize,
    /// The [`kind_bit`] of every device.
    pub(super) kinds: u64,
    /// A bit for each device.
    pub(super) all: u64,
    /// The devices that start a run of identical ones.
    pub(super) firsts: u64,
}

impl<'a> core::ops::Deref for PreparedHost<'a> {
    type Target = Host<'a>;

    fn deref(&self) -> &Host<'a> {
        &self.host
    }
}

impl<'a> PreparedHost<'a> {
    /// The facts of the device at `position`, or none if there is no such device.
    #[inline]
    pub fn facts_of(&self, position: u32) -> &'a [u64] {
        let rest = self.host.device_facts.get((position as usize).saturating_mul(self.row_len)..);
        rest.and_then(|rest| rest.get(..self.row_len)).unwrap_or_default()
    }

    #[inline]
    #[allow(clippy::manual_contains, reason = "`contains` is made for long lists, and costs more")]
    pub(super) fn runs(&self, platform: u64) -> bool {
        self.host.platforms.iter().any(|&own| own == platform)
    }

    /// The devices of a mask, with their positions.
    #[inline]
    pub(super) fn among(&self, mask: u64) -> impl Iterator<Item = (u32, &'a HostDevice)> + use<'a> {
        let devices = self.host.devices;
        ones(mask).map_while(move |at| Some((at, devices.get(at as usize)?)))
    }

    /// The devices of a mask that pass a test.
    pub(super) fn those(&self, mask: u64, test: impl Fn(&HostDevice) -> bool) -> u64 {
        self.among(mask).fold(0, |those, (at, device)| those | u64::from(test(device)) << at)
    }

    /// The run of identical devices that starts at `first`.
    #[inline]
    pub(super) fn run(&self, first: u32) -> u64 {
        run_from(first, self.firsts) & self.all
    }
}

/// The bits from `first` up to the next of `firsts`.
#[inline]
pub(super) fn run_from(first: u32, firsts: u64) -> u64 {
    let onwards = u64::MAX << first;
    let later = firsts & onwards << 1;
    onwards & later.wrapping_sub(1) & !later
}

/// A bit that stands for a kind, and perhaps for others. A host without it has no such device.
pub(super) fn kind_bit(kind: u64) -> u64 {
    u64::from(1u32 << (kind % 32))
}
