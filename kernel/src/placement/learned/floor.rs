//! A floor under a node's cost, from one short row. It is usually the cost itself, in a tenth of the
//! time, so a search works out the true cost of only a few nodes.

use bytemuck::{Pod, Zeroable};

use super::fractions::Worth;
use super::snapshot::worth_taken;
use crate::state::{DEVICES_MAX, Need, WHOLE};

/// The amounts that a floor heeds: the first ones that a kind of job has an appetite for.
pub(super) const FEEDS: usize = 2;

/// What a node holds for one kind of job. What other kinds lose can only add to a cost.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stock {
    /// The worth of what is left of its devices.
    pub worth: i64,
    /// As much of that as its free amounts can feed.
    pub usable: i64,
    /// The cost of each thousandth of a device that niches compete for.
    pub toll: i64,
}

/// The largest different remainders of a node's devices, falling.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Remainders([u16; 4]);

impl Remainders {
    #[inline(always)]
    pub fn add(&mut self, left: u32) {
        let mut left = left as u16;
        for known in &mut self.0 {
            (*known, left) = (left.max(*known), if left == *known { 0 } else { left.min(*known) });
        }
    }

    /// No device loses less worth to a share.
    #[inline(always)]
    fn least_loss(&self, worth: &Worth, share: u32) -> i64 {
        let mut least = i64::from(WHOLE);
        for left in self.0.map(u32::from) {
            if left < share {
                return least;
            }
            least = least.min(worth_taken(worth, left, share));
        }
        // One that is not listed may serve too.
        0
    }
}

/// A node as the first kind of job that it serves sees it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outline {
    /// The part of the cost that is the same for every request.
    pub base: i64,
    pub stock: Stock,
    /// The worth that each amount can feed.
    pub feeds: [i64; FEEDS],
    pub remainders: Remainders,
}

/// The least that a request takes from one kind of job.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Bite {
    thousandths: i64,
    /// The worth of the devices that it takes whole.
    worth: i64,
    feeds: [i64; FEEDS],
    /// The worth of a thousandth.
    scale: i64,
    /// The largest share that it takes of a device, and the largest short of a whole one.
    share: u32,
    fraction: u32,
}

impl Bite {
    /// `amounts` pairs what is asked of each with the worth that one unit of it can feed.
    #[inline(always)]
    pub fn new<'n>(
        needs: impl Iterator<Item = &'n Need>,
        amounts: impl Iterator<Item = (i64, i64)>,
        scale: i64,
    ) -> Self {
        let mut bite = Self { scale, ..Self::zeroed() };
        for need in needs.filter(|need| need.min > 0) {
            let share = need.least_share();
            let thousandths = i64::from(need.min.min(DEVICES_MAX as u32) * share);
            (bite.thousandths, bite.share) =
                (bite.thousandths + thousandths, bite.share.max(share));
            match need.is_whole() {
                true => bite.worth += thousandths * scale,
                false => bite.fraction = bite.fraction.max(share),
            }
        }
        for (feed, (amount, rate)) in bite.feeds.iter_mut().zip(amounts) {
            // A node's figure may have saturated, and must then stay out of reach.
            *feed = amount.saturating_mul(rate).min(i64::MAX / 2);
        }
        bite
    }
}

impl Outline {
    /// The least that a bite costs; [`i64::MAX`] if it cannot fit. A floor above `bar` is rough.
    #[inline(always)]
    pub fn floor(&self, bite: &Bite, worth: &Worth, bar: i64) -> i64 {
        let (Stock { usable, toll, .. }, [most_left, ..]) = (self.stock, self.remainders.0);
        let left = self.stock.worth - bite.worth;
        let fed = self.feeds.iter().zip(bite.feeds).map(|(feed, taken)| feed - taken);
        let mut after = fed.fold(usable.min(left), i64::min);
        if after < 0 || u32::from(most_left) < bite.share {
            return i64::MAX;
        }
        let ceiling = self.base + usable + bite.thousandths * toll;
        if bite.fraction > 0 && ceiling - after <= bar {
            after = after.min(left - self.remainders.least_loss(worth, bite.fraction) * bite.scale);
        }
        ceiling - after
    }
}
