//! The kernel's 64-bit time, from a 32-bit counter that wraps.

/// It must see the counter at least once in every 2^32 ticks.
#[derive(Default)]
pub struct Clock(u64);

impl Clock {
    /// The time at which the counter reads `ticks`.
    pub fn read(&mut self, ticks: u32) -> u64 {
        self.0 += u64::from(ticks.wrapping_sub(self.0 as u32));
        self.0
    }
}
