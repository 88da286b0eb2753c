//! The jobs that are in a cluster, by name and by key.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use hashbrown::HashTable;
use pyo3::prelude::*;
use schedlet::JobId;

use super::convert::Name;
use super::jobs::{Job, Terms};
use crate::errors::{InputError, StateError};
use crate::memory::{self, Exhausted, NAME_BYTES, reserved};

const RECENT_TERMS: usize = 256;
const ADOPTED: u64 = 1 << 63;

#[derive(Clone)]
struct Entry {
    job: Job,
    key: u64,
    id: JobId,
}

/// Keys rise, so ties go to the job that came first. Those of adopted jobs follow their names.
#[derive(Clone, Default)]
pub(crate) struct Jobs {
    by_slot: Vec<Option<Entry>>,
    /// Both hold slots.
    by_name: HashTable<u32>,
    by_key: HashTable<u32>,
    hasher: RandomState,
    /// Lets jobs that were each made by themselves share their terms.
    recent: Vec<Weak<Terms>>,
    pub(super) last_key: u64,
}

fn scramble(word: u64) -> u64 {
    let product = word.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}

/// Turns a new key into one for an adopted job. The order of adoption is an accident, so the name
/// goes in the high bits, which settle ties.
pub(super) fn adopted_key(name: &Name, key: u64) -> u64 {
    let digest = match name {
        Name::Text(text) => text.bytes().fold(0, |sum, byte| scramble(sum ^ u64::from(byte))),
        Name::Number(number) => *number as u64 ^ scramble(*number as u64 >> 31),
    };
    ADOPTED | digest << 32 | u64::from(key as u32)
}

/// The order in which jobs came.
fn arrival(key: u64) -> u64 {
    if key & ADOPTED == 0 { key } else { u64::from(key as u32) }
}

fn entry(by_slot: &[Option<Entry>], slot: u32) -> &Entry {
    by_slot[slot as usize].as_ref().expect("only live slots are listed")
}

impl Jobs {
    /// The key for a new job, which [`Self::insert`] then has room for.
    #[inline]
    pub fn next_key(&mut self) -> Result<u64, Exhausted> {
        self.make_room()?;
        self.last_key += 1;
        Ok(self.last_key)
    }

    /// Makes room for one more job.
    #[inline]
    pub fn make_room(&mut self) -> Result<(), Exhausted> {
        let Self { by_slot, by_name, by_key, hasher, .. } = self;
        memory::make_room(by_slot, 1)?;
        reserved(by_name.try_reserve(1, |&slot| hasher.hash_one(&entry(by_slot, slot).job.name)))?;
        reserved(by_key.try_reserve(1, |&slot| scramble(entry(by_slot, slot).key)))
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// At least what a clone takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.by_slot) + self.by_name.allocation_size() + self.by_key.allocation_size()
    }

    fn named(&self, name: &Name) -> Option<&Entry> {
        let is_it = |&slot: &u32| entry(&self.by_slot, slot).job.name == *name;
        self.by_name.find(self.hasher.hash_one(name), is_it).map(|&it| entry(&self.by_slot, it))
    }

    fn keyed(&self, key: u64) -> Option<&Entry> {
        let is_it = |&slot: &u32| entry(&self.by_slot, slot).key == key;
        self.by_key.find(scramble(key), is_it).map(|&slot| entry(&self.by_slot, slot))
    }

    pub fn contains(&self, name: &Name) -> bool {
        self.named(name).is_some()
    }

    pub fn check_absent(&self, name: &Name) -> PyResult<()> {
        match self.contains(name) {
            true => Err(StateError::new_err(format!("job {name:?} is already in the cluster"))),
            false => Ok(()),
        }
    }

    /// A job's key and id.
    pub fn find(&self, name: &Name) -> PyResult<(u64, JobId)> {
        let absent = || InputError::new_err(format!("the cluster has no job {name:?}"));
        self.named(name).map(|entry| (entry.key, entry.id)).ok_or_else(absent)
    }

    pub fn get(&self, key: u64) -> Option<&Job> {
        self.keyed(key).map(|entry| &entry.job)
    }

    /// Adds a job, or replaces the terms of the one that has this id.
    pub fn insert(&mut self, job: &Job, key: u64, id: JobId) {
        let job = Job { name: job.name.clone(), terms: self.shared(&job.terms) };
        let (Self { by_slot, by_name, by_key, hasher, .. }, slot) = (self, id.slot());
        let name_hash = hasher.hash_one(&job.name);
        by_slot.resize(by_slot.len().max(slot as usize + 1), None);
        if by_slot[slot as usize].replace(Entry { job, key, id }).is_none() {
            by_name.insert_unique(name_hash, slot, |&it| {
                hasher.hash_one(&entry(by_slot, it).job.name)
            });
            by_key.insert_unique(scramble(key), slot, |&it| scramble(entry(by_slot, it).key));
        }
    }

    fn shared(&mut self, terms: &Arc<Terms>) -> Arc<Terms> {
        self.recent.resize_with(RECENT_TERMS, Weak::new);
        let recent = &mut self.recent[scramble(terms.digest()) as usize % RECENT_TERMS];
        if recent.as_ptr() != Arc::as_ptr(terms) {
            match recent.upgrade() {
                Some(other) if other.is_same_as(terms) => return other,
                _ => *recent = Arc::downgrade(terms),
            }
        }
        terms.clone()
    }

    pub fn remove(&mut self, key: u64) {
        let Some(Entry { job, id, .. }) = self.keyed(key) else { return };
        let (name_hash, slot) = (self.hasher.hash_one(&job.name), id.slot());
        for (table, hash) in [(&mut self.by_name, name_hash), (&mut self.by_key, scramble(key))] {
            if let Ok(found) = table.find_entry(hash, |&other| other == slot) {
                found.remove();
            }
        }
        self.by_slot[slot as usize] = None;
    }

    /// Each with its key, in the kernel's order.
    pub fn in_slots(&self) -> impl Iterator<Item = (u64, &Job)> {
        self.by_slot.iter().flatten().map(|entry| (entry.key, &entry.job))
    }

    /// Their names, in the order that they came.
    pub fn names(&self) -> Result<impl ExactSizeIterator<Item = &Name>, Exhausted> {
        memory::afford_briefly(self.len(), NAME_BYTES)?;
        let mut entries: Vec<_> = self.by_slot.iter().flatten().collect();
        entries.sort_unstable_by_key(|entry| arrival(entry.key));
        Ok(entries.into_iter().map(|entry| &entry.job.name))
    }
}

impl std::ops::Index<u64> for Jobs {
    type Output = Job;

    fn index(&self, key: u64) -> &Job {
        self.get(key).expect("the kernel names only its own jobs")
    }
}
