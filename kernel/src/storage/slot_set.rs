//! A set of another table's slots.

use super::{Column, Stack, bit, ones, tables};
use crate::{Error, Result};

tables! {
    /// Masks of 64 slots each, with a list of the blocks that have any, so that a small set is cheap.
    pub(crate) struct SlotSet<'a>(slots: usize) {
        masks: Column<'a, u64> = slots.div_ceil(64),
        blocks: Stack<'a, u32> = slots.div_ceil(64),
    }
}

impl SlotSet<'_> {
    #[inline]
    pub fn clear(&mut self) -> Result<()> {
        while let Some(block) = self.blocks.pop() {
            *self.masks.at_mut(block)? = 0;
        }
        Ok(())
    }

    /// Says whether the slot is new to the set.
    #[inline]
    pub fn insert(&mut self, slot: u32) -> Result<bool> {
        let mask = self.masks.at_mut(slot / 64)?;
        if *mask == 0 {
            self.blocks.push(slot / 64).ok_or(Error::Internal)?;
        }
        Ok(core::mem::replace(mask, *mask | bit(slot)) & bit(slot) == 0)
    }

    /// Takes any slot out.
    #[inline]
    pub fn pop(&mut self) -> Result<Option<u32>> {
        let Some(&block) = self.blocks.last() else { return Ok(None) };
        let mask = self.masks.at_mut(block)?;
        let slot = block * 64 + mask.trailing_zeros();
        *mask &= mask.wrapping_sub(1);
        if *mask == 0 {
            self.blocks.pop();
        }
        Ok(Some(slot))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// The blocks that have any slot, in the order that they got their first.
    #[inline(always)]
    pub fn blocks(&self) -> &[u32] {
        &self.blocks
    }

    #[inline(always)]
    pub fn mask(&self, block: u32) -> u64 {
        self.masks.get(block as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let slots_of = |&block: &u32| ones(self.mask(block)).map(move |lane| block * 64 + lane);
        self.blocks.iter().flat_map(slots_of)
    }
}
