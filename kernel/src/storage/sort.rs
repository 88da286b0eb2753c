//! Sorting with no path to a panic, which `core`'s sorts all have.

/// Up to this length insertion beats a heap, and it is linear on rows already in order.
const INSERTION_LEN_MAX: usize = 32;

/// Sorts in place in O(n log n). Not stable, so `before` should be a total order.
pub(crate) fn sort_by<T: Copy>(rows: &mut [T], mut before: impl FnMut(&T, &T) -> bool) {
    if rows.len() <= INSERTION_LEN_MAX {
        return insertion_sort(rows, before);
    }
    if rows.is_sorted_by(|a, b| !before(b, a)) {
        return;
    }
    for root in (0..rows.len() / 2).rev() {
        sift_down(rows, root, &mut before);
    }
    let mut heap = rows;
    while let Some((last, rest)) = heap.split_last_mut() {
        if let Some(top) = rest.first_mut() {
            core::mem::swap(top, last);
        }
        sift_down(rest, 0, &mut before);
        heap = rest;
    }
}

/// Each run of rows with the same key. `chunk_by` has a path to a panic.
#[inline]
pub(crate) fn runs_by<T, K: PartialEq>(
    mut rows: &[T],
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = &[T]> {
    core::iter::from_fn(move || {
        let first = key(rows.first()?);
        let run;
        (run, rows) =
            rows.split_at_checked(rows.iter().take_while(|row| key(row) == first).count())?;
        Some(run)
    })
}

/// Quadratic, and a fraction of the code: for rows that are few.
pub(crate) fn insertion_sort<T: Copy>(rows: &mut [T], mut before: impl FnMut(&T, &T) -> bool) {
    for len in 2..=rows.len() {
        let Some((mut hole, sorted)) = rows.get_mut(..len).and_then(<[T]>::split_last_mut) else {
            return;
        };
        let row = *hole;
        for earlier in sorted.iter_mut().rev().take_while(|earlier| before(&row, earlier)) {
            *hole = *earlier;
            hole = earlier;
        }
        *hole = row;
    }
}

#[inline]
pub(super) fn sift_down<T>(
    heap: &mut [T],
    mut root: usize,
    before: &mut impl FnMut(&T, &T) -> bool,
) {
    loop {
        let mut child = 2 * root + 1;
        if let (Some(left), Some(right)) = (heap.get(child), heap.get(child + 1)) {
            child += usize::from(before(left, right));
        }
        match heap.get_disjoint_mut([root, child]) {
            Ok([above, below]) if before(above, below) => core::mem::swap(above, below),
            _ => return,
        }
        root = child;
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    #[test]
    fn agrees_with_the_standard_sort_on_both_sides_of_the_insertion_limit() {
        for len in 0..100u32 {
            let mut rows: Vec<u32> = (0..len).map(|i| i.wrapping_mul(0x9E37_79B9) % 41).collect();
            let mut expected = rows.clone();
            expected.sort_unstable();
            super::sort_by(&mut rows, |a, b| a < b);
            assert_eq!(rows, expected);
        }
    }
}
