//! The amounts of pools that a gang takes once.
//!
//! One member *carries* them as its last grants, so that accounts, victims' costs and the calendar
//! need no other case. That is the oldest member which has not been told to exit. It is never given
//! up for another job, and if the host takes it away the next takes over.

use super::holdings::read_ask;
use super::requests::Lengths;
use super::{Direction, Form, Grant, Member, PlanBuffer, RequestId, ResourceKind, State};
use crate::storage::Cursor;
use crate::{Error, Result};

impl State<'_> {
    /// The plain request that a job with this request takes once.
    #[inline(always)]
    pub fn once_of(&self, request: u32) -> Result<Option<u32>> {
        Ok(self.requests.rows.at(request)?.identity.once.get())
    }

    /// How much of a resource a job with this request takes once.
    #[inline]
    pub fn amount_once(&self, request: u32, resource: u32) -> Result<i64> {
        let Some(once) = self.once_of(request)? else { return Ok(0) };
        // The resource may come from a plan that has not yet been checked.
        self.requests
            .least
            .line(once)?
            .get(resource as usize)
            .copied()
            .ok_or(Error::UnknownResource)
    }

    /// Whether a job with this request takes more of a pool once than there is in all.
    #[inline]
    pub fn once_is_too_large(&self, request: u32) -> Result<bool> {
        let Some(once) = self.once_of(request)? else { return Ok(false) };
        let mut asks = self.requests.least.line(once)?.iter().zip(self.resources.rows.iter());
        Ok(asks.any(|(&amount, row)| amount as u64 > row.spec.total))
    }

    /// Checks what a gang with sound members takes once, and returns its slot.
    pub(super) fn check_once(
        &self,
        once: Option<RequestId>,
        members: impl Iterator<Item = Member> + Clone,
    ) -> Result<Option<u32>> {
        let Some(id) = once else { return Ok(None) };
        let once = self.requests.rows.find(id)?;
        let row = self.requests.rows.at(once)?;
        if row.identity.form != Form::PLAIN || row.elastic.is_set() || self.is_exclusive(once)? {
            return Err(Error::BadOnce);
        }
        let lengths: Lengths =
            bytemuck::cast(self.chains.read::<3>(&mut Cursor::start(row.chain))?);
        let mut is_sound = matches!(lengths, [(1..), 0, 0, 0, ..]);
        self.for_each_ask(once, |grant| {
            is_sound &=
                grant.amount > 0 && self.resources.kind(grant.resource)? == ResourceKind::POOL;
            for member in members.clone() {
                let mut ways = self.alternatives_of(member.request.slot())?;
                while let Some(way) = ways.next(self)? {
                    self.for_each_ask(way.request, |own| {
                        is_sound &= own.resource != grant.resource;
                        Ok(())
                    })?;
                }
            }
            Ok(())
        })?;
        if is_sound { Ok(Some(once)) } else { Err(Error::BadOnce) }
    }

    /// Holds what a new record takes once, and adds that to its demand.
    pub(super) fn summarise_once(&mut self, request: u32) -> Result<()> {
        let Some(once) = self.once_of(request)? else { return Ok(()) };
        for resource in 0..self.resources.rows.len() as u32 {
            *self.requests.demand.at_mut(request, resource)? +=
                self.amount_once(request, resource)?;
        }
        self.hold_request(once)
    }

    /// Visits the minimum of each amount of a plain request.
    fn for_each_ask(&self, request: u32, mut visit: impl FnMut(Grant) -> Result<()>) -> Result<()> {
        let (mut cursor, [asks, _]) = self.open_asks(request)?;
        (0..asks).try_for_each(|_| {
            read_ask(&self.chains, &mut cursor)
                .and_then(|ask| visit(Grant::of(ask.resource, ask.min)))
        })
    }

    /// Appends the grants of what is taken once.
    #[cold]
    pub fn write_once(&self, once: u32, rows: &mut PlanBuffer<'_>) -> Result<()> {
        self.for_each_ask(once, |grant| rows.push_grant(grant))
    }

    /// A member's own grants, if those of what is taken once follow them.
    #[cold]
    pub fn before_once<'g>(&self, once: u32, grants: &'g [Grant]) -> Result<Option<&'g [Grant]>> {
        let (_, [asks, _]) = self.open_asks(once)?;
        let own = grants.len().saturating_sub(asks as usize);
        let (mut rest, mut follow) = (grants.iter().skip(own), true);
        self.for_each_ask(once, |grant| {
            follow &= rest.next() == Some(&grant);
            Ok(())
        })?;
        Ok(grants.get(..own).filter(|_| follow))
    }

    /// Finds another carrier for a gang that has lost its own.
    #[cold]
    pub(super) fn hand_over(&mut self, job: u32) -> Result<()> {
        let is_staying =
            |&member: &u32| self.jobs.members.at(member).is_ok_and(|it| it.leaving == 0);
        let Some(heir) = self.members(job)?.find(is_staying).or(self.first_member(job)?) else {
            return Ok(());
        };
        let (payer, row) = (self.payer(job)?, self.jobs.members.at_mut(heir)?);
        *row = row.carrying(true);
        row.set_lined_up(false);
        let (node, is_counted, mut held) = (row.node, row.leaving == 0, row.held_once());
        while let Some(grant) = held.next(self)? {
            self.apply(node, &grant, Direction::Take)?;
            if is_counted {
                self.account(payer, &grant, Direction::Take)?;
            }
        }
        self.touch_roster(node)
    }
}
