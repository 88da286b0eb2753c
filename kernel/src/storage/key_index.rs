//! Finding rows by the keys that the host gave them.

use super::{Carver, Column, Fingerprint, Link, Spent};
use crate::Result;

/// A hash table of slots, which leaves the keys in their rows. It is a cache, and is empty until it
/// is first built, so that a host that never asks spends no time on it.
pub(crate) struct KeyIndex<'a> {
    /// The first slot of each bucket, and then for each slot the next in its bucket.
    links: Column<'a, Link>,
    /// 0 until it is built.
    buckets: u32,
}

impl<'a> KeyIndex<'a> {
    /// There is a bucket for every two slots.
    const fn link_count(slots: usize) -> usize {
        slots.saturating_add(slots.div_ceil(2))
    }

    pub const fn bytes(slots: usize) -> usize {
        Column::<Link>::bytes(Self::link_count(slots))
    }

    #[inline(always)]
    pub fn carve(carver: &mut Carver<'a>, slots: usize) -> Self {
        Self { links: Column::carve(carver, Self::link_count(slots)), buckets: 0 }
    }

    /// A copy builds its own.
    pub fn copy_from(&mut self, _: &KeyIndex<'_>) -> Result<()> {
        Ok(())
    }

    pub fn move_from(&mut self, source: &mut KeyIndex<'_>, spent: Spent<'_>) -> Result<()> {
        source.links.spend(spent);
        Ok(())
    }

    /// Takes in every slot with its key, unless it has done so before.
    pub fn build(&mut self, mut rows: impl Iterator<Item = Result<(u32, u64)>>) -> Result<()> {
        if self.buckets > 0 {
            return Ok(());
        }
        self.buckets = self.links.len().div_ceil(3) as u32;
        rows.try_for_each(|row| row.and_then(|(slot, key)| self.add(slot, key)))
    }

    #[inline(always)]
    pub fn add(&mut self, slot: u32, key: u64) -> Result<()> {
        if self.buckets == 0 { Ok(()) } else { self.link(slot, key) }
    }

    /// It does nothing if the slot is not there under that key.
    #[inline(always)]
    pub fn remove(&mut self, slot: u32, key: u64) -> Result<()> {
        if self.buckets == 0 { Ok(()) } else { self.unlink(slot, key) }
    }

    /// The slots that may have a key.
    pub fn near(&self, key: u64) -> impl Iterator<Item = u32> {
        let at = |place: u32| self.links.get(place as usize)?.get();
        core::iter::successors(at(self.bucket_of(key)), move |slot| at(self.buckets + slot))
    }

    fn bucket_of(&self, key: u64) -> u32 {
        let hash = Fingerprint::default().with(key).low_bits() >> 32;
        ((hash * u64::from(self.buckets)) >> 32) as u32
    }

    #[inline(never)]
    fn link(&mut self, slot: u32, key: u64) -> Result<()> {
        let bucket = self.bucket_of(key);
        *self.links.at_mut(self.buckets + slot)? =
            core::mem::replace(self.links.at_mut(bucket)?, Link::to(slot));
        Ok(())
    }

    #[inline(never)]
    fn unlink(&mut self, slot: u32, key: u64) -> Result<()> {
        let mut place = self.bucket_of(key);
        while let Some(other) = self.links.at(place)?.get() {
            if other == slot {
                *self.links.at_mut(place)? = *self.links.at(self.buckets + slot)?;
                break;
            }
            place = self.buckets + other;
        }
        Ok(())
    }
}
