//! The worth of each remainder of a shared device, in hundredths, for the learned score.

/// For each room, the highest price that fits and the size that goes in last.
fn knapsack(prices: &[f64; 101]) -> [(f64, usize); 101] {
    let mut best = [(0.0, 0); 101];
    for size in 1..100 {
        if prices[size] > best[size].0 {
            for room in size..=100 {
                let with = best[room - size].0 + prices[size];
                best[room] = if with > best[room].0 { (with, size) } else { best[room] };
            }
        }
    }
    best
}

/// Moves the prices towards the dual of bin packing, and returns the worth that they give.
pub(super) fn worth(counts: &[f64; 101], prices: &mut [f64; 101]) -> [i64; 100] {
    let total: f64 = counts.iter().sum();
    let mut shares = counts.map(|count| if count < 1e-4 * total { 0.0 } else { count / total });
    shares[100] = 0.0;
    for (size, price) in prices.iter_mut().enumerate() {
        *price = match size as f64 / 100.0 {
            _ if shares[size] == 0.0 => 0.0,
            by_size if *price > 0.0 => price.max(by_size / 64.0),
            by_size => by_size,
        };
    }
    if shares == [0.0; 101] {
        return [0; 100];
    }
    let mut sums = [0.0; 101];
    for step in 1..=96 {
        let (best, mut copies, mut room) = (knapsack(prices), [0.0; 101], 100);
        while best[room].1 > 0 {
            copies[best[room].1] += 1.0;
            room -= best[room].1;
        }
        *prices = prices.map(|price| price / best[100].0);
        let mix_price: f64 = prices.iter().zip(shares).map(|(price, share)| price * share).sum();
        let stride = 0.2 / f64::from(step).sqrt();
        for size in 0..=100 {
            sums[size] += if step > 48 { prices[size] } else { 0.0 };
            prices[size] *=
                (1.0 + stride * shares[size] / mix_price) / (1.0 + stride * copies[size]);
        }
    }
    let (best, mut by_chance, mut worth) = (knapsack(&sums), [0.0; 100], [0; 100]);
    for room in 1..100 {
        let odds = (1..=room).fold(0.02, |odds, size| odds + shares[size]);
        let filled = (1..=room).map(|size| shares[size] * (size as f64 + by_chance[room - size]));
        by_chance[room] = filled.sum::<f64>() / odds;
        let part = (1.0 - 0.15) * best[room].0 / best[100].0 + 0.15 * by_chance[room] / 100.0;
        worth[room] = worth[room - 1].max((part * 1000.0) as i64);
    }
    worth
}
