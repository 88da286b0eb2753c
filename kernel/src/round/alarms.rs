//! Which requests are worth a look, and what wakes the others.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::state::{BLOCK, Capacity, State};
use crate::storage::{Column, List, Lists, Stack, bit, tables};

/// What is known of the jobs that wait with a request.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Outlook(u32);

impl Outlook {
    const UNWANTED: Self = Self(0);
    /// One of them might start.
    pub(super) const OPEN: Self = Self(1);
    /// There is no room for any.
    pub(super) const BLOCKED: Self = Self(2);
    /// There may be room, but the reservation or a cap holds each of them back.
    pub(super) const HELD: Self = Self(3);

    const COUNT: usize = 4;
}

tables! {
    pub(super) struct Alarms<'a>(capacity: &Capacity) {
        outlooks: Column<'a, Outlook> = capacity.requests,
        on_list: Lists<'a> = capacity.requests,
        /// The nodes that have lost a member since sleepers were last looked at.
        freed: Stack<'a, u32> = capacity.nodes,
        is_freed: Column<'a, u64> = capacity.nodes.div_ceil(BLOCK as usize),
        /// The most that any of those has free, of each resource.
        most_free: Column<'a, i64> = capacity.resources,
        ;
        lists: [List; Outlook::COUNT],
    }
}

/// Whether the free room of the whole cluster adds up to what a request needs.
#[inline(always)]
pub(super) fn might_fit(state: &State<'_>, request: u32) -> Result<bool> {
    let size = i64::from(state.requests.rows.at(request)?.size);
    let mut needs = state.requests.least.line(request)?.iter().zip(state.resources.rows.iter());
    Ok(needs.all(|(&least, row)| least == 0 || least.saturating_mul(size) <= row.free))
}

impl Alarms<'_> {
    #[inline(always)]
    pub fn outlook(&self, request: u32) -> Result<Outlook> {
        self.outlooks.at(request).copied()
    }

    #[inline]
    pub fn set_outlook(&mut self, request: u32, outlook: Outlook) -> Result<()> {
        let old = core::mem::replace(self.outlooks.at_mut(request)?, outlook);
        if old != Outlook::UNWANTED {
            self.on_list.remove(&mut self.lists[old.0 as usize % Outlook::COUNT], request)?;
        }
        if outlook != Outlook::UNWANTED {
            self.on_list.push(&mut self.lists[outlook.0 as usize % Outlook::COUNT], request)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn first(&self, outlook: Outlook) -> Option<u32> {
        self.lists[outlook.0 as usize % Outlook::COUNT].first.get()
    }

    /// The next request with the same outlook.
    #[inline(always)]
    pub fn after(&self, request: u32) -> Option<u32> {
        self.on_list.after(request)
    }

    /// One more job with the request is in view.
    #[inline]
    pub fn note_wanted(&mut self, request: u32) -> Result<()> {
        match self.outlook(request)? {
            Outlook::UNWANTED | Outlook::HELD => self.set_outlook(request, Outlook::OPEN),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn note_unwanted(&mut self, request: u32) -> Result<()> {
        self.set_outlook(request, Outlook::UNWANTED)
    }

    #[inline]
    pub fn note_freed(&mut self, node: u32) -> Result<()> {
        let set = self.is_freed.at_mut(node / BLOCK)?;
        if core::mem::replace(set, *set | bit(node)) & bit(node) == 0 {
            self.freed.push(node).ok_or(crate::Error::Internal)?;
        }
        Ok(())
    }

    #[inline]
    fn wake_where(
        &mut self,
        outlook: Outlook,
        wakes: impl Fn(&Self, u32) -> Result<bool>,
    ) -> Result<()> {
        let mut next = self.first(outlook);
        while let Some(request) = next {
            next = self.on_list.after(request);
            if wakes(self, request)? {
                self.set_outlook(request, Outlook::OPEN)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn wake_all(&mut self, outlook: Outlook) -> Result<()> {
        self.wake_where(outlook, |_, _| Ok(true))
    }

    /// Wakes the requests of which a member might fit on a freed node, or with `anywhere` on any.
    pub fn wake_for_freed(&mut self, state: &State<'_>, anywhere: bool) -> Result<()> {
        let any_asleep = self.first(Outlook::BLOCKED).or(self.first(Outlook::HELD)).is_some();
        for (resource, (most, row)) in (0..)
            .take_while(|_| any_asleep)
            .zip(self.most_free.iter_mut().zip(state.resources.rows.iter()))
        {
            *most = if anywhere || row.spec.kind.is_pool() { i64::MAX } else { 0 };
            for &node in self.freed.iter() {
                *most = state.nodes.free(resource, node)?.max(*most);
            }
        }
        while let Some(node) = self.freed.pop() {
            *self.is_freed.at_mut(node / BLOCK)? = 0;
        }
        for outlook in [Outlook::BLOCKED, Outlook::HELD] {
            self.wake_where(outlook, |alarms, request| {
                let mut needs =
                    state.requests.least.line(request)?.iter().zip(alarms.most_free.iter());
                Ok(needs.all(|(least, most)| least <= most) && might_fit(state, request)?)
            })?;
        }
        Ok(())
    }
}
