//! The limits that a job lists, and the kernel's group for each such list.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use pyo3::prelude::*;
use schedlet::{Cluster, Error, LIMIT_GROUP_MAX, LimitId, LimitUse};

use super::NamedCluster;
use super::convert::{Name, exception, exception_about};
use super::jobs::Job;
use crate::errors::InputError;
use crate::memory::{self, NAME_BYTES, reserved};

/// The fewest lists that are kept before those that Python has dropped are looked for.
const SWEEP_MIN: usize = 256;

/// Each limit's name, and whether the job only counts in it.
type Listed = Vec<(Name, bool)>;

/// The limits of a job, tied to no cluster.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct LimitNames(Option<Arc<Listed>>);

impl LimitNames {
    pub fn new(limits: Vec<Name>, counts_in: Vec<Name>) -> PyResult<Self> {
        let exempt = counts_in.into_iter().map(|name| (name, true));
        let all: Listed = limits.into_iter().map(|name| (name, false)).chain(exempt).collect();
        if all.len() > LIMIT_GROUP_MAX {
            let message =
                format!("a job lists at most {LIMIT_GROUP_MAX} limits, not {}", all.len());
            return Err(InputError::new_err(message));
        }
        for (count, (name, _)) in all.iter().enumerate() {
            if all[..count].iter().any(|(other, _)| other == name) {
                return Err(InputError::new_err(format!("limit {name:?} is listed twice")));
            }
        }
        Ok(Self((!all.is_empty()).then(|| all.into())))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, bool)> {
        self.0.iter().flat_map(|all| all.iter())
    }

    /// Those that it only counts in, or else the others.
    pub fn those(&self, is_exempt: bool) -> Vec<Name> {
        self.iter().filter(|it| it.1 == is_exempt).map(|it| it.0.clone()).collect()
    }

    pub fn has(&self, name: &Name) -> bool {
        self.iter().any(|it| it.0 == *name)
    }
}

/// Jobs with the same limits must have the same group, to wait in one line.
#[derive(Clone, Default)]
pub(super) struct Groups {
    by_content: HashMap<Vec<(LimitId, bool)>, LimitId>,
    /// A list keeps its group alive, since a plan may need it when no job does.
    by_address: HashMap<usize, (Weak<Listed>, LimitId)>,
    sweep_at: usize,
}

impl Groups {
    /// Those of a cluster that has been loaded.
    pub fn of(kernel: &Cluster<'_>) -> schedlet::Result<Self> {
        let each = kernel.limit_groups().map(|id| {
            Ok((kernel.limit_group(id)?.map(|it| (it.limit, it.is_exempt)).collect(), id))
        });
        Ok(Self { by_content: each.collect::<schedlet::Result<_>>()?, ..Self::default() })
    }

    pub fn len(&self) -> usize {
        self.by_address.capacity()
    }
}

impl NamedCluster {
    /// What the kernel takes as a job's `limits`. It lasts as long as a clone of the job does.
    #[inline]
    pub fn limit_group(&mut self, job: &Job) -> PyResult<LimitId> {
        let Some(listed) = &job.terms.limits.0 else { return Ok(LimitId::default()) };
        match self.limits.groups.by_address.get(&Arc::as_ptr(listed).addr()) {
            Some(&(_, id)) => Ok(id),
            None => self.add_group(&job.name, listed),
        }
    }

    fn add_group(&mut self, job: &Name, listed: &Arc<Listed>) -> PyResult<LimitId> {
        if self.limits.groups.by_address.len() >= self.limits.groups.sweep_at {
            self.sweep_groups()?;
        }
        let mut bounds = Vec::new();
        for (name, is_exempt) in listed.iter() {
            bounds.extend(self.limits.find(name)?.iter().map(|&(key, id)| (key, id, *is_exempt)));
        }
        bounds.sort_unstable();
        memory::afford(1 + bounds.len(), NAME_BYTES)?;
        let content: Vec<_> = bounds.into_iter().map(|(_, id, exempt)| (id, exempt)).collect();
        let groups = &mut self.limits.groups;
        reserved(groups.by_address.try_reserve(1))?;
        reserved(groups.by_content.try_reserve(1))?;
        let id = match (&content[..], groups.by_content.get(&content)) {
            (&[(id, false)], _) | (_, Some(&id)) => id,
            _ => {
                let uses = content.iter().map(|&(limit, is_exempt)| LimitUse { limit, is_exempt });
                let uses = Vec::from_iter(uses);
                let added = self.storage.call(|kernel, _| kernel.add_limit_group(&uses));
                let id = added.map_err(|error| exception_about("job", job, error))?;
                *groups.by_content.entry(content).or_insert(id)
            }
        };
        groups.by_address.insert(Arc::as_ptr(listed).addr(), (Arc::downgrade(listed), id));
        Ok(id)
    }

    fn sweep_groups(&mut self) -> PyResult<()> {
        let groups = &mut self.limits.groups;
        memory::afford_briefly(groups.by_address.len() + groups.by_content.len(), NAME_BYTES)?;
        groups.by_address.retain(|_, (listed, _)| listed.strong_count() > 0);
        let needed: HashSet<_> = groups.by_address.values().map(|&(_, id)| id).collect();
        self.drop_groups(|_, id| !needed.contains(&id))?;
        let groups = &mut self.limits.groups;
        groups.sweep_at = (2 * groups.by_address.len().max(groups.by_content.len())).max(SWEEP_MIN);
        Ok(())
    }

    /// Call before these are removed.
    pub(super) fn drop_groups_with(&mut self, bounds: &[(u64, LimitId)]) -> PyResult<()> {
        let is_bound = |id| bounds.iter().any(|&(_, own)| own == id);
        let dropped = self.drop_groups(|content, _| content.iter().any(|it| is_bound(it.0)))?;
        let is_gone = |id| is_bound(id) || dropped.contains(&id);
        self.limits.groups.by_address.retain(|_, (_, id)| !is_gone(*id));
        Ok(())
    }

    /// Removes those of the chosen groups that no job has, and returns them.
    fn drop_groups(
        &mut self,
        is_chosen: impl Fn(&[(LimitId, bool)], LimitId) -> bool,
    ) -> PyResult<HashSet<LimitId>> {
        let by_content = &mut self.limits.groups.by_content;
        let chosen = by_content.iter().filter(|&(content, &id)| is_chosen(content, id));
        let (mut chosen, mut dropped) = (Vec::from_iter(chosen.map(|it| *it.1)), HashSet::new());
        // The order of a hash table differs from run to run, and the kernel's ids should not.
        chosen.sort_unstable();
        for id in chosen {
            match self.storage.once(|kernel| kernel.remove_limit(id)) {
                Ok(()) => dropped.extend([id]),
                Err(Error::LimitInUse) => {}
                Err(error) => return Err(exception(error)),
            }
        }
        by_content.retain(|_, id| !dropped.contains(id));
        Ok(dropped)
    }
}
