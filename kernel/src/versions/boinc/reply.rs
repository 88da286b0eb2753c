//! The usage in a scheduler's reply.

use core::fmt::{self, Write};

use super::BoincHost;
use super::facts::NVIDIA;
use crate::versions::{DeviceUsage, Result, Usage, VersionsError};

/// The speed that BOINC tells a client when it has measured none: each GPU counts as ten CPUs.
pub fn cautious_flops(fpops: f64, usage: &Usage) -> f64 {
    let gpus = usage.devices().iter().fold(0.0, |gpus, device| gpus + device.share);
    fpops * (usage.cpus + 10.0 * gpus)
}

/// The children that a chosen version adds to its `<app_version>`. `Display` writes them.
#[derive(Clone, Copy, Debug)]
pub struct BoincReply<'a> {
    host: &'a BoincHost<'a>,
    platform: &'a str,
    plan_class: &'a str,
    cmdline: &'a str,
    usage: &'a Usage,
    flops: f64,
}

impl<'a> BoincReply<'a> {
    /// `flops` is the speed that you have measured for the version, or else [`cautious_flops`].
    ///
    /// # Errors
    /// What is wrong with the usage or `flops`, `BadIndex` if the usage has a GPU that the host
    /// lacks, or `NotXmlText`.
    pub fn new(
        host: &'a BoincHost<'a>,
        platform: &'a str,
        plan_class: &'a str,
        usage: &'a Usage,
        flops: Option<f64>,
    ) -> Result<Self> {
        usage.check()?;
        let flops = flops.unwrap_or_else(|| cautious_flops(host.fpops, usage));
        if !(flops > 0.0 && flops < 1e32) {
            return Err(VersionsError::BadUsage);
        }
        let cmdline = str::from_utf8(usage.text()).map_err(|_| VersionsError::NotXmlText)?;
        let reply = Self { host, platform, plan_class, cmdline, usage, flops };
        for device in usage.devices() {
            check_text(reply.type_name(device).ok_or(VersionsError::BadIndex)?)?;
        }
        [platform, plan_class, cmdline].into_iter().try_for_each(check_text)?;
        Ok(reply)
    }

    fn type_name(&self, device: &DeviceUsage) -> Option<&'a str> {
        let name = self.host.type_name(device)?;
        Some(if name == NVIDIA && self.host.client_version < 70_000 { "CUDA" } else { name })
    }
}

impl fmt::Display for BoincReply<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_text(out, "platform", self.platform)?;
        write_text(out, "plan_class", self.plan_class)?;
        write_real(out, "avg_ncpus", self.usage.cpus)?;
        write_real(out, "flops", self.flops)?;
        write_text(out, "cmdline", self.cmdline)?;
        let mut gpu_ram = 0;
        for device in self.usage.devices() {
            out.write_str("<coproc>")?;
            write_text(out, "type", self.type_name(device).ok_or(fmt::Error)?)?;
            write_real(out, "count", device.share)?;
            out.write_str("</coproc>")?;
            gpu_ram = device.memory.max(gpu_ram);
        }
        if gpu_ram == 0 { Ok(()) } else { write_real(out, "gpu_ram", gpu_ram as f64) }
    }
}

fn check_text(text: &str) -> Result<()> {
    let is_xml = |it| matches!(it, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..);
    if text.chars().all(is_xml) { Ok(()) } else { Err(VersionsError::NotXmlText) }
}

fn write_all(out: &mut dyn Write, texts: [&str; 3]) -> fmt::Result {
    texts.into_iter().try_for_each(|text| out.write_str(text))
}

/// Writes no element for empty text.
fn write_text(out: &mut dyn Write, name: &str, text: &str) -> fmt::Result {
    if text.is_empty() {
        return Ok(());
    }
    write_all(out, ["<", name, ">"])?;
    text.chars().try_for_each(|character| match character {
        '&' => out.write_str("&amp;"),
        '<' => out.write_str("&lt;"),
        '>' => out.write_str("&gt;"),
        '\r' => out.write_str("&#13;"),
        _ => out.write_str(character.encode_utf8(&mut [0; 4])),
    })?;
    write_all(out, ["</", name, ">"])
}

/// Writes six decimals, by integers because `core`'s float formatting can panic.
fn write_real(out: &mut dyn Write, name: &str, real: f64) -> fmt::Result {
    let whole = libm::trunc(real);
    let mut millionths = whole as u128 * 1_000_000 + libm::rint((real - whole) * 1e6) as u128;
    let (mut digits, mut len) = ([b'0'; 39], 0);
    for digit in digits.iter_mut().rev() {
        if len > 7 && millionths == 0 {
            break;
        } else if len == 6 {
            *digit = b'.';
        } else {
            *digit += (millionths % 10) as u8;
            millionths /= 10;
        }
        len += 1;
    }
    let digits = digits.get(digits.len() - len..).and_then(|it| str::from_utf8(it).ok());
    write_text(out, name, digits.ok_or(fmt::Error)?)
}
