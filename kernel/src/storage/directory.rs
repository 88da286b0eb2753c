//! Rows that are found by a fingerprint of what they stand for.

use bytemuck::{Pod, Zeroable};

use super::{Carver, Column, Link, List, Lists, Spent};
use crate::{Error, Result};

/// A hash of 128 bits, which is enough to stand for the words that went into it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Fingerprint([u64; 2]);

impl Fingerprint {
    /// Each step can be undone, so words that differ in one place never collide.
    #[inline(always)]
    #[must_use]
    pub fn with(self, word: u64) -> Self {
        let mix = |word: u64| {
            let word = (word ^ word >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            (word ^ word >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
        };
        let [low, high] = self.0;
        let low = mix(low.wrapping_add(word).wrapping_add(1));
        Self([mix(high ^ low), low])
    }

    pub fn low_bits(self) -> u64 {
        self.0[0]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    key: Fingerprint,
    users: u32,
    /// The next in its bucket.
    next: Link,
}

/// A row that loses its last user can still be found, until its slot is needed for another. So
/// one that comes and goes all the time costs little.
pub(crate) struct Directory<'a, T> {
    rows: Column<'a, T>,
    entries: Column<'a, Entry>,
    buckets: Column<'a, Link>,
    on_list: Lists<'a>,
    used: List,
    idle: List,
    in_use: u32,
    /// No slot from here on has had a key.
    end: u32,
}

impl<'a, T: Pod> Directory<'a, T> {
    pub const fn bytes(len: usize) -> usize {
        Column::<T>::bytes(len)
            .saturating_add(Column::<Entry>::bytes(len))
            .saturating_add(Column::<Link>::bytes(len))
            .saturating_add(Lists::bytes(len))
    }

    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        Self {
            rows: Column::carve(carver, len),
            entries: Column::carve(carver, len),
            buckets: Column::carve(carver, len),
            on_list: Lists::carve(carver, len),
            used: List::default(),
            idle: List::default(),
            in_use: 0,
            end: 0,
        }
    }

    pub fn copy_from(&mut self, source: &Directory<'_, T>) -> Result<()> {
        (self.used, self.idle, self.in_use, self.end) =
            (source.used, source.idle, source.in_use, source.end);
        self.rows.copy_from(&source.rows)?;
        self.entries.copy_from(&source.entries)?;
        (0..self.end).try_for_each(|slot| self.link(slot))?;
        self.on_list.copy_from(&source.on_list)
    }

    pub fn move_from(&mut self, source: &mut Directory<'_, T>, spent: Spent<'_>) -> Result<()> {
        self.copy_from(source).map(|()| source.rows.spend(spent))
    }

    /// The slot for a key, which is most likely at `hint`; `None` if every slot is in use. A row
    /// that has no user holds anything.
    #[inline(always)]
    pub fn find(&mut self, key: Fingerprint, hint: u32) -> Result<Option<u32>> {
        match self.entries.get(hint as usize) {
            Some(entry) if entry.key == key && hint < self.end => Ok(Some(hint)),
            _ => self.search(key),
        }
    }

    #[inline(always)]
    fn bucket_of(&self, key: Fingerprint) -> u32 {
        (((key.low_bits() >> 32) * self.buckets.len() as u64) >> 32) as u32
    }

    /// The slots in a key's bucket.
    #[inline(always)]
    fn near(&self, key: Fingerprint) -> impl Iterator<Item = u32> {
        let first = self.buckets.get(self.bucket_of(key) as usize).and_then(|first| first.get());
        core::iter::successors(first, |&slot| self.entries.get(slot as usize)?.next.get())
    }

    fn link(&mut self, slot: u32) -> Result<()> {
        let bucket = self.bucket_of(self.entries.at(slot)?.key);
        self.entries.at_mut(slot)?.next =
            core::mem::replace(self.buckets.at_mut(bucket)?, Link::to(slot));
        Ok(())
    }

    fn unlink(&mut self, slot: u32) -> Result<()> {
        let Entry { key, next, .. } = *self.entries.at(slot)?;
        match self.near(key).take_while(|&other| other != slot).last() {
            Some(before) => self.entries.at_mut(before)?.next = next,
            None => *self.buckets.at_mut(self.bucket_of(key))? = next,
        }
        Ok(())
    }

    #[inline(never)]
    fn search(&mut self, key: Fingerprint) -> Result<Option<u32>> {
        let has_key = |&slot: &u32| self.entries.at(slot).is_ok_and(|entry| entry.key == key);
        if let Some(slot) = self.near(key).find(has_key) {
            return Ok(Some(slot));
        }
        let slot = if (self.end as usize) < self.entries.len() {
            self.on_list.push(&mut self.idle, self.end)?;
            self.end += 1;
            self.end - 1
        } else {
            let Some(oldest) = self.idle.first.get() else { return Ok(None) };
            self.unlink(oldest).map(|()| oldest)?
        };
        self.entries.at_mut(slot)?.key = key;
        self.link(slot).map(|()| Some(slot))
    }

    /// Adds a user, and says whether it is the only one.
    #[inline(always)]
    pub fn enter(&mut self, slot: u32) -> Result<bool> {
        let users = &mut self.entries.at_mut(slot)?.users;
        *users += 1;
        if *users == 1 {
            self.on_list.remove(&mut self.idle, slot)?;
            self.on_list.push(&mut self.used, slot)?;
            self.in_use += 1;
        }
        Ok(*users == 1)
    }

    /// Takes a user away, and says whether it was the last.
    #[inline(always)]
    pub fn leave(&mut self, slot: u32) -> Result<bool> {
        let users = &mut self.entries.at_mut(slot)?.users;
        *users = users.checked_sub(1).ok_or(Error::Internal)?;
        if *users == 0 {
            self.on_list.remove(&mut self.used, slot)?;
            self.on_list.push(&mut self.idle, slot)?;
            self.in_use -= 1;
        }
        Ok(*users == 0)
    }

    /// The number of rows that have a user.
    #[inline(always)]
    pub fn in_use(&self) -> u32 {
        self.in_use
    }

    /// The first row in use, or the one after another.
    #[inline(always)]
    pub fn next(&self, after: Option<u32>) -> Option<u32> {
        after.map_or(self.used.first.get(), |slot| self.on_list.after(slot))
    }

    #[inline(always)]
    pub fn is_used(&self, slot: u32) -> Result<bool> {
        Ok(self.entries.at(slot)?.users > 0)
    }

    #[inline(always)]
    pub fn at(&self, slot: u32) -> Result<&T> {
        self.rows.at(slot)
    }

    #[inline(always)]
    pub fn at_mut(&mut self, slot: u32) -> Result<&mut T> {
        self.rows.at_mut(slot)
    }
}
