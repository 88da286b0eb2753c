//! The order of a place's holds, which settles ties between them.

use super::Timelines;
use crate::snapshot::ensure;
use crate::state::Place;
use crate::{Error, Result};

impl Timelines<'_> {
    /// Takes the entry of each hold in turn. The holds of one entry are in order already.
    pub fn reorder(
        &mut self,
        place: Place,
        entries: impl ExactSizeIterator<Item = u32>,
    ) -> Result<()> {
        let count = entries.len();
        ensure(self.holds_on(place)?.count() == count)?;
        for (moved, entry) in entries.enumerate() {
            let own =
                self.holds_on(place)?.take(count - moved).find(|(_, hold)| hold.entry == entry);
            let (hold, _) = own.ok_or(Error::SnapshotInconsistent)?;
            let list = &mut self.strands.at_mut(place.0)?.holds;
            self.on_place.remove(list, hold)?;
            self.on_place.push(list, hold)?;
        }
        Ok(())
    }
}
