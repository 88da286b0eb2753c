//! The damped efficiency policy: a search for the right size that cannot swing.
//!
//! A size is *good* if its efficiency is no more than the tolerance below the target. The search
//! remembers the last good size (the floor) and the smallest bad one (the ceiling), and never goes
//! more than half way to either. Each move thus narrows the gap, whatever the job's curve.

use super::ResizeReason;

/// The average follows about this many of the newest readings.
const WINDOW: i32 = 16;

/// Parts of a thousandth in the average, so that small differences still move it.
pub(super) const AVERAGE_SCALE: i32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Damping {
    pub target_milli: i32,
    pub tolerance_milli: i32,
    pub cooldown: i32,
}

impl Damping {
    /// 1 above the tolerated band, -1 below it, 0 within.
    #[inline]
    fn side(&self, efficiency_milli: i32) -> i32 {
        let error = efficiency_milli - self.target_milli;
        if error.abs() <= self.tolerance_milli { 0 } else { error.signum() }
    }
}

/// What the search has learned. A size of 0 means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct DampingMemory {
    /// The size that the next three fields describe.
    pub nodes: i32,
    pub count: i32,
    pub average: i32,
    /// The readings in a row above the band or, if negative, below it.
    pub streak: i32,
    pub floor: i32,
    pub floor_milli: i32,
    pub ceiling: i32,
    /// The job has been back at the ceiling. One bad spell alone must not cap it for good.
    pub retried: bool,
}

impl DampingMemory {
    #[inline]
    pub fn observe(&mut self, damping: &Damping, nodes: i32, efficiency_milli: i32) {
        if nodes != self.nodes {
            let retried = self.retried || nodes == self.ceiling;
            *self = Self { nodes, count: 0, average: 0, streak: 0, retried, ..*self };
        }
        self.count = self.count.saturating_add(1);
        self.average +=
            (efficiency_milli * AVERAGE_SCALE - self.average) / self.count.clamp(1, WINDOW);
        let side = damping.side(efficiency_milli);
        self.streak =
            if side == self.streak.signum() { self.streak.saturating_add(side) } else { side };

        if self.verdict(damping) < 0 {
            self.note_bad_size();
        } else if self.count >= damping.cooldown && damping.side(self.average_milli()) >= 0 {
            self.note_good_size(damping);
        }
    }

    /// The nodes to add or, if negative, to remove; and the reason if that is none.
    #[inline(never)]
    pub fn step(&self, damping: &Damping) -> (i32, ResizeReason) {
        match self.verdict(damping) {
            0 if self.count >= damping.cooldown && damping.side(self.average_milli()) == 0 => {
                (0, ResizeReason::OnTarget)
            }
            0 => (0, ResizeReason::CoolingDown),
            1 => {
                let room = match self.ceiling - self.nodes {
                    ..=0 => self.nodes,
                    1 => i32::from(!self.retried),
                    gap => gap / 2,
                };
                (self.half_way(damping).min(room), ResizeReason::AtCeiling)
            }
            _ => {
                let gap = (self.nodes - self.floor).max(1);
                (-self.half_way(damping).min(gap - gap / 2), ResizeReason::AtBound)
            }
        }
    }

    #[inline]
    fn average_milli(&self) -> i32 {
        (self.average + AVERAGE_SCALE / 2) / AVERAGE_SCALE
    }

    /// The side of the band on which both the average and the newest readings lie, or else 0.
    /// The streak ignores an outlier, and the average a run of noise.
    #[inline]
    fn verdict(&self, damping: &Damping) -> i32 {
        let side = damping.side(self.average_milli());
        if self.streak.saturating_mul(side) >= damping.cooldown { side } else { 0 }
    }

    /// Half the distance to the size that would meet the target if overhead grew in step with the
    /// size: at least one node, and at most the size itself.
    fn half_way(&self, damping: &Damping) -> i32 {
        // With efficiency e = 1 / (1 + c * n), target t is met n * (e - t) / (t * (1 - e)) away.
        let (efficiency, target) = (self.average_milli(), damping.target_milli);
        let distance =
            u64::from(self.nodes.unsigned_abs()) * u64::from(efficiency.abs_diff(target) * 500);
        let half = distance / u64::from((target * (1000 - efficiency)).unsigned_abs().max(1));
        i32::try_from(half).map_or(self.nodes, |half| half.min(self.nodes)).max(1)
    }

    #[inline]
    fn note_bad_size(&mut self) {
        if self.ceiling == 0 || self.nodes < self.ceiling {
            (self.ceiling, self.retried) = (self.nodes, false);
        }
        if self.nodes <= self.floor {
            self.floor = 0;
        }
    }

    #[inline]
    fn note_good_size(&mut self, damping: &Damping) {
        let gain = self.average_milli() - self.floor_milli;
        let differs = gain.abs() > 2 * damping.tolerance_milli;
        // Doing clearly better on no fewer nodes means a new phase, which may scale further.
        let new_phase = (1..=self.nodes).contains(&self.floor) && differs && gain > 0;
        if new_phase || self.nodes >= self.ceiling {
            self.ceiling = 0;
        }
        if differs || self.nodes != self.floor {
            (self.floor, self.floor_milli) = (self.nodes, self.average_milli());
        }
    }
}
