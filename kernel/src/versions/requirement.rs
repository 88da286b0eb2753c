//! One condition on one fact.

use bytemuck::{CheckedBitPattern, Pod, Zeroable};

use super::{Rejection, RejectionCause};

/// The value of a fact that a host does not report.
pub const FACT_UNKNOWN: u64 = 0xFFFF_FFFF_FFFF_FFFF;

/// How a fact must compare with a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern, strum::FromRepr)]
#[repr(u8)]
pub enum FactRelation {
    /// The fact is the value or more.
    #[default]
    AtLeast = 0,
    /// The fact is the value or less.
    AtMost = 1,
    /// The fact is the value.
    Equal = 2,
    /// The fact is anything but the value.
    NotEqual = 3,
}

/// A condition on a fact of the host, or of a device that the class wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, CheckedBitPattern)]
#[repr(C)]
pub struct Requirement {
    /// The fact's number.
    pub fact: u32,
    /// 0 for the host, 1 for a device of the class's first device recipe, and so on.
    pub subject: u16,
    /// How the fact must compare with `value`.
    pub relation: FactRelation,
    /// Whether an unknown fact passes.
    pub unknown_passes: bool,
    /// What the fact is compared with.
    pub value: u64,
}

impl Requirement {
    /// A condition on a fact of the host, which an unknown fact fails.
    pub const fn new(fact: u32, relation: FactRelation, value: u64) -> Self {
        Self { fact, subject: 0, relation, unknown_passes: false, value }
    }

    /// The same condition on a device of the class's device recipe at `index`.
    pub const fn on_device(self, index: u8) -> Self {
        Self { subject: index as u16 + 1, ..self }
    }
}

/// A requirement as a range that may wrap around, so that every relation is one comparison.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FactCheck {
    low: u64,
    width: u64,
    fact: u32,
    relation: u16,
    unknown_passes: u16,
}

impl FactCheck {
    pub fn new(requirement: &Requirement) -> Self {
        let Requirement { fact, relation, value, unknown_passes, .. } = *requirement;
        let (low, width) = match relation {
            FactRelation::AtLeast => (value, u64::MAX - value),
            FactRelation::AtMost => (0, value),
            FactRelation::Equal => (value, 0),
            FactRelation::NotEqual => (value.wrapping_add(1), u64::MAX - 1),
        };
        Self { low, width, fact, relation: relation as u16, unknown_passes: unknown_passes.into() }
    }

    #[inline(always)]
    pub fn holds(&self, facts: &[u64]) -> bool {
        match fact(facts, self.fact) {
            FACT_UNKNOWN => self.unknown_passes != 0,
            actual => actual.wrapping_sub(self.low) <= self.width,
        }
    }

    pub fn rejection(&self, cause: RejectionCause, facts: &[u64]) -> Rejection {
        let relation = FactRelation::from_repr(self.relation as u8).unwrap_or_default();
        let needed = match relation {
            FactRelation::AtLeast | FactRelation::Equal => self.low,
            FactRelation::AtMost => self.width,
            FactRelation::NotEqual => self.low.wrapping_sub(1),
        };
        let actual = fact(facts, self.fact);
        Rejection { fact: self.fact, relation, ..Rejection::new(cause, needed, actual) }
    }
}

#[inline(always)]
pub(super) fn fact(facts: &[u64], number: u32) -> u64 {
    facts.get(number as usize).copied().unwrap_or(FACT_UNKNOWN)
}
