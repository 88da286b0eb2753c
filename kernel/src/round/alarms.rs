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

/// With more freed nodes than this, a search is cheaper than a look at each.
const FREED_MAX: usize = 64;

tables! {
    pub(super) struct Alarms<'a>(capacity: &Capacity) {
        outlooks: Column<'a, Outlook> = capacity.requests,
        /// For an open request that only the freed nodes can have let in, the outlook that it had.
        woken_from: Column<'a, Outlook> = capacity.requests,
        on_list: Lists<'a> = capacity.requests,
        /// The nodes that have lost a member since no request was last open.
        freed: Stack<'a, u32> = capacity.nodes,
        is_freed: Column<'a, u64> = capacity.nodes.div_ceil(BLOCK as usize),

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

/// Whether the free amounts of a node add up to what a member needs at the least.
#[inline(always)]
pub(super) fn might_hold(state: &State<'_>, node: u32, request: u32) -> Result<bool> {
    for (resource, &least) in (0..).zip(state.requests.least.line(request)?) {
        if least > 0
            && least > state.nodes.free(resource, node)?
            && !state.resources.kind(resource)?.is_pool()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Alarms<'_> {
    #[inline(always)]
    pub fn outlook(&self, request: u32) -> Result<Outlook> {
        self.outlooks.at(request).copied()
    }

    #[inline]
    pub fn set_outlook(&mut self, request: u32, outlook: Outlook) -> Result<()> {
        *self.woken_from.at_mut(request)? = Outlook::UNWANTED;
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
            Outlook::BLOCKED => Ok(()),
            Outlook::OPEN if *self.woken_from.at(request)? != Outlook::HELD => Ok(()),
            _ => self.set_outlook(request, Outlook::OPEN),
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

    /// Opens the requests with an outlook, and those that were woken from it, for good.
    #[inline]
    pub fn wake_all(&mut self, outlook: Outlook) -> Result<()> {
        let mut next = self.first(Outlook::OPEN);
        while let Some(request) = next {
            let from = self.woken_from.at_mut(request)?;
            *from = if *from == outlook { Outlook::UNWANTED } else { *from };
            next = self.after(request);
        }
        while let Some(request) = self.first(outlook) {
            self.set_outlook(request, Outlook::OPEN)?;
        }
        Ok(())
    }

    #[inline]
    fn might_use_freed(&self, state: &State<'_>, request: u32) -> Result<bool> {
        for &node in self.freed.iter() {
            if might_hold(state, node, request)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Wakes the requests of which a member might fit on a freed node, or with `anywhere` on any.
    pub fn wake_for_freed(&mut self, state: &State<'_>, anywhere: bool) -> Result<()> {
        if anywhere || self.freed.len() > FREED_MAX {
            self.wake_all(Outlook::BLOCKED)?;
            self.wake_all(Outlook::HELD)?;
            return self.forget_freed();
        }
        for outlook in [Outlook::BLOCKED, Outlook::HELD] {
            let mut next = self.first(outlook);
            while let Some(request) = next {
                next = self.after(request);
                if might_fit(state, request)? && self.might_use_freed(state, request)? {
                    self.set_outlook(request, Outlook::OPEN)?;
                    *self.woken_from.at_mut(request)? = outlook;
                }
            }
        }
        Ok(())
    }

    /// Whether a request is still worth a look. One whose room others have taken sleeps again.
    #[inline(always)]
    pub fn stays_open(&mut self, state: &State<'_>, request: u32) -> Result<bool> {
        let outlook = match *self.woken_from.at(request)? {
            _ if self.outlook(request)? != Outlook::OPEN => return Ok(false),
            _ if !might_fit(state, request)? => Outlook::BLOCKED,
            from if from != Outlook::UNWANTED && !self.might_use_freed(state, request)? => from,
            _ => return Ok(true),
        };
        self.set_outlook(request, outlook).map(|()| false)
    }

    /// Call when a round has ended.
    #[inline]
    pub fn rest(&mut self) -> Result<()> {
        if self.first(Outlook::OPEN).is_none() { self.forget_freed() } else { Ok(()) }
    }

    #[inline]
    fn forget_freed(&mut self) -> Result<()> {
        while let Some(node) = self.freed.pop() {
            *self.is_freed.at_mut(node / BLOCK)? = 0;
        }
        Ok(())
    }
}
