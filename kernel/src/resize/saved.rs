//! State as bytes, for processes that restart: little-endian 32-bit words behind a format tag.

use super::builtin::ResizeReadings;
use super::damped::{AVERAGE_SCALE, DampingMemory};
use super::extent::ResizeExtent;
use super::resizer::ResizeNextSizes;
use super::{BuiltinPolicy, ResizeError, Resizer, Result};

/// The length of a resizer's saved state.
pub const RESIZER_STATE_BYTES: usize = 88;

/// The length of a built-in policy's saved state.
pub const RESIZE_POLICY_STATE_BYTES: usize = 52;

const RESIZER_TAG: i32 = i32::from_le_bytes(*b"slr1");
const POLICY_TAG: i32 = i32::from_le_bytes(*b"slp1");

impl Resizer {
    /// Everything that the resizer holds, in a form that any machine can restore.
    pub fn save(&self) -> [u8; RESIZER_STATE_BYTES] {
        let Self { size, next, goal, .. } = *self;
        #[rustfmt::skip]
        let words = [
            RESIZER_TAG,
            self.reconfig_count.cast_signed(),
            self.interval_ticks as i32, (self.interval_ticks >> 32) as i32,
            self.mark_ticks as i32, (self.mark_ticks >> 32) as i32,
            size.nodes, size.processes, goal.nodes, goal.processes, self.saved.into(),
            self.nodes_in_expand, self.nodes_in_shrink, self.processes_per_node,
            next.expand.nodes, next.expand.processes, next.processes_per_node,
            next.shrink.nodes, next.shrink.processes,
            self.inhibitor, self.skipped, self.cost_factor.into(),
        ];
        bytemuck::cast(words.map(i32::to_le))
    }

    /// The resizer that was saved.
    ///
    /// # Errors
    /// `BadSavedState` for bytes that [`save`](Self::save) cannot have written.
    pub fn restore(bytes: &[u8]) -> Result<Self> {
        let [RESIZER_TAG, count, interval_low, interval_high, mark_low, mark_high, counts @ ..] =
            words::<22>(bytes)?
        else {
            return Err(ResizeError::BadSavedState);
        };
        #[rustfmt::skip]
        let [
            nodes, processes, goal_nodes, goal_processes, saved,
            nodes_in_expand, nodes_in_shrink, processes_per_node,
            expand_nodes, expand_processes, next_per_node,
            shrink_nodes, shrink_processes,
            inhibitor, skipped, cost_factor,
        ] = counts;
        let extent = |nodes, processes| ResizeExtent { nodes, processes };
        let wide = |low: i32, high: i32| u64::from(low as u32) | u64::from(high as u32) << 32;
        let (size, goal) = (extent(nodes, processes), extent(goal_nodes, goal_processes));
        require(counts.iter().all(|&count| count >= 0) && size.is_job())?;
        require(nodes_in_expand.min(nodes_in_shrink).min(processes_per_node) >= 1)?;
        let idle = goal == ResizeExtent::default() && saved == 0;
        let reachable =
            size.grown_by(extent(goal_nodes - nodes, goal_processes - processes)).is_ok()
                || size.shrunk_by(extent(nodes - goal_nodes, processes - goal_processes)).is_ok();
        require(idle || (reachable && saved <= 1))?;
        Ok(Self {
            size,
            reconfig_count: count.cast_unsigned(),
            nodes_in_expand,
            nodes_in_shrink,
            processes_per_node,
            next: ResizeNextSizes {
                expand: extent(expand_nodes, expand_processes),
                processes_per_node: next_per_node,
                shrink: extent(shrink_nodes, shrink_processes),
            },
            inhibitor,
            skipped,
            interval_ticks: wide(interval_low, interval_high),
            cost_factor: cost_factor.try_into().map_err(|_| ResizeError::BadSavedState)?,
            mark_ticks: wide(mark_low, mark_high),
            goal,
            saved: saved == 1,
        })
    }
}

impl BuiltinPolicy<'_> {
    /// What the policy has been told and has learned. Its settings are not part of that.
    pub fn save(&self) -> [u8; RESIZE_POLICY_STATE_BYTES] {
        let (readings, memory) = (self.readings, self.memory);
        #[rustfmt::skip]
        let words = [
            POLICY_TAG, readings.spare_nodes, memory.streak,
            readings.efficiency_at_nodes, readings.efficiency_milli, readings.queue_at_nodes,
            memory.nodes, memory.count, memory.average,
            memory.floor, memory.floor_milli, memory.ceiling, memory.retried.into(),
        ];
        bytemuck::cast(words.map(i32::to_le))
    }

    /// Takes over what a policy had been told and had learned.
    ///
    /// # Errors
    /// `BadSavedState` for bytes that [`save`](Self::save) cannot have written.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        let [POLICY_TAG, spare_nodes, streak, counts @ ..] = words::<13>(bytes)? else {
            return Err(ResizeError::BadSavedState);
        };
        #[rustfmt::skip]
        let [
            efficiency_at_nodes, efficiency_milli, queue_at_nodes,
            nodes, count, average,
            floor, floor_milli, ceiling, retried,
        ] = counts;
        require(counts.iter().all(|&count| count >= 0) && retried <= 1)?;
        require(efficiency_milli.max(floor_milli) <= 1000 && average <= 1000 * AVERAGE_SCALE)?;
        let retried = retried == 1;
        self.readings =
            ResizeReadings { efficiency_at_nodes, efficiency_milli, queue_at_nodes, spare_nodes };
        self.memory =
            DampingMemory { nodes, count, average, streak, floor, floor_milli, ceiling, retried };
        Ok(())
    }
}

fn words<const COUNT: usize>(bytes: &[u8]) -> Result<[i32; COUNT]> {
    let words = bytemuck::try_pod_read_unaligned::<[i32; COUNT]>(bytes);
    Ok(words.map_err(|_| ResizeError::BadSavedState)?.map(i32::from_le))
}

fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(ResizeError::BadSavedState) }
}
