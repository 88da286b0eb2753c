//! Whether a description from the host makes sense, for a cluster and for a single node alike.

use super::{
    AMOUNT_MAX, ASKS_MAX, DEVICE_MEMORY_MAX, Device, NEEDS_MAX, Node, Request, Resource,
    ResourceKind, SelectorTest, TOTAL_MAX, WHOLE, check_amount,
};
use crate::{Error, Result};

/// The most that a node's description may have.
pub(crate) struct NodeLimits {
    pub devices: usize,
    pub attributes: usize,
    pub labels: usize,
    pub taints: usize,
}

impl ResourceKind {
    /// Whether a job may hold this much of a resource of the kind.
    pub(crate) fn check_amount(self, amount: u64) -> Result<()> {
        check_amount(amount)?;
        match self {
            Self::DEVICE => Err(Error::WrongKind),
            Self::MACHINE_POOL if amount > 1 => Err(Error::BadMachinePoolAsk),
            _ => Ok(()),
        }
    }
}

impl Resource {
    pub(crate) fn check(&self) -> Result<()> {
        let total_max = if self.kind.is_pool() { AMOUNT_MAX } else { TOTAL_MAX };
        if self.kind.0 > ResourceKind::MACHINE_POOL.0 {
            Err(Error::WrongKind)
        } else if self.total > total_max || self.victim_max > TOTAL_MAX {
            Err(Error::AmountTooLarge)
        } else {
            Ok(())
        }
    }
}

impl Node<'_> {
    /// `kind_of` fails for a resource that does not exist.
    #[inline]
    pub(crate) fn check(
        &self,
        kind_of: impl Fn(u32) -> Result<ResourceKind>,
        limits: &NodeLimits,
    ) -> Result<()> {
        for (resource, &amount) in (0..).zip(self.amounts) {
            let kind = kind_of(resource)?;
            if check_amount(amount)? > 0 && kind != ResourceKind::AMOUNT {
                return Err(Error::WrongKind);
            }
        }
        if self.devices.len() > limits.devices {
            return Err(Error::TooManyDevices);
        }
        for (position, device) in self.devices.iter().enumerate() {
            let is_same = |other: &Device| other.key == device.key;
            if kind_of(device.resource)? != ResourceKind::DEVICE {
                return Err(Error::WrongKind);
            } else if device.attributes.iter().skip(limits.attributes).any(|&value| value != 0) {
                return Err(Error::UnknownAttribute);
            } else if device.memory() > DEVICE_MEMORY_MAX {
                return Err(Error::AmountTooLarge);
            } else if self.devices.iter().take(position).any(is_same) {
                return Err(Error::Duplicate);
            }
        }
        for (position, label) in self.labels.iter().enumerate() {
            if label.label as usize >= limits.labels {
                return Err(Error::UnknownLabel);
            } else if label.value == 0 {
                return Err(Error::BadLabel);
            } else if self.labels.iter().take(position).any(|other| other.label == label.label) {
                return Err(Error::Duplicate);
            }
        }
        if self.taints.len() > limits.taints {
            Err(Error::TooManyTaints)
        } else if self.taints.iter().any(|taint| taint.key == 0) {
            Err(Error::BadLabel)
        } else {
            Ok(())
        }
    }
}

impl Request<'_> {
    /// `kind_of` fails for a resource that does not exist, and there are so many `labels`.
    #[inline]
    pub(crate) fn check(
        &self,
        kind_of: impl Fn(u32) -> Result<ResourceKind>,
        labels: usize,
    ) -> Result<()> {
        if self.amounts.len() > ASKS_MAX || self.needs.len() > NEEDS_MAX {
            return Err(Error::TooManyTerms);
        }
        let mut asks = self.amounts;
        while let Some(ask) = asks.split_off_first() {
            kind_of(ask.resource)?.check_amount(ask.min.max(ask.preferred))?;
            if asks.iter().any(|later| later.resource == ask.resource) {
                return Err(Error::Duplicate);
            }
        }
        for need in self.needs {
            if kind_of(need.resource)? != ResourceKind::DEVICE {
                return Err(Error::WrongKind);
            } else if need.share > WHOLE || (need.share > 0 && need.memory > 0) {
                return Err(Error::BadShare);
            } else if need.memory > AMOUNT_MAX {
                return Err(Error::AmountTooLarge);
            }
        }
        for (position, selector) in self.selectors.iter().enumerate() {
            let compares = matches!(selector.test, SelectorTest::IS | SelectorTest::IS_NOT);
            if selector.label as usize >= labels {
                return Err(Error::UnknownLabel);
            } else if selector.test.0 > SelectorTest::ABSENT.0
                || (compares && selector.value == 0)
                || (position == 0 && selector.or_else)
            {
                return Err(Error::BadSelector);
            }
        }
        let keyless = self.tolerations.iter().any(|toleration| toleration.key == 0);
        if keyless { Err(Error::BadLabel) } else { Ok(()) }
    }
}
