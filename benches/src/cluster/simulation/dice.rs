//! Where a simulation's choices come from: a seed, or a fuzzer's bytes.

use crate::random::Random;

/// A source of choices.
pub enum Dice<'t> {
    /// Endless.
    Seeded(Random),
    /// A byte or more for each choice, and 0 once they have run out.
    Tape(&'t [u8]),
}

impl Dice<'_> {
    /// Whether a tape has run out.
    pub fn is_spent(&self) -> bool {
        matches!(self, Self::Tape([]))
    }

    /// A number from 0 up to, but not including, `bound`.
    pub fn below(&mut self, bound: u64) -> u64 {
        match self {
            Self::Seeded(random) => random.below(bound),
            Self::Tape(tape) => {
                let len = (bound - 1).checked_ilog(256).map_or(0, |more| more as usize + 1);
                let bytes = tape.split_off(..len.min(tape.len())).unwrap_or_default();
                bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)) % bound
            }
        }
    }

    /// [`Self::below`] for an index.
    pub fn index(&mut self, len: usize) -> usize {
        self.below(len as u64) as usize
    }

    /// [`Self::below`] for a small number.
    pub fn small(&mut self, bound: u32) -> u32 {
        self.below(bound.into()) as u32
    }

    /// True once in `times`.
    pub fn one_in(&mut self, times: u64) -> bool {
        self.below(times) == times - 1
    }

    /// One of `choices`, which must not be empty.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    /// One of `choices`, if there is any.
    pub fn any<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<_> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices.swap_remove(self.index(choices.len())))
    }

    /// Up to `most` values.
    pub fn several<T>(&mut self, most: usize, mut value: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.index(most + 1)).map(|_| value(self)).collect()
    }
}
