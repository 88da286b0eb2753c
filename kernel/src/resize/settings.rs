//! Settings, and what DMR's environment variables mean. The caller reads the environment.

use core::ffi::CStr;
use core::ops::RangeInclusive;

use super::{ResizeError, ResizePolicyKind, Result};

/// How a [`Resizer`](super::Resizer) starts. `None` means the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResizerSettings {
    /// The job's processes now. By default, `processes_per_node` on each node.
    pub processes: Option<i32>,
    /// The changes completed so far.
    pub reconfig_count: u32,
    /// The checks skipped before each one that acts. `DMR_DEFAULT_INHIBITOR`, default 0.
    pub inhibitor: Option<i32>,
    /// The nodes that an expand by hand adds. `DMR_NODES_IN_EXPAND`, default 1.
    pub nodes_in_expand: Option<i32>,
    /// The nodes that a shrink by hand removes. `DMR_NODES_IN_SHRINK`, default 1.
    pub nodes_in_shrink: Option<i32>,
    /// The processes on each new node. `DMR_PROCS_PER_NODE`, default 1.
    pub processes_per_node: Option<i32>,
    /// The least time from a check that acts, or the end of a change, to the next check that acts.
    pub interval_ticks: u64,
    /// After a change, checks are inhibited for this many times as long as the change took.
    pub cost_factor: u16,
}

/// The settings of a [`BuiltinPolicy`](super::BuiltinPolicy). `None` means the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResizePolicySettings<'a> {
    /// The smallest size. `DMR_DEFAULT_POLICY_MIN`, default 1.
    pub min_nodes: Option<i32>,
    /// The largest size. `DMR_DEFAULT_POLICY_MAX`; every policy but the list needs it.
    pub max_nodes: Option<i32>,
    /// Round: the factor of each step. `DMR_DEFAULT_POLICY_STRIDE`, default 2.
    pub stride: Option<i32>,
    /// Efficiency and damped: the efficiency to aim for. `DMR_TALP_TARGET_CE`, default 800.
    pub target_milli: Option<i32>,
    /// Efficiency: the nodes per unit of efficiency off target. `DMR_TALP_SENSITIVITY`, default 15.
    pub sensitivity: Option<i32>,
    /// Damped: how far from the target is near enough. Default 25.
    pub tolerance_milli: Option<i32>,
    /// Damped: the readings in a row that must agree before a change. Default 5.
    pub cooldown: Option<i32>,
    /// List: the sizes to go through. By default 2 up to 8, then down to 1.
    pub sizes: Option<&'a [i32]>,
}

impl ResizerSettings {
    /// Fills each unset field from its variable, whose bytes `lookup` returns if it exists.
    ///
    /// # Errors
    /// The error of the first field whose variable does not parse.
    pub fn or_environment<T: AsRef<[u8]>>(
        mut self,
        lookup: impl Fn(&CStr) -> Option<T>,
    ) -> Result<Self> {
        use ResizeError::*;
        for (field, name, error) in [
            (&mut self.inhibitor, c"DMR_DEFAULT_INHIBITOR", BadInhibitor),
            (&mut self.nodes_in_expand, c"DMR_NODES_IN_EXPAND", BadNodesInExpand),
            (&mut self.nodes_in_shrink, c"DMR_NODES_IN_SHRINK", BadNodesInShrink),
            (&mut self.processes_per_node, c"DMR_PROCS_PER_NODE", BadProcessesPerNode),
        ] {
            fill(field, lookup(name), integer, error)?;
        }
        Ok(self)
    }
}

impl ResizePolicySettings<'_> {
    /// Fills each unset field that this `kind` of policy uses from its variable, whose bytes
    /// `lookup` returns if it exists.
    ///
    /// # Errors
    /// The error of the first field whose variable does not parse.
    pub fn or_environment<T: AsRef<[u8]>>(
        mut self,
        kind: ResizePolicyKind,
        lookup: impl Fn(&CStr) -> Option<T>,
    ) -> Result<Self> {
        use ResizeError::*;
        use ResizePolicyKind::*;
        if kind != List {
            fill(&mut self.min_nodes, lookup(c"DMR_DEFAULT_POLICY_MIN"), integer, BadMinNodes)?;
            fill(&mut self.max_nodes, lookup(c"DMR_DEFAULT_POLICY_MAX"), integer, BadMaxNodes)?;
        }
        if kind == Round {
            fill(&mut self.stride, lookup(c"DMR_DEFAULT_POLICY_STRIDE"), integer, BadStride)?;
        }
        if matches!(kind, Efficiency | Damped) {
            fill(&mut self.target_milli, lookup(c"DMR_TALP_TARGET_CE"), thousandths, BadTarget)?;
        }
        if kind == Efficiency {
            fill(&mut self.sensitivity, lookup(c"DMR_TALP_SENSITIVITY"), integer, BadSensitivity)?;
        }
        Ok(self)
    }
}

pub(super) fn within(value: i32, range: RangeInclusive<i32>, error: ResizeError) -> Result<i32> {
    if range.contains(&value) { Ok(value) } else { Err(error) }
}

pub(super) fn positive(value: i32, error: ResizeError) -> Result<i32> {
    within(value, 1..=i32::MAX, error)
}

fn fill(
    field: &mut Option<i32>,
    text: Option<impl AsRef<[u8]>>,
    parse: fn(&[u8]) -> Option<i32>,
    error: ResizeError,
) -> Result<()> {
    if let (None, Some(text)) = (*field, text) {
        *field = Some(parse(text.as_ref().trim_ascii()).ok_or(error)?);
    }
    Ok(())
}

fn integer(text: &[u8]) -> Option<i32> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Reads a plain decimal as thousandths, rounding halves up. Float parsing can panic.
fn thousandths(text: &[u8]) -> Option<i32> {
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if whole.len() + fraction.len() == 0 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return None;
    }
    let mut digits = whole.iter().chain(fraction.iter().chain(b"0000").take(4));
    let ten_thousandths = digits
        .try_fold(0i32, |sum, digit| sum.checked_mul(10)?.checked_add(i32::from(digit - b'0')))?;
    Some(ten_thousandths.checked_add(5)? / 10)
}
