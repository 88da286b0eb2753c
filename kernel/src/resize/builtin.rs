//! The policies that come with the library.

use super::damped::{Damping, DampingMemory};
use super::settings::{positive, within};
use super::{
    ResizeContext, ResizeError, ResizePolicy, ResizePolicySettings, ResizeReason, ResizeSuggestion,
    Result,
};

const DEFAULT_SIZES: &[i32] = &[2, 3, 4, 5, 6, 7, 8, 7, 6, 5, 4, 3, 2, 1];

/// Keeps the efficiency policy's product within 32 bits.
const SENSITIVITY_MAX: i32 = 1_000_000;

/// Which built-in policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[repr(u32)]
pub enum ResizePolicyKind {
    /// Multiplies the size by the stride, and goes to the minimum when that passes the maximum.
    Round = 0,
    /// Goes through a list of sizes, one entry per completed change, and starts again.
    List = 1,
    /// Adds (efficiency - target) * sensitivity nodes, rounding halves away from zero.
    Efficiency = 2,
    /// Searches for the size whose efficiency is near the target, and stays there.
    Damped = 3,
    /// Gives up the nodes that waiting jobs lack, and takes the idle ones that they do not need.
    QueuePressure = 4,
}

/// The last readings. Each holds only while the job has the size at which it was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ResizeReadings {
    pub efficiency_at_nodes: i32,
    pub efficiency_milli: i32,
    pub queue_at_nodes: i32,
    /// The idle nodes less those that waiting jobs need.
    pub spare_nodes: i32,
}

/// A built-in policy: its settings, and what it has been told.
///
/// It gathers nothing itself. Give it readings before a check, or from the `populate` of a policy
/// that wraps it. Without a reading taken at the job's present size, a policy that needs one stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltinPolicy<'a> {
    kind: ResizePolicyKind,
    min_nodes: i32,
    max_nodes: i32,
    stride: i32,
    sensitivity: i32,
    damping: Damping,
    sizes: &'a [i32],
    pub(super) readings: ResizeReadings,
    pub(super) memory: DampingMemory,
}

impl<'a> BuiltinPolicy<'a> {
    /// Builds a policy, in time proportional to its list of sizes.
    ///
    /// # Errors
    /// The error of a setting that is out of range, `NoMaxNodes` or `MinAboveMax`.
    pub fn new(kind: ResizePolicyKind, settings: &ResizePolicySettings<'a>) -> Result<Self> {
        use ResizeError::*;
        let unbounded = (kind == ResizePolicyKind::List).then_some(i32::MAX);
        let max_nodes = positive(settings.max_nodes.or(unbounded).ok_or(NoMaxNodes)?, BadMaxNodes)?;
        let min_nodes = positive(settings.min_nodes.unwrap_or(1), BadMinNodes)?;
        let sizes = settings.sizes.unwrap_or(DEFAULT_SIZES);
        positive(sizes.iter().copied().min().ok_or(BadList)?, BadList)?;
        let sensitivity = settings.sensitivity.unwrap_or(15);
        let tolerance_milli = settings.tolerance_milli.unwrap_or(25);
        Ok(Self {
            kind,
            min_nodes: within(min_nodes, 1..=max_nodes, MinAboveMax)?,
            max_nodes,
            stride: positive(settings.stride.unwrap_or(2), BadStride)?,
            sensitivity: within(sensitivity, 0..=SENSITIVITY_MAX, BadSensitivity)?,
            damping: Damping {
                target_milli: within(settings.target_milli.unwrap_or(800), 0..=1000, BadTarget)?,
                tolerance_milli: within(tolerance_milli, 0..=1000, BadTolerance)?,
                cooldown: positive(settings.cooldown.unwrap_or(5), BadCooldown)?,
            },
            sizes,
            readings: ResizeReadings::default(),
            memory: DampingMemory::default(),
        })
    }

    /// The settings in force, with the defaults filled in.
    pub fn settings(&self) -> ResizePolicySettings<'a> {
        ResizePolicySettings {
            min_nodes: Some(self.min_nodes),
            max_nodes: Some(self.max_nodes),
            stride: Some(self.stride),
            target_milli: Some(self.damping.target_milli),
            sensitivity: Some(self.sensitivity),
            tolerance_milli: Some(self.damping.tolerance_milli),
            cooldown: Some(self.damping.cooldown),
            sizes: Some(self.sizes),
        }
    }

    /// Records the share of its time that the job, on `nodes` nodes, spent computing since the
    /// last reading. `None` says that there is no reading.
    ///
    /// # Errors
    /// `BadReading` unless there are nodes and the efficiency is from 0 to 1,000.
    #[inline]
    pub fn observe_efficiency(&mut self, nodes: i32, efficiency_milli: Option<i32>) -> Result<()> {
        positive(nodes, ResizeError::BadReading)?;
        let Some(efficiency_milli) = efficiency_milli else {
            self.readings.efficiency_at_nodes = 0;
            return Ok(());
        };
        within(efficiency_milli, 0..=1000, ResizeError::BadReading)?;
        self.readings.efficiency_at_nodes = nodes;
        self.readings.efficiency_milli = efficiency_milli;
        if self.kind == ResizePolicyKind::Damped {
            self.memory.observe(&self.damping, nodes, efficiency_milli);
        }
        Ok(())
    }

    /// Records the nodes that waiting jobs need and those that are idle, while the job has `nodes`.
    ///
    /// # Errors
    /// `BadReading` unless there are nodes and neither count is negative.
    #[inline]
    pub fn observe_queue(&mut self, nodes: i32, waiting_nodes: i32, idle_nodes: i32) -> Result<()> {
        if nodes < 1 || waiting_nodes < 0 || idle_nodes < 0 {
            return Err(ResizeError::BadReading);
        }
        self.readings.queue_at_nodes = nodes;
        self.readings.spare_nodes = idle_nodes - waiting_nodes;
        Ok(())
    }

    #[inline]
    fn efficiency_step(&self) -> i32 {
        let step_milli =
            (self.readings.efficiency_milli - self.damping.target_milli) * self.sensitivity;
        (step_milli + 500 * step_milli.signum()) / 1000
    }

    /// Takes a step within the bounds, or the one that leads into them.
    #[inline(always)]
    fn bounded(
        &self,
        context: &ResizeContext,
        step: i32,
        if_none: ResizeReason,
    ) -> ResizeSuggestion {
        let nodes = context.nodes.saturating_add(step).max(self.min_nodes).min(self.max_nodes);
        match (nodes == context.nodes, step) {
            (false, _) => ResizeSuggestion::to(context, nodes),
            (true, 0) => ResizeSuggestion::stay_because(if_none),
            (true, _) => ResizeSuggestion::stay_because(ResizeReason::AtBound),
        }
    }
}

/// A check only reads a built-in policy, so a shared borrow will do.
impl ResizePolicy for &BuiltinPolicy<'_> {
    #[inline(always)]
    fn run(&self, context: &ResizeContext) -> Result<ResizeSuggestion> {
        BuiltinPolicy::run(self, context)
    }
}

impl ResizePolicy for BuiltinPolicy<'_> {
    #[inline(always)]
    fn run(&self, context: &ResizeContext) -> Result<ResizeSuggestion> {
        use ResizePolicyKind::*;
        let ResizeReadings { efficiency_at_nodes, queue_at_nodes, spare_nodes, .. } = self.readings;
        Ok(match self.kind {
            Round => {
                let next = context.nodes.checked_mul(self.stride);
                let next = next.filter(|&nodes| nodes <= self.max_nodes);
                ResizeSuggestion::to(context, next.unwrap_or(self.min_nodes))
            }
            List => {
                let turn = (context.reconfig_count as usize).checked_rem(self.sizes.len());
                let nodes = turn.and_then(|turn| self.sizes.get(turn));
                ResizeSuggestion::to(context, *nodes.ok_or(ResizeError::BadList)?)
            }
            Efficiency if efficiency_at_nodes == context.nodes => {
                self.bounded(context, self.efficiency_step(), ResizeReason::OnTarget)
            }
            Damped if efficiency_at_nodes == context.nodes => {
                let (step, if_none) = self.memory.step(&self.damping);
                self.bounded(context, step, if_none)
            }
            QueuePressure if queue_at_nodes == context.nodes => {
                self.bounded(context, spare_nodes, ResizeReason::OnTarget)
            }
            Efficiency | Damped | QueuePressure => {
                ResizeSuggestion::stay_because(ResizeReason::NoReading)
            }
        })
    }
}
