//! A floor under a node's cost, from one short row. It is usually the cost itself, in a tenth of the
//! time, so a search works out the true cost of only a few nodes.
//!
//! A request takes from a node's devices and from its amounts. Each has some slack, which is what
//! the others could not have used, and the node loses the most by which any slack is overdrawn.

use bytemuck::{Pod, Zeroable};

use super::fractions::Worth;
use super::snapshot::worth_taken;
use crate::state::{DEVICES_MAX, Need, WHOLE};
use crate::storage::ones;

/// The amounts that a floor heeds: the first ones that a kind of job has an appetite for.
pub(super) const FEEDS: usize = 2;

/// What a node holds for one kind of job.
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

    /// No device loses less worth to a bite's fraction.
    #[inline(always)]
    fn least_loss(&self, bite: &Bite, worth: &Worth) -> i64 {
        let mut least = bite.idle_loss;
        for &left in &self.0 {
            match u32::from(left) {
                WHOLE => {}
                left if left < bite.fraction => return least,
                left => least = least.min(worth_taken(worth, left, bite.fraction) * bite.scale),
            }
        }
        // One that is not listed may serve too.
        0
    }
}

/// The least that a request takes from one kind of job.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Bite {
    thousandths: i64,
    /// The worth of the devices that it takes whole, and the worth that its amounts could feed.
    worth: i64,
    feeds: [i64; FEEDS],
    /// The worth of a thousandth, and the worth that an idle device loses to its fraction.
    scale: i64,
    idle_loss: i64,
    /// The largest share that it takes of a device, and the largest short of a whole one.
    share: u32,
    pub fraction: u32,
}

impl Bite {
    /// `amounts` pairs what is asked of each with the worth that one unit of it can feed.
    #[inline(always)]
    pub fn new<'n>(
        needs: impl Iterator<Item = &'n Need>,
        amounts: impl Iterator<Item = (i64, i64)>,
        (worth, scale): (&Worth, i64),
    ) -> Self {
        let mut bite = Self { scale, ..Self::zeroed() };
        for need in needs.filter(|need| need.min > 0) {
            let share = need.least_share();
            let thousandths = i64::from(need.min.min(DEVICES_MAX as u32) * share);
            bite.thousandths += thousandths;
            bite.share = bite.share.max(share);
            match need.is_whole() {
                true => bite.worth += thousandths * scale,
                false => bite.fraction = bite.fraction.max(share),
            }
        }
        bite.idle_loss = worth_taken(worth, WHOLE, bite.fraction) * scale;
        for (feed, (amount, rate)) in bite.feeds.iter_mut().zip(amounts) {
            // A node's figure may have saturated, and must then stay out of reach.
            *feed = amount.saturating_mul(rate).min(i64::MAX / 2);
        }
        bite
    }
}

/// A node as one kind of job sees it. What other kinds lose can only add to a cost.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outline {
    /// The part of the cost that is the same for every request.
    pub base: i64,
    /// The base and all that is usable: what it costs to leave nothing.
    pub ceiling: i64,
    /// The base less the slack of the devices, and less that of each amount.
    by_worth: i64,
    by_feeds: [i64; FEEDS],
    toll: i64,
    remainders: Remainders,
    pub key: u64,
}

impl Outline {
    /// `feeds` has the worth that each amount can feed.
    #[inline(always)]
    pub fn new(
        (key, base): (u64, i64),
        (Stock { worth, usable, toll }, feeds): (Stock, [i64; FEEDS]),
        remainders: Remainders,
    ) -> Self {
        let ceiling = base + usable;
        let by_feeds = feeds.map(|feed| ceiling.saturating_sub(feed));
        Self { base, ceiling, by_worth: ceiling - worth, by_feeds, toll, remainders, key }
    }

    #[inline(always)]
    fn rough_floor(&self, bite: &Bite) -> i64 {
        let mut floor = self.base.max(self.by_worth + bite.worth);
        for (own, taken) in self.by_feeds.iter().zip(&bite.feeds) {
            floor = floor.max(own + taken);
        }
        floor
    }

    /// False only if a bite does not fit.
    #[inline(always)]
    pub fn might_hold(&self, bite: &Bite) -> bool {
        let [most_left, ..] = self.remainders.0;
        u32::from(most_left) >= bite.share && self.rough_floor(bite) <= self.ceiling
    }

    /// The least that a bite costs. Its fraction is heeded only with a table of `worth`, and only if
    /// the floor is not above `bar` without it.
    #[inline(always)]
    pub fn floor(&self, bite: &Bite, worth: Option<&Worth>, bar: i64) -> i64 {
        let toll = bite.thousandths * self.toll;
        let floor = self.rough_floor(bite) + toll;
        match worth.filter(|_| floor <= bar) {
            Some(worth) => floor
                .max(self.by_worth + bite.worth + self.remainders.least_loss(bite, worth) + toll),
            None => floor,
        }
    }
}

/// The lowest floor among some of a block's nodes, above the lowest key that has it.
#[inline(never)]
pub(super) fn lowest<const HEEDS_FRACTION: bool>(
    (outlines, nodes): (&[Outline], u64),
    &bite: &Bite,
    worth: &Worth,
    bar: i64,
) -> i128 {
    let mut lowest = i128::MAX;
    for outline in ones(nodes).map_while(|lane| outlines.get(lane as usize)) {
        let floor = outline.floor(&bite, HEEDS_FRACTION.then_some(worth), bar);
        lowest = lowest.min(i128::from(floor) << 64 | i128::from(outline.key));
    }
    lowest
}
