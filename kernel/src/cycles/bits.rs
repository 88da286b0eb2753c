//! A set of small numbers that finds its lowest quickly.

use crate::Result;
use crate::storage::{Column, tables};

tables! {
    pub(super) struct NumberSet<'a>(bound: u32) {
        words: Column<'a, u64> = bound.div_ceil(64) as usize,
        ;
        len: u32,
    }
}

impl NumberSet<'_> {
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline]
    pub fn set(&mut self, number: u32, is_member: bool) -> Result<()> {
        let (word, bit) = (self.words.at_mut(number / 64)?, number % 64);
        self.len = self.len + u32::from(is_member) - (*word >> bit & 1) as u32;
        *word = *word & !(1 << bit) | u64::from(is_member) << bit;
        Ok(())
    }

    #[inline]
    pub fn lowest(&self) -> Option<u32> {
        if self.len == 0 {
            return None;
        }
        let (index, word) = self.words.iter().enumerate().find(|(_, word)| **word != 0)?;
        Some(index as u32 * 64 + word.trailing_zeros())
    }

    pub fn clear(&mut self) {
        if self.len > 0 {
            self.words.fill(0);
            self.len = 0;
        }
    }
}
