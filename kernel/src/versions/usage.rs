//! What one job of a version uses, and how fast it runs.

use bytemuck::{Pod, Zeroable};

use super::host::CPUS_MAX;
use super::{HOST_DEVICES_MAX, PreparedHost, Rejection, Result, VersionVerdict, VersionsError};

/// The most kinds of device that one job uses.
pub const USAGE_KINDS_MAX: usize = 4;

/// The most bytes of a job's text.
pub const USAGE_TEXT_MAX: usize = 256;

/// What one job uses of one kind of device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct DeviceUsage {
    /// The kind.
    pub kind: u64,
    /// A fraction of one device, or a whole number of devices.
    pub share: f64,
    /// Bytes on each device.
    pub memory: u64,
    /// The devices on which the job reaches its speed, as a bit for each position in the host.
    /// A planning function can leave it 0, for all of the kind.
    pub among: u64,
}

/// What one job uses, and how fast it runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Usage {
    /// The expected speed, which decides between versions.
    pub flops: f64,
    /// The peak speed of what it occupies. From a planning function, 0 means `flops`.
    pub peak_flops: f64,
    /// CPUs, on average.
    pub cpus: f64,
    /// Bytes of the host's memory.
    pub memory: u64,
    /// Threads. From a planning function, 0 means `cpus` rounded up.
    pub threads: u32,
    /// How many of `devices` are in use.
    pub devices_len: u16,
    /// How many bytes of `text` are in use.
    pub text_len: u16,
    /// An entry for each kind of device.
    pub devices: [DeviceUsage; USAGE_KINDS_MAX],
    /// Bytes for the job, such as a command line. No NUL ends them.
    pub text: [u8; USAGE_TEXT_MAX],
}

impl Usage {
    /// Nothing used.
    pub const EMPTY: Self = Self {
        flops: 0.0,
        peak_flops: 0.0,
        cpus: 0.0,
        memory: 0,
        threads: 0,
        devices_len: 0,
        text_len: 0,
        devices: [DeviceUsage { kind: 0, share: 0.0, memory: 0, among: 0 }; USAGE_KINDS_MAX],
        text: [0; USAGE_TEXT_MAX],
    };

    /// The entries of `devices` that are in use.
    pub fn devices(&self) -> &[DeviceUsage] {
        self.devices.get(..self.devices_len.into()).unwrap_or(&self.devices)
    }

    /// The bytes of `text` that are in use.
    pub fn text(&self) -> &[u8] {
        self.text.get(..self.text_len.into()).unwrap_or(&self.text)
    }

    /// Adds a kind of device.
    ///
    /// # Errors
    /// `BadKinds` if there is no room.
    #[inline]
    pub fn push_device(&mut self, device: DeviceUsage) -> Result<()> {
        let free = self.devices.get_mut(usize::from(self.devices_len));
        *free.ok_or(VersionsError::BadKinds)? = device;
        self.devices_len += 1;
        Ok(())
    }

    /// Appends to the text.
    ///
    /// # Errors
    /// `TextTooLong` if there is no room.
    #[inline]
    pub fn push_text(&mut self, text: &[u8]) -> Result<()> {
        let free = self.text.get_mut(self.text_len.into()..);
        let room = free.and_then(|free| free.get_mut(..text.len()));
        room.ok_or(VersionsError::TextTooLong)?.copy_from_slice(text);
        self.text_len += text.len() as u16;
        Ok(())
    }

    /// Appends a number without `core::fmt`, which would take a tenth of a firmware's flash.
    pub(super) fn push_number(&mut self, mut number: u64) -> Result<()> {
        let start = self.text_len.into();
        loop {
            self.push_text(&[b'0' + (number % 10) as u8])?;
            number /= 10;
            if number == 0 {
                break;
            }
        }
        self.text.get_mut(start..self.text_len.into()).ok_or(VersionsError::Internal)?.reverse();
        Ok(())
    }

    /// Checks the numbers of a usage that the kernel did not make.
    pub(super) fn check(&self) -> Result<()> {
        let in_range = [self.flops, self.peak_flops].iter().all(|it| (0.0..=1e60).contains(it));
        let uses_something = self.cpus > 0.0 || self.devices_len > 0;
        if usize::from(self.devices_len) > USAGE_KINDS_MAX {
            Err(VersionsError::BadKinds)
        } else if usize::from(self.text_len) > USAGE_TEXT_MAX {
            Err(VersionsError::TextTooLong)
        } else if !self.devices().iter().all(|device| is_share(device.share)) {
            Err(VersionsError::BadShare)
        } else if !(in_range && self.flops > 0.0 && is_cpus(self.cpus) && uses_something) {
            Err(VersionsError::BadUsage)
        } else {
            Ok(())
        }
    }

    /// Checks a planning function's answer against the host, and fills in its defaults.
    pub(super) fn complete(&mut self, host: &PreparedHost) -> Result<VersionVerdict> {
        self.check()?;
        if self.peak_flops == 0.0 {
            self.peak_flops = self.flops;
        }
        if self.threads == 0 {
            self.threads = round_up(self.cpus).max(1);
        }
        let mut claimed = 0;
        for used in self.devices.iter_mut().take(self.devices_len.into()) {
            let allowed = if used.among == 0 { host.all } else { used.among };
            used.among = host.those(allowed, |device| device.kind == used.kind);
            let needed = round_up(used.share);
            if used.among & claimed != 0 {
                return Err(VersionsError::BadKinds);
            } else if used.among.count_ones() < needed {
                let rejection = Rejection::too_few(used.kind, needed, used.among);
                return Ok(VersionVerdict::Rejected(rejection));
            }
            claimed |= used.among;
        }
        Ok(VersionVerdict::Accepted)
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// Ignores what lies past the lengths.
impl PartialEq for Usage {
    fn eq(&self, other: &Self) -> bool {
        let numbers = |it: &Self| (it.flops, it.peak_flops, it.cpus, it.memory, it.threads);
        numbers(self) == numbers(other)
            && self.devices() == other.devices()
            && self.text() == other.text()
    }
}

impl core::fmt::Debug for Usage {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Usage")
            .field("flops", &self.flops)
            .field("peak_flops", &self.peak_flops)
            .field("cpus", &self.cpus)
            .field("memory", &self.memory)
            .field("threads", &self.threads)
            .field("devices", &self.devices())
            .field("text", &format_args!("\"{}\"", self.text().escape_ascii()))
            .finish()
    }
}

pub(super) fn is_cpus(cpus: f64) -> bool {
    (0.0..=f64::from(CPUS_MAX)).contains(&cpus)
}

pub(super) fn is_share(share: f64) -> bool {
    (1e-6..=1.0).contains(&share)
        || (1.0..=HOST_DEVICES_MAX as f64).contains(&share) && f64::from(share as u32) == share
}

/// The ceiling of a small number that is not negative, without `libm`.
#[inline]
pub(crate) fn round_up(number: f64) -> u32 {
    let whole = number as u32;
    whole.saturating_add((f64::from(whole) < number).into())
}
