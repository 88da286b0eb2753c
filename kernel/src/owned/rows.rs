//! Plan rows on the heap.

use alloc::vec::Vec;

use crate::state::{Grant, Placement, PlanBuffer, PlanCapacity, Victim};
use crate::{Error, Result};

/// The rows that an [`OwnedCluster`](super::OwnedCluster) writes a decision in, and lengthens as it
/// needs. They are apart from it, so that the host can call it while reading a decision.
#[derive(Clone, Debug, Default)]
pub struct OwnedRows {
    placements: Vec<Placement>,
    grants: Vec<Grant>,
    victims: Vec<Victim>,
    capacity: PlanCapacity,
}

fn lengthen<T: Clone + Default>(rows: &mut Vec<T>, len: usize) -> Result<()> {
    rows.try_reserve_exact(len.saturating_sub(rows.len())).or(Err(Error::OutOfMemory))?;
    rows.resize(len, T::default());
    Ok(())
}

impl OwnedRows {
    /// No rows yet.
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub(super) fn buffer(&mut self) -> PlanBuffer<'_> {
        PlanBuffer::new(&mut self.placements, &mut self.grants, &mut self.victims)
    }

    pub(super) fn grow(&mut self) -> Result<()> {
        let capacity = self.capacity.grown().ok_or(Error::PlanFull)?;
        lengthen(&mut self.placements, capacity.placements)?;
        lengthen(&mut self.grants, capacity.grants)?;
        lengthen(&mut self.victims, capacity.victims)?;
        self.capacity = capacity;
        Ok(())
    }
}
