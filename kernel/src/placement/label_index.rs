//! The nodes that have one label, in the order of its values.

use core::ops::Range;

use crate::state::{BLOCK, Capacity, Label, State};
use crate::storage::{Stack, sort_by, tables};
use crate::{Error, Result};

const fn len(capacity: &Capacity) -> usize {
    if capacity.labels > 0 || capacity.rare_labels > 0 { capacity.nodes } else { 0 }
}

tables! {
    pub(crate) struct LabelIndex<'a>(capacity: &Capacity) {
        /// Each node as its value and then its slot, rising.
        entries: Stack<'a, u64> = len(capacity),
        ;
        /// The label and shape epoch of the entries.
        sorted_for: Option<(u32, u64)>,
    }
}

impl LabelIndex<'_> {
    /// Turns to a label, and says whether any node has it.
    pub fn sort_by(&mut self, state: &State<'_>, label: u32) -> Result<bool> {
        let wanted = Some((label, state.nodes.shape_epoch));
        if self.sorted_for != wanted {
            self.entries.clear();
            for (node, value) in state.nodes.labels.holders(label) {
                self.entries
                    .push(u64::from(value) << 32 | u64::from(node))
                    .ok_or(Error::Internal)?;
            }
            sort_by(&mut self.entries, |a, b| a < b);
            self.sorted_for = wanted;
        }
        Ok(!self.entries.is_empty())
    }

    /// The lowest value above `value` that any node has.
    pub fn value_after(&self, value: u32) -> Option<u32> {
        self.entries.get(places_of(&self.entries, value).end).map(|&entry| (entry >> 32) as u32)
    }

    /// The nodes with a value, rising.
    pub fn nodes_with(&self, value: u32) -> impl ExactSizeIterator<Item = u32> + use<'_> {
        paired_with(&self.entries, value)
    }

    /// The nodes with a label, unless they are so many that filtering whole blocks is quicker.
    pub fn few_with(
        &mut self,
        state: &State<'_>,
        Label { label, value }: Label,
    ) -> Result<Option<impl Iterator<Item = u32> + use<'_>>> {
        self.sort_by(state, label)?;
        Ok(Some(self.nodes_with(value)).filter(|nodes| nodes.len() <= BLOCK as usize))
    }
}

fn places_of(pairs: &[u64], value: u32) -> Range<usize> {
    let start = pairs.partition_point(|&pair| pair >> 32 < value.into());
    start..pairs.partition_point(|&pair| pair >> 32 <= value.into())
}

/// The lower halves of those sorted pairs whose upper half is `value`.
pub(super) fn paired_with(
    pairs: &[u64],
    value: u32,
) -> impl ExactSizeIterator<Item = u32> + use<'_> {
    pairs.get(places_of(pairs, value)).unwrap_or_default().iter().map(|&pair| pair as u32)
}
