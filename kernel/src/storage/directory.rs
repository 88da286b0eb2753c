//! Rows that are found by a fingerprint of what they stand for.

use bytemuck::{Pod, Zeroable};

use super::{Carver, Column, Forest, Link, List, Lists, Spent};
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
    users: u64,
}

/// A row that loses its last user can still be found, until its slot is needed for another. So
/// one that comes and goes all the time costs little.
pub(crate) struct Directory<'a, T> {
    rows: Column<'a, T>,
    entries: Column<'a, Entry>,
    by_key: Forest<'a>,
    on_list: Lists<'a>,
    root: Link,
    used: List,
    idle: List,
    /// No slot from here on has had a key.
    end: u32,
}

impl<'a, T: Pod> Directory<'a, T> {
    pub const fn bytes(len: usize) -> usize {
        Column::<T>::bytes(len)
            .saturating_add(Column::<Entry>::bytes(len))
            .saturating_add(Forest::<0>::bytes(len))
            .saturating_add(Lists::bytes(len))
    }

    pub fn carve(carver: &mut Carver<'a>, len: usize) -> Self {
        Self {
            rows: Column::carve(carver, len),
            entries: Column::carve(carver, len),
            by_key: Forest::carve(carver, len),
            on_list: Lists::carve(carver, len),
            root: Link::NONE,
            used: List::default(),
            idle: List::default(),
            end: 0,
        }
    }

    pub fn copy_from(&mut self, source: &Directory<'_, T>) -> Result<()> {
        (self.root, self.used, self.idle, self.end) =
            (source.root, source.used, source.idle, source.end);
        self.rows.copy_from(&source.rows)?;
        self.entries.copy_from(&source.entries)?;
        self.by_key.copy_from(&source.by_key)?;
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

    #[inline(never)]
    fn search(&mut self, key: Fingerprint) -> Result<Option<u32>> {
        let Self { entries, by_key, root, .. } = self;
        let next = by_key.first_where(*root, |slot| Ok(entries.at(slot)?.key >= key))?;
        if next.is_some_and(|slot| entries.at(slot).is_ok_and(|entry| entry.key == key)) {
            return Ok(next);
        }
        let slot = if (self.end as usize) < entries.len() {
            self.on_list.push(&mut self.idle, self.end)?;
            self.end += 1;
            self.end - 1
        } else {
            let Some(oldest) = self.idle.first.get() else { return Ok(None) };
            by_key.remove(root, oldest)?;
            oldest
        };
        entries.at_mut(slot)?.key = key;
        by_key.insert(root, slot, [], |other| Ok(key < entries.at(other)?.key))?;
        Ok(Some(slot))
    }

    /// Adds a user, and says whether it is the only one.
    #[inline(always)]
    pub fn enter(&mut self, slot: u32) -> Result<bool> {
        let users = &mut self.entries.at_mut(slot)?.users;
        *users += 1;
        if *users == 1 {
            self.on_list.remove(&mut self.idle, slot)?;
            self.on_list.push(&mut self.used, slot)?;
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
        }
        Ok(*users == 0)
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
