//! What a lineup keeps of one possible victim.

use bytemuck::{Pod, Zeroable};

use super::Candidate;
use crate::fairness::COST_MAX;
use crate::state::{MemberRow, State};
use crate::{Error, Result};

/// What yields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Yields {
    LoneJob,
    WholeGang,
    /// One member of a malleable gang.
    SpareMember,
}

/// Costs leave room in their word for these, and for the distance to the queue's next entry.
const COST: u64 = (COST_MAX << 1) - 1;
const WHOLE_GANG: u64 = 1 << 53;
const SPARE_MEMBER: u64 = 1 << 54;
const LEADS: u64 = 1 << 55;
const DISTANCE_SHIFT: u32 = 56;
const DISTANCE_MAX: usize = 255;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    cost_and_flags: u64,
    pub queue: u32,
    pub priority: i32,
    pub member: u32,
    /// In a lineup's first entries, the place where each of its queues starts. Until the lineup is
    /// linked, the judge's order.
    pub leader: u32,
}

impl Entry {
    #[inline(always)]
    pub fn new(candidate: &Candidate, yields: Yields) -> Self {
        let &Candidate { cost, queue, priority, index: member, order, .. } = candidate;
        let flags = match yields {
            Yields::LoneJob => 0,
            Yields::WholeGang => WHOLE_GANG,
            Yields::SpareMember => SPARE_MEMBER,
        };
        Self {
            cost_and_flags: cost | flags,
            queue,
            priority,
            member,
            leader: order.cast_unsigned(),
        }
    }

    #[inline(always)]
    pub fn cost(&self) -> u64 {
        self.cost_and_flags & COST
    }

    #[inline(always)]
    pub fn is_whole_gang(&self) -> bool {
        self.cost_and_flags & WHOLE_GANG != 0
    }

    #[inline(always)]
    pub fn shrinks(&self) -> bool {
        self.cost_and_flags & SPARE_MEMBER != 0
    }

    /// Whether it is the first of its queue.
    #[inline(always)]
    pub fn leads(&self) -> bool {
        self.cost_and_flags & LEADS != 0
    }

    #[inline(always)]
    pub fn set_leads(&mut self) {
        self.cost_and_flags |= LEADS;
    }

    /// Says how far on its queue's next entry is; 0 for none.
    #[inline(always)]
    pub fn set_distance(&mut self, distance: usize) {
        self.cost_and_flags |= (distance.min(DISTANCE_MAX) as u64) << DISTANCE_SHIFT;
    }

    /// The place of its queue's next entry, given its own.
    #[inline(always)]
    pub fn next(&self, place: usize, entries: &[Self]) -> Option<usize> {
        match (self.cost_and_flags >> DISTANCE_SHIFT) as usize {
            0 => None,
            DISTANCE_MAX => (place + DISTANCE_MAX..entries.len())
                .find(|&far| entries.get(far).is_some_and(|it| it.queue == self.queue)),
            distance => Some(place + distance),
        }
    }

    /// Only entries that no judge has ordered are ever linked twice.
    #[inline(always)]
    pub fn unlinked(self) -> Self {
        Self { cost_and_flags: self.cost_and_flags & (LEADS - 1), leader: 0, ..self }
    }

    /// As a victim, with its place as the index.
    #[inline(always)]
    pub fn victim(&self, place: usize, cost_so_far: u64) -> Candidate {
        let (cost, queue, priority, index) = (self.cost(), self.queue, self.priority, place as u32);
        Candidate { cost, queue, priority, index, cost_so_far, ..Candidate::default() }
    }

    /// [`Candidate::seniority`], for entries that are not linked. Of one gang's members, the newest
    /// yields first.
    #[inline(always)]
    pub fn goes_before(&self, other: &Self, state: &State<'_>) -> bool {
        let rough = |own: &Self| Candidate {
            priority: own.priority,
            order: own.leader.cast_signed(),
            cost: own.cost(),
            ..Candidate::default()
        };
        let exact = |own: &Self| {
            let member = state.jobs.members.at(own.member).ok()?;
            let job = state.jobs.rows.at(member.job).ok()?;
            let (started, key, index) = (job.started, job.spec.key, !member.number);
            Some((Candidate { started, key, index, ..rough(own) }.seniority(), own.member))
        };
        let order = rough(self).seniority().cmp(&rough(other).seniority());
        if order.is_eq() { exact(self) < exact(other) } else { order.is_lt() }
    }
}

/// An amount, rounded up to ten significant bits. A larger one has a larger code.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Rough(pub u16);

impl Rough {
    const BITS: u32 = 10;

    #[inline(always)]
    pub fn above(amount: i64) -> Self {
        let exponent =
            |amount: i64| (i64::BITS - amount.leading_zeros()).saturating_sub(Self::BITS);
        let shift = exponent(amount);
        let rounded = ((amount - 1) >> shift) + 1;
        let carry = exponent(rounded);
        Self(((shift + carry) << Self::BITS) as u16 | (rounded >> carry) as u16)
    }

    #[inline(always)]
    pub fn get(self) -> i64 {
        i64::from(self.0 % (1 << Self::BITS)) << (self.0 >> Self::BITS)
    }

    /// The most by which a sum of them exceeds that of their amounts.
    #[inline(always)]
    pub fn error_of(sum: i64) -> i64 {
        sum >> (Self::BITS - 1)
    }
}

/// Adds what a member would free to one sum for each resource.
#[inline]
pub(super) fn add_frees(state: &State<'_>, member: &MemberRow, frees: &mut [i64]) -> Result<()> {
    let mut held = member.held();
    while let Some(grant) = held.next(state)? {
        // This must not be too little, and the device's memory may have changed since the grant.
        let amount = match grant.memory {
            memory @ 1.. if grant.is_device() => {
                1 + u64::from(state.devices.share_of_memory(member.node, grant.slot.into(), memory))
            }
            _ => grant.amount,
        };
        *frees.get_mut(grant.resource as usize).ok_or(Error::Internal)? += amount as i64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Rough;

    #[test]
    fn a_rough_amount_is_never_less_and_stays_within_its_error() {
        let around_powers =
            (12..=62).flat_map(|power| (-3..=3).map(move |by| (1i64 << power) + by));
        let mut previous = Rough::default();
        for amount in (0..4000).chain(around_powers) {
            let rough = Rough::above(amount);
            assert!(
                (0..=Rough::error_of(rough.get())).contains(&(rough.get() - amount)),
                "{amount}"
            );
            assert!(rough >= previous, "{amount}");
            previous = rough;
        }
    }
}
