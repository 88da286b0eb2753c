//! What using a domain costs a job, as one number that can be added up and compared.

use bytemuck::{Pod, Zeroable};

use super::tally::Tally;
use super::tree::{ROOT, Tree};
use crate::calendar::{NEVER, Span};
use crate::state::LEVELS_MAX;

/// From the highest bits down: the domains used at each level from the widest, their overhang, and
/// their room at each level from the narrowest. Each field is wide enough for any sum.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Cost([u64; 4]);

impl Cost {
    pub const ZERO: Self = Self([0; _]);
    pub const MAX: Self = Self([u64::MAX; _]);

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let (Self([a, b, c, d]), Self([e, f, g, h])) = (self, other);
        Self([a.wrapping_add(e), b.wrapping_add(f), c.wrapping_add(g), d.wrapping_add(h)])
    }

    /// An array's own comparison is a call, which takes most of a merge's time.
    #[inline(always)]
    pub fn is_below(self, other: Self) -> bool {
        let (Self([a, b, c, d]), Self([e, f, g, h])) = (self, other);
        if a != e { a < e } else { (b, c, d) < (f, g, h) }
    }

    /// A field for which the words have no room is left out.
    #[inline(always)]
    fn with(self, field: Field, value: u64) -> Self {
        let part = |word| if field.word == word { value << (field.shift % 64) } else { 0 };
        self.plus(Self([part(0), part(1), part(2), part(3)]))
    }
}

#[derive(Clone, Copy, Default)]
struct Field {
    word: u8,
    shift: u8,
}

impl Field {
    /// The next field below this one, for values up to `most`. None straddles two words.
    fn next(&mut self, most: u64) -> Self {
        let bits = (u64::BITS - most.leading_zeros()) as u8;
        *self = match self.shift.checked_sub(bits) {
            Some(shift) => Self { shift, ..*self },
            None => Self { word: self.word + 1, shift: 64 - bits },
        };
        *self
    }
}

/// The costs of one job's domains.
pub(super) struct Scale<'s> {
    pub tree: &'s Tree<'s>,
    pub tally: &'s Tally<'s>,
    /// The narrowest depth that is counted.
    pub depth: u8,
    run: Span,
    counts: [Field; LEVELS_MAX + 2],
    rooms: [Field; LEVELS_MAX + 2],
    overhang: Field,
    /// The bits that an overhang loses, so that their sum fits a word.
    coarseness: u32,
}

impl<'s> Scale<'s> {
    /// For a job that would `run` for a span, with so many members.
    pub fn new(tree: &'s Tree<'s>, tally: &'s Tally<'s>, run: Span, members: u32) -> Self {
        let depth = tally.rules.required.max(tally.rules.preferred);
        let mut last = Field { word: 0, shift: 64 };
        let (mut counts, mut rooms, mut used) = ([last; _], [last; _], 0);
        for (own, field) in (0..=depth).zip(&mut counts).skip(1) {
            // Two lists' entries are added, and one more domain, before the sum is judged.
            let most = (tree.at_depth(own).len() as u64).min(2 * u64::from(members)) + 1;
            (*field, used) = (last.next(most), used + most);
        }
        let ticks = if run.end == NEVER { 0 } else { run.end - run.start };
        let most = u128::from(ticks) * u128::from(used);
        let coarseness = (u128::BITS - most.leading_zeros()).saturating_sub(u64::BITS - 1);
        let overhang = last.next((most >> (coarseness % 128)) as u64);
        for field in rooms.iter_mut().take(usize::from(depth) + 1).skip(1).rev() {
            *field = last.next(tally.of(ROOT).room);
        }
        let run = Span::lasting(run.start, ticks);
        Self { tree, tally, depth, run, counts, rooms, overhang, coarseness }
    }

    /// One more domain at a depth, and nothing else.
    #[inline(always)]
    pub fn one_at(&self, depth: u8) -> Cost {
        self.counts.get(usize::from(depth)).map_or(Cost::ZERO, |&field| Cost::ZERO.with(field, 1))
    }

    /// Without `is_exact`, only its count. A domain that the gang uses already costs nothing.
    #[inline(always)]
    pub fn of(&self, domain: u32, is_exact: bool) -> Cost {
        let (depth, count) = (self.tree.depth(domain), self.tally.of(domain));
        match self.rooms.get(usize::from(depth)) {
            _ if depth == 0 || count.held > 0 => Cost::ZERO,
            Some(&room) if is_exact => {
                let overhang =
                    self.run.end.saturating_sub(self.tree.end(domain).max(self.run.start));
                let overhang = overhang.unbounded_shr(self.coarseness);
                self.one_at(depth).with(self.overhang, overhang).with(room, count.room)
            }
            _ => self.one_at(depth),
        }
    }

    /// A domain's cost, with those of the domains above it.
    #[inline]
    pub fn of_path(&self, domain: u32) -> Cost {
        self.tree.path(domain).fold(Cost::ZERO, |sum, it| sum.plus(self.of(it, true)))
    }
}
