//! What the rest of a shared device is worth, given the fractions that jobs ask for.
//!
//! Each size of fraction gets a price such that no device can hold more than 1 and the mix costs
//! as much as possible: the dual of the linear programme that packs the mix into the fewest
//! devices. A fraction that nothing pairs with costs nearly a whole device, and one that fills
//! gaps costs little. A remainder is worth the most that fits in it.

use crate::matching::pack;
use crate::state::WHOLE;
use crate::storage::ones;

/// Shares are told apart in this many cells to a device.
pub(super) const CELLS: usize = 100;
const CELL: u32 = WHOLE / CELLS as u32;

/// How many devices were asked for with a share in each cell. The last is for whole ones.
pub(super) type Counts = [f64; CELLS + 1];
/// The price of a share in each cell; 0 if it has none yet.
pub(super) type Prices = [f64; CELLS + 1];
/// In thousandths, the worth of a remainder in each cell short of a whole device.
pub(super) type Worth = [u16; CELLS];

/// The steps of one pricing, which starts from the last one's prices.
const STEPS: u32 = 96;
/// The size of the first step. Later ones shrink with the root of their number.
const STRIDE: f64 = 0.2;
/// Sizes that make up less of the mix than this are left out.
const RARE: f64 = 1e-4;
/// Prices assume that jobs come in the best order. This part of the worth assumes a random one.
const CAUTION: f64 = 0.15;
/// Beside the shares of the sizes, the odds that nothing more comes to a device.
const ENDING: f64 = 0.02;

#[inline(always)]
pub(super) const fn cell_of(share: u32) -> usize {
    (share / CELL) as usize
}

/// The rooms that are filled at a time.
const LANES: usize = 4;

/// The best filling of every room up to a whole device, and of a few more that round the lanes off.
struct Fillings {
    price: [f64; CELLS + LANES],
    /// The size that was put in last; 0 for none.
    last: [f64; CELLS + LANES],
}

impl Fillings {
    #[inline(always)]
    fn at(prices: &Prices) -> Self {
        let mut best = Self { price: [0.0; _], last: [0.0; _] };
        for (first, prices) in (0..).step_by(64).zip(prices.chunks(64)) {
            for lane in ones(pack(prices.iter().map(|&price| price > 0.0))) {
                let (size, price) = (first + lane as usize, prices.get(lane as usize));
                // A size that smaller ones can replace is in no best filling.
                match price.filter(|&price| Some(price) > best.price.get(size)) {
                    Some(&price) if size >= LANES => best.offer::<LANES>(size, price),
                    Some(&price) => best.offer::<1>(size, price),
                    None => {}
                }
            }
        }
        best
    }

    /// Puts a size into each room that gains by it. No room of the `N` at a time builds on another.
    #[inline(always)]
    fn offer<const N: usize>(&mut self, size: usize, price: f64) {
        let mut room = size;
        while room <= CELLS
            && let Some(&rests) = self.price.get(room - size..).and_then(<[_]>::first_chunk::<N>)
            && let Some(prices) = self.price.get_mut(room..).and_then(<[_]>::first_chunk_mut::<N>)
            && let Some(lasts) = self.last.get_mut(room..).and_then(<[_]>::first_chunk_mut::<N>)
        {
            for ((best, last), rest) in prices.iter_mut().zip(lasts).zip(rests) {
                // Sizes rise, and maxima are quicker than branches or masked stores.
                *last = last.max(if rest + price > *best { size as f64 } else { 0.0 });
                *best = best.max(rest + price);
            }
            room += N;
        }
    }

    /// How many of each size fill a whole device.
    #[inline(always)]
    fn of_whole(&self) -> [u8; CELLS + 1] {
        let (mut copies, mut room) = ([0; CELLS + 1], CELLS);
        while let Some(&size) = self.last.get(room).filter(|&&size| size > 0.0)
            && let Some(copies) = copies.get_mut(size as usize)
        {
            *copies += 1;
            room -= size as usize;
        }
        copies
    }
}

/// Moves the prices towards the optimum, and returns their sums over the second half of the steps.
#[inline(always)]
fn settle(shares: &Counts, prices: &mut Prices) -> Prices {
    let mut sums = [0.0; CELLS + 1];
    for step in 0..STEPS {
        let best = Fillings::at(prices);
        prices.iter_mut().for_each(|price| *price /= best.price[CELLS]);
        let mix_price: f64 = prices.iter().zip(shares).map(|(price, share)| price * share).sum();
        if step >= STEPS / 2 {
            sums.iter_mut().zip(&*prices).for_each(|(sum, price)| *sum += price);
        }
        // A size gets cheaper if the best filling has more of it than the mix has to a device.
        let stride = STRIDE / libm::sqrt(f64::from(step + 1));
        for ((price, share), &copies) in prices.iter_mut().zip(shares).zip(&best.of_whole()) {
            *price *= (1.0 + stride * share / mix_price) / (1.0 + stride * f64::from(copies));
        }
    }
    sums
}

/// For each room, the cells that end up filled if fractions are put in as they come.
fn filled_by_chance(shares: &Counts) -> [f64; CELLS] {
    let mut filled = [0.0; CELLS];
    for room in 1..CELLS {
        let (mut sum, mut odds) = (0.0, ENDING);
        let rests = filled.iter().take(room).rev();
        for ((size, share), rest) in (1..).zip(shares.iter().skip(1)).zip(rests) {
            sum += share * (f64::from(size) + rest);
            odds += share;
        }
        filled[room] = sum / odds;
    }
    filled
}

/// Prices a mix again, and returns what each remainder is then worth.
#[inline(always)]
pub(super) fn worth(counts: &Counts, prices: &mut Prices) -> Worth {
    let total: f64 = counts.iter().sum();
    let mut shares = counts.map(|count| if count < RARE * total { 0.0 } else { count / total });
    shares[CELLS] = 0.0;
    for (size, (price, &share)) in (0..).zip(prices.iter_mut().zip(&shares)) {
        let by_size = f64::from(size) / CELLS as f64;
        // A price that sank very low would take too many steps to come back.
        let start = if *price > 0.0 { price.max(by_size / 64.0) } else { by_size };
        *price = if share > 0.0 { start } else { 0.0 };
    }
    let (mut worth, mut most) = ([0; CELLS], 0);
    if shares.iter().any(|&share| share > 0.0) {
        let best = Fillings::at(&settle(&shares, prices)).price;
        for ((worth, price), filled) in worth.iter_mut().zip(best).zip(filled_by_chance(&shares)) {
            let part = (1.0 - CAUTION) * price / best[CELLS] + CAUTION * filled / CELLS as f64;
            most = most.max((part * f64::from(WHOLE)) as u16);
            *worth = most;
        }
    }
    worth
}
